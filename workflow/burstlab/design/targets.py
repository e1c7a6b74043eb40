"""Applying the config to a Lustre mount's OSTs: which are wanted, and who serves them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from burstlab.base.errors import UserError, as_user_error
from burstlab.base.units import format_size
from burstlab.config.filesystem import Filesystem
from burstlab.config.server_map import read_server_map
from burstlab.formats.plan import NOT_CHOSEN, Target
from burstlab.machine.filesystems.lustre.names import ost_index, ost_indices, ost_name, plain_nid


def _entries(settings: Filesystem, folder: Path, system: str) -> Iterator[tuple[str, str, str]]:
    if settings.server_map:
        path = folder / Path(settings.server_map).expanduser()
        for line, target, server in read_server_map(path, system):
            yield f"{path}, line {line}", target, server
    for server, members in settings.servers.items():
        for member in members:
            yield f"{folder / 'config.yaml'}: `filesystem.servers`", member, server


def configured_servers(settings: Filesystem, folder: Path, system: str) -> dict[str, str]:
    """The server of each OST or NID that the config or its map names."""
    servers: dict[str, str] = {}
    for where, member, written in _entries(settings, folder, system):
        server = plain_nid(written) if "@" in written else written
        with as_user_error(where):
            names = [plain_nid(member)] if "@" in member else map(ost_name, ost_indices([member]))
        for name in names:
            if servers.setdefault(name, server) != server:
                raise UserError(f"{where}: {name} is on {servers[name]} already; keep one of them")
    # A map may name servers by NID, and `servers` may then give those NIDs one name.
    return {name: servers.get(server, server) for name, server in servers.items()}


def pools_in_force(settings: Filesystem, default_pools: Sequence[str]) -> list[str]:
    """Return the config's pools, or else that of the default's last part, where large files lie."""
    configured = sorted({pool.rpartition(".")[2] for pool in settings.pools})
    return configured or [pool for pool in default_pools[-1:] if pool]


def choose(
    targets: list[Target], settings: Filesystem, config: Path, default_pools: Sequence[str] = ()
) -> list[Target]:
    """Mark the OSTs that the config or the directory's pool leaves out, or that are too full."""
    existing = {ost_index(target.name) for target in targets}
    pools = {pool for target in targets for pool in target.pool.split(";")} - {""}
    chosen: dict[str, set[int]] = {}
    for key in ("include", "exclude"):
        with as_user_error(f"{config}: `filesystem.{key}`"):
            entries = {text: ost_indices([text]) for text in getattr(settings, key)}
        if absent := [text for text, indices in entries.items() if not indices & existing]:
            raise UserError(f"{config}: `filesystem.{key}`: there is no OST {absent[0]}; remove it")
        chosen[key] = set().union(*entries.values())
    wanted_pools = set(pools_in_force(settings, default_pools))
    if unknown := sorted(wanted_pools - pools):
        known = ", ".join(sorted(pools)) or "none"
        raise UserError(f"{config}: there is no pool {unknown[0]!r}; this mount has {known}")
    wanted = (chosen["include"] or existing) - chosen["exclude"]

    def marked(target: Target) -> Target:
        own = set(target.pool.split(";")) - {""}
        if ost_index(target.name) not in wanted:
            return replace(target, unusable=NOT_CHOSEN)
        if wanted_pools and not wanted_pools & own:
            inherited = f"outside the directory's pool {min(wanted_pools)}"
            reason = NOT_CHOSEN if settings.pools else f"{inherited} (see filesystem.pools)"
            for_default = not target.unusable and not own.isdisjoint(default_pools)
            return replace(target, unusable=reason, for_default=for_default)
        if not target.unusable and (target.fullness or 0) > settings.max_fullness:
            return replace(target, unusable="fuller than filesystem.max_fullness", for_default=True)
        return target

    return list(map(marked, targets))


def with_room(targets: list[Target], needed_bytes: float) -> Iterator[Target]:
    """Mark the targets that could not take the most that an instance puts on one."""
    reason = f"less than the {format_size(needed_bytes)} free that the plan needs"
    for target in targets:
        fits = target.available_bytes is None or target.available_bytes >= needed_bytes
        yield target if fits or target.unusable else replace(target, unusable=reason)
