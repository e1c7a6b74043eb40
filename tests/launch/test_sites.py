"""Each known site's jobs, held against the rules in that site's guide.

The rules here were written from the guides, and share nothing with the sites' files. The
scheduler is a double that only records what it is given.
"""

import contextlib
import getopt
import re
from dataclasses import dataclass
from random import Random

import pytest

from burstlab.base.errors import UserError
from burstlab.base.project import ROOT
from burstlab.base.units import parse_duration, parse_size
from burstlab.design.creation import create_study
from burstlab.design.site_files import find_site, profile_of, site_names
from burstlab.design.study import Study
from burstlab.ledger.jobs import list_jobs
from burstlab.packing.config_text import plain_config
from burstlab.topics.census import batch_job
from burstlab.topics.census.take import Options
from support.queue_double import Site, ready
from support.studies import burstlab

PROJECT = "ab12"


@dataclass
class Job:
    options: dict
    """With PBS's resources among them."""
    script: str
    nodes: int
    hours: float
    launcher: str

    def within(self, *bins):
        """Each bin has the least nodes, the most nodes and the most hours."""
        return any(low <= self.nodes <= high and self.hours <= most for low, high, most in bins)


def as_submitted(queued, launcher):
    program, *words = queued.words
    if program == "sbatch":
        options = dict(word.partition("=")[::2] for word in words[:-1])
        nodes, hours = int(options["--nodes"]), int(options["--time"]) / 60
    else:
        pairs, _ = getopt.getopt(words, "N:Vr:j:o:A:P:q:a:l:")
        pairs = [tuple(text.split("=", 1)) if key == "-l" else (key, text) for key, text in pairs]
        options = dict(pairs)
        assert len(options) == len(pairs)
        nodes = int(options.get("select", "0").partition(":")[0])
        hours = parse_duration(options["walltime"]) / 3600
    return Job(options, queued.script, nodes, hours, launcher)


def frontier(job):
    limits = {
        "batch": [(1, 91, 2), (92, 183, 6), (184, 9472, 12)],
        "extended": [(1, 64, 24)],
    }
    assert job.within(*limits[job.options["--partition"]])
    assert job.options["--account"] == PROJECT
    assert job.launcher.startswith("srun ")


def perlmutter(job):
    assert (job.options["--constraint"], job.options["--qos"]) == ("cpu", "regular")
    assert "--partition" not in job.options
    assert job.launcher.startswith("srun ")


def lumi(job):
    limits = {"standard": (1, 512, 48), "small": (1, 4, 72)}  # `debug` is not for production.
    assert job.within(limits[job.options["--partition"]])
    assert job.options["--account"] == PROJECT
    assert "--exclusive" not in job.options or job.options["--mem"] == "0"


def alcf(job, limits, filesystem):
    assert job.within(*limits[job.options["-q"]])
    assert job.hours >= 5 / 60
    assert job.options["-A"] == PROJECT
    assert {"home", filesystem} <= set(job.options["filesystems"].split(":"))
    assert job.options["place"].startswith("scatter")
    assert re.fullmatch(r"mpiexec -n \{ranks\} --?ppn \{ranks_per_node\}", job.launcher)
    assert job.script.startswith("#!/bin/bash -l\n")


def polaris(job):
    limits = {
        "debug": [(1, 2, 1)],
        "debug-scaling": [(1, 10, 1)],
        "capacity": [(1, 4, 168)],
        "prod": [(10, 24, 3), (25, 99, 6), (100, 496, 24)],
    }
    alcf(job, limits, "eagle")
    assert "system=polaris" in job.options["select"].split(":")
    assert int(re.search(r"ncpus=(\d+)", job.options["select"])[1]) <= 64
    order = "module use /soft/modulefiles.*load spack-pe-base.*load apptainer"
    assert re.search(order, job.script, re.DOTALL)


def aurora(job):
    limits = {
        "debug": [(1, 2, 1)],
        "debug-scaling": [(2, 256, 1)],
        "capacity": [(1, 16, 168)],
        "prod": [(256, 1024, 12), (1025, 1999, 18), (2000, 10624, 24)],
    }
    alcf(job, limits, "flare")
    assert "-V" not in job.options


def derecho(job):
    assert (job.options["-q"], job.options["-A"]) == ("main", PROJECT)
    assert job.within((1, 2488, 12))
    chunk = dict(part.split("=") for part in job.options["select"].split(":")[1:])
    assert int(chunk["mpiprocs"]) <= int(chunk["ncpus"]) <= 128
    assert parse_size(chunk["mem"]) <= parse_size("235GB")
    assert "excl" not in job.options["place"] or chunk["mem"].upper() == "235GB"
    assert "module load apptainer" in job.script


