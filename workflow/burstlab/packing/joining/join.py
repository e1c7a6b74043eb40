"""The two studies of a join, and what is found out about them before anything is written."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from functools import cached_property
from os import PathLike
from pathlib import Path

from burstlab.base.errors import UserError
from burstlab.design.study import Study
from burstlab.ledger.withdrawals import Change, withdrawn

_ZONE_STEP_S, _ZONES_APART_S = 900, 27 * 3600


@dataclass(frozen=True)
class Addition:
    """A file that the study is to get."""

    name: str
    """From the study folder."""
    origin: str
    """From the other study's folder."""
    content: Callable[[], bytes]


@dataclass
class Join:
    ours: Study
    theirs: Study
    """It is only ever read."""
    is_new: bool
    """Whether `ours` has yet to be made."""
    systems: dict[str, str] = field(default_factory=dict)
    """For their names of our file system, the name under which we file it."""
    notes: list[str] = field(default_factory=list)
    damaged: list[str] = field(default_factory=list)
    """Their files that cannot be read."""
    held_back: list[str] = field(default_factory=list)
    """Their files whose content we have withdrawn."""

    @cached_property
    def our_withdrawn(self) -> dict[str, Change]:
        return withdrawn(self.ours.folder)

    @cached_property
    def their_withdrawn(self) -> dict[str, Change]:
        return withdrawn(self.theirs.folder)

    @cached_property
    def _shared_changes(self) -> set[float]:
        """A change keeps its time in every copy, pack and join, and so is known by it."""
        ours, theirs = (self.our_withdrawn.values(), self.their_withdrawn.values())
        return {change.time for change in ours} & {change.time for change in theirs}

    @cached_property
    def unwritten(self) -> list[str]:
        """The withdrawn names that an interrupted join did not get to fill."""
        return [
            file
            for file, change in self.our_withdrawn.items()
            if change.time in self._shared_changes and not (self.ours.folder / file).exists()
        ]

    def has_change(self, change: Change) -> bool:
        """Whether we have this withdrawal of theirs, with its files."""
        unfinished = {self.our_withdrawn[file].time for file in self.unwritten}
        return change.time in self._shared_changes - unfinished

    def is_barred(self, file: str) -> bool:
        """Whether we have withdrawn this file of ours, so that no join may bring its content back.

        If they made the same withdrawal, what they have in use was imported again on purpose."""
        change = self.our_withdrawn.get(file)
        return change is not None and change.time not in self._shared_changes

    def barred(self, folder: str | PathLike[str]) -> list[Path]:
        files = (file for file in self.our_withdrawn if file.startswith(f"{Path(folder)}/"))
        paths = (self.ours.folder / file for file in files if self.is_barred(file))
        return list(filter(Path.exists, paths))

    def brings(self, origin: str, new: Collection[object], barred: Collection[object]) -> bool:
        """Whether a file of theirs is added, given what is `new` in it."""
        if all(item in barred for item in new):
            self.held_back += [origin] if new else []
            return False
        return True

    def as_it_is(self, origin: str, name: str = "") -> Addition:
        return Addition(name or origin, origin, (self.theirs.folder / origin).read_bytes)

    def contradiction(self, what: str, origin: str) -> UserError:
        return UserError(
            f"the two studies contradict each other, so nothing was added: {what} "
            f"({self.theirs.folder / origin}); withdraw the wrong one (see `burstlab imports`), "
            "and join them again"
        )


def changed(name: str, origin: str, content: bytes) -> Addition:
    return Addition(name, origin, lambda: content)


def is_zone_apart(seconds: float) -> bool:
    """Whether two times may be one wall-clock time, read in two zones."""
    off_step_s = abs(seconds - _ZONE_STEP_S * round(seconds / _ZONE_STEP_S))
    return 1 < abs(seconds) <= _ZONES_APART_S and off_step_s <= 1
