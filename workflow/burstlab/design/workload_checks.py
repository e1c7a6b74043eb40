"""Mistakes in `workloads` and `acceptance` that only the whole config, or the site, shows."""

import difflib
from collections.abc import Collection, Iterator

from burstlab.base.errors import UserError
from burstlab.base.plugins import topics
from burstlab.base.units import listed, some_of
from burstlab.config.load import place_of
from burstlab.design.base import Site
from burstlab.design.criteria import Criterion
from burstlab.design.study import Study
from burstlab.design.workload import Workload, site_for
from burstlab.formats.plan import HDF5, METADATA_OPERATIONS, Storage
from burstlab.formats.setting_names import is_about
from burstlab.probe.mpi_library import has_parallel_hdf5

Result = tuple[str, str, str]
"""A workload, one of its operations, and a setting."""


def workloads_of(study: Study) -> dict[str, Workload]:
    settings = {name: design.settings for name, design in study.designs.items()}
    return {name: own for name, own in settings.items() if isinstance(own, Workload)}


def planned_results(study: Study) -> list[Result]:
    return [
        (name, operation, point.name)
        for name, workload in workloads_of(study).items()
        for point, operations in workload.settings()
        for operation in operations
    ]


def mistake_in(criterion: Criterion, results: Collection[Result]) -> str:
    """Return why the criterion can be held against none of these results; empty if it can."""
    names = sorted({result[0] for result in results})
    if criterion.workload and criterion.workload not in names:
        close = difflib.get_close_matches(criterion.workload, names, n=1)
        known = f"choose from {some_of(names)}" if names else "add it under `workloads`"
        return f"there is no workload `{criterion.workload}`; " + (
            f"did you mean `{close[0]}`?" if close else known
        )
    if not names:
        return "`targets_within` needs a workload with a file for each process; add one"
    own = [result for result in results if criterion.workload in (None, result[0])]
    name, operations = criterion.workload or "the study", list(dict.fromkeys(r[1] for r in own))
    if criterion.operation and criterion.operation not in operations:
        return f"{name} has no operation `{criterion.operation}`, only {listed(operations)}"
    if not (criterion.operation or criterion.targets_within or len(operations) == 1):
        return f"{name} has {listed(operations)}; name one under `operation`"
    if criterion.bandwidth and not criterion.operation and operations[0] in METADATA_OPERATIONS:
        return f"{operations[0]} has a `rate`, and no `bandwidth`"
    if not any(is_about(criterion.model_dump(), *result) for result in own):
        asked = ";".join(map("=".join, criterion.setting.items()))
        return f"no setting of {name} has {asked}; one is {own[0][2]}"
    return ""


def check_criteria(study: Study, imported: Collection[Result] | None = ()) -> None:
    """Raise UserError for a criterion that fits nothing. `imported` is None if there are imported
    results, but it is not yet known which."""
    results = [*planned_results(study), *(imported or ())]
    for number, criterion in enumerate(study.config.acceptance):
        if imported is None and criterion.workload not in study.config.workloads:
            continue
        if mistake := mistake_in(criterion, results):
            place = place_of(study.folder / "config.yaml", ("acceptance", number))
            raise UserError(f"{place}: `acceptance`: {mistake}")


def _check_sizes(study: Study) -> None:
    """Raise UserError for a workload that is larger than `clients` says that a job may be."""
    clients = study.config.clients
    for name, workload in study.config.workloads.items():
        for key, limit in (("clients", "nodes"), ("processes", "processes_per_node")):
            most = max(getattr(workload, key) or [0])
            if limit in clients.model_fields_set and most > getattr(clients, limit):
                place = place_of(study.folder / "config.yaml", ("workloads", name, key))
                raise UserError(
                    f"{place}: {name} has `{key}: {most}`, and `clients.{limit}` allows "
                    f"{getattr(clients, limit)}; raise that, or lower this"
                )


def check_workloads(study: Study) -> None:
    """Raise UserError for a mistake that shows before anything is measured."""
    _check_sizes(study)
    has_imports = any(
        topic.kept(study) for topic in topics() if topic.kept and topic.name == "tools"
    )
    check_criteria(study, None if has_imports else ())


def unfit(study: Study, name: str, storage: Storage, site: Site) -> Iterator[str]:
    """Yield why a workload cannot be measured here as it is written."""
    workload, settings = workloads_of(study)[name], study.config.filesystem
    for point, _ in workload.settings():
        stripes, own = point.stripe_count or "", site_for(point, site)
        striped = stripes not in ("", "1", "default") or point.stripe_size or point.pool
        if striped and storage.backend != "lustre":
            yield "the path is not on Lustre; remove `stripe_count`, `stripe_size` and `pool`"
        elif point.pool and not own.targets:
            pools = sorted({pool for t in site.targets for pool in t.pool.split(";")} - {""})
            yield f"there is no pool {point.pool!r} in use; there are: {some_of(pools) or 'none'}"
        elif stripes.isdecimal() and own.targets and int(stripes) > own.widest:
            yield f"a file can have {own.widest} stripes here, not {stripes}; use fewer, or `all`"
        if (
            point.kind
            and point.file_size
            and (settings.include or settings.exclude or settings.pools)
        ):
            yield (
                "small files get the site's default layout, which `filesystem.include`, `exclude` "
                "and `pools` cannot confine; remove those or `file_size`"
            )
        shared_hdf5 = point.interface == HDF5 and point.file == "shared"
        if shared_hdf5 and study.config.container == "never" and not has_parallel_hdf5():
            yield "a shared HDF5 file needs the container's h5py; remove `container: never`"
