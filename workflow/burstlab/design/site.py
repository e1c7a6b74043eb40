"""Looking at the configured file system to see what there is to measure."""

from pathlib import Path

from burstlab.design.base import Site
from burstlab.design.study import Study
from burstlab.errors import UserError
from burstlab.filesystems.registry import open_backend
from burstlab.schema.plan import Storage


def _directory(study: Study, key: str, path: Path, create: bool) -> Path:
    where = f"{study.folder / 'config.yaml'}: `filesystem.{key}`"
    if create:
        try:
            path.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise UserError(f"{where}: cannot create {path}: {error.strerror}") from None
    if not path.is_dir():
        # Creating it would quietly measure the root disk when a mount is missing.
        raise UserError(f"{where}: {path} is not a directory; create it, or correct the path")
    return path.resolve()


def storage_of(study: Study) -> Storage:
    """The file system with its paths made absolute. Relative directories are created."""
    settings = study.config.filesystem
    written = Path(settings.path).expanduser()
    path = _directory(study, "path", study.folder / written, create=not written.is_absolute())
    directories: dict[str, str] = {}
    for name in settings.directories:
        written = Path(name).expanduser()
        real = str(_directory(study, "directories", path / written, not written.is_absolute()))
        if twins := [other for other, found in directories.items() if found == real]:
            raise UserError(
                f"{study.folder / 'config.yaml'}: `filesystem.directories`: {name!r} and "
                f"{twins[0]!r} are the same directory; remove one"
            )
        directories[name] = real
    return Storage(
        backend="directories" if directories else "posix",
        system=settings.system,
        path=str(path),
        directories=directories,
        servers={name: server for server, names in settings.servers.items() for name in names},
    )


def survey(study: Study) -> tuple[Storage, Site]:
    storage = storage_of(study)
    clients = study.config.clients
    targets = tuple(open_backend(storage).targets())
    return storage, Site(targets, clients.nodes, clients.processes_per_node)


def obstacles(study: Study, site: Site) -> dict[str, str]:
    """The configured experiments that cannot be done here, each with the reason."""
    found = {name: design.settings.obstacle(site) for name, design in study.designs.items()}
    return {name: reason for name, reason in found.items() if reason}
