"""The bytes of `lustre.lov`: a request for a layout, and the layout read back."""

import struct
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace

from burstlab.base.units import KIB, MIB
from burstlab.formats.plan import Component, Layout
from burstlab.machine.filesystems.lustre.names import ost_name

ATTRIBUTE = "lustre.lov"
STRIPE_UNIT = 64 * KIB
METADATA_TARGET = "MDT"
"""Stands in a layout for the part that Data-on-MDT keeps on the metadata target."""

_V1, _V3, _SPECIFIC, _COMPOSITE = 0x0BD10BD0, 0x0BD30BD0, 0x0BD50BD0, 0x0BD60BD0
_RAID0, _ON_MDT, _OVERSTRIPED = 0x1, 0x100, 0x200
_RELEASED, _DEFAULT_PATTERN = 0x80000000, 0xFFFFFFFF
_STALE, _PREFERRED, _INSTANTIATED, _EXTENSION = 0x1, 0x6, 0x10, 0x40
_END_OF_FILE = 2**64 - 1
_EVERY_OST = 0xFFFF
"""As a stripe count. The 31 values below it mean every OST twice, three times and so on."""
MOST_STRIPES = 2000

_HEADER = struct.Struct("<II16xIHH")  # magic, pattern, stripe size, stripe count, first OST
_POOL = struct.Struct("<16s")
_STRIPE = struct.Struct("<20xI")  # OST index
_COMPOSITE_HEADER = struct.Struct("<II6xHH14x")  # magic, size, components, further mirrors
_ENTRY = struct.Struct("<4xIQQII16x")  # flags, extent start and end, offset, size


@dataclass(frozen=True)
class Part:
    """A plain layout, or one component of a progressive one."""

    osts: tuple[int, ...] = ()
    """Empty until Lustre has chosen them."""
    stripe_bytes: int = 0
    pool: str = ""
    count: int = 0
    pattern: int = _RAID0
    start: int = 0
    end: int = _END_OF_FILE
    flags: int = 0

    @property
    def on_mdt(self) -> bool:
        return bool(self.pattern & _ON_MDT)

    def width(self, among: int) -> int:
        """Return the stripes that it has, or would get if there were `among` OSTs to choose."""
        overstriped = self.pattern & _OVERSTRIPED
        if self.osts:
            return len(self.osts)
        if self.count > _EVERY_OST - 32:
            return among * (_EVERY_OST - self.count + 1 if overstriped else 1)
        return max(self.count if overstriped else min(self.count, among), 1)


def stripes_within(attribute_bytes: int) -> int:
    """Return the most stripes that a client's `max_easize` allows."""
    count, spare = divmod(attribute_bytes - _HEADER.size - _POOL.size, _STRIPE.size)
    # Lustre 2.12 shows what a file on all OSTs takes, which is no limit. Servers keep one back.
    return min(count - 1, MOST_STRIPES) if spare and count > 1 else MOST_STRIPES


def request(
    osts: Sequence[int], stripe_bytes: int, existing: Collection[int], pool: str = ""
) -> bytes:
    """Ask for exactly these OSTs. `existing` is what the client lists for the mount.

    A list that names a missing OST can hang a Lustre 2.15 client until it is rebooted, and so can
    a start of "any". This is the only place that builds a list, and it builds neither. A mere
    start index is never sent: Lustre takes that as a hint, and silently picks another OST.
    """
    if missing := [index for index in osts if index not in existing]:
        raise ValueError(f"refusing to ask for {ost_name(missing[0])}, which does not exist")
    if not 0 < len(osts) <= MOST_STRIPES:
        raise ValueError(f"a file has 1 to {MOST_STRIPES} stripes, not {len(osts)}")
    if stripe_bytes % STRIPE_UNIT or stripe_bytes >= 2**32:
        raise ValueError(f"a stripe size is a multiple of 64 KiB under 4 GiB, not {stripe_bytes}")
    pattern = _RAID0 | (_OVERSTRIPED if len(set(osts)) < len(osts) else 0)
    header = _HEADER.pack(_SPECIFIC, pattern, stripe_bytes or MIB, len(osts), osts[0])
    return header + _POOL.pack(pool.encode()) + b"".join(map(_STRIPE.pack, osts))


