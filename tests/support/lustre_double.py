"""TEST DOUBLE of a Lustre client: a FUSE file system, beside a captured /sys and /proc.

It answers `lustre.lov` as Lustre 2.15.8 and 2.17.0 were seen to. `FOLDER/state.json`, which is
read at every call, plants faults:

    refuse:   {index: errno name}   the metadata server will not place a file there
    slow:     {index: seconds}      an fsync there takes this long
    ignore:   true                  a layout request succeeds and does nothing
    pfl:      true                  the default layout is progressive, with Data-on-MDT
    default:  hex                   what a directory gives as its default layout

A request that would hang a real 2.15 client is refused, and written to `FOLDER/harm`.
`FOLDER/written` gets the OSTs of each file written to, and `FOLDER/syncs` each directory synced.
"""

import errno
import itertools
import json
import os
import struct
import sys
import time
from pathlib import Path

DATA = Path(__file__).parents[1] / "data" / "lustre"
OSTS = [*range(8), 9, 10, 11, 12, 16]


def captured(version, name):
    return json.loads((DATA / version / f"{name}.json").read_text())


def unpack_tree(version, root, as_root=False):
    for name, text in captured(version, "tree").items():
        if as_root or not name.startswith("sys/kernel/debug"):
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_text(text)
    return root


def osc_file(root, index, name):
    (folder,) = root.glob(f"sys/fs/lustre/osc/testfs-OST{index:04x}-osc-*")
    return folder / name


def _read_back(osts, stripe_bytes, pattern=1):
    header = struct.pack("<II16xIHH", 0x0BD10BD0, pattern, stripe_bytes, len(osts), 0xFFFF)
    return header + b"".join(struct.pack("<20xI", index) for index in osts)


def _asked(value):
    """Return a plain request's OSTs, stripe size and pattern, and whether it is harmless."""
    magic, pattern, size, count, first = struct.unpack_from("<II16xIHH", value)
    if magic != 0x0BD50BD0:
        return [], size, pattern, first == 0xFFFF
    osts = [struct.unpack_from("<I", value, 68 + 24 * n)[0] for n in range(count)]
    return osts, size, pattern, first == osts[0] and set(osts) <= set(OSTS)


def _components(value):
    """Return the range and the plain request of each component; one, of a plain request."""
    if struct.unpack_from("<I", value)[0] != 0x0BD60BD0:
        return [(0, 2**64 - 1, value)]
    count = struct.unpack_from("<H", value, 14)[0]
    entries = (struct.unpack_from("<8xQQII", value, 32 + 48 * n) for n in range(count))
    return [(start, end, value[offset : offset + size]) for start, end, offset, size in entries]


def _grown(components):
    """Return a progressive layout as it reads once the file has reached all of its components."""
    entries, bodies, offset = b"", b"", 32 + 48 * len(components)
    for start, end, value in components:
        body = _read_back(*_asked(value)[:3])
        entries += struct.pack("<4xIQQII16x", 0x10, start, end, offset + len(bodies), len(body))
        bodies += body
    header = struct.pack("<II6xH16x", 0x0BD60BD0, offset + len(bodies), len(components))
    return header + entries + bodies


def serve(folder):
    import mfusepy

    store, layouts, places, turn = folder / "store", {}, {}, itertools.cycle(OSTS)

    def state():
        return json.loads((folder / "state.json").read_text())

    def log(name, *words):
        with (folder / name).open("a") as file:
            print(*words, file=file)

    def real(path):
        return store / path.lstrip("/")

    def give_default(path):
        if path in layouts:
            return
        if state().get("pfl"):
            case = captured("2.15.8", "layouts")["dom_grown"]
            layouts[path], places[path] = bytes.fromhex(case["xattr_hex"]), case["lfs_osts"]
        else:
            places[path] = [next(n for n in turn if str(n) not in state().get("refuse", {}))]
            layouts[path] = _read_back(places[path], 1 << 20)

    class Double(mfusepy.Operations):
        use_ns = True

        def getattr(self, path, fh=None):
            status = real(path).lstat()
            fields = {k: getattr(status, k) for k in ("st_mode", "st_nlink", "st_size")}
            return fields | {"st_mtime": status.st_mtime_ns}

        def statfs(self, path):
            status = os.statvfs(store)
            return {k: getattr(status, k) for k in dir(status) if k.startswith("f_")}

        def readdir(self, path, fh):
            return [".", "..", *(child.name for child in real(path).iterdir())]

        def mkdir(self, path, mode):
            real(path).mkdir(mode)
            return 0

        def rmdir(self, path):
            real(path).rmdir()
            return 0

        def unlink(self, path):
            real(path).unlink()
            layouts.pop(path, None)
            return 0

        def create(self, path, mode, flags=None):
            if flags != os.O_WRONLY | os.O_CREAT | os.O_EXCL:  # FUSE sends mknod here, with these.
                give_default(path)
            return os.open(real(path), os.O_RDWR | os.O_CREAT | os.O_EXCL, mode)

        def open(self, path, flags):
            give_default(path)
            return os.open(real(path), os.O_RDWR)

        def read(self, path, size, offset, fh):
            return os.pread(fh, size, offset)

        def write(self, path, data, offset, fh):
            log("written", *places.get(path, ()))
            return os.pwrite(fh, data, offset)

        def fsyncdir(self, path, datasync, fh):
            log("syncs", path)
            return 0

        def fsync(self, path, datasync, fh):
            time.sleep(max(state().get("slow", {}).get(str(n), 0) for n in places[path]))
            return 0

        def release(self, path, fh):
            os.close(fh)
            return 0

        def getxattr(self, path, name, position=0):
            if name == "lustre.lov" and real(path).is_dir() and state().get("default"):
                return bytes.fromhex(state()["default"])
            if name != "lustre.lov" or path not in layouts:
                raise OSError(errno.ENODATA, "no layout")
            return layouts[path]

        def setxattr(self, path, name, value, options, position=0):
            components, every = _components(value), []
            for *_, plain in components:
                osts, size, pattern, harmless = _asked(plain)
                if not harmless:
                    (folder / "harm").write_bytes(value)
                    raise OSError(errno.EINVAL, "harmful")
                if size % 65536 or (len(set(osts)) < len(osts) and not pattern & 0x200):
                    raise OSError(errno.EINVAL, "invalid")
                every += osts
            for index in every:
                if code := state().get("refuse", {}).get(str(index)):
                    raise OSError(getattr(errno, code), "refused")
            if not state().get("ignore") and path not in layouts:
                is_plain = len(components) == 1
                layouts[path] = _read_back(osts, size, pattern) if is_plain else _grown(components)
                places[path] = every
            return 0

    options = {"subtype": "lustre", "fsname": "0@lo:/testfs", "allow_other": True}
    options["hard_remove"] = True  # An open file can be unlinked, as on Lustre.
    mfusepy.FUSE(Double(), str(folder / "mount"), foreground=True, **options)


if __name__ == "__main__":
    serve(Path(sys.argv[1]))
