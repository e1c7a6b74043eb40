"""A census as it is kept: gzipped JSON."""

import gzip
import io
import json
import secrets
import time
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from burstlab import __version__
from burstlab.formats.versions import refuse_newer
from burstlab.ledger.kept import DAMAGE, DamagedFile
from burstlab.topics.census.kept import FOLDER
from burstlab.topics.census.tally import SNAPSHOT_FOLDERS, SNAPSHOTS, Tally

FORMAT_VERSION = 1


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
    skips_snapshots: bool = True
    """An earlier release counted their files. Only those directly in a root can be taken out."""

    @cached_property
    def whole(self) -> Tally:
        whole = Tally()
        for tally in self.tallies.values():
            whole.merge(tally)
        return whole


def save(study: Path, census: Census, label: str = "") -> Path:
    document = {name: getattr(census, name) for name in Census.__dataclass_fields__}
    document |= {"format_version": FORMAT_VERSION, "burstlab": __version__}
    packed = io.BytesIO()
    with gzip.open(packed, "wt", 6, encoding="ascii") as file:
        json.dump(document, file, default=Tally.document)  # Piece by piece, to spare memory.
    stamp = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime(census.start))
    name = f"{stamp}-{label or secrets.token_hex(4)}.{'partial' if census.stopped else 'whole'}"
    return FOLDER.add(study, f"{name}.json.gz", packed.getvalue())


def load(path: Path) -> Census:
    try:
        document = json.loads(gzip.decompress(path.read_bytes()))
        refuse_newer(path, document["format_version"], FORMAT_VERSION)
        document.setdefault("skips_snapshots", False)
        fields = {name: document[name] for name in Census.__dataclass_fields__}
        tallies = {top: Tally.from_document(tally) for top, tally in fields.pop("tallies").items()}
        for top in tallies.keys() - fields["roots"].keys():
            parent, _, name = top.rpartition("/")
            if name.encode() in SNAPSHOT_FOLDERS:
                del tallies[top]
                tallies[parent or "/"].counts[SNAPSHOTS] += 1
        return Census(**fields, tallies=tallies)
    except DAMAGE as error:
        raise DamagedFile(f"its file is damaged or unreadable ({error})") from None
