"""Which file system a file of a log is on. Darshan records a path as it was given, and follows no
link, so a file system that is reached through one seems to be the link's own."""

from collections.abc import Mapping, Sequence

_DISKLESS = ("overlay", "rootfs", "tmpfs", "ramfs", "squashfs", "nfs", "nfs4")
_OF_THE_SYSTEM = "bin boot dev etc lib lib64 opt proc root run sbin sys tmp usr var"


def _holders(folders: set[str], mounts: Mapping[str, str]) -> dict[str, str]:
    holders = {}
    for folder in folders:
        below = folder
        while below and below not in mounts:
            below = below.rpartition("/")[0]
        holders[folder] = below or ("/" if "/" in mounts else "")
    return holders


def _first_below(holder: str, folder: str) -> str:
    name = folder.removeprefix(above := holder.rstrip("/")).partition("/")[2].partition("/")[0]
    return f"{above}/{name}" if name and folder.startswith("/") else above


def mounts_of(
    paths: Sequence[str], on_lustre: Sequence[bool], mounts: Mapping[str, str]
) -> list[str]:
    """Return each file's mount point, or empty if it is unknown. `mounts` has each one's type.

    Where a file cannot be on the mount that its path shows, the first folder below that stands
    for its file system. The table of mounts may be cut short, so no other is guessed.
    """
    folders = [path.rpartition("/")[0] for path in paths]
    holders = _holders(set(folders), mounts)
    below = {folder: _first_below(holder, folder) for folder, holder in holders.items()}
    linked = [
        striped and "lustre" not in mounts.get(holders[folder], "")
        for folder, striped in zip(folders, on_lustre, strict=True)
    ]
    links = {below[folder] for folder, is_linked in zip(folders, linked, strict=True) if is_linked}
    if mounts.get("/") in _DISKLESS:  # No site's data is in a node's image.
        in_root = {below[folder] for folder, holder in holders.items() if holder == "/"}
        links |= in_root - {f"/{name}" for name in _OF_THE_SYSTEM.split()}
    links.discard("")
    return [
        below[folder] if is_linked or below[folder] in links else holders[folder]
        for folder, is_linked in zip(folders, linked, strict=True)
    ]
