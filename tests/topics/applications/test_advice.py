"""Advice on SYNTHETIC studies with a planted best layout, and the burst model."""

import itertools
import os
import subprocess

import numpy as np
import pandas as pd
import pytest

from burstlab.base.errors import UserError
from burstlab.base.units import MIB
from burstlab.cli.advise_output import show_advice
from burstlab.design.study import Study
from burstlab.results.tables import read_table, write_table
from burstlab.topics.applications import advice_tables, advice_text
from burstlab.topics.applications.advice import Choice, advise
from burstlab.topics.applications.burst_model import Output
from burstlab.topics.applications.layout_times import COLUMNS, CREATION_COLUMNS
from support.planted import planted_study, stripes, verified
from support.studies import burstlab

pytestmark = pytest.mark.usefixtures("quick_run_files")

COMMAND = "mkdir ./striped && lfs setstripe -c 4 -S 1M ./striped"
LAYOUTS = {"clients": [4, 16], "burst_sizes": ["4M", "64M"], "files_per_node": [1, 4]}
EXPERIMENTS = {
    "layouts": {**LAYOUTS, "stripe_counts": [1, 4, 16]},
    "file_creation": {"clients": [4, 16], "files_per_process": 4},
}


def by_stripes(speeds, shared=0.5, collective=0.8):
    def seconds(instance):
        way = collective if instance.interface == "mpiio" else shared if instance.shared else 1
        several = (
            0.9 if len(instance.files) > len({writer.client for writer in instance.writers}) else 1
        )
        return instance.size_bytes / (100 * MIB * speeds.get(stripes(instance), 1) * way * several)

    return seconds


def advice_for(results, nodes=16, size=64 * MIB):
    return advise(results.table("layout_times"), results.table("creation_times"), nodes, size, 0.1)


@pytest.fixture(scope="module")
def four_is_best(tmp_path_factory):
    folder = tmp_path_factory.mktemp("four")
    return verified(planted_study(folder, EXPERIMENTS, by_stripes({4: 1.6, 16: 1.2})))


def test_a_planted_best_stripe_count_is_found(four_is_best):
    table = four_is_best.table("advice")
    assert len(table) == 4
    assert set(table["command"]) == {COMMAND}
    assert set(table["layout"]) == {"a file per node, with 4 stripes of 1 MiB"}
    assert table["gain"].between(1.4, 1.8).all()
    assert table[["chosen_on_jobs", "jobs"]].values.tolist() == [[5, 5]] * 4


@pytest.mark.slow
def test_a_default_that_is_best_is_kept(tmp_path):
    table = verified(planted_study(tmp_path, EXPERIMENTS, by_stripes({0: 1.3}))).table("advice")
    assert set(table["outcome"]) == {"keep"}
    assert table["command"].isna().all()
    assert table["statement"].str.startswith("Keep the default: a file per node").all()


@pytest.mark.slow
def test_creation_is_weighed_against_locks(tmp_path):
    """Locks make a shared file the slower to write, but creating files can cost more than that."""
    study = planted_study(
        tmp_path, EXPERIMENTS, by_stripes({0: 1.3}), lambda instance: 0.005 * instance.file_count
    )
    results = verified(study)
    small = advice_for(results, size=4 * MIB)
    assert (small.outcome, small.best) == ("change", Choice(0, "collective", 0, 0))
    assert small.creation_s[small.default] == pytest.approx(0.08, rel=0.25)
    assert advice_for(results).outcome != "change"


@pytest.mark.slow
def test_without_creation_only_striping_is_compared(tmp_path):
    experiments = {"layouts": EXPERIMENTS["layouts"]}
    advice = advice_for(
        verified(planted_study(tmp_path, experiments, by_stripes({4: 1.5}, shared=3)))
    )
    assert advice.best == Choice(1, "", 4, MIB)
    assert "Add 16 clients to file_creation" in " ".join(advice_text.notes(advice))


