"""Sorting OSTs by their hardware, so that flash and disk are never taken for peers."""

from collections import Counter, defaultdict
from dataclasses import replace
from statistics import median

from burstlab.base.units import some_of
from burstlab.design.base import Site
from burstlab.formats.plan import Target

FLASH = "(flash)"
"""Is added to a flash target's pools, if disks have the same ones. The analysis goes by pools."""
_UNLIKE_SIZES = 2


def _labelled(targets: list[Target]) -> list[Target]:
    of_disks = {target.pool for target in targets if target.total_bytes and not target.flash}
    return [
        replace(target, pool=f"{target.pool};{FLASH}".lstrip(";"))
        if target.flash and target.pool in of_disks
        else target
        for target in targets
    ]


def in_tiers(targets: list[Target]) -> list[Target]:
    """Number the tiers, from the one whose usable targets hold the most.

    OSTs on ZFS do not say that they are flash unless told to, so pools whose OSTs differ much in
    size are tiers too. Pools that only share out like hardware are not.
    """
    targets, sizes = _labelled(targets), defaultdict(list)
    for target in targets:
        if target.total_bytes:
            sizes[target.flash, target.pool].append(target.total_bytes)
    hardware: dict[tuple[bool, str], tuple[bool, float]] = {}
    last = (False, 0.0)
    for flash, size, pool in sorted((key[0], median(own), key[1]) for key, own in sizes.items()):
        last = last if flash == last[0] and size <= _UNLIKE_SIZES * last[1] else (flash, size)
        hardware[flash, pool] = last
    held = Counter(dict.fromkeys(hardware.values(), 0))
    for target in targets:
        if target.total_bytes and not target.unusable:
            held[hardware[target.flash, target.pool]] += target.total_bytes
    number = {kind: place for place, (kind, _) in enumerate(held.most_common())}
    tier = {key: number[kind] for key, kind in hardware.items()}
    return [replace(target, tier=tier.get((target.flash, target.pool), 0)) for target in targets]


def other_tiers(site: Site) -> list[str]:
    """Return a clause on the usable targets that most experiments leave out, if there are any."""
    names = [target.name for part in site.tiers()[1:] for target in part.targets]
    why = "other hardware than the rest (see filesystem.pools and filesystem.include)"
    return [f"{some_of(names)}, but for target_survey: {why}"] if names else []
