"""Slurm's `topology.conf` and `scontrol show topology`, for the tree and block plugins."""

import re
from collections.abc import Iterator
from pathlib import Path

from burstlab.errors import UserError
from burstlab.topology.hosts import expand, host_key
from burstlab.topology.networks import Tree

MARK = re.compile(r"^\s*(SwitchName|BlockName)\s*=", re.IGNORECASE | re.MULTILINE)
_FIELD = re.compile(r'(\w+)\s*=\s*("[^"]*"|[^\s=]*(?=\s|$))')
_OTHER_LINES = ("aggregatedblock", "blocksizes", "blocklevels")


def _records(path: Path, text: str) -> Iterator[tuple[str, dict[str, str]]]:
    pending = ""
    for number, line in enumerate(text.split("\n"), 1):
        pending += line.partition("#")[0].strip()
        if pending.endswith("\\"):
            pending = pending[:-1]
            continue
        where = f"{path}, line {number}"
        if pending.lower().startswith("include "):
            raise UserError(
                f"{where}: it includes another file; give `scontrol show topology`'s output"
            )
        if fields := {key.lower(): value.strip('"') for key, value in _FIELD.findall(pending)}:
            if _FIELD.sub("", pending).strip() or next(iter(fields)) not in (
                "switchname",
                "blockname",
                *_OTHER_LINES,
            ):
                raise UserError(
                    f"{where}: {pending[:80]!r} is no switch and no block; correct or remove it"
                )
            yield where, fields
        elif "[" in pending:
            raise UserError(f"{where}: a host list stands alone; end the line above with \\")
        pending = ""


def _names(where: str, host_list: str) -> list[str]:
    try:
        return [] if host_list in ("", "(null)") else expand(host_list)
    except ValueError as error:
        raise UserError(f"{where}: {error}") from None


def _block_links(blocks: int, sizes: list[int]) -> tuple[int, list[tuple[int, int]]]:
    """Slurm joins consecutive blocks into larger ones: by `sizes`, or else two at a time."""
    spans = (
        sorted({size // min(sizes) for size in sizes} - {1})
        if sizes
        else [2**n for n in range(1, blocks.bit_length())]
    )
    links, above, count = [], list(range(blocks)), blocks
    for span in spans:
        parents = [count + block // span for block in range(blocks)]
        links += list(set(zip(above, parents, strict=True)))
        above, count = parents, parents[-1] + 1
    return count, links


def parse(path: Path, text: str) -> Tree:
    switches: dict[str, int] = {}
    positions: dict[str, tuple[float, ...]] = {}
    children, sizes, blocks = [], [], False
    for where, fields in _records(path, text):
        if "node" in fields or "switch" in fields:
            raise UserError(
                f"{where}: the keys are `Nodes` and `Switches`; add the missing letters"
            )
        blocks |= "blockname" in fields
        for size in filter(None, fields.get("blocksizes", fields.get("blocksize", "")).split(",")):
            if not (size.isdecimal() and int(size)):
                raise UserError(f"{where}: {size!r} is not a block size")
            sizes.append(int(size))
        if name := fields.get("switchname") or fields.get("blockname"):
            number = switches.setdefault(name, len(switches))
            below = _names(where, fields.get("switches", ""))
            children += [(where, number, child) for child in below]
            # scontrol also lists the nodes of every switch beneath.
            for node in _names(where, fields.get("nodes", "")) if not below else ():
                positions.setdefault(host_key(node), (number,))
    if not positions:
        raise UserError(f"{path}: no switch or block has any nodes")
    if blocks:
        return Tree(positions, *_block_links(len(switches), sizes))
    # `scontrol show topology NODE` names switches that it does not describe.
    links = [(parent, switches.setdefault(child, len(switches))) for _, parent, child in children]
    return Tree(positions, len(switches), links)
