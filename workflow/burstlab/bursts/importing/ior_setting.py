"""What IOR's output says of a test's interface, layout, path, nodes and syncing."""

import contextlib
import re
from collections.abc import Mapping

from burstlab.base.units import KIB, parse_size
from burstlab.bursts.importing.logs import command_options, lasting_folder

Options = Mapping[str, str]
FLAGS = "BcCeEFgHIkKmnpPqrRSuvVwWxyYzZ"
"""The options without a value, in any version."""
UNKNOWN = "unknown"
LONGEST_SETTING = 230
"""With what is added later, it still fits a name in the pair table."""
LAYOUT = {
    "stripe_count": (
        *("striping_factor", "lustre stripe count", "stripe count", "lustrestripecount"),
        *("posix.lustre.stripecount", "beegfsnumtargets", "posix.beegfs.numtargets", "lfs count"),
    ),
    "stripe_bytes": (
        *("striping_unit", "lustre stripe size", "lustrestripesize", "posix.lustre.stripesize"),
        *("beegfschunksize", "posix.beegfs.chunksize", "dfs.chunk_size", "lfs size"),
    ),
    "pool": ("posix.lustre.pool", "dfs.pool"),
    "object_class": ("dfs.oclass", "daos.oclass"),
}
"""Where each is said: in MPI's hints, among the options, on the command line, or by `lfs`."""


def count(options: Options, *keys: str) -> int:
    """Return the number under the first of `keys` that has one; 0 if IOR did not say."""
    matches = (re.match(r"\d{1,18}", options.get(key, "")) for key in keys)
    return next((int(match[0]) for match in matches if match), 0)


def tasks(options: Options) -> int:
    return count(options, "tasks", "clients", "numtasks")


def nodes(options: Options) -> int:
    """Return 0 if IOR did not say. Before 3.3 it printed only the tasks on the first node."""
    older = re.search(r"\((\d{1,9}) per node\)", options.get("clients", ""))
    per_node = int(older[1]) if older else count(options, "clients per node", "taskspernode")
    return count(options, "nodes") or (-(-tasks(options) // per_node) if per_node else 0)


def segments(options: Options) -> int:
    """Return 0 if IOR did not say. Before 3.2 it printed them only when verbose."""
    pattern = re.search(r"\((\d{1,18}) segment", options.get("pattern", ""))
    printed = count(options, "segments", "segmentcount") or (int(pattern[1]) if pattern else 0)
    if printed or "f" in options or not command(options):
        return printed
    return count(options, "s") or 1


def command(options: Options) -> str:
    return options.get("command line") or options.get("command line used", "")


def is_direct(options: Options) -> bool:
    return "B" in options or "posix.odirect" in options or options.get("useo_direct") == "1"


def is_older(options: Options, major: int, minor: int) -> bool:
    """Whether IOR's version is known, and before this one."""
    version = re.match(r"(\d{1,3})\.(\d{1,3})", options.get("version", ""))
    return bool(version and (int(version[1]), int(version[2])) < (major, minor))


def said(printed: Options) -> dict[str, str]:
    """Return the options of the command line, and over them what IOR printed."""
    return {**command_options(command(printed), FLAGS), **printed}


def exact_size(options: Options, kib: float, *keys: str) -> int:
    """Return the bytes that a result has in rounded KiB, from the first of `keys` that agrees."""
    rounding = (0.51 if kib.is_integer() else 0.0051) * KIB
    sizes = (size_in(options.get(key, "")) for key in keys)
    return next((own for own in sizes if own and abs(own - kib * KIB) < rounding), round(kib * KIB))


def size_in(text: str) -> int:
    """Return the bytes in such as `4 MiB`, `47008 bytes` or `1m`; 0 if it is no size."""
    with contextlib.suppress(ValueError):
        return parse_size(text[:40].removesuffix("bytes"))
    return 0


def layout(options: Options) -> dict[str, object]:
    """Return as much of the files' layout as is said. A stripe count of -1 means every target."""
    known: dict[str, object] = {}
    for name, keys in LAYOUT.items():
        for text in (options[key].strip() for key in keys if key in options):
            if name.startswith("stripe"):
                value: object = "all" if text == "-1" else size_in(text)
            else:
                value = re.sub(r"[;=\s]", "_", text[:36])
            if value:
                known.setdefault(name, value)
    return known


def _folder(options: Options) -> str:
    """Return the files' folder. `Path` is a folder up to version 3.3, and then the first file."""
    file = (options.get("test filename") or options.get("o", "")).partition("@")[0]
    folder, _, name = file.rpartition("/")
    path = options.get("path", "")
    if path.startswith("/") and not file.startswith("/"):
        parent, _, last = path.rpartition("/")
        folder = parent if name and re.fullmatch(rf"{re.escape(name)}(\.\d+)*", last) else path
    return folder


def _fsync(options: Options, api: str) -> str:
    if api != "POSIX" and ("fsync dropped" in options or is_older(options, 3, 1)):
        return "no"
    if count(options, "fsync") or count(options, "fsyncperwrite"):
        return "yes"
    if "fsync" in options and "fsyncperwrite" in options:  # JSON lists every parameter.
        return "no"
    if "f" in options:  # A script may set it either way, and the text does not show it.
        return UNKNOWN
    return "yes" if "e" in options or "Y" in options else "no" if command(options) else UNKNOWN


def rereads(options: Options) -> bool:
    """Whether a node may read what it wrote itself. `-C` shifts the ranks by `-Q` nodes."""
    if (ring := nodes(options)) < 2:
        return True
    order = options.get("ordering inter file", "constant" if "C" in options else "no tasks")
    shift = next((count(options, key) for key in ("task offset", "Q") if key in options), 1)
    return "no tasks" in order or ("constant" in order and shift % ring == 0)


def api_of(options: Options) -> str:
    return (options.get("api", "").strip() or UNKNOWN).split()[0]


def setting(options: Options, transfer_bytes: int) -> dict[str, object]:
    """Return all that makes two tests unlike, besides their tasks and sizes."""
    api = api_of(options)
    access, _, kind = options.get("access", UNKNOWN).partition(", ")
    direct = is_direct(options) and api.upper() in ("POSIX", "AIO")  # The others ignore it.
    known = {
        "api": api,
        "access": access,
        "type": options.get("type") or kind or UNKNOWN,
        "nodes": nodes(options) or UNKNOWN,
        "transfer_bytes": transfer_bytes,
        "segments": segments(options) or UNKNOWN,
        "order": options.get("ordering in a file", UNKNOWN).split(" ")[0],
        "fsync": "yes" if direct else _fsync(options, api.upper()),
        "direct": direct,
        **layout(options),
    }
    if count(options, "fsyncperwrite") or "Y" in options:
        known["fsync_per_write"] = True
    room = (
        LONGEST_SETTING
        - len("path=")
        - sum(len(f"{name}={value};") for name, value in known.items())
    )
    if folder := lasting_folder(_folder(options), max(room, 20)):
        known["path"] = folder
    return known
