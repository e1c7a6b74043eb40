"""`import observations` and `import tokio`."""

from collections.abc import Sequence
from pathlib import Path

from burstlab.base.terminal import note, out
from burstlab.base.units import counted, format_date, some_of
from burstlab.bursts.facts import FACTS
from burstlab.design.command_checks import checked_timezone
from burstlab.design.study import Study
from burstlab.ledger.zone import keeping_zone
from burstlab.topics.history.filing import Outcome, import_histories
from burstlab.topics.history.format import NUMBERS
from burstlab.topics.history.read import read_history
from burstlab.topics.history.settings import Year
from burstlab.topics.history.tokio import read_tokio, summary_files


def _tell(folder: Path, outcome: Outcome) -> None:
    added = outcome.added
    if added.empty and not outcome.filled_in:
        out.print(f"Nothing is new: {folder} has all of this already.")
        return
    if len(added):
        first, last = map(format_date, added["start"].agg(["min", "max"]))
        known = f" ({outcome.known:,} more were there already)" if outcome.known else ""
        out.print(
            f"Imported {counted(len(added), 'observation')} of "
            f"{counted(added['probe'].nunique(), 'probe')} on "
            f"{some_of(sorted(added['system'].unique()))}, from {first} to {last}{known}."
        )
    if outcome.filled_in:
        out.print(f"Filled in empty cells of {counted(outcome.filled_in, 'known observation')}.")
    out.print(f"Next: burstlab analyse {folder}")


def import_observations(
    folder: Path, files: Sequence[Path], timezone: str | None, synthetic: bool
) -> None:
    timezone = checked_timezone(timezone)
    study = Study.find(folder)
    zone = timezone or (study and study.config.analysis.timezone) or "UTC"
    sources = [read_history(path, zone, note) for path in files]
    with keeping_zone(folder, timezone, note):
        outcome = import_histories(folder, sources, timezone, synthetic)
    facts = study.config.analysis.section(Year).changes.facts if study else []
    used = {"system", "probe", "status", *NUMBERS, *FACTS, *facts}
    if len(outcome.added) and (unused := [name for name in outcome.added if name not in used]):
        note(
            f"kept, but not analysed: {some_of(unused)}; to match shifts to changes in such a "
            "column, list it under `analysis.year.changes.facts`"
        )
    _tell(folder, outcome)


def import_tokio(folder: Path, files: Sequence[Path]) -> None:
    sources = [read_tokio(path, note) for path in summary_files(files)]
    _tell(folder, import_histories(folder, sources, preset="tokio-year"))
