"""Slurm's `topology.conf` and `scontrol show topology`, for trees, blocks and rings."""

import difflib
import itertools
import re
from collections.abc import Iterator
from pathlib import Path

from burstlab.base.errors import UserError, as_user_error
from burstlab.base.textfiles.text import SAVE_AS_UTF_8, UNREADABLE
from burstlab.machine.topology.hosts import check_total, expand, host_key
from burstlab.machine.topology.networks import MOST_SWITCHES, Network, Tori, Tree

MARK = re.compile(
    r"^\s*(SwitchName|BlockName|RingName|TorusName)\s*=", re.IGNORECASE | re.MULTILINE
)
_FIELD = re.compile(r'(\w+)\s*=\s*("[^"]*"|[^\s=]*(?=\s|$))')
MOST_LEVELS = 32
_FIRST_KEYS = (
    "switchname",
    "blockname",
    "aggregatedblock",
    "blocksizes",
    "blocklevels",
    "ringname",
)
Record = tuple[str, dict[str, str]]
"""A line's place, and its fields."""


def _records(path: Path, text: str) -> Iterator[Record]:
    pending = ""
    for number, line in enumerate(text.split("\n"), 1):
        pending += line.partition("#")[0].strip()
        if pending.endswith("\\"):
            pending = pending[:-1]
            continue
        where = f"{path}, line {number}"
        if UNREADABLE in pending:
            raise UserError(f"{where}: {SAVE_AS_UTF_8}")
        if pending.lower().startswith("include "):
            raise UserError(
                f"{where}: it includes another file; give `scontrol show topology`'s output"
            )
        if pending.lower().startswith("torusname"):
            fix = "give topology.yaml, or `scontrol show topoconf`'s output"
            raise UserError(f"{where}: this does not say where in the torus each node is; {fix}")
        if fields := {key.lower(): value.strip('"') for key, value in _FIELD.findall(pending)}:
            if _FIELD.sub("", pending).strip() or next(iter(fields)) not in _FIRST_KEYS:
                raise UserError(
                    f"{where}: {pending[:80]!r} is no switch and no block; correct or remove it"
                )
            yield where, fields
        elif "[" in pending:
            raise UserError(f"{where}: a host list stands alone; end the line above with \\")
        pending = ""


def _names(where: str, host_list: str) -> list[str]:
    with as_user_error(where):
        return [] if host_list in ("", "(null)") else expand(host_list)


def names_in_order(where: str, host_list: str) -> list[str]:
    """Expand a list whose order gives the nodes their places. `expand` would sort it."""
    names: list[str] = []
    for part in re.findall(
        r"(?:[^,\[]|\[[^\]]*\])+", host_list if _names(where, host_list) else ""
    ):
        pieces = re.split(r"\[([^\]]*)\]", part.strip())
        choices = [
            [n for span in piece.split(",") for n in sorted(_names(where, f"[{span}]"), key=int)]
            if is_range
            else [piece]
            for piece, is_range in zip(pieces, itertools.cycle((False, True)))
        ]
        names += map("".join, itertools.product(*choices))
    return names


def _rings(path: Path, records: list[Record]) -> Tori:
    rings = [names_in_order(where, fields.get("nodes", "")) for where, fields in records]
    if not (rings := [ring for ring in rings if ring]):
        raise UserError(f"{path}: no ring has any nodes")
    positions: dict[str, tuple[float, ...]] = {
        host_key(name): (number, place)
        for number, ring in enumerate(rings)
        for place, name in enumerate(ring)
    }
    return Tori(positions, [(len(ring),) for ring in rings])


def _block_links(blocks: int, sizes: list[int]) -> tuple[int, list[tuple[int, int]]]:
    """Join consecutive blocks into larger ones as Slurm does: by `sizes`, or two at a time."""
    doubling = [2**n for n in range(1, blocks.bit_length())]
    spans = sorted({size // min(sizes) for size in sizes} - {1}) if sizes else doubling
    links, above, count = [], list(range(blocks)), blocks
    for span in spans:
        parents = [count + block // span for block in range(blocks)]
        links += list(set(zip(above, parents, strict=True)))
        above, count = parents, parents[-1] + 1
    return count, links


def _check_fields(where: str, fields: dict[str, str]) -> None:
    if "node" in fields or "switch" in fields:
        raise UserError(f"{where}: the keys are `Nodes` and `Switches`; add the missing letters")
    # scontrol, which gives each switch's level, also lists the nodes of every switch beneath.
    if "switchname" in fields and "level" not in fields:
        if fields.get("nodes") and fields.get("switches"):
            fix = "give the nodes a switch of their own"
            raise UserError(f"{where}: a switch has `Nodes` or `Switches`, not both; {fix}")
        if "nodes" not in fields and "switches" not in fields:
            raise UserError(f"{where}: the switch has neither `Nodes` nor `Switches`; add one")


def _members(fields: dict[str, str]) -> str:
    below = fields.get("switches", "")
    return fields.get("nodes", "") if below in ("", "(null)") else below


def _check_levels(path: Path, links: list[tuple[int, int]]) -> None:
    level = {parent for parent, _ in links}
    for _ in range(MOST_LEVELS):
        level = {child for parent, child in links if parent in level}
    if level:
        problem = f"a switch is beneath itself, or there are over {MOST_LEVELS} levels"
        raise UserError(f"{path}: {problem}; `Switches` lists only those beneath")


def parse(path: Path, text: str) -> Network:
    return from_records(path, list(_records(path, text)))


def from_records(path: Path, records: list[Record]) -> Network:
    switches: dict[str, int] = {}
    positions: dict[str, tuple[float, ...]] = {}
    children, sizes, blocks = [], [], False
    check_total((where, _members(keys)) for where, keys in records if "aggregatedblock" not in keys)
    if rings := [record for record in records if "ringname" in record[1]]:
        return _rings(path, rings)
    for where, fields in records:
        _check_fields(where, fields)
        blocks |= "blockname" in fields
        for size in filter(None, fields.get("blocksizes", fields.get("blocksize", "")).split(",")):
            if not (size.isdecimal() and int(size)):
                raise UserError(f"{where}: {size!r} is not a block size")
            sizes.append(int(size))
        if name := fields.get("switchname") or fields.get("blockname"):
            number = switches.setdefault(name, len(switches))
            below = _names(where, fields.get("switches", ""))
            children += [(where, number, child) for child in below]
            for node in _names(where, fields.get("nodes", "")) if not below else ():
                positions.setdefault(host_key(node), (number,))
    if not positions:
        raise UserError(f"{path}: no switch or block has any nodes")
    # `scontrol show topology NODE` names switches that it does not describe.
    may_be_partial = any("level" in fields for _, fields in records)
    for where, _, child in children:
        if child not in switches and not may_be_partial:
            close = difflib.get_close_matches(child, switches, n=1)
            fix = f"did you mean {close[0]}?" if close else "add its line"
            raise UserError(f"{where}: there is no switch {child}; {fix}")
    links = [(parent, switches.setdefault(child, len(switches))) for _, parent, child in children]
    if len(switches) > MOST_SWITCHES:
        raise UserError(f"{path} names over {MOST_SWITCHES:,} switches or blocks; correct it")
    if blocks:
        return Tree(positions, *_block_links(len(switches), sizes))
    _check_levels(path, links)
    return Tree(positions, len(switches), links)
