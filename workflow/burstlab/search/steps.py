"""The instances that a search is made of. Each stream of a client writes a file of its own."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from burstlab.base.units import MIB
from burstlab.formats.plan import BLOCK_BYTES, TRIAGE, Instance, Layout, Writer
from burstlab.search.results import READ, View, setting_of

SMALL_FILES = 4
"""That a small visit creates, writes, syncs, looks up and removes."""
_TRANSFER_BYTES = 4 * MIB

Stream = tuple[int, str]
"""A client, and a target. That is empty where files cannot be placed."""


@dataclass(frozen=True)
class Step:
    why: str
    """For the journal, and for whoever is waiting."""
    instances: tuple[Instance, ...]
    """A write, and perhaps the read of its files."""
    deadline_s: float


def target_of(instance: Instance, writer: Writer) -> str:
    return "".join(instance.files[writer.file].targets)


def _writers(clients: Iterable[int], size: int) -> tuple[Writer, ...]:
    writers, streams = [], dict[int, int]()
    for file, client in enumerate(clients):
        streams[client] = streams.get(client, -1) + 1
        writers.append(Writer(client, streams[client], file, size))
    return tuple(writers)


def write(view: View, streams: Sequence[Stream], size: int, again: int = 0) -> Instance:
    layouts = {target: Layout((target,) if target else ()) for _, target in streams}
    files = tuple(layouts[target] for _, target in streams)
    writers = _writers((client for client, _ in streams), size)
    setting = setting_of(view, again)
    return Instance(setting, size, files, writers, transfer_bytes=_TRANSFER_BYTES, role=TRIAGE)


def small(view: View, streams: Sequence[Stream], again: int = 0) -> Instance:
    files = 1 if view == View.KNOCK else SMALL_FILES
    return replace(write(view, streams, files * BLOCK_BYTES, again), creates=files)


def read_back(written: Instance, clients: Sequence[int], shift: int) -> Instance:
    """Return the read of those files, each by the client that is `shift` places on."""
    reader = {client: clients[(n + shift) % len(clients)] for n, client in enumerate(clients)}
    writers = _writers((reader[writer.client] for writer in written.writers), written.size_bytes)
    return replace(written, writers=writers, direction=READ, evict_from_servers=True)
