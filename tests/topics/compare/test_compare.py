"""`compare`, on SYNTHETIC measurements whose differences are known."""

import re
import shutil

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from burstlab.base.errors import UserError
from burstlab.design.study import Study
from burstlab.stats.intervals import BANDWIDTH
from burstlab.topics.compare import commands as command
from burstlab.topics.compare.comparison import ALIKE, compare
from burstlab.topics.compare.differences import differences
from burstlab.topics.compare.time_confounding import timing_caveat
from support.studies import burstlab, edit_config, make_study, measurements
from support.synthetic import Model, fill, synthetic_study

pytestmark = pytest.mark.usefixtures("quick_run_files")

USUAL = dict.fromkeys(ALIKE, 0) | {
    **{"experiment": "e", "direction": "write", "pool": "", "system": "fs", "interface": "posix"},
    **{"writers": 4, "clients": 4, "stripe_count": 1, "cached": False, "shared_hosts": False},
}


def side(levels, jobs=8, noise=0.01, seed=0, hours=1000, first=0, **described):
    """An instance for each setting and job, `hours` apart. Both sides name their jobs alike."""
    random = np.random.default_rng(seed)
    rows = [
        USUAL
        | described
        | {"setting": name, "job": str(job), BANDWIDTH: level * load * own}
        | {"start": 3600.0 * (first + hours * job)}
        for job, load in enumerate(random.lognormal(0, noise, jobs))
        for (name, level), own in zip(
            levels.items(), random.lognormal(0, noise / 4, len(levels)), strict=True
        )
    ]
    return pd.DataFrame(rows)


def verdicts(a, b):
    table = compare(a, b, 0.1)
    return dict(zip(table["setting"].fillna("whole"), table["verdict"], strict=True))


def test_each_verdict():
    a = side(dict.fromkeys(("up", "down", "slightly", "borderline"), 100))
    b = side({"up": 150, "down": 30, "slightly": 104, "borderline": 109.5}, seed=1, noise=0.012)
    assert verdicts(a, b) == {
        **{"up": "faster", "down": "slower", "slightly": "same", "borderline": "unknown"},
        "whole": "slower",
    }


@pytest.mark.parametrize(("level", "options"), [(100, {"noise": 0.3}), (10, {"jobs": 4})])
def test_noise_is_not_sameness_and_few_jobs_prove_nothing(level, options):
    judged = verdicts(side({"x": 100}), side({"x": level}, seed=1, **options))
    assert judged == {"whole": "unknown", "x": "unknown"}


def test_many_instances_of_one_job_give_no_interval():
    a, b = (side({"x": level}, jobs=50).assign(job="1") for level in (100, 50))
    table = compare(a, b, 0.1)
    assert set(table["verdict"]) == {"unknown"}
    assert table["ratio_low"].isna().all()
    assert list(table["ratio"]) == pytest.approx([0.5, 0.5])


def test_intervals_are_welchs_shared_out_and_never_paired_by_job_name():
    levels = {"x": 100, "y": 200, "z": 50}
    # The same seed: paired by their names, these jobs would give an interval of no width.
    a, b = side(levels, noise=0.2), side({k: 0.8 * v for k, v in levels.items()}, 7, noise=0.2)
    table = compare(a, b, 0.1).set_index("setting")
    logs = [
        np.log(levels.pivot(index="job", columns="setting", values=BANDWIDTH)) for levels in (b, a)
    ]
    for row, samples, tests in (
        (table.iloc[0], [levels.mean(axis=1) for levels in logs], 2),
        (table.loc["y"], [levels["y"] for levels in logs], 6),
    ):
        expected = stats.ttest_ind(*samples, equal_var=False).confidence_interval(1 - 0.05 / tests)
        assert [row["ratio_low"], row["ratio_high"]] == pytest.approx(np.exp(expected))


def under_load(random, times_a, times_b, change, spread=0.12, hours=8):
    """B over A, where load steps to a new level every few hours, and jobs differ by 3 %."""
    levels, phase = random.lognormal(0, spread, 1000), random.random()
    sides = []
    for times, level in ((times_a, 100), (times_b, 100 * change)):
        jobs = side({"x": level}, len(times), 0.03, random.integers(2**32))
        jobs[BANDWIDTH] *= levels[(times / hours + phase).astype(int)]
        sides.append(jobs.assign(start=3600.0 * times))
    return compare(*sides, 0.1).iloc[0]


