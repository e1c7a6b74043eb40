"""A config as plain values, without its comments, anchors and merges."""

import json
from io import BytesIO
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from burstlab.config.load import read_yaml


def plain_config(path: Path) -> dict[str, Any]:
    return dict(json.loads(json.dumps(read_yaml(path), default=str)))


def as_yaml(document: dict[str, Any]) -> bytes:
    YAML().dump(document, text := BytesIO())
    return text.getvalue()
