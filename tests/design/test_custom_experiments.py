"""Users' own experiments, from `custom_experiments`."""

import json
import re
import shutil

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from burstlab.base.errors import UserError
from burstlab.base.project import ROOT
from burstlab.design.custom.source import Source
from burstlab.design.study import Study
from burstlab.formats.plan import run_of
from burstlab.launch.remaining_work import remaining_work
from burstlab.ledger.scan import take_inventory
from support.cluster import POLL, slurm_cluster
from support.studies import (
    PAIRS,
    burstlab,
    edit_config,
    jobs_started,
    measurements,
    pairs_of,
    probe,
    until,
    write_config,
)

NAME = "random_targets"
FILE = f"{NAME}.py"
EXAMPLE = (ROOT / "examples" / FILE).read_text()
TINY = {"clients": [1, 2], "burst_size": "64K"}
YIELD = "yield file_per_client(setting, self.burst_size, self.burst_size, files)"
IMPORTS = "from burstlab.experiment import *\nfrom dataclasses import replace\n"
TABLES = until("instances", "coverage", "provenance")


def custom_study(folder, code=EXAMPLE, section=TINY, **changes):
    config = {"custom_experiments": [FILE], "experiments": {NAME: section}}
    write_config(folder, **config | changes)
    (folder / FILE).write_text(code)
    return folder


def edited(old, new):
    assert old in EXAMPLE
    return EXAMPLE.replace(old, new)


def design(folder, *arguments, **changes):
    return Study.open(custom_study(folder, *arguments, **changes)).for_measuring().designs[NAME]


def plan(folder):
    return remaining_work(Study.open(folder).for_measuring(), take_inventory(folder))


def tables(folder):
    names = ("instances", "coverage", "left_out")
    return [(folder / f"results/tables/{name}.csv").read_text() for name in names]


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    """The example, really measured. Its file leaves a mark whenever it is run."""
    folder = tmp_path_factory.mktemp("custom") / "study"
    mark = f"open({str(folder.parent / 'executed')!r}, 'w').close()\nprint('hello')\n"
    custom_study(folder, EXAMPLE + mark, runs=2, experiments={NAME: TINY, **PAIRS})
    burstlab("run", folder, *TABLES)
    return folder


@pytest.fixture
def mark(original):
    (original.parent / "executed").unlink(missing_ok=True)
    return original.parent / "executed"


@pytest.fixture
def study(original, tmp_path):
    ignored = shutil.ignore_patterns("results", "work", ".snakemake")
    return shutil.copytree(original, tmp_path / "study", ignore=ignored)


@pytest.mark.slow
def test_the_example_is_measured_and_its_file_kept(original):
    pairs = pairs_of(Study.open(original))
    own = pairs[pairs["experiment"] == NAME]
    assert (len(own), set(own["bytes"]), set(own["status"])) == (2 * 2 * 3, {65536}, {"ok"})
    instances = pd.read_csv(original / "results/tables/instances.csv")
    assert (instances["experiment"] == NAME).sum() == 2 * 2 * 2
    (copy,) = original.glob(f"measurements/_experiments/{NAME}/*.py")
    assert copy.read_text() == (original / FILE).read_text()
    assert "Nothing is left" in burstlab("plan", original).stdout


@pytest.mark.slow
def test_plan_and_check_take_it(tmp_path):
    custom_study(tmp_path)
    assert re.search(rf"{NAME} +1 +4 +2 +384 KiB", burstlab("plan", tmp_path).stdout)
    assert "ior" in burstlab("plan", tmp_path, "--ior", NAME).stdout
    assert "the study needs 128 KiB at a time" in burstlab("check", tmp_path).stdout
    assert not (tmp_path / "measurements/_experiments").exists()


@pytest.mark.slow
def test_only_measuring_runs_the_file(original, study, mark, tmp_path):
    burstlab("analyse", study)
    assert NAME in (study / "results/report.html").read_text()
    assert tables(study) == tables(original)
    assert re.search(rf"{NAME} +2 +0", burstlab("status", study).stdout)
    burstlab("export", "pairs", study, tmp_path / "pairs.csv")
    assert set(pd.read_csv(tmp_path / "pairs.csv")["experiment"]) == {NAME, "many_pairs"}
    assert not mark.exists()
    assert probe(Study.open(study, "later").for_measuring()) == ""
    mark.unlink()
    burstlab("compare", study, "--campaigns", "main", "later", "--output", tmp_path / "effects.csv")
    assert NAME in set(pd.read_csv(tmp_path / "effects.csv")["experiment"])
    assert not mark.exists()


