"""`burstlab census` against `find`, on a made-up tree of sparse files: counts, time and memory.

Both commands run in turns, with a warm cache, and the census makes a new study each time. It runs
flat out here, not at its default pace. The tree is removed afterwards.

    .venv/bin/python benchmarks/census_walk.py [FILES [FOLDER]]
"""

import os
import random
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from burstlab.topics.census import tally
from burstlab.topics.census.kept import kept_files
from burstlab.topics.census.record import Census, load
from trials import BURSTLAB, ratios, spread

CENSUS = [*BURSTLAB, "census"]
FLAT_OUT = ["--rate", "1000000000", "--no-back-off"]
FIND = ["-type", "f", "-printf", "%i %s %A@ %T@\n"]
PEAKS = """
import resource, sys
from pathlib import Path
from burstlab.topics.census.take import Options, take_census
flat_out = Options(2, 1e9, back_off=False)
take_census(Path(sys.argv[1]), [Path(sys.argv[2])], flat_out, lambda note: None)
own = Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]
print(own, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def make_tree(root: Path, files: int) -> list[Path]:
    """A fifth is in one directory, and the rest in directories of 100. One in 100 is linked."""
    draw, now, paths = random.Random(0), time.time(), []
    (root / "links").mkdir(parents=True)
    for number in range(files):
        group = number // 100
        folder = root / ("wide" if number < files // 5 else f"project{group % 10}/run{group}")
        if number % 100 == 0 or number == files // 5:
            folder.mkdir(parents=True, exist_ok=True)
        paths.append(folder / f"file{number}")
        descriptor = os.open(paths[-1], os.O_CREAT | os.O_WRONLY)
        os.ftruncate(descriptor, int(2 ** draw.uniform(-1, 32)))
        os.utime(descriptor, (now - 2 ** draw.uniform(10, 27), now - 2 ** draw.uniform(10, 27)))
        os.close(descriptor)
        if number % 100 == 0:
            (root / "links" / f"link{number}").hardlink_to(paths[-1])
    return paths


def timed(command: list[object], output: Path) -> float:
    with output.open("w") as file:
        began = time.monotonic()
        subprocess.run(list(map(str, command)), stdout=file, check=True)
        return time.monotonic() - began


def bins_of_find(listing: Path, start: float) -> dict[tuple[str, int], list[int]]:
    files: Counter[tuple[str, int]] = Counter()
    sizes: Counter[tuple[str, int]] = Counter()
    for _, size, read, written in map(str.split, set(listing.read_text().splitlines())):
        days = [int((start - float(moment)) // 86400) for moment in (read, written)]
        measures = (tally.SIZE, tally.ACCESS, tally.MODIFICATION)
        for measure, value in zip(measures, [int(size), *days], strict=True):
            files[measure, value.bit_length()] += 1
            sizes[measure, value.bit_length()] += int(size)
    return {key: [files[key], sizes[key]] for key in files}


def show_memory(what: str, study: Path, root: Path) -> None:
    printed = subprocess.check_output([sys.executable, "-P", "-c", PEAKS, study, root], text=True)
    leader, worker = (int(kib) / 1024 for kib in printed.split())
    print(f"peak memory, {what}: leader {leader:.0f} MiB, largest worker {worker:.0f} MiB")


def main(files: int, place: str | None) -> int:
    with tempfile.TemporaryDirectory(dir=place) as name:
        folder = Path(name)
        root, listing = folder / "tree", folder / "find.txt"
        paths = make_tree(root, files)
        os.sync()
        finds, walks = [], []
        for turn in range(5):
            finds.append(timed(["find", root, *FIND], listing))
            command = [*CENSUS, folder / f"study{turn}", root, *FLAT_OUT]
            walks.append(timed(command, folder / "census.txt"))
        census: Census = load(folder / "study4" / kept_files(folder / "study4")[0])
        same = census.whole.bins == bins_of_find(listing, census.start)
        print(f"{census.whole.counts['files']:,} files; all histograms match find's: {same}")
        print(f"The census's time, start included, over find's: {spread(ratios(walks, finds))}")
        tops = len(list((root / "project0").iterdir()))
        show_memory(f"{files // 100:,} files, all linked", folder / "study0", root / "links")
        show_memory(f"{tops} top-level directories", folder / "study0", root / "project0")
        show_memory("the widest directory", folder / "study0", root / "wide")
        show_memory("the whole tree", folder / "study0", root)
        for number, path in enumerate(paths[: files // 2]):
            (root / "links" / f"more{number}").hardlink_to(path)
        show_memory(f"with {files // 2:,} files linked", folder / "study0", root)
    return int(not same)


if __name__ == "__main__":
    words = sys.argv[1:]
    sys.exit(main(int(words[0]) if words else 500_000, words[1] if len(words) > 1 else None))