@pytest.mark.slow
def test_the_default_is_not_called_best_while_a_faster_layout_is_uncosted(tmp_path):
    experiments = {"layouts": EXPERIMENTS["layouts"]}
    results = verified(planted_study(tmp_path, experiments, by_stripes({0: 1.3}, shared=3)))
    advice = advice_for(results)
    assert advice.outcome == "undecided"
    assert "could not be held against one shared file" in advice_text.statement(advice, 0.1)


def test_one_client_can_be_advised_from_the_striping_experiment(tmp_path):
    striping = {"total_sizes": "64M", "stripe_counts": [1, 4, 16], "other_stripe_sizes": []}
    results = verified(planted_study(tmp_path, {"striping": striping}, by_stripes({16: 2})))
    assert (
        advice_text.command(advice_for(results, 1), "-my dir")
        == "mkdir './-my dir/striped' && lfs setstripe -c 16 -S 1M './-my dir/striped'"
    )
    assert advice_for(results, 2).outcome == "outside"


@pytest.mark.slow
def test_more_processes_are_no_gain_of_a_layout(tmp_path):
    """A process is the limit, so four a node are four times as fast, and gain from 4 stripes."""

    def seconds(instance):
        striped = stripes(instance) == 4 and instance.writers[0].bytes < instance.size_bytes
        return (
            instance.writers[0].bytes
            / (100 * MIB)
            / (1.5 if striped else 1)
            * (1 + instance.shared)
        )

    results = verified(planted_study(tmp_path, EXPERIMENTS, seconds))
    table = results.table("advice")
    assert "change" not in set(table["outcome"])
    assert table["notes"].str.contains("1 process a node. For 4, ask").all()
    four = advise(
        results.table("layout_times"), results.table("creation_times"), 16, 64 * MIB, 0.1, 4
    )
    assert (four.default, four.best) == (Choice(4, "", 0, 0), Choice(4, "", 4, MIB))
    assert four.gain.low < 1.5 < four.gain.high


def test_the_command_never_restripes_a_folder_that_exists(four_is_best, tmp_path):
    (lfs := tmp_path / "lfs").write_text('#!/bin/sh\necho "$@" >> calls\n')
    lfs.chmod(0o755)
    line, path = advice_text.command(advice_for(four_is_best)), f"{tmp_path}:{os.environ['PATH']}"
    codes = [subprocess.call(["sh", "-c", line], cwd=tmp_path, env={"PATH": path}) for _ in "12"]
    assert codes == [0, 1]
    assert (tmp_path / "calls").read_text() == "setstripe -c 4 -S 1M ./striped\n"


def test_the_command_keeps_to_the_pool_and_the_limit(four_is_best, tmp_path):
    outputs = {"advice": tmp_path / "advice.csv", "model": tmp_path / "burst_model.csv"}
    outputs |= {"times": tmp_path / "layout_times.csv", "creation": tmp_path / "creation_times.csv"}
    instances, provenance = tmp_path / "instances.csv", tmp_path / "provenance.csv"
    write_table(instances, four_is_best.table("instances"))
    write_table(provenance, four_is_best.table("provenance").assign(lustre_pool="capacity"))

    def commands(limit):
        advice_tables.run(instances, provenance, *outputs.values(), 0.1, "1m", None, [], limit)
        return set(read_table(outputs["advice"])["command"].dropna())

    assert commands(4) == {"mkdir ./striped && lfs setstripe -c 4 -S 1M -p capacity ./striped"}
    assert not any("-c 4" in command for command in commands(3))


def test_between_measured_settings_it_interpolates(four_is_best):
    advice = advice_for(four_is_best, 8, 16 * MIB)
    assert advice.interpolated and advice.best.stripe_count == 4
    assert advice.median_s == pytest.approx(0.1, rel=0.15)
    outside = [(2, 16 * MIB), (32, 16 * MIB), (8, MIB), (8, 128 * MIB)]
    assert {advice_for(four_is_best, *point).outcome for point in outside} == {"outside"}


