"""Real probes, whose ranks or drivers are killed, whose disks fill, or that meet a rival."""

import contextlib
import os
import signal
import time
from collections import Counter
from itertools import pairwise

from burstlab.cli import main as cli
from burstlab.cli import run as driver
from burstlab.design.study import Study
from burstlab.formats import journal, runfile
from burstlab.launch.measure import measure
from burstlab.launch.runtime import SAVED, Runtime
from burstlab.ledger.jobs import list_jobs
from burstlab.ledger.scan import take_inventory
from soak.children import Child, command, count_points, send, signalled_at, wait_until, words_of
from soak.disks import own_disk
from soak.imports import write_input
from support.kept import published
from support.studies import TWO_DIRECTORIES, probe_files, write_config

SMALL = {"clients": 2, "burst_sizes": "64K"}
EXPERIMENTS = {"target_saturation": {**SMALL, "rounds": 4}, "write_sharing": SMALL}
_EVENTS = 11
"""In the journal of one job: its beginning, two folders and eight instances."""


def run_without_analysis(study):
    """`burstlab run`, up to the analysis, which has trials of its own."""

    def work():
        driver.analyse = lambda *_: True
        command("run", study)()

    return work


def probe_step(study):
    """What Snakemake starts for a job, in a quarter of the time."""

    def step(*_, **__):
        opened = Study.open(study)
        Runtime().save(study / SAVED)
        measure(opened, opened.wanted(), print)

    def work():
        cli.app = step
        cli.main()

    return work


class Measuring:
    """A study of one job, and what was seen of it on the way."""

    def __init__(self, folder, start, study=None, scratch=None):
        self.folder, self.start = folder, start
        self.scratch = scratch or folder
        filesystem = {**TWO_DIRECTORIES, "name": "fs", "path": str(self.scratch / "scratch")}
        for name in filesystem["directories"]:
            (self.scratch / "scratch" / name).mkdir(parents=True)
        self.study = write_config(
            (study or folder) / "study", filesystem=filesystem, experiments=EXPERIMENTS
        )
        self.files, self.bursts, self.others = {}, set(), []

    def begin(self, name="log"):
        return Child(self.start(self.study), self.folder / name)

    def events(self):
        return journal.read_events(self.study / "measurements/_jobs/000001")

    def reach(self, child, random, last=_EVENTS):
        """Some line of the journal, and then a moment more."""
        lines = random.randint(1, last)
        ended = self.study / "measurements/_jobs/000001/ended.json"
        wait_until(
            lambda: len(self.events()) >= lines or ended.exists() or child.has_ended(), "the probe"
        )
        time.sleep(random.random() * 0.02)

    def take_stock(self):
        self.files = published(self.study) | self.files
        for event in journal.of_kind(self.events(), "instance"):
            self.bursts |= {(it["rank"], it["start"]) for it in event["samples"]}

    @contextlib.contextmanager
    def held(self, child):
        """All its processes stand still, so that they are seen, and struck, at one moment."""
        family = []
        while new := [it for it in child.family() if it not in family and it.is_running()]:
            send(new, signal.SIGSTOP)
            family += new
        try:
            self.take_stock()
            yield family
        finally:
            send(family, signal.SIGCONT)
        self.others = family

    def kill(self, child, choose):
        with self.held(child) as family:
            send(victims := choose(family), signal.SIGKILL)
        child.output()
        return bool(victims)

    def recovers(self):
        self.begin("next.log").succeeds()
        wait_until(lambda: not any(it.is_running() for it in self.others), "the orphans")
        self.is_whole()

    def is_whole(self):
        assert self.files.items() <= published(self.study).items(), "a published file changed"
        inventory = take_inventory(self.study)
        assert not inventory.unreadable, inventory.unreadable
        attempts = [it for it in inventory.attempts if not it.key.imported]
        complete = Counter(it.key for it in attempts if it.complete)
        assert complete == Counter(Study.open(self.study).wanted()), complete
        assert all(it.instances == it.planned_instances for it in attempts if it.complete)
        bursts = Counter()
        for attempt in attempts:
            pairs = runfile.read(self.study / attempt.path).tables["pairs"]
            bursts.update(zip(pairs["rank"].tolist(), pairs["start"].tolist(), strict=True))
        assert self.bursts <= set(bursts), "a journalled burst is lost"
        assert set(bursts.values()) == {1}, "a burst is counted twice"
        spans = sorted((it.start, it.end) for it in attempts)
        assert all(a[1] <= b[0] for a, b in pairwise(spans)), "probes overlap"
        assert all(job.has_ended() for job in list_jobs(self.study / "measurements"))
        assert not probe_files(self.scratch), "probe files are left"


