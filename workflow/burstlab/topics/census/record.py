"""A census as it is kept: gzipped JSON."""

import gzip
import io
import json
import secrets
import time
import zlib
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from burstlab import __version__
from burstlab.base.publish import publish
from burstlab.formats.versions import refuse_newer
from burstlab.topics.census.kept import FOLDER, PARTIAL, WHOLE
from burstlab.topics.census.tally import Tally, total

FORMAT_VERSION = 1


class UnreadableCensus(Exception):
    """The message says why."""


@dataclass(frozen=True)
class Census:
    roots: dict[str, dict[str, str]]
    """The type and options of each one's mount."""
    start: float
    end: float
    host: str
    user: str
    stopped: str
    """Why it is not whole; empty if it is."""
    tallies: dict[str, Tally]
    """By top-level directory. A root stands for the files directly in it."""
    examples: list[list[str]]
    """Of what was not counted: kind, path and reason."""

    @cached_property
    def whole(self) -> Tally:
        return total(self.tallies.values())


def keep(study: Path, census: Census, label: str = "") -> Path:
    document = {name: getattr(census, name) for name in Census.__dataclass_fields__}
    document |= {"format_version": FORMAT_VERSION, "burstlab": __version__}
    packed = io.BytesIO()
    with gzip.open(packed, "wt", 6, encoding="ascii") as file:
        json.dump(document, file, default=Tally.document)  # Piece by piece, to spare memory.
    stamp = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime(census.start))
    name = f"{stamp}-{label or secrets.token_hex(4)}{PARTIAL if census.stopped else WHOLE}"
    publish(study / FOLDER / name, packed.getvalue())
    return study / FOLDER / name


def load(path: Path) -> Census:
    try:
        document = json.loads(gzip.decompress(path.read_bytes()))
        refuse_newer(path, document["format_version"], FORMAT_VERSION)
        fields = {name: document[name] for name in Census.__dataclass_fields__}
        tallies = {top: Tally.from_document(it) for top, it in fields.pop("tallies").items()}
        return Census(**fields, tallies=tallies)
    except (OSError, EOFError, zlib.error, ValueError, KeyError, TypeError) as error:
        raise UnreadableCensus(f"its file is damaged or unreadable ({error})") from None
