"""Clients write one shared file, or a file each, on one target (Xie et al. 2020, section 4.6)."""

from collections.abc import Iterator
from dataclasses import replace
from random import Random
from typing import Annotated, Self

from pydantic import BeforeValidator, model_validator

from burstlab.base.units import MIB
from burstlab.config.fields import Counts, Size, Sizes, listed
from burstlab.design.base import Experiment, Site, describe, file_per_client, one_file
from burstlab.formats.plan import Instance

_LEAST_PIECE_BYTES = 512


class Settings(Experiment):
    """Clients write their own regions of one file, and then a file each, on one target."""

    NODE_SWEEPS = ("clients",)

    clients: Counts = [2, 4, 8, 16, 32, 64, 128]
    """Clients, each with one process."""
    burst_sizes: Sizes = [MIB, 16 * MIB, 256 * MIB]
    """What each client writes."""
    piece_sizes: Annotated[list[Size], BeforeValidator(listed)] = []
    """Adds strided writes: the clients take turns through the file, with one call for each piece
    of this size. A file each is written with the same calls. A burst needs two pieces or more."""

    @model_validator(mode="after")
    def _pieces_fit(self) -> Self:
        if self.piece_sizes and self.transfer_size:
            raise ValueError("each of `piece_sizes` is one call; remove `transfer_size`")
        if not all(_LEAST_PIECE_BYTES <= it < max(self.burst_sizes) for it in self.piece_sizes):
            raise ValueError("`piece_sizes` must be 512 bytes or more, and below the largest burst")
        return self

    def obstacle(self, site: Site) -> str:
        return "" if max(self.clients) > 1 else "sharing a file takes at least two clients"

    def round(self, site: Site, random: Random) -> Iterator[Instance]:
        target = site.any_target(random)
        for clients in (count for count in self.clients if count > 1):
            for burst in self.burst_sizes:
                setting = describe(burst_bytes=burst, clients=clients)
                apart = file_per_client(f"{setting};shared=0", burst, burst, [target] * clients)
                shared = one_file(f"{setting};shared=1", burst, target, clients)
                yield from (apart, shared)
                for piece in (size for size in self.piece_sizes if size < burst):
                    yield _in_pieces(apart, piece)
                    turns = tuple(replace(it, offset=it.client * piece) for it in shared.writers)
                    yield replace(_in_pieces(shared, piece), writers=turns, piece_bytes=piece)


def _in_pieces(instance: Instance, piece: int) -> Instance:
    setting = f"{instance.setting};{describe(piece_bytes=piece)}"
    return replace(instance, setting=setting, transfer_bytes=piece)
