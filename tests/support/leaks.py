"""Looking for planted words in files, however they are packed."""

import base64
import contextlib
import gzip
import io
import re
import tarfile
import zlib

import h5py


def layers(content):
    """The bytes, and all that is encoded, compressed or stored in them."""
    yield re.sub(rb"base64,[\w+/=]+", b"", content)
    if content.startswith(b"\x1f\x8b"):
        with contextlib.suppress(EOFError, zlib.error):
            yield from layers(gzip.decompress(content))
    elif content[257:262] == b"ustar":
        with tarfile.open(fileobj=io.BytesIO(content)) as tar:
            for member in tar:
                yield from layers(tar.extractfile(member).read())
    elif b"\x89HDF" in content[:520]:
        with h5py.File(io.BytesIO(content)) as file:
            file.visit((paths := []).append)
            yield from (file[it][()].tobytes() for it in paths if hasattr(file[it], "dtype"))
    else:
        for encoded in re.findall(rb"base64,([\w+/=]+)", content):
            # A script may only mention the word.
            yield from [encoded] if len(encoded) % 4 else layers(base64.b64decode(encoded))


def leaks(pattern, *paths):
    return {
        (path.name, layer[max(match.start() - 60, 0) : match.end() + 20])
        for path in paths
        if path.is_file()
        for layer in layers(path.read_bytes())
        for match in re.finditer(pattern, layer)
    }