@pytest.mark.slow
@pytest.mark.parametrize("how", ["switched off", "lost", "broken"])
def test_without_its_file_a_study_gives_the_same_tables(original, study, mark, how):
    if how == "switched off":
        edit_config(study, custom_experiments=[])
    elif how == "lost":
        (study / FILE).unlink()
    else:
        (study / FILE).write_text("def (")
    burstlab("analyse", study, *TABLES)
    assert tables(study) == tables(original)
    message = burstlab("run", study, expect=1).stderr
    expected = {
        "switched off": f"add `custom_experiments: [{FILE}]`",
        "lost": f"kept as {next(study.glob('measurements/_experiments/*/*.py'))}",
        "broken": f"{FILE}, line 1: SyntaxError",
    }
    assert expected[how] in message
    assert not mark.exists()


@pytest.mark.slow
def test_an_unpacked_study_is_switched_off_and_can_be_switched_on(original, mark, tmp_path):
    burstlab("pack", original, tmp_path / "study.tar.gz")
    burstlab("unpack", tmp_path / "study.tar.gz", copy := tmp_path / "copy")
    burstlab("analyse", copy, *TABLES)
    assert tables(copy) == tables(original)
    line = re.search(r"add `(.*)`", burstlab("run", copy, expect=1).stderr)[1]
    assert not mark.exists()
    with (copy / "config.yaml").open("a") as config:
        config.write(f"\n{line}\n")
    assert "Nothing is left" in burstlab("plan", copy).stdout


@pytest.mark.slow
def test_a_changed_file_is_measured_anew_and_never_pooled(original, study, tmp_path):
    before, code = measurements(study), (study / FILE).read_text()
    (study / FILE).write_text(code.replace("site.any_target(random)", "site.any_target(Random(1))"))
    assert re.search(rf"{NAME} +0 +0 +0 +2", burstlab("status", study).stdout)
    burstlab("run", study, *TABLES)
    after = measurements(study)
    assert (before.items() <= after.items(), len(after) - len(before)) == (True, 2)
    instances = pd.read_csv(study / "results/tables/instances.csv")
    assert (instances["experiment"] == NAME).sum() == 2 * 2 * 2
    assert len(list(study.glob("measurements/_experiments/*/*.py"))) == 2
    assert f"{NAME}.code hash" in burstlab("compare", original, study).stdout

    (study / FILE).write_text(code)
    burstlab("run", study, *until())
    (study / FILE).unlink()
    assert measurements(study) == after
    assert Study.open(study).selection == Study.open(original).selection


def test_a_job_measures_the_file_as_it_was_when_the_command_started(tmp_path):
    started = Study.open(custom_study(tmp_path)).for_measuring()
    snapshot = json.dumps(started.snapshot())
    (tmp_path / FILE).write_text("raise SystemExit")
    assert probe(Study.from_snapshot(tmp_path, json.loads(snapshot))) == ""
    assert take_inventory(tmp_path).satisfied() == set(started.wanted())
    assert next(tmp_path.glob("measurements/_experiments/*/*.py")).read_text() == EXAMPLE


@pytest.mark.slow
def test_it_runs_under_slurm(tmp_path):
    custom_study(tmp_path, EXAMPLE + "print('not a state of a job')\n")
    with slurm_cluster() as cluster:
        cluster.burstlab("run", tmp_path, "--profile", "slurm", *until(), *POLL)
    pairs = pairs_of(Study.open(tmp_path))
    assert (len(pairs), pairs["node"].nunique(), jobs_started(tmp_path)) == (6, 2, 1)


