"""A config that means the same on another machine and holds no secret, with the files it names."""

import copy
import os
import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from burstlab.base.errors import Say, UserError
from burstlab.design.registry import EXPERIMENTS
from burstlab.design.study import Study
from burstlab.formats.masking import masked
from burstlab.ledger import topologies
from burstlab.packing.archive import Entry
from burstlab.packing.config_text import CUSTOM_KEYS, as_yaml, plain_config
from burstlab.plotting.style_file import is_file, path_of, read_style
from burstlab.results.pseudonyms import Names
from burstlab.topics.darshan import kept as darshan
from burstlab.topics.darshan.settings import Darshan

CONFIG = "config.yaml"
ORIGIN = "origin"
_TOPOLOGY = f"{ORIGIN}/topology"
_STYLE = f"{ORIGIN}/figures.mplstyle"
_CUSTOM = f"{ORIGIN}/custom"
"""Not their own place in the study, where Python or Snakemake might load a file unasked."""


def _custom_files(study: Study, say: Say) -> tuple[list[Entry], dict[str, list[str]]]:
    """Return the custom files in the study, and each key's list with their new places."""
    entries: dict[str, Entry] = {}
    lists: dict[str, list[str]] = {k: [] for k in CUSTOM_KEYS if getattr(study.config, k)}
    for key, files in lists.items():
        for file in getattr(study.config, key):
            path = Path(os.path.normpath(study.folder / Path(file).expanduser()))
            if not (path.is_relative_to(study.folder) and path.is_file()):
                say(f"{file}, under `{key}`, is not a file in the study, so the copy lacks it")
                files.append(file)
                continue
            inside = path.relative_to(study.folder).as_posix().removeprefix(f"{_CUSTOM}/")
            files.append(name := f"{_CUSTOM}/{inside if key == 'custom_rules' else path.name}")
            entries[name] = Entry(name, path)
    # In a copy they are switched off, and still tell what its experiments are.
    for path in sorted((study.folder / _CUSTOM).rglob("*")):
        if path.is_file() and path.suffix in (".py", ".smk"):
            name = path.relative_to(study.folder).as_posix()
            entries.setdefault(name, Entry(name, path))
    if entries:
        say("custom rules and experiments are packed as they are: nothing in them is masked")
    return [*entries.values()], lists


def _topology(study: Study) -> Path | None:
    """Return the file that analysis would read now. Elsewhere, its path may name another."""
    if not (file := study.config.analysis.topology.file):
        return None
    own = topologies.configured_file(study.folder, file)
    return own or study.folder / topologies.in_force(study.folder, configured=True)[0]


def _style(study: Study, say: Say) -> bytes:
    """Return what is applied of the figures' style file, without its comments."""
    name = study.config.analysis.figures.style
    if not name or not is_file(path := path_of(study.folder, name)):
        return b""
    try:
        settings = [setting for setting in read_style(path) if setting.is_about_looks]
    except UserError as error:
        say(f"the copy has the usual style, since yours cannot be read: {error}")
        settings = []
    return "".join(f"{setting.key}: {setting.written}\n" for setting in settings).encode() + b"\n"


def _mounts(study: Study) -> list[str]:
    """Return the probed file system's mount points as the Darshan logs have them, if finding them
    takes the study's place or its private key."""
    if not darshan.kept_files(study.folder, darshan.LOGS):
        return []
    from burstlab.topics.darshan.store import Pseudonyms, probed_mounts, read_logs

    configured, path = study.config.analysis.section(Darshan).mounts, study.config.filesystem.path
    by_place = not configured and path and not Path(path).is_absolute()
    if not (by_place or Pseudonyms.of_study(study.folder).key):
        return []
    seen = list(read_logs(study.folder).groups["mount"].unique())
    mounts = probed_mounts(study.folder, seen, configured, path)
    return mounts or (["none of the logs' mount points"] if by_place else [])


def _with(document: dict[str, Any], changes: dict[str, object]) -> dict[str, Any]:
    document = copy.deepcopy(document)
    for key, value in changes.items():
        *headings, name = key.split(".")
        section = document
        for heading in headings:
            section[heading] = section.get(heading) or {}
            section = section[heading]
        section[name] = value
    return document


def _packed_designs(study: Study, hide: Callable[[Any], Any]) -> dict[str, str]:
    """Masks and pseudonyms change what a design hashes to, and its runs stay where they are."""
    hidden = hide(study.config.model_dump(mode="json") | {"system": study.filed_name})
    system = hidden.pop("system")  # As the copy's run files will have it.
    config = type(study.config).model_validate(hidden)
    packed = Study(
        study.folder, config, filed_as=system if study.renamed else config.filesystem.system
    )
    both = [(study.designs, packed.designs)]
    joined = study.joined_names if study.config.same_system else {}
    for other in (name for name in joined if joined[name] == study.system):
        masked_study = replace(packed, filed_as=hide({"system": other})["system"])
        both.insert(0, (replace(study, filed_as=other).designs, masked_study.designs))
    hashes: dict[str, str] = {}
    for filed, masked_designs in both:
        for name, design in masked_designs.items():
            own = (*filed[name].earlier, filed[name].hash)
            hashes.update(zip((*design.earlier, design.hash), own, strict=True))
    return {masked_hash: own for masked_hash, own in hashes.items() if masked_hash != own}


def _entry(name: str, path: Path, document: dict[str, Any]) -> Entry:
    """Return the file itself, unless a value differs, or a comment or a merge may hide a secret."""
    as_it_is = document == plain_config(path) and not re.search(rb"#|<<", path.read_bytes())
    return Entry(name, path if as_it_is else as_yaml(document))


def portable_config(study: Study, names: Names | None, say: Say) -> tuple[list[Entry], list[str]]:
    """Return the files, and the keys that had to change. The former config then goes along too."""

    def hide(document: Any) -> Any:
        return names.knowing(document).document(masked(document)) if names else masked(document)

    def hide_config(document: dict[str, Any]) -> dict[str, Any]:
        """A custom experiment's settings stay, since analysis finds its record by them."""
        hidden: dict[str, Any] = hide(document)
        for name, section in (document.get("experiments") or {}).items():
            if name.replace("-", "_") not in EXPERIMENTS:
                hidden["experiments"][name] = section
        return hidden

    config, settings = study.folder / CONFIG, study.config.analysis
    entries, lists = _custom_files(study, say)
    changes: dict[str, object] = {}
    if topology := _topology(study):
        entries.append(Entry(_TOPOLOGY, topology))
        if settings.topology.file != _TOPOLOGY:
            changes["analysis.topology.file"] = _TOPOLOGY
    if style := _style(study, say):
        entries.append(Entry(_STYLE, style))
        if settings.figures.style != _STYLE:
            changes["analysis.figures.style"] = _STYLE
    if (mounts := _mounts(study)) and mounts != settings.section(Darshan).mounts:
        changes["analysis.darshan.mounts"] = hide(mounts)
    carried = {entry.name for entry in entries}
    for key, files in lists.items():
        if files != getattr(study.config, key):
            changes[key] = [file if file in carried else hide(file) for file in files]
    original = config if changes else study.folder / ORIGIN / CONFIG
    if original.is_file():
        entries.append(_entry(f"{ORIGIN}/{CONFIG}", original, hide_config(plain_config(original))))
    document = _with(hide_config(plain_config(config)), changes)
    if designs := _packed_designs(study, hide_config):
        document["packed_designs"] = designs
    return [_entry(CONFIG, config, document), *entries], [*changes]
