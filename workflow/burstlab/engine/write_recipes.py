"""The step that writes recipes, from the JSON on its standard input."""

import json
from pathlib import Path

from burstlab.base.publish import write_if_changed


def run(recipes: list[Path]) -> None:
    """Other recipes are removed, so that a return to earlier settings counts as a change too."""
    with open(0, closefd=False) as standard_input:
        given = json.load(standard_input)
    for path in recipes[0].parent.glob("*.json"):
        if path.name not in given["current"]:
            path.unlink(missing_ok=True)
    for path, content in zip(recipes, given["contents"], strict=True):
        write_if_changed(path, json.dumps(content, indent=1))
