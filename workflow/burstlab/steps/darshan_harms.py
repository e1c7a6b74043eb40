"""Cost the harms that the jobs meet, from this study's probes."""

from pathlib import Path
from typing import Any

from burstlab.results.finding_files import write_finding
from burstlab.results.tables import read_table, write_table
from burstlab.steps.darshan_jobs import read_jobs
from burstlab.topics.darshan.costs import EXPERIMENTS, Probes
from burstlab.topics.darshan.harms import finding, job_harms, ranked, unseen_in
from burstlab.topics.darshan.jobs import distinct
from burstlab.topics.darshan.settings import Darshan
from burstlab.topics.darshan.store import probed_mounts


def run(files: list[str], path: str | None, practical_size: float, **darshan: Any) -> None:
    """`files` is in the recipe so that a file that goes away reruns the step."""
    settings = Darshan(**darshan)
    found, instances = read_jobs(settings), read_table("instances", experiments=EXPERIMENTS)
    jobs, groups = distinct(found.table), found.kept.groups
    mounts = probed_mounts(Path.cwd(), list(groups["mount"].unique()), settings.mounts, path)
    probes = Probes(instances, settings.harms.reach)
    met = job_harms(jobs, groups, probes, mounts, settings.harms)
    harms = ranked(met, jobs)
    unseen = unseen_in(jobs, groups, settings.harms)
    write_table("job_harms", met)
    write_table("harms", harms)
    write_finding("job_harms", vars(finding(harms, met, jobs, probes, practical_size, unseen)))
