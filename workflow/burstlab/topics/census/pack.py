"""A census as it goes into a pack."""

import gzip
import json
from pathlib import Path

from burstlab.results.pseudonyms import Names


def with_pseudonyms(names: Names, study: Path, path: Path) -> bytes:
    census = json.loads(gzip.decompress(path.read_bytes()))
    census |= {
        "roots": {names.path(top): names.document(mount) for top, mount in census["roots"].items()},
        "user": names("user", census["user"]),
        "stopped": names.text(census["stopped"]),
        "tallies": {names.path(top): tally for top, tally in census["tallies"].items()},
        "examples": [
            [kind, names.path(place), names.text(reason)]
            for kind, place, reason in census["examples"]
        ],
    }
    return gzip.compress(json.dumps(census).encode(), 6, mtime=0)
