"""A random order in which groups take turns."""

import itertools
from collections.abc import Iterable
from random import Random


def in_turns(groups: Iterable[list[str]], random: Random) -> list[str]:
    """Return all their names, with no group twice until each has had its turn."""
    shuffled = [random.sample(names, len(names)) for names in groups]
    random.shuffle(shuffled)
    turns = itertools.chain.from_iterable(itertools.zip_longest(*shuffled))
    return [name for name in turns if name is not None]
