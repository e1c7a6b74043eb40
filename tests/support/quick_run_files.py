"""A double of the run files' HDF5, for tests of statistics on hundreds of synthetic runs.

Writing, checking and reading a run file's sixty small columns takes longer than analysing them.
The double keeps the same columns as a pickle, so only this process can read its files.
"""

import contextlib
import json
import pickle
from unittest import mock

import numpy as np

from burstlab.formats import runfile

_MARK = b"a test double of a run file\n"
_START = len(runfile._stamp(b""))
_read_hdf5 = runfile.read


def _to_bytes(run):
    body = _MARK + pickle.dumps((run.header, run.tables, json.dumps(run.provenance)))
    return runfile._stamp(body) + body


def _read(path, columns=runfile.COLUMNS, with_provenance=True):
    body = path.read_bytes()[_START:]
    if not body.startswith(_MARK):
        return _read_hdf5(path, columns, with_provenance)
    header, stored, provenance = pickle.loads(body.removeprefix(_MARK))

    def column(table, name):
        kind = runfile.COLUMNS[table][name]
        return np.array(stored[table][name], str if kind == runfile.TEXT else kind)

    tables = {table: {name: column(table, name) for name in columns[table]} for table in columns}
    return runfile.RunFile(header, tables, json.loads(provenance) if with_provenance else {})


@contextlib.contextmanager
def without_hdf5():
    with mock.patch.multiple(runfile, to_bytes=_to_bytes, read=_read):
        yield
