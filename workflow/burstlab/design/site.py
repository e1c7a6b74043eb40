"""Looking at the configured file system to see what there is to measure."""

from dataclasses import replace
from pathlib import Path
from random import Random

from burstlab.base.errors import UserError
from burstlab.design.base import Site
from burstlab.design.configured import Design
from burstlab.design.cost import bytes_by_target
from burstlab.design.guarded import guarded
from burstlab.design.planner import one_round
from burstlab.design.study import Study
from burstlab.design.targets import choose, configured_servers, pools_in_force, with_room
from burstlab.design.tiers import in_tiers
from burstlab.formats.plan import Storage, Target
from burstlab.formats.unusable import skipped_targets
from burstlab.machine.filesystems.lustre.client import Client, is_lustre
from burstlab.machine.filesystems.lustre.layout import MOST_STRIPES
from burstlab.machine.filesystems.mounts import mount_of
from burstlab.machine.filesystems.registry import open_backend


def _directory(study: Study, key: str, parent: Path, name: str, create: bool) -> Path:
    where = f"{study.folder / 'config.yaml'}: `filesystem.{key}`"
    written = Path(name).expanduser()
    path = parent / written
    if written.is_absolute() and not path.is_dir():
        # Creating it would quietly measure the root disk when a mount is missing.
        raise UserError(f"{where}: {path} is not a directory; create it, or correct the path")
    if create:
        try:
            path.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise UserError(f"{where}: cannot create {path}: {error.strerror}") from None
    return path.resolve()


def _nearest_existing(path: Path) -> Path:
    return next(folder for folder in (path, *path.parents) if folder.is_dir())


@guarded
def storage_of(study: Study, create: bool = True) -> Storage:
    """Return the file system with its paths made absolute.

    Relative directories are created. Without `create`, the folder above a missing one stands in.
    """
    settings = study.config.filesystem
    if study.config.synthetic or not settings.path:
        what = "is synthetic" if study.config.synthetic else "names no path and no experiments"
        raise UserError(
            f"{study.folder} {what}, so it cannot measure; `burstlab init` starts one that can"
        )
    path = _directory(study, "path", study.folder, settings.path, create)
    directories: dict[str, str] = {}
    for name in settings.directories:
        real = str(_directory(study, "directories", path, name, create))
        if twins := [other for other, place in directories.items() if place == real]:
            problem = f"{name!r} and {twins[0]!r} are the same directory; remove one"
            raise UserError(f"{study.folder / 'config.yaml'}: `filesystem.directories`: {problem}")
        directories[name] = real
    path = _nearest_existing(path)
    directories = {name: str(_nearest_existing(Path(real))) for name, real in directories.items()}
    backend = _backend(study, path)
    servers = {name: server for server, names in settings.servers.items() for name in names}
    storage = Storage(backend, study.filed_name, str(path), directories, servers)
    if backend != "lustre":
        return storage
    client = Client(path)
    return replace(
        storage,
        servers=configured_servers(settings, study.folder, client.system),
        pools=pools_in_force(settings, client.default_pools()),
        most_stripes=min(settings.max_stripes or MOST_STRIPES, client.most_stripes()),
    )


def _backend(study: Study, path: Path) -> str:
    settings, config = study.config.filesystem, study.folder / "config.yaml"
    backend: str = "directories" if settings.directories else settings.backend
    if backend == "auto":
        backend = "lustre" if is_lustre(path) else "posix"
    if backend == "lustre" and not is_lustre(path):
        problem = f"{config} says `backend: lustre`, but {path} is on {mount_of(path).type}"
        raise UserError(f"{problem}; correct `filesystem.path`")
    only_lustre = ["server_map", "include", "exclude", "pools", "max_stripes"]
    for key in {"directories": only_lustre, "posix": [*only_lustre, "servers"]}.get(backend, []):
        if getattr(settings, key):
            raise UserError(
                f"{config}: `filesystem.{key}` means nothing to the {backend} back end, which is "
                f"the one in use for {path}; remove the key"
            )
    return backend


def _site(study: Study, storage: Storage, targets: list[Target]) -> Site:
    usable = tuple(target for target in targets if not target.unusable)
    unusable = tuple(target for target in targets if target.unusable)
    if unusable and not usable:
        reasons = "; ".join(skipped_targets(unusable)) or "the config leaves them all out"
        raise UserError(f"no target can be used: {reasons}")
    clients = study.config.clients
    return Site(usable, clients.nodes, clients.processes_per_node, unusable, storage.most_stripes)


def _obstacle(design: Design, site: Site) -> str:
    return design.settings.obstacle(site.tiers()[0])


@guarded
def survey(study: Study, create: bool = True, patience_s: float = 0) -> tuple[Storage, Site]:
    """`patience_s` is for each target's answer, in place of the back end's own."""
    storage = replace(storage_of(study, create), patience_s=patience_s)
    targets = open_backend(storage).targets()
    if storage.backend == "lustre":
        config, default_pools = (
            study.folder / "config.yaml",
            Client(Path(storage.path)).default_pools(),
        )
        targets = in_tiers(choose(targets, study.config.filesystem, config, default_pools))
        site = _site(study, storage, targets)
        designs = [own for own in study.designs.values() if not _obstacle(own, site)]
        sweeps = (one_round(design, site, Random(0)) for design in designs)
        loads = (max(bytes_by_target(instance).values()) for sweep in sweeps for instance in sweep)
        targets = list(with_room(targets, max(loads, default=0)))
    return storage, _site(study, storage, targets)


def obstacles(study: Study, site: Site) -> dict[str, str]:
    """The configured experiments that cannot be done here, each with the reason."""
    reasons = {name: _obstacle(design, site) for name, design in study.designs.items()}
    return {name: reason for name, reason in reasons.items() if reason}
