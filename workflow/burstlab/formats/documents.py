"""The small JSON files in a job's folder."""

import json
from pathlib import Path
from typing import Any


def encode(document: object) -> bytes:
    return json.dumps(document, indent=1).encode()


def read_document(path: Path) -> dict[str, Any]:
    """Return the document; empty if it is absent or torn."""
    try:
        return dict(json.loads(path.read_bytes()))
    except (FileNotFoundError, ValueError, TypeError):
        return {}
