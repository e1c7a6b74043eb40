"""Joining what the walkers find, with each multiply linked inode once."""

import base64
import stat
import struct
from collections import defaultdict
from typing import Any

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

    def document(self) -> dict[str, Any]:
        """Return the sums so far. Paths are bytes, for the caller to write as Latin-1."""
        return {
            "entries": self.result.entries,
            "tallies": [(top, own.document()) for top, own in self.result.tallies.items()],
            "examples": self.result.examples,
            "tops": self._tops,
            "keys": list(self._linked),
            "linked": base64.b64encode(b"".join(self._linked.values())),
        }

    @classmethod
    def from_document(cls, document: dict[str, Any], devices: dict[int, int]) -> "Totals":
        """`devices` gives the numbers that have changed since."""
        totals = cls()
        totals.result.entries = document["entries"]
        for top, own in document["tallies"]:
            totals.result.tallies[top.encode("latin-1")] = Tally.from_document(own)
        for kind, examples in document["examples"].items():
            totals.result.examples[kind] = [(at.encode("latin-1"), why) for at, why in examples]
        totals._tops = [top.encode("latin-1") for top in document["tops"]]
        totals._numbers = {top: number for number, top in enumerate(totals._tops)}
        linked = base64.b64decode(document["linked"])
        for key, at in zip(document["keys"], range(0, len(linked), _LINKED.size), strict=True):
            device, inode = divmod(key, 1 << 64)
            key = devices.get(device, device) << 64 | inode
            totals._linked[key] = linked[at : at + _LINKED.size]
        return totals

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