def _is_rank(process):
    return words_of(process)[1:4] == ["-P", "-m", "burstlab.probe"]


def _group_of(process):
    with contextlib.suppress(ProcessLookupError):
        return os.getpgid(process.pid)


def alone(family):
    return family[:1]


def with_its_groups(family):
    """Snakemake has a process group of its own, and MPI gives each rank one."""
    groups = set(map(_group_of, family[:2]))
    return [it for it in family if _group_of(it) in groups]


def with_all_it_started(family):
    return family


def rank_killed(start, folder, random):
    def some_ranks(family):
        ranks = list(filter(_is_rank, family))
        return random.sample(ranks, min(random.randint(1, 2), len(ranks)))

    it = Measuring(folder, start)
    it.reach(child := it.begin(), random)
    struck = it.kill(child, some_ranks)
    assert len(child.errors()) == bool(child.code), child.output()
    assert not probe_files(folder), "probe files are left"
    it.recovers()
    return struck


def driver_killed(victims, start, folder, random):
    """While it starts, measures or ends."""
    it = Measuring(folder, start)
    child = it.begin()
    if random.random() < 0.3:
        time.sleep(random.random() * 4)
    else:
        it.reach(child, random)
        time.sleep(random.choice([0, 0, random.random()]))
    struck = it.kill(child, victims)
    it.recovers()
    return struck


def ledger_points(folder):
    it = Measuring(folder, probe_step)
    return count_points(probe_step(it.study), it.study, folder / "log")


def ledger_killed(points, folder, random):
    """The step that claims, launches and closes a job, between two file-system calls."""
    it = Measuring(folder, probe_step)
    work = signalled_at(random.randrange(points), signal.SIGKILL, probe_step(it.study), it.study)
    struck = Child(work, folder / "log").wait() == -signal.SIGKILL
    it.take_stock()
    it.recovers()
    return struck


def disk_filled(under, start, folder, random):
    """`under` has `study`, `scratch` or both. It fills before the command starts, or on the way."""
    with own_disk(folder / "disk") as disk:
        it = Measuring(folder, start, **dict.fromkeys(under, disk.point))
        if "study" in under and random.random() < 0.4:
            disk.leave(random.randrange(30))
            child = it.begin()
        else:
            it.reach(child := it.begin(), random, _EVENTS - 3)
            with it.held(child):
                disk.leave(random.randrange(12))
        struck = child.met_a_full_disk(disk.point)
        assert not probe_files(it.scratch), "probe files are left"
        it.take_stock()
        disk.make_room()
        it.recovers()
    return struck


def two_drivers(start, folder, random):
    it = Measuring(folder, start)
    first = it.begin()
    if random.random() < 0.5:
        it.reach(first, random)
    else:
        time.sleep(random.choice([0, random.random()]))
    struck = not first.has_ended()
    it.begin("second.log").succeeds()
    first.succeeds()
    it.is_whole()
    assert len(list_jobs(it.study / "measurements")) == 1
    return struck


def import_beside_driver(start, folder, random):
    it = Measuring(folder, start)
    files = [write_input("pairs", folder, part) for part in range(3)]
    it.reach(child := it.begin(), random)
    struck = not child.has_ended()
    Child(command("import", "pairs", it.study, *files), folder / "import.log").succeeds()
    child.succeeds()
    it.is_whole()
    imported = [one.instances for one in take_inventory(it.study).attempts if one.key.imported]
    assert imported == [2] * 6
    return struck
