"""Where a file with the site's default layout may go."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field

from burstlab.formats.plan import Target


class OutOfBounds(Exception):
    """The default layout cannot be kept within the bounds. The message says why."""


@dataclass(frozen=True)
class Reach:
    """The targets that a file will be written to."""

    targets: tuple[str, ...] = ()
    pools: tuple[str, ...] = ()
    """Those in which more will be chosen as it grows. The empty name stands for all targets."""
    remade: bool = False
    """Whether the file had to be made anew for that."""


@dataclass
class Bounds:
    """Both tables are by pool, and have all targets under the empty name."""

    allowed: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    shunned: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    """Those that the file system may choose, and must not."""

    @classmethod
    def of(cls, targets: Iterable[Target], dropped: Collection[str], closed: set[str]) -> "Bounds":
        """`closed` are the targets that the file system avoids by itself."""
        bounds = cls()
        for target in targets:
            allowed = target.name not in dropped and (target.for_default or not target.unusable)
            for pool in {"", *target.pool.split(";")}:
                # Only a pool that the site's default names may take a file to another tier.
                fits = allowed and (pool or not target.tier)
                if fits and target.name not in closed:
                    bounds.allowed[pool].append(target.name)
                elif target.name in dropped or target.name not in closed:
                    bounds.shunned[pool].add(target.name)
        return bounds

    def known(self, pool: str) -> str:
        """Return the pool's name, or the empty one: Lustre ignores a pool that it does not have."""
        return pool if self.allowed.get(pool) or self.shunned.get(pool) else ""
