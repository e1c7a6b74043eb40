"""The bytes of `lustre.lov`: a request for a layout, and the layout read back."""

import struct
from collections.abc import Collection, Sequence

from burstlab.base.units import KIB, MIB
from burstlab.formats.plan import Component, Layout
from burstlab.machine.filesystems.lustre.names import ost_name

ATTRIBUTE = "lustre.lov"
STRIPE_UNIT = 64 * KIB
METADATA_TARGET = "MDT"
"""Stands in a layout for the part that Data-on-MDT keeps on the metadata target."""

_V1, _V3, _SPECIFIC, _COMPOSITE = 0x0BD10BD0, 0x0BD30BD0, 0x0BD50BD0, 0x0BD60BD0
_RAID0, _ON_MDT, _OVERSTRIPED = 0x1, 0x100, 0x200
_STALE, _INSTANTIATED = 0x1, 0x10
MOST_STRIPES = 2000

_HEADER = struct.Struct("<II16xIHH")  # magic, pattern, stripe size, stripe count, first OST
_POOL = struct.Struct("<16x")
_STRIPE = struct.Struct("<20xI")  # OST index
_COMPOSITE_HEADER = struct.Struct("<14xH16x")  # components
_ENTRY = struct.Struct("<4xIQQII16x")  # flags, extent start and end, offset, size


def request(osts: Sequence[int], stripe_bytes: int, existing: Collection[int]) -> bytes:
    """Ask for exactly these OSTs. `existing` is what the client lists for the mount.

    A list that names a missing OST can hang a Lustre 2.15 client until it is rebooted, and so can
    a start of "any". This is the only place that builds a request, and it builds neither. A mere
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
    return header + _POOL.pack() + b"".join(map(_STRIPE.pack, osts))


def _plain(value: bytes) -> Layout:
    if struct.unpack_from("<I", value)[0] not in (_V1, _V3, _SPECIFIC):
        return Layout()  # Foreign layouts have no OSTs.
    # The header's last field is not the first OST when it is read back.
    magic, pattern, stripe_bytes, count, _ = _HEADER.unpack_from(value)
    if pattern & _ON_MDT:
        return Layout((METADATA_TARGET,), stripe_bytes)
    stripes = value[_HEADER.size + (magic != _V1) * _POOL.size :][: count * _STRIPE.size]
    return Layout(tuple(ost_name(index) for (index,) in _STRIPE.iter_unpack(stripes)), stripe_bytes)


def decode(value: bytes) -> Layout:
    """The targets that hold the file now. Components not yet reached, and stale mirrors, do not."""
    if struct.unpack_from("<I", value)[0] != _COMPOSITE:
        return _plain(value)
    targets: list[str] = []
    components = []
    (count,) = _COMPOSITE_HEADER.unpack_from(value)
    for number in range(count):
        place = _COMPOSITE_HEADER.size + number * _ENTRY.size
        flags, start, end, offset, size = _ENTRY.unpack_from(value, place)
        if flags & _INSTANTIATED and not flags & _STALE:
            part = _plain(value[offset : offset + size])
            targets += part.targets
            components.append(Component(start, end, len(part.targets), part.stripe_bytes))
    stripe_bytes = components[-1].stripe_bytes if components else 0
    return Layout(tuple(targets), stripe_bytes, tuple(components))
