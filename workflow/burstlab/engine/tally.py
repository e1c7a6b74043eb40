"""How far a phase has got, read from Snakemake's log."""

import contextlib
import json
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from burstlab.base.progress import Meter, roughly
from burstlab.base.publish import write_if_changed
from burstlab.design.study import Study
from burstlab.engine.time_left import TimeLeft
from burstlab.formats.plan import RunKey

_COUNT = re.compile(r"(\w+) +(\d+) *")
_HEADING = re.compile(r"(?:(?:local)?(?:rule|checkpoint)|(Error in rule)) (\w+):")
_FIELD = re.compile(r" {4}(log|jobid): (.*)")
_FINISHED = re.compile(r"Finished jobid: (\d+) ")
_TIMES = "step_times.json"


class Tally:
    """Counts an analysis' steps. They differ too much for a forecast without an earlier one."""

    unit = "steps"

    def __init__(self, study: Study, queues: bool) -> None:
        """Nobody knows a queue's wait, so if the work `queues` there is no time left."""
        self._study, self._can_tell = study, not queues
        self._left = TimeLeft({}, {})
        self._counts: dict[str, int] = {}
        self._block: dict[str, str] = {}
        self._done = self._total = 0

    def _earlier(self) -> dict[str, float]:
        try:
            saved = dict(json.loads((self._study.work / _TIMES).read_bytes()))
            return {rule: float(seconds) for rule, seconds in saved.items()}
        except (OSError, ValueError, TypeError):
            return {}

    def _start(self, rules: dict[str, int]) -> None:
        self._left, self._total = TimeLeft(rules, self._earlier()), sum(rules.values())

    def _begin(self, step: str, rule: str, log: str) -> None:
        self._left.begin(step, rule)

    def _end(self, step: str, succeeded: bool) -> None:
        self._left.end(step, succeeded)
        self._done += succeeded
        self._can_tell &= succeeded  # What waits for a failed step never runs.

    def read(self, line: str) -> None:
        if heading := _HEADING.fullmatch(line):
            self._block = {"failed": heading[1], "rule": heading[2], "log": ""}
        elif self._block and (field := _FIELD.fullmatch(line)):
            self._block[field[1]] = field[2]
            if step := self._block.get("jobid"):
                block, self._block = self._block, {}
                if block["failed"]:
                    self._end(step, False)
                else:
                    self._begin(step, block["rule"], Path(block["log"]).stem)
        elif finished := _FINISHED.match(line):
            self._end(finished[1], True)
        elif not self._total and (count := _COUNT.fullmatch(line)):
            if count[1] == "total":
                self._start(self._counts)
            else:
                self._counts[count[1]] = int(count[2])

    def elapse(self, seconds: float) -> None:
        self._left.elapse(seconds)

    def _remark(self) -> str:
        left_s = self._left.seconds() if self._can_tell else None
        return "" if left_s is None else f"{roughly(left_s)} left"

    def show(self, meter: Meter) -> None:
        meter.total, meter.remark = self._total, self._remark()
        meter.update(self._done)

    def keep(self) -> None:
        """Keep the steps' times for the next forecast."""
        if self._can_tell and (taken := self._left.taken()):
            with contextlib.suppress(OSError):
                write_if_changed(self._study.work / _TIMES, json.dumps(self._earlier() | taken))


class RunTally(Tally):
    """Counts the runs that are measured. Jobs with the same experiments take about as long."""

    unit = "runs"

    def __init__(self, study: Study, queues: bool, jobs: Sequence[Sequence[RunKey]]) -> None:
        super().__init__(study, queues)
        self._waiting = {f"job{number}": keys for number, keys in enumerate(jobs, 1)}
        self._running: dict[str, Sequence[RunKey]] = {}
        self._runs = sum(map(len, jobs))
        self._adapts = {name for name, design in study.designs.items() if design.policy}

    @staticmethod
    def _kind(keys: Sequence[RunKey]) -> str:
        return " ".join(sorted(key.experiment for key in keys))

    def _start(self, rules: dict[str, int]) -> None:
        self._left = TimeLeft(Counter(map(self._kind, self._waiting.values())), {})
        self._total = self._runs
        # Another command may have measured some of them, while this one waited for it.
        self._can_tell &= rules.get("probe") == len(self._waiting)

    def _begin(self, step: str, rule: str, log: str) -> None:
        if keys := self._waiting.pop(log, None):
            self._running[step] = keys
            self._left.begin(step, self._kind(keys))

    def _was_needless(self, key: RunKey) -> bool:
        return key.experiment in self._adapts and not key.path(self._study.measurements, 1).exists()

    def _end(self, step: str, succeeded: bool) -> None:
        keys = self._running.pop(step, ())
        # Only the first job does not wait for `scheduler.spacing`.
        self._left.end(
            step, succeeded and bool(self._done or not self._study.config.scheduler.spacing)
        )
        if succeeded:
            needless = sum(map(self._was_needless, keys))
            self._done += len(keys) - needless
            self._total -= needless

    def _remark(self) -> str:
        ahead = (*self._running.values(), *self._waiting.values())
        if self._adapts and any(key.experiment in self._adapts for keys in ahead for key in keys):
            return "or fewer if the survey settles"
        return super()._remark()

    def keep(self) -> None:
        """The next plan's jobs are others."""
