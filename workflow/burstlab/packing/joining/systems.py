"""Whether two studies are of one file system. If they are not, nothing of theirs is pooled."""

from pathlib import Path

from burstlab.base.errors import UserError
from burstlab.base.textfiles.names import spelled_as
from burstlab.base.units import some_of
from burstlab.design import naming
from burstlab.design.study import Study
from burstlab.ledger.inventory import Inventory
from burstlab.packing.joining.join import Join
from burstlab.packing.joining.likeness import is_unique
from burstlab.results.pseudonyms import KEY_FILE, Names, is_pseudonym
from burstlab.telemetry import kept as telemetry
from burstlab.topics.history import kept as observations
from burstlab.topics.history.store import read_kept
from burstlab.topics.tools import kept as tools
from burstlab.topics.tools import store as tool_store

_POOLED = ("[!_]*/*/*.h5", "_darshan/[!.]*", "_iostat/[!.]*", "_census/[!.]*")
"""The analysis takes all of these to be of the study's own file system."""


def _names(study: Study) -> set[str]:
    return {study.config.filesystem.system, study.filed_name}


def _labels(study: Study) -> set[str]:
    """Return the file systems that the study's observations and tools' results name."""
    rows = read_kept(study.folder, observations.kept_files(study.folder)).rows
    results = tool_store.read_kept(study.folder, tools.kept_files(study.folder)).results
    return {*rows["system"].dropna(), *(row["system"] for row in results.values())}


def _is_named(study: Study, inventory: Inventory) -> bool:
    """An import that is told no file system names the study's after its folder."""
    settings = study.config.filesystem
    if settings.path or settings.system != study.folder.name or inventory.attempts:
        return True
    has_telemetry = telemetry.folder_of(study.folder, settings.system).exists()
    return has_telemetry or settings.system in _labels(study)


def _pseudonyms(study: Study, names: set[str]) -> dict[str, str]:
    """Return what a pack of the study calls these. This makes no key."""
    if not (study.folder / KEY_FILE).exists():
        return {}
    hide = Names.of_study(study.folder).text
    return {name: hide(name) for name in names if hide(name) != name}


def _mounts(study: Study) -> set[tuple[str, str]]:
    runs = naming.last_of_each_design(study.measurements)
    return {mount for run in runs if run.filed_name == study.filed_name for mount in run.mounts}


def _mounts_differ(ours: Study, theirs: Study) -> str:
    """Say what the two found at the same path, if those were different file systems."""
    one, other = _mounts(ours), _mounts(theirs)
    sources = (part for _, source in one | other for part in Path(source).parts)
    if any(map(is_pseudonym, sources)):
        one, other = ({(kind, at.partition("/")[0]) for kind, at in own} for own in (one, other))
    if not (one and other and one.isdisjoint(other)):
        return ""
    first, second = (some_of(sorted(" ".join(m).strip() for m in own), 2) for own in (one, other))
    return f"this study's jobs found {first} there, and the other's {second}"


def settle_systems(join: Join, our: Inventory, their: Inventory, declared: bool) -> None:
    """Fill in `join.systems`, or refuse. `declared` is the user's word that the two are one."""
    ours, theirs = join.ours, join.theirs
    if ours.config.synthetic != theirs.config.synthetic:
        made_up = ours if ours.config.synthetic else theirs
        raise UserError(f"{made_up.folder} is synthetic and the other is not; the two never mix")
    if join.is_new:
        return
    our_labels, their_labels = _labels(ours) | _names(ours), _labels(theirs)
    join.systems = {hidden: name for name, hidden in _pseudonyms(ours, our_labels).items()}
    hidden = _pseudonyms(theirs, their_labels | _names(theirs))
    join.systems |= {name: own for name, own in hidden.items() if own in our_labels}
    own, offered = _names(ours), {join.systems.get(name, name) for name in _names(theirs)}
    same_name = bool(own & {*spelled_as(own, offered).values()})
    our_jobs = {a.job for a in our.attempts if a.system == ours.filed_name and is_unique(a.job)}
    same_jobs = any(a.job in our_jobs for a in their.attempts if a.system == theirs.filed_name)
    name, other = ours.config.filesystem.system, theirs.config.filesystem.system
    fix = "if they are one file system, say so with --same-system"
    if not same_name and ours.joined_names.get(theirs.filed_name) == ours.system:
        return  # The analysis joins the two names, and `same_system` can be taken back.
    if same_name and not (declared or same_jobs) and (found := _mounts_differ(ours, theirs)):
        raise UserError(f"both studies are of {name}, but {found}, so nothing was added; {fix}")
    if declared or same_name or same_jobs:
        join.systems |= dict.fromkeys(_names(theirs) | _names(ours), ours.filed_name)
        return
    pools = any(any(theirs.measurements.glob(pattern)) for pattern in _POOLED)
    is_named = _is_named(theirs, their)
    if pools and is_named and _is_named(ours, our):
        raise UserError(
            f"{theirs.folder} is of the file system {other}, and {ours.folder} of {name}, so "
            f"nothing was added; {fix}, or else see `burstlab overview`"
        )
    if pools and is_named:
        join.notes.append(
            f"this study named no file system, and now has measurements of {other}; put that name "
            "under `filesystem.name`"
        )
    elif pools:
        join.notes.append(f"the other study names no file system, so it is taken to be of {name}")
    elif other in their_labels - our_labels:
        join.notes.append(f"{other} is kept apart from {name}; if they are one, see `same_system`")
