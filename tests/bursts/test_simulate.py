"""The simulator, and a seed of each of the error rates that `benchmarks/rates.py` measures."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
from matplotlib.image import imread

from burstlab.base.plugins import topics
from burstlab.design.study import Study
from burstlab.ledger.coverage import not_analysed
from burstlab.ledger.scan import take_inventory
from burstlab.plotting.canvas import EMPTY
from rates import SCENARIOS, trial
from support.figures import flaws_in
from support.pair_tables import import_table, pair_table
from support.studies import burstlab, measurements

pytestmark = pytest.mark.slow

SMALL = ("--targets", 42, "--nodes", 84, "--runs", 12)


@pytest.fixture(scope="module")
def simulated(tmp_path_factory):
    folder = tmp_path_factory.mktemp("simulated")
    burstlab("simulate", folder, *SMALL, "--fault", "targets,server", "--slowdown", 0.4)
    burstlab("analyse", folder)
    return folder


def test_what_was_planted_is_found(simulated):
    planted = json.loads((simulated / "measurements/planted.json").read_text())["slow"]
    suspects = pd.read_csv(simulated / "results/tables/suspects.csv")
    assert sorted(suspects["name"]) == planted["target"] + planted["server"]
    assert len(suspects) == 4
    assert 'id="suspects"' in (simulated / "results/report.html").read_text()


def test_everything_made_from_it_is_marked(simulated):
    results = simulated / "results"
    of_bursts = [
        topic for topic in topics() if topic.name in ("limits", "variation", "applications")
    ]
    for name in {name for topic in of_bursts for name in topic.figures} - {"target_survey"}:
        png = results / f"figures/{name}.png"
        stamp = np.abs(imread(png)[:40, -200:, :3] * 255 - (0xA3, 0x35, 0)).max(axis=2) < 1
        assert stamp.sum() > 500, name
        assert EMPTY.encode() not in png.read_bytes(), name
        assert b"SYNTHETIC DATA" in png.with_suffix(".pdf").read_bytes()
    for finding in json.loads((results / "findings.json").read_text()).values():
        assert finding["statement"].startswith("(Synthetic data)")
    assert "nothing was measured" in (results / "report.html").read_text()


@pytest.mark.parametrize(
    ("name", "width_in"), [("limits", 3.33), ("variation", 7), ("applications", 3.33)]
)
def test_no_label_runs_into_another(simulated, name, width_in):
    (topic,) = (topic for topic in topics() if topic.name == name)
    assert flaws_in(simulated, topic, width_in) == {}


def test_a_seed_fixes_the_study(tmp_path):
    contents = []
    for name, seed in (("a", 1), ("b", 1), ("c", 2)):
        words = ("--targets", 14, "--runs", 1, "--seed", seed)
        burstlab("simulate", tmp_path / name, *words, afresh=name == "b")  # Its hashes differ.
        burstlab("export", "pairs", tmp_path / name, tmp_path / "pairs.csv")
        contents.append((tmp_path / "pairs.csv").read_text())
    assert contents[0] == contents[1] != contents[2]


def test_it_never_mixes_with_measurements(tmp_path):
    burstlab("simulate", simulated := tmp_path / "simulated", "--targets", 14, "--runs", 1)
    real = import_table(tmp_path / "real", pair_table(jobs=1)).study.folder
    before = measurements(simulated), measurements(real)
    burstlab("export", "pairs", simulated, tmp_path / "made-up.csv")
    for words, message in (
        (("simulate", real), "never joins"),
        (("import", "pairs", real, tmp_path / "made-up.csv"), "never mix"),
        (("import", "pairs", simulated, real / "pairs.csv"), "never mix"),
        (("run", simulated, "--campaign", "next"), "is synthetic, so it cannot measure"),
        (("simulate", tmp_path / "new", "--fault", "gremlins"), "choose from targets"),
    ):
        assert message in burstlab(*words, expect=1).stderr
    assert (measurements(simulated), measurements(real)) == before
    assert not (tmp_path / "new").exists()

    burstlab("import", "pairs", tmp_path / "copy", tmp_path / "made-up.csv")
    assert Study.open(tmp_path / "copy").config.synthetic
    for source in (simulated, tmp_path / "copy"):  # Even by hand.
        shutil.copytree(
            source / "measurements/main", real / "measurements/main", dirs_exist_ok=True
        )
    study, inventory = Study.open(real), take_inventory(real)
    assert len(inventory.attempts_of(**study.selection)) == 1
    assert (
        len(
            not_analysed(
                inventory,
                inventory.with_unwanted(study.wanted(), study.selection),
            )
        )
        == 2 * 14
    )


def test_no_fault_gives_no_yes(quick_run_files):
    result = trial(SCENARIOS["no fault"], seed=0)
    verdicts = [finding["verdict"] for finding in result.findings.values()]
    assert (len(verdicts), verdicts.count("yes"), result.blamed) == (6, 0, set())


@pytest.mark.parametrize(
    ("scenario", "expected"),
    [
        ("components", {"slow_components": "3 targets, 1 server and 3 nodes"}),
        ("numbering", {"target_pattern": "every other block of 48 targets, starting at OST0030"}),
        ("time and place", {"hour_of_day": "is -", "day_of_week": "Sunday", "locality": "is -"}),
    ],
)
def test_each_fault_is_found_and_nothing_else_blamed(quick_run_files, scenario, expected):
    result = trial(SCENARIOS[scenario], seed=0)
    for key, words in expected.items():
        finding = result.findings[key]
        assert (finding["verdict"], words in finding["statement"]) == ("yes", True), finding
    assert result.blamed <= result.planted
