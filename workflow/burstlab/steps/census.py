"""The tables of the study's censuses."""

from itertools import groupby
from pathlib import Path

from burstlab.results.tables import write_table
from burstlab.topics.census.contents import Contents
from burstlab.topics.census.record import UnreadableCensus, load


def run(files: list[str]) -> None:
    contents = Contents()
    names = sorted((Path(file) for file in files), reverse=True)
    # A few at a time, since each may be large. A name gives the start only to the second.
    for _, paths in groupby(names, lambda it: it.name.partition("-")[0]):
        loaded = {}
        for path in paths:
            name = path.name.partition(".")[0]
            try:
                loaded[name] = load(path)
            except UnreadableCensus as error:
                contents.add_unreadable(name, str(error))
        for name in sorted(loaded, key=lambda it: -loaded[it].start):
            contents.add(name, loaded[name])
    for name, table in contents.tables().items():
        write_table(name, table)
