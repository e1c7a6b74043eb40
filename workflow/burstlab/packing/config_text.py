"""A config as plain values, without its comments, anchors and merges, and written anew."""

import json
from io import BytesIO
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from burstlab.config.load import read_yaml
from burstlab.formats.masking import JOB_STATS_COMMAND

CUSTOM_KEYS = ("custom_rules", "custom_experiments")


def plain_config(path: Path) -> dict[str, Any]:
    return dict(json.loads(json.dumps(read_yaml(path), default=str)))


def as_yaml(document: dict[str, Any]) -> bytes:
    YAML().dump(document, text := BytesIO())
    return text.getvalue()


def switch_off(config: Path) -> list[str]:
    """Comment out the keys that name code, in a config that is still a draft. Return those."""
    document, lines = plain_config(config), [""]
    lists = {key: files for key in CUSTOM_KEYS if (files := document.pop(key, None))}
    section = document.get("filesystem")
    if command := isinstance(section, dict) and section.pop(JOB_STATS_COMMAND, None):
        lines += [
            "# This command runs with your rights. To switch it on, put it under `filesystem`.",
            f"#   {JOB_STATS_COMMAND}: {json.dumps(command)}",
        ]
    if lists:
        lines += [
            "# These files are code, which runs with your rights. Read them first.",
            "# To switch them on, remove the `# ` before their key.",
            *(f"# {key}: {json.dumps(files)}" for key, files in lists.items()),
        ]
    if lists or command:
        config.unlink()
        config.write_bytes(as_yaml(document) + "\n".join([*lines, ""]).encode())
    return [*lists, JOB_STATS_COMMAND] if command else [*lists]
