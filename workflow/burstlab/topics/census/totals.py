"""Joining what the walkers find, with each multiply linked inode once."""

import stat
import struct
from collections import defaultdict

from burstlab.topics.census import tally
from burstlab.topics.census.tally import Inode, Tally
from burstlab.topics.census.walker import MOST_EXAMPLES, WalkResult

_LINKED = struct.Struct("<IiIqqdd")  # top-level directory, stripes, then an Inode


class Totals:
    def __init__(self) -> None:
        self.result = WalkResult()
        self._linked: dict[int, bytes] = {}
        self._tops: list[bytes] = []
        self._numbers: dict[bytes, int] = {}

    def add(self, part: WalkResult) -> None:
        self.result.entries += part.entries
        for top, counted in part.tallies.items():
            self.result.tallies[top].merge(counted)
        for kind, examples in part.examples.items():
            self.result.examples[kind] = (self.result.examples[kind] + examples)[:MOST_EXAMPLES]
        for key, top, stripes, inode in part.linked:
            self._add_link(key, top, stripes, inode)

    def _add_link(self, key: int, top: bytes, stripes: int, inode: Inode) -> None:
        """Give an inode to the first of its directories by name. With the first one reached, it
        would wander between them from one census to the next."""
        if known := self._linked.get(key):
            holder = self._tops[_LINKED.unpack(known)[0]]
            self.result.tallies[max(top, holder)].counts["extra_links"] += 1
            if holder <= top:
                return
        if top not in self._numbers:
            self._numbers[top] = len(self._tops)
            self._tops.append(top)
        self._linked[key] = _LINKED.pack(self._numbers[top], stripes, *inode)

    def close(self, start: float) -> defaultdict[bytes, Tally]:
        while self._linked:
            number, stripes, *fields = _LINKED.unpack(self._linked.popitem()[1])
            counted, inode = self.result.tallies[self._tops[number]], Inode(*fields)
            if stat.S_ISREG(inode.st_mode):
                counted.add_files([inode], start)
            else:
                counted.add_special(inode.st_mode)
            if stripes != tally.NOT_ASKED:
                counted.add_to_bin(tally.STRIPES, stripes, 1, inode.st_size)
        return self.result.tallies