@pytest.mark.parametrize(
    ("code", "section", "changes", "same"),
    [
        (edited("What each client writes.", "Other words."), TINY, {}, True),
        (edited("[2, 8])", "[\n2,  # few\n8,\n])"), TINY, {}, True),
        (EXAMPLE, {"clients": [2, 1], "burst_size": 65536, "direct": False}, {}, True),
        (EXAMPLE, TINY | {"runs": 7}, {"clients": {"nodes": 4}, "seed": 3}, True),
        (edited("16 * MIB", "32 * MIB"), TINY, {}, False),
        (edited("range(clients)", "range(1)"), TINY, {}, False),
        (EXAMPLE, TINY | {"burst_size": "128K"}, {}, False),
        (EXAMPLE, TINY | {"directions": "read"}, {}, False),
        (EXAMPLE, TINY, {"rounds": 5}, False),
        (EXAMPLE, TINY, {"clients": {"nodes": 1}}, False),
    ],
    ids=range(10),
)
def test_what_changes_the_design(tmp_path, code, section, changes, same):
    assert (design(tmp_path).hash == design(tmp_path, code, section, **changes).hash) == same


def test_what_the_code_reads_from_elsewhere_is_part_of_the_design(tmp_path, monkeypatch):
    code = edited("range(clients)", "range(site.nodes)")
    assert design(tmp_path, code).hash != design(tmp_path, code, clients={"nodes": 3}).hash
    code = "import os\n" + edited(
        "    NODE_SWEEPS", "    duration: int = int(os.environ['N'])\n    NODE_SWEEPS"
    )
    hashes = set()
    for value in "12":
        monkeypatch.setenv("N", value)
        hashes.add(design(tmp_path, code).hash)
    assert len(hashes) == 2


def test_the_hash_never_drifts(tmp_path):
    code = "from burstlab.experiment import Experiment\nclass Settings(Experiment):\n"
    code += "    size: int = 1\n    def round(self, site, random): yield f'{self.size}'\n"
    assert design(tmp_path, code, {}).hash == "d79fd71983"


@settings(derandomize=True, max_examples=30, deadline=None)
@given(st.integers(0, EXAMPLE.count("\n")), st.text(st.characters(categories=["L", "P", "Zs"])))
def test_no_comment_changes_the_code_hash(line, comment):
    lines = EXAMPLE.split("\n")
    lines.insert(line, "# " + comment.replace("\\", "").replace('"', ""))
    assert Source(FILE, "\n".join(lines)).code == Source(FILE, EXAMPLE).code


def test_analysis_knows_the_design_from_its_record(tmp_path):
    own = "    ONCE_A_DAY = True\n    rounds: int = 4\n    wait: Duration = '2s'\n"
    own += "    order: list[int] = [3, 1]\n    NODE_SWEEPS"
    custom_study(tmp_path, IMPORTS + edited("    NODE_SWEEPS", own))
    for _ in range(2):
        Study.open(tmp_path).for_measuring().keep_custom_experiments()
    assert len(list(tmp_path.glob("measurements/_experiments/*/*.json"))) == 1
    for nodes in (1, 2):
        edit_config(tmp_path, clients={"nodes": nodes})
        study = Study.open(tmp_path)
        assert study.wanted() == study.for_measuring().wanted()
    assert (study.wanted()[0].run, study.designs[NAME].rounds) == (run_of(study.today), 4)
    executed = study.for_measuring().designs[NAME].settings
    assert (executed.wait, executed.order) == (2.0, [3, 1])


@pytest.mark.parametrize("has_file", [True, False])
def test_one_that_was_never_run_can_be_switched_off(tmp_path, has_file):
    custom_study(tmp_path, custom_experiments=[])
    if not has_file:
        (tmp_path / FILE).unlink()
        with (tmp_path / "config.yaml").open("a") as config:
            config.write(f"\n# custom_experiments: [/elsewhere/{FILE}]\n")
    study = Study.open(tmp_path)
    assert [key.experiment for key in study.wanted()] == [NAME]
    with pytest.raises(UserError, match="switched off"):
        study.for_measuring()


