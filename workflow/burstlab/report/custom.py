"""The outputs of a site's own rules, as the page shows them."""

import os
from collections import defaultdict
from dataclasses import dataclass
from mimetypes import guess_type
from pathlib import Path

from burstlab.pages.libraries import data_url
from burstlab.report.attachments import AttachedTable, attach_table, content_of
from burstlab.results.pseudonyms import Names, with_pseudonyms
from burstlab.results.tables import SEPARATORS, read_table

_PICTURES = (".png", ".jpg", ".jpeg", ".svg")


@dataclass(frozen=True)
class CustomOutput:
    path: str
    """From `results/`."""
    table: AttachedTable | None = None
    picture: str = ""
    problem: str = ""


def _shown(name: str, path: Path, names: Names | None) -> CustomOutput:
    suffix = path.suffix
    if suffix in _PICTURES:
        return CustomOutput(name, picture=data_url(guess_type(path)[0] or "", path.read_bytes()))
    if suffix not in SEPARATORS:
        return CustomOutput(name, problem="it is neither a table nor a picture")
    try:
        stored = read_table(path)
    except ValueError as error:
        return CustomOutput(name, problem=f"it cannot be read as a table ({error})")
    shown = with_pseudonyms(names, None, stored) if names else stored
    return CustomOutput(name, attach_table(name, "", shown, content_of(path, shown, stored)))


def by_caption(
    results: Path, paths: list[Path], captions: list[str], names: Names | None
) -> dict[str, list[CustomOutput]]:
    """Group the outputs under their rules' docstrings."""
    outputs = defaultdict(list)
    for path, caption in zip(paths, captions, strict=True):
        outputs[caption].append(_shown(os.path.relpath(path, results), path, names))
    return outputs
