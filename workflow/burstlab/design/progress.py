"""How far an adaptive survey has got, and why it stopped, in words."""

from collections.abc import Iterator

from burstlab.base.units import counted, format_duration, listed, percent, some_of
from burstlab.design.study import Study
from burstlab.formats import decisions
from burstlab.formats.decisions import Decision, Outcome

_LEAST_SPACING_S = 4 * 3600


def _tally(decision: Decision, loss: float) -> str:
    words = {
        Outcome.SLOW: "slow",
        Outcome.FAILS: "failing",
        Outcome.OPEN: "still open",
        Outcome.ALONE: "without a peer",
    }
    parts, told = [], set[str]()
    for outcome, what in words.items():
        if names := [name for name in decision.named(outcome) if name not in told]:
            parts.append(f"{len(names):,} {what} ({some_of(names, 4)})")
            told.update(names)
    if passed := set(decision.named(Outcome.PASSED)) - told:
        parts.append(f"{len(passed):,} not {percent(loss)} slower than their peers")
    return f" Targets: {listed(parts)}." if parts else ""


def progress(study: Study) -> Iterator[str]:
    """Yield a paragraph on each adaptive experiment that has measured something."""
    for name, design in study.designs.items():
        last = design.policy and decisions.latest(study.measurements, study.key(name, 1))
        if not (design.policy and last and last.run > 1):
            continue
        runs = f"{last.run - 1:,} of at most {counted(design.runs, 'run')}"
        if stop := study.stop_of(name):
            text = f"{name} stopped after {runs}: {decisions.REASONS[stop.stop]}."
        elif last.run > design.runs:
            text = f"{name} stopped after {runs}: they are used up; raise `runs` to go on."
        else:
            text = f"{name} goes on after {runs}."
        text += _tally(last, design.policy.loss)
        if last.named(Outcome.OPEN) and (advice := spacing_advice(study)):
            text += f" {advice}"
        yield text


def spacing_advice(study: Study) -> str:
    if (spacing := study.config.scheduler.spacing) >= _LEAST_SPACING_S:
        return ""
    apart = f"only {format_duration(spacing)} apart" if spacing else "back to back"
    return (
        f"Jobs {apart} meet the same load of other users, so a slow target stays a lead; "
        "set `scheduler.spacing: 7h`."
    )
