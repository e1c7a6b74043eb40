"""Whether two run files hold the same measurement, whatever each is filed under."""

import re
import zlib
from collections import defaultdict
from dataclasses import dataclass
from enum import Enum, auto
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from burstlab.base.textfiles.dates import YEAR_1990
from burstlab.formats import runfile
from burstlab.ledger.inventory import Attempt
from burstlab.packing.joining.join import is_zone_apart

JOINED = "joined"
"""In a run's provenance: each `run` and `job` that it had before a join gave it another."""
_SAME_START_S = 1
Mask = NDArray[np.bool_]


def is_unique(job: str) -> bool:
    """Whether this is a name that burstlab drew for a job, which no other job has."""
    return bool(re.fullmatch(r"\d+-[0-9a-f]{8}", job))


def _places(names: NDArray[Any], rows: NDArray[Any]) -> NDArray[Any]:
    """Hash each pair's host or target. A name that a pack may have hidden counts as none."""
    plain = (b"" if re.search("[/ =]", name) else name.encode() for name in names.tolist())
    return np.array([*map(zlib.crc32, plain), 0], "i8").take(rows)


@dataclass(frozen=True, eq=False)
class Seen:
    """What tells a run file from others."""

    attempt: Attempt
    file: Path
    in_use: bool
    numbers: list[int]
    starts: list[float]
    marks: list[int]
    """These three are by instance. A mark is a hash of its bursts, without their starts."""
    runs: frozenset[str]
    jobs: frozenset[str]
    """These two also have the names from before any join."""
    seed: object
    source: dict[str, str]
    """The first file that it was imported from."""

    @classmethod
    def read(cls, file: Path, in_use: bool = True) -> "Seen":
        """Raises UnreadableRunFile."""
        run = runfile.read(file)
        pairs, numbers = run.tables["pairs"], run.tables["instances"]["instance"].tolist()
        bursts = {column: pairs[column] for column in ("bytes", "status", "seconds")}
        for column in ("node", "target"):
            bursts[column] = _places(run.tables[f"{column}s"]["name"], pairs[column])
        marks, starts = np.zeros(len(numbers), "u8"), np.full(len(numbers), np.inf)
        hashes = pd.util.hash_pandas_object(pd.DataFrame(bursts), index=False).to_numpy()
        np.add.at(marks, pairs["instance"], hashes)
        np.minimum.at(starts, pairs["instance"], pairs["start"])
        former = run.provenance.get(JOINED, [])
        return cls(
            Attempt.of(run, int(file.suffixes[-2][1:])),
            *(file, in_use, numbers, starts.tolist(), marks.tolist()),
            runs=frozenset([str(run.header.key.run), *(str(own["run"]) for own in former)]),
            jobs=frozenset([run.header.job, *(own["job"] for own in former)]),
            seed=run.provenance.get("seed"),
            source=next(iter(run.provenance.get("imported", [])), {}),
        )

    @property
    def is_imported(self) -> bool:
        return self.attempt.key.imported

    @property
    def log(self) -> str:
        """The checksum of the tool's log that it was read from. That names its run too."""
        return self.source.get("sha256", "") if "tool" in self.source else ""

    @property
    def reading(self) -> int:
        return int(self.source.get("reading") or self.source.get("log_reading") or 1)

    @property
    def names_no_job(self) -> bool:
        return any(f"{self.attempt.key.experiment}/{run}" in self.jobs for run in self.runs)

    @property
    def handles(self) -> set[tuple[str, str, str]]:
        """Two files of one measurement have one of these in common."""
        named = {"run": self.runs, "job": self.jobs, "log": filter(None, [self.log])}
        campaign = self.attempt.key.campaign
        return {(campaign, kind, name) for kind, names in named.items() for name in names}

    def among(self, other: "Seen") -> Mask:
        """Return which of its instances the other has too."""
        starts = defaultdict(list)
        for mark, start in zip(other.marks, other.starts, strict=True):
            starts[mark].append(start)
        own = zip(self.marks, self.starts, strict=True)
        return np.array(
            [any(abs(start - at) <= _SAME_START_S for at in starts[mark]) for mark, start in own]
        )


