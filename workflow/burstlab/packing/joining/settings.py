"""A new study's config, and what an existing one needs for the joined runs to be analysed."""

import contextlib
import itertools
import shutil
import textwrap
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from burstlab.base.errors import UserError
from burstlab.base.publish import publish
from burstlab.base.units import counted, listed
from burstlab.design.creation import is_named_after_folder, unnamed_remark, write_config
from burstlab.design.custom import listing
from burstlab.design.study import Study
from burstlab.formats.plan import RunKey
from burstlab.packing.config_text import as_yaml, plain_config, switch_off
from burstlab.packing.joining.join import Join
from burstlab.packing.portable import CONFIG, portable_config

_SECTIONS = ("experiments", "applications", "workloads")
_OF_FILESYSTEM = ("path", "directories", "servers", "pools", "max_stripes")
"""What a design's hash may hold of it, or needs."""
Document = dict[str, Any]


def copy_config(join: Join, scratch: Path) -> None:
    """Give a new study their config as `unpack` would: without secrets, and with code off."""
    remarks: list[str] = []
    config, *files = portable_config(join.theirs, None, remarks.append)[0]
    join.notes += [remark for remark in remarks if "packed" not in remark]
    for entry in files:
        content = entry.source if isinstance(entry.source, bytes) else entry.source.read_bytes()
        with contextlib.suppress(FileExistsError):
            publish(join.ours.folder / entry.name, content, 0o666)
    draft = scratch / CONFIG
    if isinstance(config.source, bytes):
        draft.write_bytes(config.source)
    else:
        shutil.copyfile(config.source, draft)
    if off := switch_off(draft):
        keys = listed([f"`{key}`" for key in off])
        join.notes.append(f"switched off, as someone else's code: {keys}; see the config's end")
    is_unnamed = is_named_after_folder(join.theirs)
    remark = unnamed_remark(join.theirs.config.filesystem.system) if is_unnamed else ""
    write_config(join.ours.folder, remark + draft.read_text(), saw_none=True)


def _merged(document: Document, changes: Document) -> Document:
    """A change replaces a key at the top, or one key of a section."""
    return document | {
        key: (document.get(key) or {}) | own if isinstance(own, dict) else own
        for key, own in changes.items()
    }


def _hashes(study: Study, changes: Document) -> dict[str, set[str]]:
    """Return the designs that the study would analyse after these changes to its config."""
    document = _merged(plain_config(study.folder / CONFIG), changes)
    kept = {path.name for path in study.measurements.glob("_experiments/*/")}
    custom = {
        *listing.sections(study.config),
        *kept.intersection(document.get("experiments") or ()),
    }
    try:
        config = listing.config_model(frozenset(custom)).model_validate(document)
        selection = Study(study.folder, config).selection
    except (ValidationError, UserError):
        return {}
    return {
        name: {
            own,
            *(h for key in ("earlier", "joined") for h in selection.get(key, {}).get(name, ())),
        }
        for name, own in selection["designs"].items()
    }


def _candidates(ours: Study, theirs: Study, name: str, runs: int) -> Iterator[Document]:
    """Yield ever larger changes to our config that may give an experiment their design."""
    document, design = plain_config(theirs.folder / CONFIG), theirs.designs[name]
    heading = next(key for key in _SECTIONS if name in dict(getattr(theirs.config, key)))
    written = {key.replace("-", "_"): own for key, own in document[heading].items()}
    section = written[name.replace("-", "_")]
    section = dict(section) if isinstance(section, dict) else {}
    if "runs" not in design.settings.NOT_APPLICABLE and not design.settings.ONCE_A_DAY:
        section["runs"] = min(runs, design.runs)  # So that nothing more is measured.
    if "rounds" not in design.settings.NOT_APPLICABLE and design.rounds != ours.config.rounds:
        section["rounds"] = design.rounds
    one, other = (study.config.filesystem.model_dump(mode="json") for study in (ours, theirs))
    differing = {key: other[key] for key in _OF_FILESYSTEM if one[key] != other[key]}
    if one["path"]:
        differing.pop("path", None)
    elif other["name"] or other["path"]:
        differing["name"] = theirs.config.filesystem.system
    others: list[Document] = [
        {"clients": theirs.config.clients.model_dump(mode="json")},
        {"filesystem": {key: own for key, own in differing.items() if key != "name"}},
        {"packed_designs": theirs.config.packed_designs},
        {"filesystem": differing},
    ]
    for count in range(len(others) + 1):
        for chosen in itertools.combinations(others, count):
            yield {k: v for own in chosen for k, v in own.items()} | {heading: {name: section}}


def config_advice(ours: Study, theirs: Study, analysed: list[RunKey]) -> Iterator[str]:
    """Say what the config needs for the runs that they analyse, given as we have filed them.

    Each change is tried on a copy of the config before it is advised."""
    now, missing = _hashes(ours, {}), defaultdict(list)
    for key in dict.fromkeys(analysed):
        if not key.imported and key.design not in now.get(key.experiment, ()):
            missing[key.experiment].append(key)
    additions: Document = {}
    added = 0
    for name, keys in missing.items():
        wanted, runs = {key.design for key in keys}, counted(len(keys), "run")
        for changes in _candidates(ours, theirs, name, len(keys)):
            if wanted <= _hashes(ours, changes).get(name, set()):
                break
        else:
            yield f"{runs} of {name} are kept; for their design, see {theirs.folder / CONFIG}."
            continue
        before, after = _hashes(ours, additions), _hashes(ours, _merged(additions, changes))
        if lost := [own for own in before if before[own] != after.get(own)]:
            yield (
                f"{runs} of {name} are kept, but of another design, which is never pooled. "
                f"To analyse them in place of this study's {listed(lost)}, put this in "
                f"{ours.folder / CONFIG}:\n{_indented(changes)}"
            )
        else:
            additions, added = _merged(additions, changes), added + len(keys)
    if additions:
        yield (
            f"The config does not name the design of {counted(added, 'run')}. To analyse them, "
            f"add these keys to {ours.folder / CONFIG}:\n{_indented(additions)}"
        )
    if custom := sorted(listing.sections(theirs.config).keys() & additions.get("experiments", ())):
        yield f"Only `run` then needs the file of {listed(custom)}, under `custom_experiments`."


def _indented(changes: Document) -> str:
    return textwrap.indent(as_yaml(changes).decode().rstrip(), "  ")


def unlike_analysis(ours: Study, theirs: Study) -> list[str]:
    """List the keys with which their config leaves out or joins data, and ours does not."""
    keys = [
        f"`{key}`"
        for key in ("notes", "same_system")
        if getattr(theirs.config, key) and getattr(theirs.config, key) != getattr(ours.config, key)
    ]
    zone = theirs.config.analysis.timezone
    return (
        [*keys, "`analysis.timezone`"]
        if zone not in (None, ours.config.analysis.timezone)
        else keys
    )
