"""A run that chooses its own instances. Rank 0 decides, journals that, and tells the rest."""

import contextlib
import os
import time
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from burstlab.formats.plan import Instance, Layout, Plan
from burstlab.probe.member import Measured, Member, Problem
from burstlab.probe.visit import Outcome, Visitor
from burstlab.search import PROCESS_NAME
from burstlab.search.evidence import Evidence
from burstlab.search.order import Search
from burstlab.search.results import Result, Timing
from burstlab.search.runner import Over
from burstlab.search.steps import Step, target_of

if TYPE_CHECKING:
    from burstlab.probe.recorder import Recorder

_ASK, _END = "ask what is unanswered", "end"
_LAST_WORD_S = 1.0
"""Before the job has to stop, so that a step that is cut off there is told from a hang."""


class _Leader:
    """The machine, as the search on rank 0 sees it."""

    def __init__(self, member: Member, visitor: Visitor, recorder: "Recorder", run: int) -> None:
        self._member, self._visitor, self._recorder, self._run = member, visitor, recorder, run
        self.hosts = [member.host_of(client) for client in range(len(member.client_ranks))]
        self.count = 0
        self.errors: dict[str, str] = {}
        self.signalled = ""
        self._unanswered: set[str] = set()

    def tell(self, order: object) -> None:
        self._member.team.first_problem(order)

    def left_s(self) -> float:
        return self._member.watch.left_s() - _LAST_WORD_S

    def unanswered(self) -> set[str]:
        return self._unanswered

    def wait(self, seconds: float) -> None:
        self._member.watch.sleep_until(time.monotonic() + seconds)
        self.tell(_ASK)
        self._unanswered = self._visitor.still_unanswered()

    def _stop_if_told(self) -> None:
        if reason := self._member.watch.reason_to_stop():
            self.signalled = reason if self._member.watch.left_s() > 0 else ""
            raise Over(self.signalled or "the time was up")

    def measure(self, step: Step) -> list[Result]:
        while True:
            self._stop_if_told()
            self._recorder.journal.add("decision", why=step.why, left_s=round(self.left_s(), 1))
            self.tell(step)
            outcomes = self._visitor.measure(step, self.hosts)
            self._unanswered = outcomes[-1].unanswered
            kept = [
                self._keep(instance, outcome)
                for instance, outcome in zip(step.instances, outcomes, strict=True)
                if outcome.samples and not outcomes[0].interrupted and not outcome.interrupted
            ]
            if kept or not outcomes[0].interrupted:
                return kept

    def _keep(self, planned: Instance, outcome: Outcome) -> Result:
        """Journal the streams that began, and return what they showed."""
        files = sorted(outcome.samples)
        writers = tuple(replace(planned.writers[file], file=n) for n, file in enumerate(files))
        asked = tuple(planned.files[file] for file in files)
        instance = replace(planned, files=asked, writers=writers, round=1)
        samples = [outcome.samples[file] for file in files]
        layouts: list[Layout] = [outcome.layouts.get(file, planned.files[file]) for file in files]
        self._recorder.add(self._run, self.count, instance, Measured(None, samples, layouts))
        self.count += 1
        self.errors |= outcome.errors
        placed = replace(instance, files=tuple(layouts))
        timings = [
            Timing(target_of(placed, w), w.client, w.bytes, sample.seconds, sample.status)
            for w, sample in zip(writers, samples, strict=True)
        ]
        return Result.of(instance.setting, instance.direction, samples[0].start, timings)


def _lead(plan: Plan, run: int, leader: _Leader, recorder: "Recorder") -> None:
    policy = plan.runs[run].policy
    assert policy
    targets = [target for target in recorder.targets if not target.unusable]
    search = Search(leader, Evidence(targets, leader.hosts, policy), plan.runs[run].seed)
    ended = search.run()
    leader.wait(0)
    if leader.signalled:
        recorder.journal.add("stopped", reason=leader.signalled)
        return
    recorder.journal.add(
        "searched",
        run=run,
        ended=ended,
        filled=all(load.filled for load in search.visits.loads.values()),
        unanswered=sorted(leader.unanswered()),
        errors=sorted(leader.errors.items()),
        at=time.time(),
    )


def search(plan: Plan, run: int, member: Member, recorder: "Recorder | None") -> Problem | None:
    """Every rank calls this."""
    with contextlib.suppress(OSError):  # A launcher binds a rank to one core, and it has threads.
        os.sched_setaffinity(0, range(os.cpu_count() or 1))
    with contextlib.suppress(OSError):  # The threads to come inherit it.
        Path("/proc/self/comm").write_text(PROCESS_NAME)
    team = member.team
    client = next(n for n, ranks in enumerate(member.client_ranks) if team.rank in ranks)
    visitor = Visitor(team, member.watch, member.backend, client, member.epoch_offset)
    if recorder:
        leader = _Leader(member, visitor, recorder, run)
        _lead(plan, run, leader, recorder)
        leader.tell(_END)
        return Problem(leader.signalled) if leader.signalled else None
    hosts = [member.host_of(number) for number in range(len(member.client_ranks))]
    while (order := team.first_problem(None)) != _END:
        if isinstance(order, Step):
            visitor.measure(order, hosts)
        else:
            visitor.still_unanswered()
    return None
