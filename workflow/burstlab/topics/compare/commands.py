"""`compare`: two studies, or two campaigns of one."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import IO
from zoneinfo import ZoneInfo

import pandas as pd

from burstlab.base.errors import UserError
from burstlab.base.publish import replacing
from burstlab.base.terminal import out
from burstlab.base.units import counted, listed
from burstlab.bursts.selection import stand_ins
from burstlab.design.command_checks import check_output
from burstlab.design.study import Study
from burstlab.results.tables import to_csv
from burstlab.topics.compare import view
from burstlab.topics.compare.comparison import compare as compare_instances
from burstlab.topics.compare.differences import differences_between
from burstlab.topics.compare.load import Side, Span, read_side
from burstlab.topics.compare.page import comparison_page
from burstlab.topics.compare.slowdown import slowdown_in
from burstlab.topics.compare.targets import compare_targets
from burstlab.topics.compare.time_confounding import can_take_turns, repeated_jobs, timing_caveat

Reader = Callable[[Study], pd.DataFrame]
"""Returns what a study has imported from other tools, which is another topic's to read."""


def _open(
    first: Path, second: Path | None, campaigns: tuple[str, str] | None, split: bool
) -> list[Study]:
    folders, names = (first, second or first), campaigns or (None, None)
    a, b = (Study.open(folder, name) for folder, name in zip(folders, names, strict=True))
    alike = (a.folder, a.config.campaign) == (b.folder, b.config.campaign)
    if split and not alike:
        raise UserError("--split divides one campaign of one study; name no second")
    if alike and not split:
        raise UserError(
            f"both sides are campaign {a.config.campaign} of {first}; name a second study, two "
            "campaigns with --campaigns A B, or a day with --split"
        )
    if a.config.synthetic != b.config.synthetic:
        raise UserError(
            f"{first if a.config.synthetic else second} is synthetic, and synthetic data is never "
            "held against measurements; name two studies of one kind"
        )
    return [a, b]


def _check_outputs(files: Mapping[str, Path | None], studies: Sequence[Study]) -> None:
    taken: dict[Path, str] = {}
    for option, file in files.items():
        if file and (other := taken.setdefault(file.resolve(), option)) != option:
            raise UserError(f"--{other} and --{option} both name {file}; give each its own file")
        if file:
            check_output(file, studies, "comparison.html" if option == "page" else "comparison.csv")


def _spans(split: str, study: Study) -> tuple[Span, Span]:
    zone = study.config.analysis.timezone or "UTC"
    try:
        moment = datetime.fromisoformat(split)
        at = moment.replace(tzinfo=moment.tzinfo or ZoneInfo(zone)).timestamp()
    except ValueError:
        raise UserError(
            f"--split is {split!r}; write it like 2026-03-02 or 2026-03-02T14:00"
        ) from None
    return Span(f"before {split}", -math.inf, at), Span(f"from {split} on", at, math.inf)


def _sides(
    studies: list[Study], split: str | None, by_campaign: bool, read_imported: Reader
) -> list[Side]:
    sides = []
    for study, span in zip(
        studies, _spans(split, studies[0]) if split else (None, None), strict=True
    ):
        imported = read_imported(study)
        if by_campaign and not split and len(imported):
            side = read_side(study)
            note = "left out: other tools' results, which are of no campaign; --split compares them"
            sides.append(replace(side, notes=[*side.notes, note]))
        else:
            sides.append(read_side(study, imported, span))
    return sides


def _without_repeats(a: Side, b: Side) -> Side:
    """B without the jobs that A has too, which would make the sides look more alike."""
    repeats = repeated_jobs(a.instances, b.instances)
    if not repeats:
        return b
    own = b.instances[~b.instances["job"].isin(repeats)]
    if own.empty:
        raise UserError(
            "every job of B is one of A's too, as in a copy, so there is nothing to compare; "
            "measure B as a campaign of its own, or name the earlier study first"
        )
    left_out = f"left out: {counted(len(repeats), 'job')} that A has too"
    visits = replace(b.visits, levels=b.visits.levels[~b.visits.levels["job"].isin(repeats)])
    return replace(b, instances=own, visits=visits, notes=[*b.notes, left_out])


def _notes(a: Side, b: Side) -> Iterator[str]:
    notes = {"A": [*a.notes, *stand_ins(a.instances)], "B": [*b.notes, *stand_ins(b.instances)]}
    for note in dict.fromkeys(notes["A"] + notes["B"]):
        yield f"{listed([name for name in notes if note in notes[name]])}: {note}."


@contextmanager
def _writing(path: Path) -> Iterator[IO[str]]:
    try:
        with (
            replacing(path) as draft,
            draft.open("w", encoding="utf-8", errors="replace", newline="") as file,
        ):
            yield file
    except OSError as error:
        raise UserError(f"cannot write {path}: {error.strerror}; name another place") from None
    out.print(f"Wrote {path}")


def _save(table: pd.DataFrame, path: Path | None, a: Study, b: Study) -> None:
    """Write a table whose rows name both sides, since they get quoted without the command."""
    if path:
        labels = {"study_a": str(a.folder), "campaign_a": a.config.campaign}
        labels |= {"study_b": str(b.folder), "campaign_b": b.config.campaign}
        with _writing(path) as file:
            to_csv(table.assign(**labels, synthetic=a.config.synthetic), file)


def compare(
    first: Path,
    second: Path | None,
    campaigns: tuple[str, str] | None,
    every_setting: bool = False,
    output: Path | None = None,
    differences_file: Path | None = None,
    targets_file: Path | None = None,
    page: Path | None = None,
    split: str | None = None,
    read_imported: Reader = lambda study: pd.DataFrame(),
) -> int:
    """Return the exit code of `--fail-on-slowdown`."""
    if output and not page and output.suffix.lower() == ".html":
        output, page = None, output
    studies = _open(first, second, campaigns, bool(split))
    files = {"output": output, "differences": differences_file, "targets": targets_file}
    _check_outputs(files | {"page": page}, studies)
    a, b = _sides(studies, split, bool(campaigns), read_imported)
    b = _without_repeats(a, b)
    practical_size = a.study.config.analysis.practical_size
    table = compare_instances(a.instances, b.instances, practical_size)
    caveat = timing_caveat(a.instances, b.instances)
    table.insert(table.columns.get_loc("needs"), "caveat", caveat)
    in_turns = can_take_turns(a.instances, b.instances)
    targets = compare_targets(a.visits, b.visits, practical_size, in_turns)
    unlike, notes = differences_between(a, b), list(_notes(a, b))

    view.show_side("A", first, a)
    view.show_side("B", second or first, b)
    view.show_results(table, practical_size, caveat, every_setting)
    view.show_targets(targets)
    view.show_differences(unlike, [side.is_recorded for side in (a, b)])
    if notes:
        out.print("", *notes, sep="\n")
    slowdown, in_common = slowdown_in(table, targets, practical_size), table["ratio"].notna().any()
    if in_common:
        out.print(f"\n{slowdown.sentence}", style="bold")
    for rows, path in ((table, output), (unlike, differences_file), (targets, targets_file)):
        _save(rows, path, *studies)
    if page:
        with _writing(page) as file:
            file.write(comparison_page(a, b, table, targets, notes))
    if not in_common:
        raise UserError("the sides have no setting in common; measure both with the same design")
    return slowdown.code
