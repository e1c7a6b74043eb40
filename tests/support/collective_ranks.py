"""`collective_ranks.py FOLDER`, once per rank: real bursts, on made-up hosts and stripes.

It measures each case of FOLDER/cases.json, and adds what became of it to FOLDER/results.json.
"""

import json
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
from mpi4py import MPI

from burstlab.formats.plan import Instance, Layout, Writer
from burstlab.machine.filesystems.base import ProbeFile
from burstlab.probe.collective import Hdf5Burst, MpiIoBurst
from burstlab.probe.payload import Payload

folder, world, results = Path(sys.argv[1]), MPI.COMM_WORLD, {}


def measure(path, instance):
    """Return the burst's report, and this rank's data after it."""
    kind, payload = Hdf5Burst if instance.interface == "hdf5" else MpiIoBurst, Payload()
    hosts, writer = [f"n{rank}" for rank in range(world.size)], instance.writers[world.rank]
    arguments = world.rank, instance, writer, ProbeFile((path,)), payload
    burst = kind(*arguments, world.Dup, hosts, lambda: instance.files[0])
    burst.open()
    burst.run(world.Barrier)
    assert (burst.sample.status, burst.sample.bytes) == (0, writer.bytes)
    world.Barrier()
    return burst.sample.together, bytes(payload.view[: writer.bytes])


def stored(path, instance):
    """Return this rank's data, read without MPI."""
    writer = instance.writers[world.rank]
    if instance.interface == "mpiio":
        return np.fromfile(path, "u1", writer.bytes, offset=writer.offset).tobytes()
    import h5py

    with h5py.File(path, locking=False) as file:
        return b"".join(np.split(file[name][:], world.size)[world.rank].tobytes() for name in file)


for name, case in json.loads((folder / "cases.json").read_text()).items():
    size, path = case.pop("bytes"), folder / f"{name}.data"
    layout = Layout(tuple(map(str, range(case.pop("stripes")))), case.pop("stripe_bytes"))
    writers = tuple(Writer(rank, 0, 0, size, rank * size) for rank in range(world.size))
    instance = Instance("", size, (layout,), writers, **{"interface": "mpiio", **case})
    path.touch()
    world.Barrier()
    written, data = measure(path, instance)
    read, again = measure(path, replace(instance, direction="read"))
    intact = world.allreduce(data == again == stored(path, instance), MPI.LAND)
    results[name] = {"write": written, "read": read, "intact": intact}
if world.rank == 0:
    (folder / "results.json").write_text(json.dumps(results))
