"""Slurm's `topology.yaml` and `scontrol show topoconf`."""

import math
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, BeforeValidator, Field, TypeAdapter, ValidationError
from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError
from ruamel.yaml.events import AliasEvent

from burstlab.base.errors import UserError
from burstlab.base.textfiles.text import SAVE_AS_UTF_8, UNREADABLE
from burstlab.base.units import MIB, format_size, listed
from burstlab.machine.topology import slurm
from burstlab.machine.topology.hosts import check_total, host_key
from burstlab.machine.topology.networks import Network, Tori

MARK = re.compile(r"""^[\s{-]*["']?topology["']?\s*:""", re.MULTILINE)
MOST_CHARACTERS = 2 * MIB
"""Enough for `MOST_SWITCHES`. YAML is parsed far more slowly than `topology.conf`."""
_SHAPES = ("tree", "block", "ring", "torus3d")
_Hosts = Annotated[str, BeforeValidator(lambda hosts: "" if hosts in ("null", "~") else hosts)]


class _Point(BaseModel):
    x: int = Field(default=0, ge=0)
    y: int = Field(default=0, ge=0)
    z: int = Field(default=0, ge=0)

    def axes(self) -> tuple[int, int, int]:
        return self.x, self.y, self.z


class _Region(BaseModel):
    anchor: _Point = _Point()
    dims: _Point
    nodes: _Hosts = ""


class _Torus(_Region):
    regions: list[_Region] = []


class _Member(BaseModel, extra="allow"):
    switch: str = ""
    block: str = ""
    ring: str = ""
    nodes: _Hosts = ""
    children: _Hosts = ""


class _Plugin(BaseModel):
    switches: list[_Member] = []
    blocks: list[_Member] = []
    block_sizes: list[str] = []
    rings: list[_Member] = []
    toruses: list[_Torus] = []


class _Topology(BaseModel):
    topology: str
    cluster_default: bool = False
    flat: object = None
    tree: _Plugin | None = None
    block: _Plugin | None = None
    ring: _Plugin | None = None
    torus3d: _Plugin | None = None

    def shapes(self) -> list[str]:
        """Those that it fills in. `scontrol show topoconf` lists the others too, empty."""
        given = [name for name in _SHAPES if getattr(self, name) not in (None, _Plugin())]
        is_flat = self.flat and str(self.flat).lower() not in ("false", "no", "null", "~")
        return [*given, "flat"] if is_flat else given

    def plugin(self) -> _Plugin | None:
        return next((getattr(self, name) for name in self.shapes() if name in _SHAPES), None)


def _topologies(path: Path, text: str) -> list[_Topology]:
    if len(text) > MOST_CHARACTERS:
        problem = f"{path} holds more than {format_size(MOST_CHARACTERS)}, the limit for YAML"
        raise UserError(f"{problem}; give `scontrol show topology`'s output")
    if UNREADABLE in text:
        raise UserError(f"{path}: {SAVE_AS_UTF_8}")
    try:
        # A few aliases can stand for billions of values.
        if any(isinstance(event, AliasEvent) for event in YAML(typ="base").parse(text)):
            raise UserError(f"{path} has YAML aliases; give `scontrol show topoconf`'s output")
        return TypeAdapter(list[_Topology]).validate_python(YAML(typ="base").load(text))
    except (YAMLError, RecursionError) as error:
        raise UserError(f"{path} is not valid YAML: {' '.join(str(error).split())[:200]}") from None
    except ValidationError as invalid:
        first = invalid.errors()[0]
        key = ".".join(map(str, first["loc"])) or "the file"
        raise UserError(
            f"{path} is not as topology.yaml(5) has it: {key}: {first['msg']}"
        ) from None


def _records(where: str, plugin: _Plugin) -> Iterator[slurm.Record]:
    """Yield the lines that `topology.conf` would have."""
    for member in plugin.switches:
        fields = {"switchname": member.switch, "nodes": member.nodes, "switches": member.children}
        # An empty switch is for nodes that register later, unless it has a key that is misspelled.
        given = {key: own for key, own in fields.items() if own or not member.model_extra}
        yield f"{where}, switch {member.switch}", given
    for member in plugin.blocks:
        yield f"{where}, block {member.block}", {"blockname": member.block, "nodes": member.nodes}
    for member in plugin.rings:
        yield f"{where}, ring {member.ring}", {"ringname": member.ring, "nodes": member.nodes}
    if plugin.block_sizes:
        yield where, {"blocksizes": ",".join(plugin.block_sizes)}


def _tori(where: str, toruses: list[_Torus]) -> Tori:
    regions = [
        (n, region) for n, torus in enumerate(toruses) for region in torus.regions or [torus]
    ]
    check_total((where, region.nodes) for _, region in regions)
    positions: dict[str, tuple[float, ...]] = {}
    for number, region in regions:
        names, (x, y, _) = slurm.names_in_order(where, region.nodes), region.dims.axes()
        ends = zip(
            region.anchor.axes(), region.dims.axes(), toruses[number].dims.axes(), strict=True
        )
        fills = len(names) == math.prod(region.dims.axes())
        if names and (not fills or any(start + length > size for start, length, size in ends)):
            raise UserError(f"{where}: {region.nodes[:80]!r} does not fit its `dims`; correct one")
        for place, name in enumerate(names):  # x varies fastest.
            steps = zip(
                region.anchor.axes(), (place % x, place // x % y, place // (x * y)), strict=True
            )
            positions.setdefault(host_key(name), (number, *map(sum, steps)))
    if not positions:
        raise UserError(f"{where}: no torus has any nodes")
    return Tori(positions, [torus.dims.axes() for torus in toruses])


def parse(path: Path, text: str) -> Network:
    """Parse the cluster's default topology or, if that is flat, the first that is not."""
    for topology in sorted(_topologies(path, text), key=lambda own: not own.cluster_default):
        where = f"{path}, topology {topology.topology}"
        if len(shapes := topology.shapes()) > 1:
            raise UserError(f"{where}: it has {listed(shapes)}, but Slurm takes one; keep that")
        if plugin := topology.plugin():
            if plugin.toruses:
                return _tori(where, plugin.toruses)
            return slurm.from_records(path, list(_records(where, plugin)))
    raise UserError(f"{path} has only flat topologies, which give no distances; give another file")