class Relation(Enum):
    """Of their file to ours."""

    NONE = auto()
    KNOWN = auto()
    """Ours has some or all of its instances."""
    LONGER = auto()
    """Ours is its beginning, as saved from the journal of a job that went on."""
    BETTER = auto()
    """Ours is an export of it, or an earlier reading of the same log."""
    RIVAL = auto()
    """Another measurement under the same name."""
    OTHER_VALUES = auto()
    OTHER_ZONE = auto()


def _is_same_run(theirs: Seen, ours: Seen) -> bool:
    # The second is what an export calls a design that its config no longer names.
    one, other = (
        {key.experiment, f"{key.experiment}-{key.design}"}
        for key in (theirs.attempt.key, ours.attempt.key)
    )
    return bool(one & other and theirs.runs & ours.runs)


def _overlap(theirs: Seen, ours: Seen) -> bool:
    one, other = theirs.attempt, ours.attempt
    return max(one.start, other.start) <= min(one.end, other.end) + _SAME_START_S


def _dispute(theirs: Seen, ours: Seen, apart_s: list[float]) -> Relation:
    """Judge two files of one name that differ. `apart_s` is between instances of equal marks."""
    if apart_s and all(map(is_zone_apart, apart_s)):
        return Relation.OTHER_ZONE
    jobs, one, other = theirs.jobs & ours.jobs, theirs.attempt, ours.attempt
    if any(map(is_unique, jobs)) or (theirs.log and ours.log):
        return Relation.OTHER_VALUES
    at_once = _overlap(theirs, ours)
    if not (theirs.is_imported or ours.is_imported):
        at_once = abs(one.start - other.start) <= _SAME_START_S
        at_once &= one.key.design == other.key.design
    may_be_one_job = jobs or theirs.names_no_job or ours.names_no_job
    return Relation.OTHER_VALUES if at_once and may_be_one_job else Relation.RIVAL


def _by_number(theirs: Seen, ours: Seen) -> tuple[Relation, Mask]:
    """Compare two imports of one run, which may each have a part of its instances."""
    kept = dict(zip(ours.numbers, zip(ours.marks, ours.starts, strict=True), strict=True))
    shared = np.isin(theirs.numbers, ours.numbers)
    apart_s = [
        start - kept[number][1]
        for number, mark, start in zip(theirs.numbers, theirs.marks, theirs.starts, strict=True)
        if number in kept and kept[number][0] == mark
    ]
    # A log without a date has that of its file, which changes when it is copied.
    undated = bool(theirs.log and ours.log) and not any(map(is_zone_apart, apart_s))
    equal = sum(undated or abs(seconds) <= _SAME_START_S for seconds in apart_s)
    if equal == shared.sum():
        return Relation.KNOWN if equal else Relation.NONE, shared
    return Relation.OTHER_VALUES if equal else _dispute(theirs, ours, apart_s), shared


def relation(theirs: Seen, ours: Seen) -> tuple[Relation, Mask]:
    """Return how the two stand to each other, and for KNOWN which of their instances we have."""
    every = np.ones(len(theirs.numbers), bool)
    same_run = _is_same_run(theirs, ours)
    if theirs.log and ours.log and theirs.reading != ours.reading:
        if same_run or theirs.log == ours.log:
            return Relation.BETTER if theirs.reading > ours.reading else Relation.KNOWN, every
        return Relation.NONE, every
    if theirs.is_imported and ours.is_imported and same_run:
        return _by_number(theirs, ours)
    # A start before 1990 counts from that of its run, and says nothing of another run.
    if not (same_run or (_overlap(theirs, ours) and theirs.attempt.start > YEAR_1990)):
        return Relation.NONE, every
    known, covered = theirs.among(ours), ours.among(theirs)
    if covered.all() and ours.is_imported and not theirs.is_imported:
        return Relation.BETTER, every
    if known.all():
        return Relation.KNOWN, every
    if covered.all() and not ours.is_imported and not theirs.is_imported:
        return Relation.LONGER, every
    if not same_run:
        return Relation.KNOWN if covered.all() else Relation.NONE, known
    if known.any():
        is_part = covered.all() and theirs.is_imported
        return Relation.KNOWN if is_part else Relation.OTHER_VALUES, known
    in_turn = zip(theirs.marks, ours.marks, theirs.starts, ours.starts, strict=False)
    apart_s = [start - at for mark, own, start, at in in_turn if mark == own]
    return _dispute(theirs, ours, apart_s), known