SIX, THIRTY = np.arange(6), np.arange(30)
SCHEDULES = {
    "two sittings": (THIRTY / 30, 100 + THIRTY / 30),
    "back to back": (SIX, 6 + SIX),
    "two days each": (THIRTY * 1.5, 200 + THIRTY * 1.5),
    "a sitting against weeks": (THIRTY * 25, 800 + SIX / 6),
    "in turns": (THIRTY / 10, THIRTY / 10 + 0.05),
}


@pytest.mark.slow
@pytest.mark.parametrize("schedule", SCHEDULES)
def test_load_is_no_change_and_hides_no_large_one(schedule):
    def count(change, *verdicts):
        random = np.random.default_rng(0)
        rows = (under_load(random, *SCHEDULES[schedule], change) for _ in range(20))
        return sum(row["verdict"] in verdicts for row in rows)

    assert count(1, "faster", "slower") <= 1
    assert count(0.85, "same") <= 1
    assert count(0.8 if schedule == "in turns" else 0.4, "slower") >= 19


@pytest.mark.slow
def test_load_that_lasts_for_days_is_learnt_from_the_jobs():
    random, days = np.random.default_rng(0), 24 * np.arange(40)
    rows = [under_load(random, days, 960 + days, 1, spread=0.3, hours=240) for _ in range(30)]
    assert sum(row["verdict"] in ("faster", "slower") for row in rows) <= 2


@pytest.mark.parametrize(("level", "verdict"), [(100, "same"), (80, "slower")])
def test_what_two_sittings_leave_open_is_settled_as_they_say(level, verdict):
    def whole(jobs, hours, first, **described):
        a = side({"x": 100}, jobs, hours=hours)
        b = side({"x": level}, jobs, seed=1, hours=hours, first=first, **described)
        return compare(a, b, 0.1).iloc[0]

    row = whole(6, 0.1, 100)
    assert (row["verdict"], row["reason"]) == ("unknown", "other users' load could explain it")
    assert "10 jobs or more, in turns or a day apart" in row["needs"]
    assert whole(10, 0.1, 0.05)["verdict"] == whole(10, 25, 300)["verdict"] == verdict
    assert whole(10, 0.1, 0.05, system="another")["verdict"] == "unknown"


def test_a_gain_and_a_loss_do_not_add_up_to_the_same():
    judged = verdicts(side({"x": 100, "y": 100}), side({"x": 200, "y": 50}, seed=1))
    assert judged == {"whole": "unknown", "x": "faster", "y": "slower"}


def test_a_different_mix_of_settings_is_no_change():
    a = side({"small": 10, "large": 1000, "gone": 1}, jobs=12)
    b = side({"small": 10, "large": 1000}, jobs=12, seed=1)
    b = b[(b["setting"] == "large") | (b["job"].astype(int) < 6)]
    table = compare(a, b, 0.1)
    assert list(table.iloc[0][["verdict", "settings", "jobs_b"]]) == ["same", 2, 6]
    assert table.set_index("setting").loc["gone", "reason"] == "only in A"


@pytest.mark.parametrize(
    ("described", "words"),
    [
        ({"cached": True}, "cache"),
        ({"shared_hosts": True}, "emulated clients"),
        ({"stripe_count": 4}, "stripe count"),
        ({"shared": 1}, "file sharing"),
        ({"direct": 1}, "O_DIRECT"),
        ({"burst_bytes": 7}, "burst size"),
        ({"clients": 2}, "clients"),
        ({"interface": "hdf5"}, "interface"),
    ],
)
def test_unlike_instances_are_not_compared(described, words):
    table = compare(side({"x": 100}), side({"x": 50}, **described), 0.1)
    assert len(table) == 2
    assert table["ratio"].isna().all()
    assert all(words in reason for reason in table["reason"])


def test_the_sites_default_layout_and_a_sides_one_pool_may_be_the_change():
    a, b = side({"x": 100}, default_layout=1), side({"x": 300}, default_layout=1, stripe_count=4)
    assert verdicts(a, b)["x"] == "faster"
    assert verdicts(side({"x": 100}, pool="disk"), side({"x": 300}, pool="flash"))["x"] == "faster"


