"""The kind of burst that an instance asks for. Each interface is imported on demand."""

from collections.abc import Sequence

from burstlab.formats.plan import HDF5, POSIX, Instance, Writer
from burstlab.machine.filesystems.base import ProbeFile
from burstlab.probe.burst import Burst
from burstlab.probe.creation import CreatingBurst
from burstlab.probe.payload import Payload
from burstlab.probe.stream import StreamBurst, is_stream
from burstlab.probe.team import Team


def why_unavailable(interface: str) -> str:
    """Empty if it can be used. All ranks run the same software, and get the same answer."""
    if interface == HDF5:
        import h5py

        if not h5py.get_config().mpi:
            return "h5py has no parallel HDF5 outside the container"
    return ""


def burst_for(
    team: Team,
    ranks: Sequence[int],
    instance: Instance,
    writer: Writer,
    file: ProbeFile,
    payload: Payload,
) -> Burst:
    """`ranks` are those of all the instance's writers."""
    if instance.interface == POSIX:
        plain = StreamBurst if is_stream(instance, file) else Burst
        kind = CreatingBurst if instance.creates else plain
        return kind(team.rank, instance, writer, file, payload)
    from burstlab.probe.collective import Hdf5Burst, MpiIoBurst

    together = Hdf5Burst if instance.interface == HDF5 else MpiIoBurst
    return together(team.rank, instance, writer, file, payload, lambda: team.among(ranks))
