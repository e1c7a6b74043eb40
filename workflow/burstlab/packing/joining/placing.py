"""Names for the files that a join adds, in the order in which they were imported."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path

from burstlab.ledger.receipts import imported_files
from burstlab.packing.joining.darshan import fits_our_names
from burstlab.packing.joining.join import Addition, Join
from burstlab.packing.joining.monitoring import telemetry_folder
from burstlab.topics.darshan.kept import FOLDER as DARSHAN

_NUMBERED = re.compile(
    r"(?P<series>measurements/(?:_darshan/|_observations/|_tools/|_telemetry/[^/]+/|_topology/\w+-))"
    r"(?P<number>\d+)(?P<rest>(?:-.*)?)"
)


def withdrawn_files(join: Join) -> Iterator[Addition]:
    """Yield their withdrawn files that we lack, other than runs."""

    @cache
    def held(folder: Path) -> set[bytes]:
        files = (join.ours.folder / folder).glob("[!.]*")
        return {hashlib.sha256(file.read_bytes()).digest() for file in files}

    for origin in sorted(join.their_withdrawn.keys() & imported_files(join.theirs.folder)):
        if origin.endswith(".h5") or join.has_change(join.their_withdrawn[origin]):
            continue
        folder = telemetry_folder(join, Path(origin).parent)
        addition = join.as_it_is(origin, str(folder / Path(origin).name))
        if hashlib.sha256(addition.content()).digest() in held(folder):
            continue
        if folder != Path(DARSHAN) or fits_our_names(join, origin):
            yield addition


def with_free_names(join: Join, additions: Iterable[Addition]) -> list[Addition]:
    """Numbered files follow ours. Any other keeps its name, unless that is taken."""
    taken = imported_files(join.ours.folder) | join.our_withdrawn.keys() - {*join.unwritten}
    last, series, named = defaultdict[str, int](int), defaultdict(list), []
    for ours in filter(None, map(_NUMBERED.fullmatch, taken)):
        last[ours["series"]] = max(last[ours["series"]], int(ours["number"]))
    for addition in additions:
        if match := _NUMBERED.fullmatch(name := addition.name):
            series[match["series"]].append((match, addition))
            continue
        while name in taken:  # By a withdrawn or a damaged file.
            stem, _, ending = name.rpartition("-")
            mark = hashlib.sha256(name.encode()).hexdigest()[:8]
            name = f"{stem}-{mark}.{ending.partition('.')[2]}"
        taken.add(name)
        named.append(replace(addition, name=name))
    for start, own in series.items():
        for match, addition in sorted(own, key=lambda pair: int(pair[0]["number"])):
            last[start] = max(last[start] + 1, int(match["number"]))
            name = f"{start}{last[start]:0{len(match['number'])}d}{match['rest']}"
            named.append(replace(addition, name=name))
    return named
