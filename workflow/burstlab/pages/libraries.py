"""The JavaScript libraries that a page carries, taken from the Python packages that ship them."""

import base64
import gzip
import re
import zlib
from dataclasses import dataclass
from functools import cached_property
from importlib import metadata
from pathlib import Path

from burstlab.base.derived import derived

_NOTICES = re.compile(rb"\n/\*! Bundled license information:(.*?\n)\*/", re.DOTALL)


def data_url(kind: str, content: bytes) -> str:
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"


def _gzipped(content: bytes) -> bytes:
    return gzip.compress(content, 4, mtime=0)


def packed(content: bytes) -> str:
    """Return an address that `unpack` in page.js reads."""
    return data_url("application/gzip", _gzipped(content))


@dataclass(frozen=True)
class Library:
    name: str
    """As page.js asks for it."""
    title: str
    distribution: str
    script_file: str
    licence_file: str
    style_file: str = ""

    def _read(self, path: str) -> bytes:
        return Path(str(metadata.distribution(self.distribution).locate_file(path))).read_bytes()

    @cached_property
    def script(self) -> str:
        script = self._read(self.script_file)
        return data_url("application/gzip", derived(_gzipped, script, zlib.ZLIB_RUNTIME_VERSION))

    @cached_property
    def style(self) -> str:
        return packed(self._read(self.style_file)) if self.style_file else ""

    @cached_property
    def licence(self) -> str:
        """Its own, and the notices of what is bundled with it."""
        own = metadata.distribution(self.distribution).read_text(f"licenses/{self.licence_file}")
        notices = _NOTICES.findall(self._read(self.script_file))
        return "\n".join([own or "", *map(bytes.decode, notices)])


PLOTS = Library("plots", "plotly.js", "plotly", "plotly/package_data/plotly.min.js", "LICENSE.txt")
TABLES = Library(
    "tables",
    "DataTables, as bundled by ITables",
    "itables",
    "itables/html/dt_bundle.js",
    "LICENSE",
    "itables/html/dt_bundle.css",
)
