"""Where a census holds names: whoever took it, and every directory."""

import gzip
import json
import re
from pathlib import Path

from burstlab.results.pseudonyms import Names, Subject
from burstlab.topics.census.kept import FOLDER


def _kept_file(names: Names, study: Path, path: Path) -> bytes:
    census = json.loads(gzip.decompress(path.read_bytes()))
    census |= {
        "roots": {names.path(it): names.document(mount) for it, mount in census["roots"].items()},
        "user": names("user", census["user"]),
        "stopped": names.text(census["stopped"]),
        "tallies": {names.path(top): tally for top, tally in census["tallies"].items()},
        "examples": [
            [kind, names.path(place), names.text(reason)]
            for kind, place, reason in census["examples"]
        ],
    }
    return gzip.compress(json.dumps(census).encode(), 6, mtime=0)


CENSUS = Subject(
    FOLDER,
    _kept_file,
    ("censuses", "census_directories", "census_histograms", "census_growth", "census_problems"),
    {
        "roots": lambda names, roots: ", ".join(map(names.path, re.split(", (?=/)", roots))),
        "directory": lambda names, directory: (
            directory if directory == "all" else names.path(directory)
        ),
        "path": Names.path,
        "user": lambda names, user: names("user", user),
    },
)
