"""Imports that are killed, run out of space, or meet another. All inputs but IOR's and the
topology are SYNTHETIC."""

import contextlib
import shutil
import signal
from datetime import timedelta

from burstlab.base.project import ROOT
from burstlab.cli.main import app
from soak.children import Child, command, count_points, send, signalled_at, wait_until
from soak.disks import PAGE_BYTES, own_disk
from support import iostat, telemetry
from support.darshan_logs import file_per_process, write_log
from support.histories import history
from support.kept import contents, published

KINDS = ("pairs", "ior", "observations", "darshan", "iostat", "telemetry", "topology")
DATA = ROOT / "tests/data"


def _pairs(part):
    rows = [
        f"old,{run},{instance},n{n},t{(n + run) % 2},1048576,{telemetry.T0 + 900 * run + instance},"
        f"0.{run + n + 1}"
        for run in (2 * part + 1, 2 * part + 2)
        for instance in range(2)
        for n in range(2)
    ]
    return "\n".join(["experiment,run,instance,node,target,bytes,start,seconds", *rows, ""])


def write_input(kind, folder, part):
    """One of three files of that kind."""
    path = folder / f"{kind}{part}.txt"
    if kind == "pairs":
        path.write_text(_pairs(part))
    elif kind == "ior":
        shutil.copy(DATA / "ior" / ("fpp.txt", "shared.txt", "fpp.json")[part], path)
    elif kind == "observations":
        rows = history(days=30).assign(system="fs")
        rows.iloc[10 * part : 10 * part + 10].to_csv(path, index=False)
    elif kind == "darshan":
        uses = file_per_process(2, 1 << 20, 1.0 + part)
        path = write_log(
            path.with_suffix(".darshan"), uses, 2, part + 1, 5001, "/opt/sim", day=part
        )
    elif kind == "iostat":
        start = iostat.START + timedelta(minutes=part)
        path.write_text(iostat.recording([100, 0, 300 + part], f"oss{part}", start))
    elif kind == "telemetry":
        telemetry.lmt(path, range(telemetry.T0 + 40 * part, telemetry.T0 + 40 * part + 60, 5))
    else:
        rows = [f"n{n},{n + part},0,0" for n in range(3)]
        path.write_text("\n".join(["node,x,y,z", *rows, ""]))
    return path


OPTIONS = {
    "darshan": ("--anonymise", "--processes", 1, "--application", "sim", "--nodes", 1),
    "telemetry": ("--timezone", "UTC"),
}


class Import:
    """One kind of import, and what it gives when nothing disturbs it."""

    def __init__(self, kind, folder):
        self.kind = kind
        folder.mkdir(parents=True)
        self.files = [write_input(kind, folder, part) for part in range(3)]
        self.first = folder / "first/study"
        # In this process, so that the children find their modules loaded.
        words = ["import", kind, self.first, self.files[0], *OPTIONS.get(kind, ())]
        with contextlib.redirect_stdout(None), contextlib.redirect_stderr(None):
            app(list(map(str, words)), standalone_mode=False)
        self.points = {}
        for fresh in (True, False):
            study = self.study(folder / str(fresh), fresh)
            self.points[fresh] = count_points(self.work(study), study, folder / "log")
        self.expected = self.holds(study)
        assert self.expected != self.holds(self.first)
        self.pages = sum(it.stat().st_size // PAGE_BYTES + 1 for it in study.rglob("*.*"))

    def work(self, study, parts=(0, 1, 2)):
        files = [self.files[part] for part in parts]
        return command("import", self.kind, study, *files, *OPTIONS.get(self.kind, ()))

    def study(self, folder, fresh):
        """None yet, or one that has the first file."""
        folder.mkdir(exist_ok=True)
        if not fresh:
            shutil.copytree(self.first, folder / "study")
        return folder / "study"

    def holds(self, study):
        found = contents(study)
        if self.kind == "darshan":  # Each study has a key, and so pseudonyms, of its own.
            found["darshan"] = [(it["job"], it["sha256"]) for it in found["darshan"]]
            found["darshan"].sort()
            found["darshan_groups"] = len(found["darshan_groups"])
        return found

    def recovers(self, study, before, log):
        after = published(study)
        assert before.items() <= after.items(), "a published file changed"
        Child(self.work(study), log).succeeds()
        assert after.items() <= published(study).items(), "a published file changed"
        self.is_whole(study)

    def is_whole(self, study):
        found = self.holds(study)
        for part, expected in self.expected.items():
            assert found[part] == expected, f"{part}: {found[part]}, not {expected}"


def killed(it, folder, random):
    study = it.study(folder, fresh := random.random() < 0.5)
    before, point = published(study), random.randrange(it.points[fresh])
    child = Child(signalled_at(point, signal.SIGKILL, it.work(study), study), folder / "log")
    struck = child.wait() == -signal.SIGKILL
    assert struck or child.succeeds()
    it.recovers(study, before, folder / "next.log")
    return struck


def out_of_space(it, folder, random):
    with own_disk(folder / "disk") as disk:
        study = it.study(disk.point, random.random() < 0.5)
        before = published(study)
        disk.leave(random.randrange(max(it.pages - disk.pages_used(), 1)))
        struck = Child(it.work(study), folder / "log").met_a_full_disk(disk.point)
        assert not list(study.rglob("*.draft"))
        disk.make_room()
        it.recovers(study, before, folder / "next.log")
    return struck


def overtaken(it, folder, random):
    """One import is held at some point while another, with some of its files, ends or waits."""
    study = it.study(folder, fresh := random.random() < 0.5)
    before, point = published(study), random.randrange(it.points[fresh])
    parts = random.choice([(0, 1, 2), (0, 1), (0,)])
    first = Child(signalled_at(point, signal.SIGSTOP, it.work(study), study), folder / "log")
    first.wait_until_stopped()
    struck = not first.has_ended()
    try:
        second = Child(it.work(study, parts), folder / "second.log")
        wait_until(lambda: second.has_ended() or "waiting" in second.log.read_text(), "the second")
    finally:
        send([first.process], signal.SIGCONT)
    second.succeeds()
    first.succeeds()
    it.is_whole(study)
    it.recovers(study, before, folder / "next.log")
    return struck
