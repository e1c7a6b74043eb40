"""Requests that /sys has no file for. None changes any data."""

import ctypes
import fcntl
import os
import platform
import struct
from pathlib import Path

_NAME_REQUESTS = (0x8080667F, 0xC0086683)  # Lustre 2.12 has only the second.
_STATFS = 0xC00866A4
_LADVISE, _LADVISE_MAGIC, _DONT_NEED = 0x802066FA, 0x1ADF1CE0, 2
_MDT_INDEX, _MAKE_DIRECTORY, _DIRECTORY_MAGIC = 0x800466AF, 0xC03066F0, 0x0CD30CD0
_DATA_VERSION, _INLINE_AT = 0x10004, 576
_OST_WITHOUT_WAITING = 2 | 4
_STATFS_BYTES, _UUID_BYTES, _STATE_AT = 144, 40, 104
_STATE_LETTERS = {0x1: "D", 0x2: "R", 0x4: "N", 0x20: "S", 0x40: "I", 0x200: "f"}


def _ask(path: Path, number: int, buffer: bytearray) -> bool:
    # Other architectures number their ioctls differently.
    if platform.machine() not in ("x86_64", "aarch64"):
        return False
    descriptor = os.open(path, os.O_RDONLY)
    try:
        fcntl.ioctl(descriptor, number, buffer)
    except OSError:
        return False
    finally:
        os.close(descriptor)
    return True


def device_name(folder: Path) -> str:
    """`FS-clilov-INSTANCE`, which tells two mounts of one file system apart; or empty."""
    for number in _NAME_REQUESTS:
        if _ask(folder, number, name := bytearray(128)):
            return name.partition(b"\0")[0].decode(errors="replace")
    return ""


def eviction_request(size: int) -> bytearray:
    """What `lfs ladvise -a dontneed` sends. It is carried out before the reply."""
    header = struct.pack("=II24x", _LADVISE_MAGIC, 1)
    return bytearray(header + struct.pack("=H6xQQ8x", _DONT_NEED, 0, size))


def evict_from_servers(file: Path) -> bool:
    """Drop the file from its servers' caches. OSTs on ZFS refuse."""
    return _ask(file, _LADVISE, eviction_request(max(file.stat().st_size, 1)))


def mdt_index(path: Path) -> int | None:
    reply = bytearray(4)
    return struct.unpack("=i", reply)[0] if _ask(path, _MDT_INDEX, reply) else None


def directory_request(name: bytes, mdt: int) -> bytearray:
    """What `lfs mkdir -i MDT -m 700` sends: the name, and then a layout of one stripe."""
    layout = struct.pack("=III36x", _DIRECTORY_MAGIC, 0, mdt)
    request = bytearray(_INLINE_AT) + name.ljust(len(name) // 8 * 8 + 8, b"\0") + layout
    struct.pack_into("=II", request, 0, len(request), _DATA_VERSION)
    for place, value in ((476, 0o700), (512, len(name) + 1), (528, len(layout))):
        struct.pack_into("=I", request, place, value)
    return request


def make_directory_on(path: Path, mdt: int) -> bool:
    """False if the MDT refuses, as it does a user whom `enable_remote_dir_gid` does not name."""
    return _ask(path.parent, _MAKE_DIRECTORY, directory_request(os.fsencode(path.name), mdt))


def statfs_request(index: int, result_address: int, uuid_address: int) -> bytearray:
    request = bytearray(592)
    struct.pack_into("<II", request, 0, len(request), _DATA_VERSION)
    struct.pack_into("<I4xQ", request, 480, _STATFS_BYTES, result_address)
    struct.pack_into("<I4xQ", request, 496, _UUID_BYTES, uuid_address)
    for place, value in ((512, 4), (528, 4), (576, _OST_WITHOUT_WAITING), (584, index)):
        struct.pack_into("<I", request, place, value)
    return request


def state_letters(reply: bytes) -> str:
    """Return an OST's state as `lfs df` prints it."""
    (state,) = struct.unpack_from("<I", reply, _STATE_AT)
    return "".join(letter for bit, letter in _STATE_LETTERS.items() if state & bit)


def ost_state(folder: Path, index: int) -> str:
    result, uuid = map(ctypes.create_string_buffer, (_STATFS_BYTES, _UUID_BYTES))
    request = statfs_request(index, ctypes.addressof(result), ctypes.addressof(uuid))
    return state_letters(result.raw) if _ask(folder, _STATFS, request) else ""
