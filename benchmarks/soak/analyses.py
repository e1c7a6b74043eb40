"""Analyses that are killed or run out of space. The next has to give the same bytes as ever."""

import hashlib
import shutil
import signal
import time

from soak.children import Child, command, send, wait_until
from soak.disks import PAGE_BYTES, own_disk
from soak.imports import write_input
from support.kept import published

_DATED = ("analysed.json", "metrics.prom", "report.html")


def _results(study):
    return {
        str(path.relative_to(study)): path.name in _DATED
        or hashlib.sha256(path.read_bytes()).hexdigest()
        for path in study.glob("results/**/[!.]*.*")
    }


class Analysis:
    """A study of SYNTHETIC pairs, and its results when nothing disturbs the analysis."""

    def __init__(self, folder):
        folder.mkdir(parents=True)
        self.source, study = folder / "study", folder / "analysed/study"
        files = [write_input("pairs", folder, part) for part in range(3)]
        Child(command("import", "pairs", self.source, *files), folder / "log").succeeds()
        shutil.copytree(self.source, study)
        began = time.monotonic()
        Child(command("analyse", study), folder / "log").succeeds()
        self.seconds, self.expected = time.monotonic() - began, _results(study)
        self.pages = sum(it.stat().st_size // PAGE_BYTES + 1 for it in study.rglob("*.*"))

    def recovers(self, study, log):
        assert _results(study).items() <= self.expected.items(), "a result is cut short"
        Child(command("analyse", study), log).succeeds()
        differing = _results(study).items() ^ self.expected.items()
        assert not differing, sorted({name for name, _ in differing})
        assert (study / "results/report.html").read_text().rstrip().endswith("</html>")
        assert published(study) == published(self.source), "a published file changed"


def killed(it, folder, random):
    study = shutil.copytree(it.source, folder / "study")
    child = Child(command("analyse", study), folder / "log")
    time.sleep(random.random() * it.seconds)
    family = child.family()
    send(random.choice([family[:1], family]), signal.SIGKILL)
    struck = child.wait() == -signal.SIGKILL
    it.recovers(study, folder / "next.log")
    wait_until(lambda: not any(one.is_running() for one in family), "the orphans")
    return struck


def out_of_space(it, folder, random):
    with own_disk(folder / "disk") as disk:
        study = shutil.copytree(it.source, disk.point / "study")
        disk.leave(random.randrange(it.pages - disk.pages_used()))
        struck = Child(command("analyse", study), folder / "log").met_a_full_disk(disk.point)
        disk.make_room()
        it.recovers(study, folder / "next.log")
    return struck