@pytest.mark.parametrize("setting", ["path={};api=POSIX", "api=POSIX;path={}"])
def test_one_folder_on_each_side_may_be_the_change_and_two_are_kept_apart(setting):
    disk, flash = (setting.format(folder) for folder in ("/disk", "/flash"))
    assert verdicts(side({disk: 100}), side({flash: 300}))["api=POSIX"] == "faster"
    judged = verdicts(side({disk: 100}), side({disk: 100, flash: 300}, seed=1))
    assert judged == {"whole": "same", disk: "same", flash: "unknown"}


def test_a_different_mix_of_pools_is_no_change():
    def mixed(flash, disk, seed):
        fast = side({"x": 900}, flash, seed=seed, pool="flash")
        slow = side({"x": 100}, disk, seed=seed + 1, pool="disk")
        return pd.concat([fast, slow.assign(job="d" + slow["job"])])

    assert list(compare(mixed(30, 6, 0), mixed(6, 30, 2), 0.1)["verdict"]) == ["same"] * 3


@pytest.mark.parametrize(
    ("a", "b", "system", "words"),
    [
        (range(6), range(100, 106), "fs", "Each side was measured in one sitting"),
        (range(0, 600, 100), range(700, 706), "fs", "B was measured in one sitting"),
        (range(0, 600, 100), range(700, 1300, 100), "fs", "did not take turns"),
        (range(0, 12, 2), range(1, 12, 2), "fs", ""),
        (range(0, 12, 2), range(1, 12, 2), "another", "confounded"),
        (range(6), range(6), "fs", "confounded"),
    ],
)
def test_time_is_confounded_unless_the_sides_take_turns(a, b, system, words):
    sides = (
        pd.DataFrame({"job": list(hours), "start": np.array(hours) * 3600.0, "system": name})
        for hours, name in ((a, "fs"), (b, system))
    )
    caveat = timing_caveat(*sides)
    assert words in caveat if words else not caveat


def test_only_the_mount_options_that_differ_are_listed():
    a, b = (
        {("provenance", "Mount options"): [options], ("provenance", "Kernel"): ["6.1"]}
        for options in ("rw,flock,lazystatfs", "rw,lazystatfs,localflock")
    )
    assert differences(a, b).iloc[:, 1:].to_numpy().tolist() == [
        ["Mount options", "...,flock", "...,localflock"]
    ]


EXPERIMENTS = {
    "single_pipeline": {"burst_sizes": "1G", "processes": 1},
    "target_saturation": {"clients": [4, 8], "burst_sizes": "256M"},
}


@pytest.fixture(scope="module")
def upgraded(tmp_path_factory):
    """After `before` came a new kernel that slows one process, and a wider sweep."""
    folder = tmp_path_factory.mktemp("compare") / "a study"
    options = {"experiments": EXPERIMENTS, "scheduler": {"idle_node_hours": 10}}
    synthetic_study(folder, Model(job_noise=0.01, kernel="5.14"), campaign="before", **options)
    wider = {"target_saturation": {"clients": [4, 8, 16], "burst_sizes": "256M"}}
    edit_config(folder, campaign="after", experiments=EXPERIMENTS | wider)
    fill(Study.open(folder), Model(job_noise=0.01, pipeline=150, kernel="=[red]6.1"), seed=1)
    return folder


@pytest.fixture
def study(upgraded, tmp_path):
    return shutil.copytree(upgraded, tmp_path / "copy")


