"""Which `import` command a file is for, judged by how it begins."""

import gzip
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from burstlab.base.errors import UserError

_HEAD_BYTES = 1 << 18
_BY_HAND = (
    "which has no reader; put its results into a CSV file with the columns `start`, `probe` and "
    "`mib_per_s`, and give that to `burstlab import observations`"
)
_SIGNS = {
    "darshan": ("a Darshan log", r"\A\d\.\d\d\0{4}"),
    "io500": ("IO500's results", r"^\[RESULT(?:-\w+)?\] |^\[ior-easy-write\]\s+t_start"),
    "ior": ("IOR's output", r"IOR-\d\S*: MPI|bw\(MiB/s\).*xfer\(KiB|\"bwMiB\"|runtime-with-openc"),
    "mdtest": ("mdtest's output", r"mdtest-\S+ was launched|SUMMARY.{0,30}: \(of \d+ iterations"),
    "fio": ("fio's output", r"\"fio version\"|^Run status group \d|^\d;fio-\d"),
    "elbencho": ("elbencho's CSV", r"time ms \[last\]"),
    "reframe": ("a perflog of ReFrame", r"\|reframe \d|\bjob_completion_time\b"),
    "obdfilter-survey": ("obdfilter-survey's output", r"^ost +\d+ sz +\d+K rsz "),
    "benchio": ("benchio's output", r"^ *Writing to \S+\s+time = .*rate = "),
    "sacct": ("sacct's output", r"\bJobID(?:Raw)?(?:\|| +[A-Z])|\"allocation_nodes\""),
    "iostat": ("iostat's output", r"\bDevice:? +(?:tps|r/s|rrqm/s)|\"sysstat\""),
    "telemetry": (
        "a file system's monitoring",
        r"^job_stats:|^snapshot_time |\ASQLite format 3|^UUID +1K-blocks|^Legend:\s+1:|UP osc ",
    ),
    "topology": ("a topology", r"^(?:Switch|Block)Name=|^- +topology:|\bcab_position="),
    "pairs": ("a pair table", r"^(?=.*\bexperiment\b)(?=.*\binstance\b).*\bseconds\b"),
    "observations": (
        "a benchmark's history",
        r"\A(?!.*\binstance\b)(?=.*\bstart\b).*(?:\b(?:bytes|[kmgt]i?b)_per_s|\bbandwidth|i?[bB]/s)\b",
    ),
}
_WITHOUT_READER = ("obdfilter-survey", "benchio")


def kinds_of(path: Path) -> list[str]:
    """List the kinds of file that this one looks like. A job's log may hold several."""
    try:
        if not path.is_file():  # A pipe can be read only once.
            return []
        with path.open("rb") as file:
            head = file.read(_HEAD_BYTES)
        if head.startswith(b"\x1f\x8b"):
            with gzip.open(path) as unpacked:
                head = unpacked.read(_HEAD_BYTES)
    except (OSError, EOFError, zlib.error):
        return []
    text = "\n".join(line[:2000] for line in head.decode("utf-8-sig", "replace").splitlines())
    return [kind for kind, (_, sign) in _SIGNS.items() if re.search(sign, text, re.MULTILINE)]


def right_command(path: Path, kind: str) -> str:
    """Say where a file belongs that `import KIND` cannot read. Empty if it may belong there."""
    if not (kinds := kinds_of(path)) or kind in kinds:
        return ""
    what = f"{path} looks like {_SIGNS[kinds[0]][0]}"
    if kinds[0] in _WITHOUT_READER:
        return f"{what}, {_BY_HAND}"
    return f"{what}; give it to `burstlab import {kinds[0]}`"


@contextmanager
def naming_the_right_command(path: Path, kind: str) -> Iterator[None]:
    """Around `import KIND`'s reading of a file, in case it is refused for being another kind."""
    try:
        yield
    except UserError:
        if advice := right_command(path, kind):
            raise UserError(advice) from None
        raise