def gadi(job):
    assert not {"select", "place", "-A"} & job.options.keys()
    assert (job.options["-P"], job.options["-q"]) == (PROJECT, "normal")
    assert f"scratch/{PROJECT}" in job.options["storage"].split("+")
    cores = int(job.options["ncpus"])
    assert cores <= 48 or (cores % 48 == 0 and cores <= 20736)
    # With more than 4 GiB a core, a job is charged for its memory.
    assert 0 < parse_size(job.options["mem"]) <= cores * parse_size("4GiB")
    job.nodes = -(-cores // 48)
    assert "module load openmpi" in job.script


RULES = [frontier, perlmutter, lumi, polaris, aurora, derecho, gadi]


def study_at(name, folder, nodes):
    """The site's settings as `init` writes them, on a folder of this machine."""
    config = plain_config(create_study(folder / "init", "survey", find_site(name)))
    return ready(
        folder / "study",
        scheduler=config["scheduler"] | {"account": PROJECT, "spacing": "0s"},
        launch=config["launch"] | {"walltime": "30h"},
        clients={"nodes": nodes},
        rounds=1,
        experiments={"target_saturation": {"clients": nodes, "burst_sizes": "4K"}},
    )


@pytest.mark.parametrize("nodes", [1, 7, 100, 300])
@pytest.mark.parametrize("rules", RULES)
def test_a_first_try_and_a_retry_keep_the_sites_rules(rules, nodes, tmp_path, monkeypatch):
    site = Site(profile_of(find_site(rules.__name__))).install(monkeypatch)
    study = study_at(rules.__name__, tmp_path, nodes)
    site.wait(study)
    list_jobs(study.measurements)[0].close("it failed")
    site.jobs[0].gone_at = 0
    site.wait(study)
    first, retry = (as_submitted(job, study.config.launch.launcher) for job in site.jobs)
    for job in (first, retry):
        rules(job)
        assert job.nodes == nodes
    assert first.hours < 1 <= retry.hours


@pytest.mark.parametrize("rules", RULES)
def test_so_does_a_census(rules, tmp_path, monkeypatch):
    site = Site(profile_of(find_site(rules.__name__))).install(monkeypatch)
    study = study_at(rules.__name__, tmp_path, 1)
    batch_job.submit(study, [tmp_path], Options(8), site.scheduler, 4 * 3600)
    rules(as_submitted(site.jobs[0], study.config.launch.launcher))


@pytest.mark.parametrize("name", site_names())
def test_a_site_goes_into_a_preset(name, tmp_path):
    assert name in [rules.__name__ for rules in RULES]
    site = plain_config(find_site(name))
    for preset in ["quick", "survey", "paper", "daily"] if name == "frontier" else ["survey"]:
        path = create_study(tmp_path / preset, preset, find_site(name))
        assert "and not tried there" in path.read_text().splitlines()[0]
        expected = plain_config(ROOT / f"config/presets/{preset}.yaml") | {"filesystem": {}}
        for key in site.keys() - {"profile"}:
            own = site[key]
            expected[key] = expected.get(key, {}) | own if isinstance(own, dict) else own
        assert plain_config(path) == expected
    filesystem = Study.open(tmp_path / "survey").config.filesystem
    assert name != "frontier" or (filesystem.pools, filesystem.max_stripes) == (["capacity"], 450)


@pytest.mark.slow
def test_the_manuals_own_site(tmp_path):
    manual = (ROOT / "docs/sites.md").read_text()
    (file := tmp_path / "ours.yaml").write_text(re.search(r"(?s)```yaml\n(.*?)```", manual)[1])
    assert "--profile slurm" in burstlab("init", tmp_path / "study", "--site", file).stdout
    config = Study.open(tmp_path / "study").config
    assert (config.scheduler.queues[1].min_nodes, config.scheduler.spacing) == (5, 7 * 3600)


@pytest.mark.parametrize(
    "text",
    [
        '{"profile": "pbs", "scheduler": {"account": "007", "modules": ["a"]}, "launch": {}}',
        "---\nprofile: pbs\nlaunch:\nscheduler:\n    account: 007\n#\n    modules:\n    - a\n...",
        "profile: pbs\nscheduler:\n  <<: {account: '007'}\n  modules: a\n",
    ],
)
def test_a_site_may_be_written_in_any_style(tmp_path, text):
    (tmp_path / "site").write_text(text)
    create_study(tmp_path, "survey", tmp_path / "site")
    settings = Study.open(tmp_path).config.scheduler
    assert (settings.account, settings.modules, settings.spacing) == ("007", ["a"], 7 * 3600)


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("scheduler: {queue: a}", "needs `profile: slurm` or `profile: pbs`"),
        ("profile: pbs\ncustom_rules: [a.smk]", "line 2: .* but no `custom_rules`"),
        ("profile: pbs\nscheduler:\n  qeue: a", "site, line 3: .* did you mean `queue`"),
    ],
)
def test_a_mistake_is_named_and_nothing_is_written(tmp_path, text, problem):
    (tmp_path / "site").write_text(text)
    with pytest.raises(UserError, match=problem):
        create_study(tmp_path / "study", "survey", tmp_path / "site")
    assert not (tmp_path / "study").exists()


def test_a_damaged_site_is_refused_or_gives_a_study_that_opens(tmp_path):
    random, whole = Random(0), find_site("gadi").read_text()
    for number in range(25):
        text = list(whole)
        text[random.randrange(150, len(text))] = random.choice(["", "\n", *"[]{}:-,# &*|"])
        (tmp_path / "site").write_text("".join(text))
        with contextlib.suppress(UserError):
            create_study(tmp_path / str(number), "survey", tmp_path / "site")
        assert not (tmp_path / str(number)).exists() or Study.open(tmp_path / str(number))
