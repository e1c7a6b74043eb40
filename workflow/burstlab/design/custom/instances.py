"""Refusing instances that the probe could not measure as they are written."""

from collections.abc import Iterator

from pydantic import ConfigDict, TypeAdapter, ValidationError

from burstlab.design.base import Site
from burstlab.formats.plan import HDF5, INTERFACES, POSIX, Instance

_TYPED = TypeAdapter(
    tuple[Instance], config=ConfigDict(revalidate_instances="always", allow_inf_nan=False)
)


def checked(instance: object, site: Site) -> Instance:
    """Return the instance with the types that a plan stores, or raise ValueError."""
    if not isinstance(instance, Instance):
        raise ValueError(f"it is a {type(instance).__name__}, not an Instance")
    try:
        (typed,) = _TYPED.validate_python((instance,))
    except ValidationError as invalid:
        error = invalid.errors()[0]
        field = ".".join(map(str, error["loc"][1:]))
        expected = error["msg"].removeprefix("Input ")
        raise ValueError(f"`{field}` {expected}, not {error['input']!r}") from None
    for problem in _problems(typed, site):
        raise ValueError(problem)
    return typed


def _problems(instance: Instance, site: Site) -> Iterator[str]:
    if not (writers := instance.writers):
        yield "it has no writers"
    if instance.direction != "write" or instance.direct:
        yield "it sets `direction` or `direct`; use the settings `directions` and `direct`"
    if instance.interface not in INTERFACES:
        yield f"its interface is none of {', '.join(INTERFACES)}"
    if min(instance.size_bytes, *(writer.bytes for writer in writers), *instance.arrays) < 1:
        yield "it has a size of less than one byte"
    for field in ("transfer_bytes", "lasts_s", "compute_s", "quiet_s", "creates"):
        if getattr(instance, field) < 0:
            yield f"`{field}` is negative"
    for writer in writers:
        if min(writer.client, writer.process, writer.offset) < 0:
            yield f"{writer} has a negative number"
        if writer.client >= site.nodes:
            yield f"it needs more clients than the {site.nodes} of `clients.nodes`; see NODE_SWEEPS"
        if writer.process >= site.processes_per_node:
            yield (
                f"it needs more processes than the {site.processes_per_node} of "
                "`clients.processes_per_node`; see PROCESS_SWEEPS"
            )
    if len({(writer.client, writer.process) for writer in writers}) < len(writers):
        yield "two of its writers are the same process of the same client"
    if {writer.file for writer in writers} != set(range(len(instance.files))):
        yield "each file needs a writer, and each writer the number of a file, from 0"
    usable = {target.name for target in site.targets}
    for layout in instance.files:
        if unknown := set(layout.targets) - usable:
            yield f"{min(unknown)!r} is not among `site.targets`"
        if layout.stripe_bytes < 0 or (len(layout.targets) > 1 and not layout.stripe_bytes):
            yield "a file on several targets needs `stripe_bytes` above 0"
        if layout.components:
            yield "a layout's `components` can be read back, but not asked for"
        if instance.interface != POSIX and not site.has_one_file_for(layout):
            yield "MPI-IO and HDF5 cannot open a file that is striped over directories"
    if instance.interface == HDF5 and not (instance.arrays and {*instance.arrays} <= {1, 2, 4, 8}):
        yield "HDF5 needs `arrays`, each of 1, 2, 4 or 8 bytes a particle"
    for field, unit in (("arrays", sum(instance.arrays)), ("creates", instance.creates)):
        if unit and any(writer.bytes % unit for writer in writers):
            yield f"with these `{field}`, each burst should be a multiple of {unit} bytes"
    if instance.interface != POSIX and (len(instance.files) > 1 or instance.creates):
        yield "through MPI-IO and HDF5, all writers share one file"