def equal_layouts(seed, jobs):
    random = np.random.default_rng(seed)
    rows = [
        [
            "layouts",
            8,
            MIB,
            1,
            False,
            count,
            0,
            str(job),
            random.lognormal(0, 0.3),
            "lustre",
            False,
            1,
            "",
        ]
        for job, count in itertools.product(range(jobs), range(20))
    ]
    times = pd.DataFrame(rows, columns=COLUMNS[:-1]).assign(pool=None)
    return times, pd.DataFrame(columns=CREATION_COLUMNS)


def test_the_luckiest_of_equal_layouts_is_not_advised():
    advices = [advise(*equal_layouts(seed, 8), 8, MIB, 0.1) for seed in range(60)]
    assert sum(advice.outcome == "change" for advice in advices) <= 4
    assert np.mean([np.log(advice.gain.value) for advice in advices]) == pytest.approx(0, abs=0.06)
    assert advise(*equal_layouts(0, 4), 8, MIB, 0.1).outcome == "too_few"


@pytest.mark.slow
def test_the_command(four_is_best, monkeypatch, blank_figures):
    def said(*words, expect=0):
        done = burstlab("advise", four_is_best.folder, *words, expect=expect)
        return done.stdout + done.stderr

    text = said("--nodes", 16, "--burst", "64MiB", "--compute", "4s", "--buffer", "16M")
    assert f"\n  {COMMAND}\n" in text and "progressive" in text
    assert [text.count(word) for word in ("synchronous", "buffered", "(bad day)")] == [2, 2, 2]
    assert "lfs setstripe -c 4 -S 1M ." in (four_is_best.folder / "results/report.html").read_text()
    assert "Use 4 files per node, with 4 stripes" in said(
        "--nodes=4", "--burst=4M", "--processes=4"
    )
    text = said("--nodes=4", "--burst=4M", "--processes=2")
    assert "are 1 and 4, not 2" in text and "files_per_node: [1, 2, 4]" in text
    text = said("--nodes", 64, "--burst", "1G")
    assert "outside the measured range, which is 4 MiB to 64 MiB from each of 4 to 16" in text
    assert "layouts:\n    clients: [4, 16, 64]\n    burst_sizes: [4MiB, 64MiB, 1GiB]" in text
    assert "--compute: '5' is not a duration" in said(
        "--nodes=4", "--burst=4M", "--compute=5", expect=1
    )

    monkeypatch.setattr("os.access", lambda *_: False)  # Root may write anywhere.
    asked = (16, "64MiB", None, None, ".")
    assert show_advice(Study.open(four_is_best.folder), *asked)
    with pytest.raises(UserError, match="read-only, and the results are of campaign main, not b"):
        show_advice(Study.open(four_is_best.folder, "b"), *asked)


@pytest.mark.parametrize(
    ("buffer", "compute", "stall"),
    [
        (100, 20, 0),
        (40, 20, (100 - 40) / 10),
        (100, 4, (100 - 10 * 4) / 10),
        (1e6, 4, 6),
        (0, 4, 10),
    ],
    ids=[
        "case 1, fits",
        "case 1, overflows",
        "case 2",
        "case 2, whatever the buffer",
        "synchronous",
    ],
)
def test_the_papers_cases(buffer, compute, stall):
    assert Output(100, 10, buffer).stall_s(compute) == stall


def test_the_papers_efficiencies():
    drain_over_fill = 10 / (100 / 4)
    assert Output(100, 10, 100).efficiency(4) == pytest.approx(drain_over_fill)
    assert Output(100, 10).efficiency(4) == pytest.approx(drain_over_fill / (drain_over_fill + 1))


@pytest.mark.parametrize("buffer", [0, 30, 95, 100, 400])
def test_the_model_against_a_buffer_that_is_stepped_through(buffer):
    def efficiency(compute):
        held = 0
        for _ in range(2000):
            held = max(held - 10 * compute, 0) + 100
            stall, held = max(held - buffer, 0) / 10, min(held, buffer)
        return compute / (compute + stall)

    output = Output(100, 10, buffer)
    for compute in (1, 5, 9.5, 30):
        assert output.efficiency(compute) == pytest.approx(efficiency(compute))
    shortest = output.shortest_interval_s()
    assert efficiency(shortest) == pytest.approx(0.9)
    assert efficiency(0.99 * shortest) < 0.9
