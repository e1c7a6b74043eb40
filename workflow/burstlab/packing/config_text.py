"""A config as plain values, without its comments, anchors and merges, and written anew."""

import json
from io import BytesIO
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from burstlab.config.load import read_yaml

CUSTOM_KEYS = ("custom_rules", "custom_experiments")


def plain_config(path: Path) -> dict[str, Any]:
    return dict(json.loads(json.dumps(read_yaml(path), default=str)))


def as_yaml(document: dict[str, Any]) -> bytes:
    YAML().dump(document, text := BytesIO())
    return text.getvalue()


def switch_off(config: Path) -> list[str]:
    """Comment out the custom keys of a config that is still a draft. Return those that were on."""
    document = plain_config(config)
    lists = {key: files for key in CUSTOM_KEYS if (files := document.pop(key, None))}
    if lists:
        lines = [
            "# These files are code, which runs with your rights. Read them first.",
            "# To switch them on, remove the `# ` before their key.",
            *(f"# {key}: {json.dumps(files)}" for key, files in lists.items()),
        ]
        config.unlink()
        config.write_bytes(as_yaml(document) + "\n".join(["", *lines, ""]).encode())
    return [*lists]
