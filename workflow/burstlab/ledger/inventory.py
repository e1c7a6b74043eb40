"""What `measurements/` holds: every attempt, readable or not, and every job's outcome."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from burstlab.base.publish import write_if_changed
from burstlab.base.spans import Span, span_over
from burstlab.formats import runfile
from burstlab.formats.plan import TRIAGE, RunKey

CACHE = Path("work/verified.json")


@dataclass(frozen=True)
class Attempt:
    path: str
    """From the study folder."""
    key: RunKey
    number: int
    job: str
    system: str
    complete: bool
    stopped_because: str
    planned_instances: int
    instances: int
    first_instance: int
    hosts: int
    role: str
    failed_bursts: dict[str, int]
    """By where they failed and with what error."""
    start: float
    end: float
    file_bytes: int
    content: str
    """The file's size and checksum, so that a file that was replaced changes the inventory."""

    @classmethod
    def of(
        cls, run: runfile.RunFile, number: int, file_bytes: int = 0, content: str = ""
    ) -> "Attempt":
        header, pairs = run.header, run.tables["pairs"]
        return cls(
            path=header.key.path(Path("measurements"), number).as_posix(),
            key=header.key,
            number=number,
            job=header.job,
            system=header.system,
            complete=header.complete,
            stopped_because=header.stopped_because,
            planned_instances=header.planned_instances,
            instances=len(run.tables["instances"]["instance"]),
            first_instance=int(run.tables["instances"]["instance"].min()),
            hosts=header.hosts,
            role=str(run.tables["instances"]["role"][0]),
            failed_bursts=run.failed_bursts(),
            start=float(pairs["start"].min()),
            end=float((pairs["start"] + pairs["seconds"]).max()),
            file_bytes=file_bytes,
            content=content,
        )

    @classmethod
    def from_saved(cls, fields: dict[str, Any]) -> "Attempt":
        return cls(**{**fields, "key": RunKey(**fields["key"])})


@dataclass(frozen=True)
class JobSummary:
    job: str
    command: str
    runs: list[RunKey]
    running: bool
    failure: str
    log: str
    skipped: dict[str, str]
    """The experiments that the site could not do at the time, with the reasons."""
    leftovers: list[str]

    @classmethod
    def from_saved(cls, fields: dict[str, Any]) -> "JobSummary":
        return cls(**{**fields, "runs": [RunKey(**run) for run in fields["runs"]]})


@dataclass(frozen=True)
class Inventory:
    attempts: list[Attempt]
    unreadable: dict[str, str]
    jobs: list[JobSummary]

    def satisfied(self) -> set[RunKey]:
        return {attempt.key for attempt in self.attempts if attempt.complete}

    def named(self, renamed: dict[str, str]) -> "Inventory":
        """Return it with the file system under its present name; see `Study.renamed`."""
        own = [
            replace(a, system=renamed[a.system]) if a.system in renamed else a
            for a in self.attempts
        ]
        return replace(self, attempts=own)

    def missing(self, wanted: Sequence[RunKey], selection: dict[str, Any]) -> list[RunKey]:
        """List the `wanted` runs that no method has measured."""
        done, earlier = self.satisfied(), selection.get("earlier", {})

        def is_done(key: RunKey) -> bool:
            designs = (key.design, *earlier.get(key.experiment, ()))
            return any(replace(key, design=design) in done for design in designs)

        return [key for key in wanted if not is_done(key)]

    def attempts_of(
        self,
        campaign: str,
        designs: dict[str, str],
        imports: str,
        earlier: dict[str, list[str]] | None = None,
        joined: dict[str, list[str]] | None = None,
        without: Sequence[Span] = (),
    ) -> list[Attempt]:
        """List what an analysis covers: each experiment's design hash, those that it had under
        `earlier` methods or `joined` names of the file system, and `imports`. Any that reaches
        into a span `without` is left out."""

        def covered(key: RunKey) -> bool:
            former = [h for own in (earlier, joined) for h in (own or {}).get(key.experiment, ())]
            return key.design in (designs.get(key.experiment), imports, *former)

        unchosen = (attempt for attempt in self.attempts if attempt.role != TRIAGE)
        own = [a for a in unchosen if a.key.campaign == campaign and covered(a.key)]
        return [a for a in own if not span_over(without, a.system, a.start, a.end)]

    def left_out_by_notes(self, selection: dict[str, Any]) -> list[Attempt]:
        if not (spans := selection.get("without")):
            return []
        every = self.attempts_of(**{**selection, "without": ()})
        return [a for a in every if span_over(spans, a.system, a.start, a.end)]

    def with_unwanted(self, wanted: Sequence[RunKey], selection: dict[str, Any]) -> list[RunKey]:
        """Add what is analysed but never measured: imports, and the runs of earlier methods,
        which take the place of the `wanted` with their numbers."""
        others = self.attempts_of(**{**selection, "designs": {}, "without": ()})
        own = self.satisfied().union(self.missing(wanted, selection))
        return [*filter(own.__contains__, wanted), *dict.fromkeys(other.key for other in others)]

    def save(self, path: Path) -> None:
        write_if_changed(path, json.dumps(self, default=vars))

    def is_saved_as(self, path: Path) -> bool:
        return path.exists() and path.read_text() == json.dumps(self, default=vars)

    @classmethod
    def load(cls, path: Path) -> "Inventory":
        saved = json.loads(path.read_text())
        attempts = [Attempt.from_saved(fields) for fields in saved["attempts"]]
        return cls(attempts, saved["unreadable"], list(map(JobSummary.from_saved, saved["jobs"])))
