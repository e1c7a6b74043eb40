"""The outputs of a site's own rules, as the page shows them."""

import io
import os
from collections import defaultdict
from dataclasses import dataclass
from mimetypes import guess_type
from pathlib import Path

import pandas as pd

from burstlab.report.attachments import AttachedTable, attach_table, data_url
from burstlab.results.pseudonyms import Names, with_pseudonyms
from burstlab.results.tables import to_csv

_SEPARATORS = {".csv": ",", ".tsv": "\t"}
_PICTURES = (".png", ".jpg", ".jpeg", ".svg")


@dataclass(frozen=True)
class CustomOutput:
    path: str
    """From `results/`."""
    table: AttachedTable | None = None
    picture: str = ""
    problem: str = ""


def _shown(name: str, path: Path, names: Names | None) -> CustomOutput:
    suffix = path.suffix.lower()
    if suffix in _PICTURES:
        return CustomOutput(name, picture=data_url(guess_type(path)[0] or "", path.read_bytes()))
    if suffix not in _SEPARATORS:
        return CustomOutput(name, problem="it is neither a table nor a picture")
    try:
        cells = pd.read_csv(path, sep=_SEPARATORS[suffix], dtype="str", na_filter=False)
    except ValueError as error:
        return CustomOutput(name, problem=f"it cannot be read as a table ({error})")
    if names:
        cells = with_pseudonyms(names, None, cells)
    to_csv(cells, content := io.StringIO())
    return CustomOutput(name, attach_table(name, "", cells, content.getvalue().encode()))


def by_caption(
    results: Path, paths: list[Path], captions: list[str], names: Names | None
) -> dict[str, list[CustomOutput]]:
    """Group the outputs under their rules' docstrings."""
    outputs = defaultdict(list)
    for path, caption in zip(paths, captions, strict=True):
        outputs[caption].append(_shown(os.path.relpath(path, results), path, names))
    return outputs