def changed_instance(changes):
    return f"yield replace({YIELD.removeprefix('yield ')}, {changes})"


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("16 * MIB", "16 * * MIB", "SyntaxError"),
        ("16 * MIB", "16 * MB", "NameError: name 'MB'"),
        ("16 * MIB", "'16 parsecs'", "the default of `burst_size`"),
        ("from random import Random", "import no_such_module", "No module named"),
        ("from random import Random", "import sys; sys.exit(0)", "calls exit(0)"),
        ('("clients",)', '("clients")', "NODE_SWEEPS should name settings"),
        ("class Settings(Experiment)", "class Settings", "class Settings(Experiment)"),
        ('"" if site.targets', '"" if site.tragets', "AttributeError"),
        ("site.any_target(random)", "1 / 0", "ZeroDivisionError"),
        (YIELD, "raise SystemExit('no')", "calls exit('no')"),
        (YIELD, "yield files", "not an Instance"),
        (YIELD, "yield file_per_client(setting, 1, 1, files * 3)", "more clients"),
        (YIELD, "yield file_per_process(setting, 1, 1, files * 3)", "more processes"),
        (YIELD, "yield file_per_client(setting, 1, 1, [])", "no writers"),
        (YIELD, "yield file_per_client(setting, 1, 0, files)", "less than one byte"),
        (YIELD, "yield file_per_client(setting, 1, 1.5, files)", "`writers.0.bytes`"),
        (YIELD, "yield file_per_client(setting, 1, 1, ['a'])", "`files.0`"),
        (YIELD, "yield one_file(setting, 1, Layout(('c',)), 1)", "'c' is not among"),
        (YIELD, "yield one_file(setting, 1, Layout(('a', 'b')), 1)", "stripe_bytes"),
        (YIELD, changed_instance("writers=(Writer(0, 0, 0, 1),) * 2"), "same process"),
        (YIELD, changed_instance("writers=(Writer(0, 0, 5, 1),)"), "each file needs"),
        (YIELD, changed_instance("direction='read'"), "`directions`"),
        (YIELD, changed_instance("interface=HDF5"), "HDF5 needs"),
        (YIELD, changed_instance("creates=3"), "multiple of 3"),
    ],
)
def test_a_mistake_names_the_file_and_the_line(tmp_path, old, new, words):
    code = IMPORTS + edited(old, new)
    line = (IMPORTS + EXAMPLE).partition(old)[0].count("\n") + 1
    section = {} if "parsecs" in new else TINY
    with pytest.raises(UserError) as refusal:
        plan(custom_study(tmp_path, code, section))
    assert str(refusal.value).startswith(f"{tmp_path / FILE}, line {line}: ")
    assert words in str(refusal.value)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("", "class Settings"),
        (edited("def round", "def rounds_"), "needs a method `round`"),
        (edited("in self.clients", "in []"), "yields no instance"),
        # The round that sizes a job draws 0.84 first, so only later rounds have two clients.
        (edited("in self.clients", "in [1 + (random.random() < 0.8)]"), "largest instance"),
    ],
    ids=range(4),
)
def test_a_design_that_cannot_be_laid_out_starts_no_job(tmp_path, code, words):
    message = burstlab("run", custom_study(tmp_path, code, runs=3), expect=1).stderr
    assert re.search(rf"{FILE}, line \d+: .*{words}", message)
    assert not list(tmp_path.glob("measurements/*"))


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"custom_experiments": [FILE, "striping.py"]}, "striping.py has the name of one of"),
        ({"applications": {NAME: {"command": "x", "watch": "y"}}}, "the study's applications"),
        ({"custom_experiments": [FILE, f"other/{FILE}"]}, "another file"),
        ({"custom_experiments": ["my design.py"]}, "should be named like"),
        ({"custom_experiments": [FILE, "absent.py"]}, "there is no file .*absent.py"),
        ({"experiments": {"random_target": {}}}, f"did you mean `{NAME}`"),
        ({"experiments": {NAME: {"client": 2}}}, f"{NAME}.client`; did you mean `clients`"),
        ({"experiments": {NAME: {"burst_size": "much"}}}, f"`experiments.{NAME}.burst_size`"),
    ],
)
def test_a_mistake_in_the_config_names_its_line(tmp_path, changes, words):
    with pytest.raises(UserError, match=rf"config.yaml, line \d+: .*{words}"):
        plan(custom_study(tmp_path, **changes))
