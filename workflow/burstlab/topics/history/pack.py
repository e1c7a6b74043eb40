"""Imported observations as they go into a pack."""

import csv
import gzip
import io
import json
from functools import lru_cache
from pathlib import Path

from burstlab.results.pseudonyms import Names


def with_pseudonyms(names: Names, study: Path, path: Path) -> bytes:
    head, _, table = gzip.decompress(path.read_bytes()).decode().partition("\n")
    hide, hidden = lru_cache(4096)(names.text), io.StringIO()
    rows = csv.reader(io.StringIO(table, newline=""))
    csv.writer(hidden, lineterminator="\n").writerows(map(hide, row) for row in rows)
    head = json.dumps(names.document(json.loads(head)))
    return gzip.compress(f"{head}\n{hidden.getvalue()}".encode(), 6, mtime=0)
