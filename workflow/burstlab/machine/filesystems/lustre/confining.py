"""Keeping the site's default layout off the OSTs that are left out, and within the stripe limit."""

from dataclasses import replace
from itertools import cycle, islice

from burstlab.machine.filesystems.bounds import Bounds, OutOfBounds
from burstlab.machine.filesystems.lustre.layout import MOST_STRIPES, Part
from burstlab.machine.filesystems.lustre.names import ost_index, ost_name


def confined(part: Part, size: int, bounds: Bounds, most_stripes: int, turn: int) -> Part:
    """Return the part of a file of `size` bytes, unchanged if it cannot leave the bounds.

    Otherwise it names its OSTs: those of Lustre's choice that are allowed, and others in turn.
    """
    if part.on_mdt:
        return part
    pool, limit = bounds.known(part.pool), most_stripes or MOST_STRIPES
    allowed, shunned = bounds.allowed[pool], bounds.shunned[pool]
    chosen = list(map(ost_name, part.osts))
    too_wide = part.width(len(allowed) + len(shunned)) > limit
    if not chosen and (part.start >= size or not shunned):
        return replace(part, count=limit) if too_wide else part
    if chosen and not too_wide and shunned.isdisjoint(chosen):
        return part
    if not allowed:
        raise OutOfBounds(f"the default layout needs the pool {pool}, all of which is left out")
    width = min(replace(part, osts=()).width(len(allowed)), limit)
    kept = [name for name in chosen if name not in shunned][:width]
    first, taken = turn * width % len(allowed), set(kept)
    in_turn = allowed[first:] + allowed[:first]
    # Only an overstriped part is wide enough to come round to those that it has.
    spares = cycle(sorted(in_turn, key=taken.__contains__))
    return replace(part, osts=tuple(map(ost_index, [*kept, *islice(spares, width - len(kept))])))