def test_two_campaigns_straight_from_their_measurements(upgraded, tmp_path):
    before = measurements(upgraded)
    files = ("--output", "effects.csv", "--differences", "facts.csv")
    shown = burstlab("compare", upgraded, "--campaigns", "before", "after", *files, cwd=tmp_path)
    for line in (
        r"single_pipeline +slower +-50 %",
        r"target_saturation, 2 of 3 settings +unknown",
        r"Unknown \(other users' load could explain it\): target_saturation",
        r"To settle target_saturation: new campaigns of 10 jobs or more, in turns",
        r"target_saturation burst=256MiB clients=16: only in B",
        r"Kernel +5\.14 +=\[red\]6\.1",
        r"experiments.target_saturation.clients +4, 8 +4, 8, 16",
        r"Each side was measured in one sitting .* time and change are confounded",
        r"A: measured with a design that the config no longer names: target_saturation",
    ):
        assert re.search(line, shown.stdout), shown.stdout
    whole = pd.read_csv(tmp_path / "effects.csv").iloc[0]
    assert whole["ratio_low"] < 150 / 300 < whole["ratio_high"]
    assert list(whole[["campaign_a", "campaign_b", "jobs_a"]]) == ["before", "after", 6]
    assert "confounded" in whole["caveat"]
    facts = pd.read_csv(tmp_path / "facts.csv").set_index("what")["b"]
    assert facts.to_dict() == {
        "Kernel": "'=[red]6.1",
        "experiments.target_saturation.clients": "4, 8, 16",
    }
    assert not (upgraded / "results").exists()
    assert measurements(upgraded) == before


def test_results_stay_as_they_are_and_a_damaged_run_is_named(upgraded, study, capsys):
    (study / "results").mkdir()
    (study / "results/pairs.h5").write_text("another campaign's")
    damaged = next(study.glob("measurements/after/single*/1.1.h5"))
    damaged.unlink()
    damaged.write_text("cut")
    command.compare(upgraded, study, ("before", "after"))
    shown = capsys.readouterr().out
    assert re.search(r"single_pipeline +slower .* 6, 5", shown)
    assert re.search(r"B: left out: .*1\.1\.h5: not usable", shown)
    assert [path.read_text() for path in (study / "results").iterdir()] == ["another campaign's"]


def test_flagged_runs_and_jobs_on_both_sides_do_not_count(upgraded, study, capsys):
    def rival(plan, events):
        events[-1]["rival_probe"] = plan.runs[0].key.run == 7

    edit_config(study, runs=12)
    fill(Study.open(study), Model(job_noise=0.01), seed=2, tamper=rival)
    command.compare(upgraded, study, None)
    shown = capsys.readouterr().out
    assert re.search(r"single_pipeline +faster", shown)
    assert sorted(re.findall(r"^\w+ +\w+ .* 6, (\d+) *$", shown, re.M)) == ["5", "6"]
    assert "B: left out: 6 jobs that A has too" in shown
    assert "B: 1 run not counted" in shown


def test_mistakes(upgraded, study, tmp_path):
    synthetic = make_study(tmp_path / "synthetic", synthetic=True).folder
    both = ("before", "after")
    for arguments, words in (
        ((study, None, None), "both sides are campaign after"),
        ((study, None, ("befor", "after")), "no usable runs in campaign befor; choose from after"),
        ((study, tmp_path / "nowhere", None), "has no config.yaml"),
        ((study, synthetic, None), "never held against measurements"),
        ((study, upgraded, None), "every job of B is one of A's"),
        ((study, None, both, False, study / "measurements/x.csv"), "part of what the study keeps"),
        ((study, None, both, False, study / "config.yaml"), "part of what the study keeps"),
        ((study, None, both, False, tmp_path), "is a folder"),
        ((study, None, both, False, synthetic / "config.yaml/x.csv"), "cannot write .*x.csv"),
        ((study, None, both, False, tmp_path / "x", tmp_path / "x"), "its own file"),
    ):
        with pytest.raises(UserError, match=words):
            command.compare(*arguments)


def test_emulated_clients_have_nothing_in_common_with_real_nodes(upgraded, tmp_path, capsys):
    experiments = {"target_saturation": EXPERIMENTS["target_saturation"]}
    laptop = synthetic_study(tmp_path, Model(one_host=True), experiments=experiments, runs=2)
    with pytest.raises(UserError, match="no setting in common"):
        command.compare(laptop.folder, upgraded, None)
    assert "only in A; the sides differ in emulated clients" in capsys.readouterr().out


def test_synthetic_runs_do_not_pass_for_measurements_under_an_edited_config(upgraded, tmp_path):
    synthetic_study(tmp_path, Model(), experiments=EXPERIMENTS, runs=1, synthetic=True)
    edit_config(tmp_path, synthetic=False)
    with pytest.raises(UserError, match="no usable runs"):
        command.compare(tmp_path, upgraded, None)
