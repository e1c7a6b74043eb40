"""What the latest triage says, for the terminal and for the report alike."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from burstlab.base.spans import Span, span_over
from burstlab.base.units import (
    capitalised,
    counted,
    format_duration,
    format_rate,
    format_seconds,
    format_time,
    listed,
    percent,
    some_of,
    to_the_minute,
)
from burstlab.formats import runfile
from burstlab.formats.sample import OK
from burstlab.formats.unusable import HANGS, skipped_targets
from burstlab.ledger.inventory import Attempt
from burstlab.results.findings import Finding, Severity, Verdict, answer
from burstlab.search import PROCESS_NAME
from burstlab.search.order import SETTLED
from burstlab.search.parts import NODE, SERVER, TARGET
from burstlab.search.results import READ, SMALL, WRITE, View
from burstlab.telemetry.loaders import load_on
from burstlab.topics.triage.history import Comparison, comparisons
from burstlab.topics.triage.replay import Triage, in_order
from burstlab.topics.triage.suspect import SLOW_NOW, SYSTEM, Suspect
from burstlab.topics.triage.suspects import suspects_of, targets_of

_SCATTERED, _BRIEF_S = 5, 0.05
_CLAIMS = {"fails": "fails", "stalls": "stalled", SLOW_NOW: "is slow now"}


def claim_of(suspect: Suspect) -> str:
    """Return such as `target OST0011 is slow now`."""
    if suspect.members:
        return f"{counted(suspect.members.count(';') + 1, suspect.kind)} are slow now"
    who = "the file system" if suspect.kind == SYSTEM else f"{suspect.kind} {suspect.name}"
    return f"{who} {_CLAIMS[suspect.problem]}"


@dataclass(frozen=True)
class Answer:
    triages: list[Triage]
    compared: list[Comparison]
    suspects: list[Suspect]

    @property
    def latest(self) -> Triage:
        return self.triages[-1]

    @property
    def when(self) -> str:
        return f"{to_the_minute(format_time(self.latest.start))} UTC"

    def total(self) -> str:
        """Return a sentence or two on the bandwidth."""
        triage, header = self.latest, self.latest.run.header
        rates = {"wrote": triage.rate(View.TOTAL), "read": triage.rate(View.TOTAL, READ)}
        moved = [f"{verb} {format_rate(r)}" for verb, r in rates.items() if not math.isnan(r)]
        if not moved:
            return "No total bandwidth could be measured."
        words = f"{counted(header.hosts, 'node')} {listed(moved)}."
        if not self.compared:
            return f"{words} The study has nothing to compare that with."
        shares = [f"the {own.what} is {percent(own.ratio)} of the usual" for own in self.compared]
        return f"{words} {capitalised(listed(shares))} ({self.compared[0].source})."

    def _seen(self, kind: str) -> set[str]:
        return {p.name for p in self.latest.parts if p.kind == kind and p.operation != SMALL}

    def _unsettled(self) -> list[str]:
        """List the parts that were low at the end, without being named."""
        triage = self.latest
        named = {name for own in triage.leads for name in (*own.names, *targets_of(triage, own))}
        named |= {suspect.name for suspect in self.suspects}
        parts = (p for p in triage.parts if p.name not in named and not p.is_only_a_hint)
        low = (part for part in parts if part.in_doubt and part.level < part.bound)
        return list(dict.fromkeys(p.name for p in sorted(low, key=lambda p: p.level / -p.bound)))

    def _unseen(self) -> list[str]:
        """List the targets that could have been compared under load, and were not."""
        triage, named = self.latest, {suspect.name for suspect in self.suspects}
        known = self._seen(TARGET) | named | triage.evidence.failures.of_targets.keys()
        unseen = [name for name in triage.evidence.targets if name not in known]
        return unseen if len(triage.evidence.targets) > 1 else []

    def _much_faster(self) -> list[str]:
        """List the targets that were twice as fast as their peers each time. If nearly all are
        slow, those are the only sign of it."""
        parts = (p for p in self.latest.parts if (p.kind, p.view) == (TARGET, View.TARGET))
        fast = (p.name for p in parts if len(p.levels) > 1 and min(p.levels) > math.log(2))
        return sorted(set(fast))

    def _coverage(self) -> str:
        kinds = [(len(self._seen(kind)), kind) for kind in (TARGET, SERVER, NODE)]
        return listed([counted(number, kind) for number, kind in kinds if number])

    def _on_load(self) -> Iterator[str]:
        triage = self.latest
        visits = [
            p for p in triage.parts if (p.kind, p.view, p.operation) == (TARGET, View.TARGET, WRITE)
        ]
        if visits and not triage.search.get("filled"):
            rate = format_rate(median(math.exp(part.looks[-1].log_rate) for part in visits))
            more = "More --nodes" if triage.evidence.has_nodes else "A job on several nodes"
            yield (
                f"Each target got about {rate}, which may be all that the nodes could give, so one "
                f"that is slow only beyond that was missed. {more} would show it."
            )
        if triage.is_capped and triage.burst_s < _BRIEF_S:
            held = f"held the bursts to {format_seconds(triage.burst_s)}"
            yield f"Free space or `budget.peak_space` {held}, too brief to load a file system."
        servers = {target.server for target in triage.evidence.targets.values()}
        if 0 < (loaded := len(self._seen(SERVER))) < 0.9 * len(servers):
            yield f"Only {loaded:,} of {len(servers):,} servers were loaded as a whole."
        reads = (r.timings for r in triage.evidence.results if r.direction == READ)
        if any(timing.cached and timing.status == OK for own in reads for timing in own):
            yield "Reads may have come from a cache, which hides slow disks."

    def notes(self) -> Iterator[str]:
        triage = self.latest
        scattered = {
            s.server or s.name for s in self.suspects if (s.kind, s.problem) == (TARGET, SLOW_NOW)
        }
        if len(scattered) >= _SCATTERED:
            yield (
                f"{len(scattered)} targets on different servers are slow at once. Other users' "
                "load looks like that, and one job cannot tell it from a fault."
            )
        if unsettled := self._unsettled():
            yield f"Low, but not often enough to say: {some_of(unsettled, 6)}."
        if fast := self._much_faster():
            yield (
                f"Most targets are at under half the speed of {some_of(fast, 4)}. Unless those are "
                "better hardware, all the others are slow."
            )
        if unseen := self._unseen():
            yield f"Not compared under load: {some_of(unseen, 4)}."
        if triage.ended != SETTLED and (unsettled or unseen or "ended" not in triage.search):
            yield f"It ended because {triage.ended}."
        left_out = (t for t in triage.targets.values() if not t.unusable.startswith(HANGS))
        yield from (f"Left out: {clause}." for clause in skipped_targets(left_out))
        named = {suspect.name for suspect in self.suspects}
        if degraded := [name for name in triage.search["degraded"] if name not in named]:
            yield f"Degraded, but not slow: {some_of(degraded)}."
        for own in [f for f in triage.evidence.failures.unexplained if f.target not in named][:3]:
            what = "failed" if own.is_error else f"took over {format_duration(own.seconds)}"
            where = f"{triage.evidence.hosts[own.client]} to {own.target or 'the file system'}"
            yield f"Once, a transfer from {where} {what}; both worked afterwards."
        yield from self._on_load()
        if not triage.targets:
            yield "Files cannot be placed on this file system, so nothing is said about targets."
        elif not triage.evidence.has_nodes:
            yield "It ran on one node, so a slow path from that node looks like a slow target."

    def finding(self) -> Finding:
        total, notes, at = self.total(), list(self.notes()), f"at {self.when}"
        if self.suspects:
            first, more = self.suspects[0], len(self.suspects) - 1
            headline = claim_of(first) + (f"; {counted(more, 'more suspect')}" if more else "")
            sentence = f"{claim_of(first)} ({at}): {first.evidence}"
            finding = answer(Verdict.YES, sentence, "", total, *notes)
            finding = finding.with_figure(1 + first.effect, math.nan, math.nan)
            acting = first.severity == "act"
            return finding.headed(headline, Severity.PROBLEM if acting else Severity.WATCH)
        if "ended" not in self.latest.search:
            sentence = f"the triage {at} named nothing before it was cut off"
            return answer(Verdict.UNKNOWN, sentence, "triage again", total, *notes)
        coverage = self._coverage()
        if not (coverage or self.compared):
            needs = "triage again later, or use two nodes"
            sentence = f"{at}, there was no peer and no history to compare with"
            return answer(Verdict.UNKNOWN, sentence, needs, total, *notes)
        sentence = f"nothing stood out {at}" + (f" among {coverage}" if coverage else "")
        if any(comparison.low for comparison in self.compared):
            sentence = f"no part stood out {at}, but the total is well below the usual"
            return answer(Verdict.UNKNOWN, sentence, "triage again in an hour", total, *notes)
        if self._much_faster():
            sentence = f"no target was slow {at} against most others, but a few were far faster"
            needs = "see whether those are better hardware, and set analysis.components.classes"
            return answer(Verdict.UNKNOWN, sentence, needs, total, *notes)
        if self._unsettled() or self._unseen():
            needs = "triage again with more --minutes or --nodes"
            return answer(
                Verdict.UNKNOWN, f"{sentence}, but not all was settled", needs, total, *notes
            )
        return answer(Verdict.NO, sentence, "", total, *notes)


def answer_of(
    study: Path, files: Sequence[Path], renamed: Mapping[str, str], without: Sequence[Span] = ()
) -> Answer | None:
    """Read the triages that notes do not leave out; None if there is none that can be read."""
    runs = []
    for path in files:
        try:
            attempt = Attempt.of(run := runfile.read(path), 1)
        except runfile.UnreadableRunFile:  # The coverage names it.
            continue
        if not span_over(without, attempt.system, attempt.start, attempt.end):
            runs.append(run)
    if not (triages := in_order(runs, renamed)):
        return None
    *earlier, triage = triages
    compared = comparisons(triages)[-1]
    targets = [name for lead in triage.leads for name in targets_of(triage, lead)]
    ours = [triage.run.provenance["scheduler_job"], PROCESS_NAME]
    span, own_bytes = (triage.start, triage.end), triage.bytes_by_target()
    system = triage.run.header.system
    loads = {}
    if targets:
        loads = load_on(study, system, targets, *span, ours, own_bytes=own_bytes, renamed=renamed)
    return Answer(triages, compared, suspects_of(triage, earlier, compared, loads))
