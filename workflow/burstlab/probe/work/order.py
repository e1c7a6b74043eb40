"""The order in which a process goes through its blocks. Each order has every block once."""

import math

import numpy as np
from numpy.typing import NDArray

Blocks = NDArray[np.int64]

STRIDE = 16
"""In blocks, within a file of one's own."""
_ODD = (0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB)


def strided(places: Blocks, blocks: int) -> Blocks:
    """Go round the file with a stride that comes back to no block."""
    stride = next(n for n in range(STRIDE, STRIDE + blocks + 1) if math.gcd(n, blocks) == 1)
    return places * stride % blocks


def _mixed(numbers: NDArray[np.uint64], bits: int, seed: int) -> NDArray[np.uint64]:
    """Permute the numbers of that many bits. Each of the steps can be undone."""
    mask, shift = np.uint64(2**bits - 1), np.uint64(bits // 2 + 1)
    for turn, odd in enumerate(_ODD):
        numbers = (numbers + np.uint64(seed * (turn + 1) * odd % 2**61)) * np.uint64(odd) & mask
        numbers ^= numbers >> shift
    return numbers


def shuffled(places: Blocks, blocks: int, seed: int) -> Blocks:
    """Return the blocks at these places of a random order, which is never held in memory."""
    bits = max(blocks - 1, 1).bit_length()
    numbers = _mixed(places.astype(np.uint64), bits, seed)
    beyond = np.flatnonzero(numbers >= blocks)
    while len(beyond):
        numbers[beyond] = again = _mixed(numbers[beyond], bits, seed)
        beyond = beyond[again >= blocks]
    return numbers.astype(np.int64)