def _part_request(part: Part, existing: Collection[int]) -> bytes:
    if part.osts:
        return request(part.osts, part.stripe_bytes, existing, part.pool)
    magic = _V3 if part.pool else _V1
    header = _HEADER.pack(magic, part.pattern, part.stripe_bytes, part.count, _EVERY_OST)
    return header + (_POOL.pack(part.pool.encode()) if part.pool else b"")


def request_of(parts: Sequence[Part], existing: Collection[int]) -> bytes:
    """Ask for a whole layout. Lustre chooses the OSTs of the parts that name none."""
    bodies = [_part_request(part, existing) for part in parts]
    if len(parts) == 1 and parts[0].end == _END_OF_FILE:
        return bodies[0]
    entries, offset = b"", _COMPOSITE_HEADER.size + len(parts) * _ENTRY.size
    for part, body in zip(parts, bodies, strict=True):
        entries += _ENTRY.pack(part.flags & _PREFERRED, part.start, part.end, offset, len(body))
        offset += len(body)
    mirrors = sum(part.start == 0 for part in parts)
    header = _COMPOSITE_HEADER.pack(_COMPOSITE, offset, len(parts), mirrors - 1)
    return header + entries + b"".join(bodies)


def _plain(value: bytes) -> Iterator[Part]:
    if struct.unpack_from("<I", value)[0] not in (_V1, _V3, _SPECIFIC):
        return  # Foreign layouts have no OSTs.
    # The header's last field is not the first OST when it is read back.
    magic, pattern, stripe_bytes, count, _ = _HEADER.unpack_from(value)
    stripes_at = _HEADER.size + (magic != _V1) * _POOL.size
    pool = value[_HEADER.size : stripes_at].partition(b"\0")[0].decode(errors="replace")
    # A file that HSM has released keeps its stripe count, and has no objects.
    objects = 0 if pattern & _RELEASED and pattern != _DEFAULT_PATTERN else count
    stripes = _STRIPE.iter_unpack(value[stripes_at:][: objects * _STRIPE.size])
    yield Part(tuple(index for (index,) in stripes), stripe_bytes, pool, count, pattern)


def _is_composite(value: bytes) -> bool:
    return bool(struct.unpack_from("<I", value)[0] == _COMPOSITE)


def _components(value: bytes) -> Iterator[Part]:
    for number in range(_COMPOSITE_HEADER.unpack_from(value)[2]):
        place = _COMPOSITE_HEADER.size + number * _ENTRY.size
        flags, start, end, offset, size = _ENTRY.unpack_from(value, place)
        for part in _plain(value[offset : offset + size]):
            osts = part.osts if flags & _INSTANTIATED else ()
            yield replace(part, osts=osts, start=start, end=end, flags=flags)


def parts_of(value: bytes) -> list[Part]:
    """Return a file's or a directory's parts. One that extends itself has its whole range."""
    parts: list[Part] = []
    for part in _components(value) if _is_composite(value) else _plain(value):
        if part.flags & _EXTENSION and parts:
            parts[-1] = replace(parts[-1], end=part.end)
        else:
            parts.append(part)
    return parts


def _names(part: Part) -> tuple[str, ...]:
    return (METADATA_TARGET,) if part.on_mdt else tuple(map(ost_name, part.osts))


def decode(value: bytes) -> Layout:
    """The targets that hold the file now. Components not yet reached, and stale mirrors, do not."""
    if not _is_composite(value):
        return next((Layout(_names(part), part.stripe_bytes) for part in _plain(value)), Layout())
    held = [p for p in _components(value) if p.flags & _INSTANTIATED and not p.flags & _STALE]
    components = tuple(Component(p.start, p.end, len(_names(p)), p.stripe_bytes) for p in held)
    targets = tuple(name for part in held for name in _names(part))
    return Layout(targets, held[-1].stripe_bytes if held else 0, components)
