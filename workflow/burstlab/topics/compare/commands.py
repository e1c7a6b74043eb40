"""`compare`: two studies, or two campaigns of one."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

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
from burstlab.topics.compare.differences import differences, facts_of
from burstlab.topics.compare.load import Side, read_side
from burstlab.topics.compare.time_confounding import repeated_jobs, timing_caveat


def _open(first: Path, second: Path | None, campaigns: tuple[str, str] | None) -> list[Study]:
    folders, names = (first, second or first), campaigns or (None, None)
    a, b = (Study.open(folder, name) for folder, name in zip(folders, names, strict=True))
    if (a.folder, a.config.campaign) == (b.folder, b.config.campaign):
        raise UserError(
            f"both sides are campaign {a.config.campaign} of {first}; name a second study, or two "
            "campaigns with --campaigns A B"
        )
    if a.config.synthetic != b.config.synthetic:
        raise UserError(
            f"{first if a.config.synthetic else second} is synthetic, and synthetic data is never "
            "held against measurements; name two studies of one kind"
        )
    return [a, b]


def _check_outputs(files: Sequence[Path], studies: Sequence[Study]) -> None:
    if len({file.resolve() for file in files}) < len(files):
        raise UserError(f"--output and --differences both name {files[0]}; give each its own file")
    for file in files:
        check_output(file, studies, "comparison.csv")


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
    return replace(b, instances=own, notes=[*b.notes, left_out])


def _notes(a: Side, b: Side) -> Iterator[str]:
    notes = {"A": [*a.notes, *stand_ins(a.instances)], "B": [*b.notes, *stand_ins(b.instances)]}
    for note in dict.fromkeys(notes["A"] + notes["B"]):
        yield f"{listed([name for name in notes if note in notes[name]])}: {note}."


def _save(table: pd.DataFrame, path: Path | None, a: Study, b: Study) -> None:
    """Write a table whose rows name both sides, since they get quoted without the command."""
    if path:
        labels = {"study_a": str(a.folder), "campaign_a": a.config.campaign}
        labels |= {"study_b": str(b.folder), "campaign_b": b.config.campaign}
        try:
            with replacing(path) as draft, draft.open("w", encoding="utf-8", newline="") as file:
                to_csv(table.assign(**labels, synthetic=a.config.synthetic), file)
        except OSError as error:
            raise UserError(f"cannot write {path}: {error.strerror}; name another place") from None
        out.print(f"Wrote {path}")


def compare(
    first: Path,
    second: Path | None,
    campaigns: tuple[str, str] | None,
    every_setting: bool = False,
    output: Path | None = None,
    differences_file: Path | None = None,
) -> None:
    studies = _open(first, second, campaigns)
    _check_outputs([file for file in (output, differences_file) if file], studies)
    a, b = map(read_side, studies)
    b = _without_repeats(a, b)
    practical_size = a.study.config.analysis.practical_size
    table = compare_instances(a.instances, b.instances, practical_size)
    common = set(a.instances["experiment"]) & set(b.instances["experiment"])
    unlike = differences(*(facts_of(side.provenance, side.instances, common) for side in (a, b)))

    view.show_side("A", first, a)
    view.show_side("B", second or first, b)
    caveat = timing_caveat(a.instances, b.instances)
    view.show_results(table, practical_size, caveat, every_setting)
    view.show_differences(unlike, [bool(side.provenance["jobs"]) for side in (a, b)])
    if notes := list(_notes(a, b)):
        out.print("", *notes, sep="\n")
    table.insert(table.columns.get_loc("needs"), "caveat", caveat)
    _save(table, output, *studies)
    _save(unlike, differences_file, *studies)
    if table["ratio"].isna().all():
        raise UserError("the sides have no setting in common; measure both with the same design")
