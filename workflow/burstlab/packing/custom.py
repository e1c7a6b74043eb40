"""A study's own rules and experiments: carried by `pack`, and switched off by `unpack`."""

import json
import os
from pathlib import Path

from burstlab.base.errors import Say
from burstlab.design.study import Study
from burstlab.packing.archive import Entry
from burstlab.packing.config_text import as_yaml, plain_config

KEYS = ("custom_rules", "custom_experiments")
FOLDER = "origin/custom"
"""Not their own place in the study, where Python or Snakemake might load a file unasked."""


def carried(study: Study, say: Say) -> tuple[list[Entry], dict[str, list[str]]]:
    """Return the files that are in the study, and each key's list with their new places."""
    entries: dict[str, Entry] = {}
    lists: dict[str, list[str]] = {key: [] for key in KEYS if getattr(study.config, key)}
    for key, files in lists.items():
        for file in getattr(study.config, key):
            path = Path(os.path.normpath(study.folder / Path(file).expanduser()))
            if not (path.is_relative_to(study.folder) and path.is_file()):
                say(f"{file}, under `{key}`, is not a file in the study, so the copy lacks it")
                files.append(file)
                continue
            inside = path.relative_to(study.folder).as_posix().removeprefix(f"{FOLDER}/")
            files.append(name := f"{FOLDER}/{inside if key == 'custom_rules' else path.name}")
            entries[name] = Entry(name, path)
    # In a copy they are switched off, and still tell what its experiments are.
    for path in sorted((study.folder / FOLDER).rglob("*")):
        if path.is_file() and path.suffix in (".py", ".smk"):
            name = path.relative_to(study.folder).as_posix()
            entries.setdefault(name, Entry(name, path))
    if entries:
        say("custom rules and experiments are packed as they are: nothing in them is masked")
    return [*entries.values()], lists


def switch_off(config: Path) -> list[str]:
    """Turn the keys into comments, in a config that is still a draft. Return those that were on."""
    document = plain_config(config)
    lists = {key: files for key in KEYS if (files := document.pop(key, None))}
    if lists:
        lines = [
            "# These files are code, which runs with your rights. Read them first.",
            "# To switch them on, remove the `# ` before their key.",
            *(f"# {key}: {json.dumps(files)}" for key, files in lists.items()),
        ]
        config.unlink()
        config.write_bytes(as_yaml(document) + "\n".join(["", *lines, ""]).encode())
    return [*lists]
