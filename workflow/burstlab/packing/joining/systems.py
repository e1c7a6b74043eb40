"""Whether two studies are of one file system. If they are not, nothing of theirs is pooled."""

import shlex
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from burstlab.base.errors import UserError
from burstlab.base.textfiles.names import spelled_as
from burstlab.base.units import some_of
from burstlab.design import naming
from burstlab.design.creation import is_named_after_folder
from burstlab.design.study import Study
from burstlab.ledger.inventory import Inventory
from burstlab.packing.joining.join import Join
from burstlab.packing.joining.likeness import is_unique
from burstlab.results.pseudonyms import KEY_FILE, Names, is_pseudonym
from burstlab.telemetry import kept as telemetry
from burstlab.topics.history import kept as observations
from burstlab.topics.history.store import read_kept
from burstlab.topics.tools import kept as tools
from burstlab.topics.tools.systems import systems_in

_POOLED = ("[!_]*/*/*.h5", "_darshan/[!.]*", "_iostat/[!.]*", "_census/[!.]*")
"""The analysis takes all of these to be of the study's own file system."""
_FIX = "if they are one file system, say so with --same-system"
Mounts = set[tuple[str, str]]


@dataclass(frozen=True)
class _Side:
    """What one of the two studies says of its file system."""

    study: Study
    inventory: Inventory

    @property
    def name(self) -> str:
        return self.study.config.filesystem.system

    @cached_property
    def names(self) -> set[str]:
        return {self.name, self.study.filed_name}

    @cached_property
    def labels(self) -> set[str]:
        """The file systems that its observations and tools' results name."""
        folder = self.study.folder
        files = observations.kept_files(folder)
        observed = read_kept(folder, files).rows["system"].dropna() if files else ()
        return {*observed, *systems_in(folder, tools.kept_files(folder))}

    @cached_property
    def mounts(self) -> Mounts:
        runs, name = naming.last_of_each_design(self.study.measurements), self.study.filed_name
        return {mount for run in runs if run.filed_name == name for mount in run.mounts}

    @property
    def jobs(self) -> set[str]:
        """Those that no other study has, unless it has the same measurements."""
        own = (a.job for a in self.inventory.attempts if a.system == self.study.filed_name)
        return set(filter(is_unique, own))

    @property
    def uses_its_name(self) -> bool:
        """Whether anything is filed under it."""
        has_telemetry = telemetry.folder_of(self.study.folder, self.name).exists()
        return bool(self.inventory.attempts) or has_telemetry or self.name in self.labels

    @property
    def is_unnamed(self) -> bool:
        """Whether the file system is called after the study's folder, since no import named it."""
        study = self.study
        others = {attempt.system for attempt in self.inventory.attempts} - {self.name}
        if study.config.filesystem.path or others or self.name in study.joined_names:
            return False
        is_idle = self.name == study.folder.name and not self.uses_its_name
        return is_idle or is_named_after_folder(study)

    def pseudonyms(self) -> dict[str, str]:
        """Return what a pack of the study calls its file systems. This makes no key."""
        if not (self.study.folder / KEY_FILE).exists():
            return {}
        hide = Names.of_study(self.study.folder).text
        return {name: hide(name) for name in self.labels | self.names if hide(name) != name}


def _in_words(mounts: Mounts) -> str:
    return some_of(sorted(" ".join(mount).strip() for mount in mounts), 2)


def _difference(one: Mounts, other: Mounts) -> str:
    """Say what the two found at the same path, if those were different file systems."""
    sources = (part for _, source in one | other for part in Path(source).parts)
    if any(map(is_pseudonym, sources)):
        one, other = ({(kind, at.partition("/")[0]) for kind, at in own} for own in (one, other))
    if not (one and other and one.isdisjoint(other)):
        return ""
    return f"this study's jobs found {_in_words(one)} there, and the other's {_in_words(other)}"


def _file_as_ours(join: Join, ours: _Side, theirs: _Side, assumption: str = "") -> None:
    """`assumption` is why, if nobody has said that the two are one."""
    join.systems |= dict.fromkeys(theirs.names | ours.names, join.ours.filed_name)
    if assumption:
        undo = shlex.join(["burstlab", "withdraw", str(join.ours.folder), join.theirs.folder.name])
        join.notes.append(
            f"{assumption}, so it is taken to be of {ours.name}; if not, `{undo}` takes it out"
        )


def _settle_other_names(join: Join, ours: _Side, theirs: _Side) -> None:
    """For two names of which nothing shows that they are one file system's."""
    pools = any(any(join.theirs.measurements.glob(pattern)) for pattern in _POOLED)
    is_known = theirs.name in ours.labels or theirs.name in join.ours.joined_names
    unlike = f"{join.theirs.folder} is of the file system {theirs.name}, and {join.ours.folder}"
    if theirs.is_unnamed and not is_known:
        if pools or theirs.uses_its_name:
            _file_as_ours(join, ours, theirs, "the other study names no file system")
    elif not pools:
        if not is_known and theirs.name in theirs.labels:
            hint = "if they are one, see `same_system`"
            join.notes.append(f"{theirs.name} is kept apart from {ours.name}; {hint}")
    elif not ours.is_unnamed:
        other_way = "see `burstlab overview`"
        raise UserError(f"{unlike} of {ours.name}, so nothing was added; {_FIX}, or {other_way}")
    elif ours.uses_its_name:  # Filed under our folder's name, theirs would lose its own.
        other_way = "join them the other way round"
        raise UserError(f"{unlike} names none, so nothing was added; {_FIX}, or {other_way}")
    else:
        join.notes.append(
            f"this study named no file system, and now has measurements of {theirs.name}; put "
            "that name under `filesystem.name`"
        )


def settle_systems(join: Join, our: Inventory, their: Inventory, declared: bool) -> None:
    """Fill in `join.systems`, or refuse. `declared` is the user's word that the two are one."""
    if join.ours.config.synthetic != join.theirs.config.synthetic:
        made_up = join.ours if join.ours.config.synthetic else join.theirs
        raise UserError(f"{made_up.folder} is synthetic and the other is not; the two never mix")
    if join.is_new:
        return
    ours, theirs = _Side(join.ours, our), _Side(join.theirs, their)
    join.systems = {hidden: name for name, hidden in ours.pseudonyms().items()}
    sent = theirs.pseudonyms().items()
    join.systems |= {name: own for name, own in sent if own in ours.labels | ours.names}
    offered = {join.systems.get(name, name) for name in theirs.names}
    same_name = bool(ours.names & {*spelled_as(ours.names, offered).values()})
    both_chosen = join.ours.config.filesystem.name and join.theirs.config.filesystem.name
    if not same_name and join.ours.joined_names.get(join.theirs.filed_name) == join.ours.system:
        return  # The analysis joins the two names, and `same_system` can be taken back.
    if declared or ours.jobs & theirs.jobs:
        _file_as_ours(join, ours, theirs)
    elif same_name and (found := _difference(ours.mounts, theirs.mounts)):
        raise UserError(
            f"both studies are of {ours.name}, but {found}, so nothing was added; {_FIX}"
        )
    elif not both_chosen and ours.mounts and ours.mounts == theirs.mounts:
        mount = _in_words(ours.mounts)
        _file_as_ours(join, ours, theirs, f"the other study's jobs found the same mount ({mount})")
    elif same_name:
        _file_as_ours(join, ours, theirs)
    else:
        _settle_other_names(join, ours, theirs)
