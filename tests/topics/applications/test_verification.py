"""Predictions and carried-over behaviours, on SYNTHETIC studies with planted differences."""

import re

import pandas as pd
import pytest

from burstlab.stats.intervals import combination, geometric_mean, ratio
from burstlab.topics.applications.behaviours import _locality, _outcome, carry_over
from burstlab.topics.applications.cases import cases_of
from burstlab.topics.applications.verification import judge, verify
from support.planted import physical, planted_study, stripes, verified

pytestmark = pytest.mark.usefixtures("quick_run_files")

PROBES = {
    "write_sharing": {"clients": 8, "burst_sizes": ["1M", "8M", "64M"]},
    "layouts": {
        **{"clients": 8, "burst_sizes": ["1M", "8M", "64M"]},
        **{"files_per_node": 1, "stripe_counts": [1, 4]},
    },
}
KERNELS = {
    "hacc_io": {"clients": 8, "particles": [100_000, 1_000_000], "stripe_counts": 4},
    "xgc_io": {"clients": 8, "burst_sizes": ["2M", "32M"]},
}


def run(folder, kernel=physical, experiments=PROBES | KERNELS, **changes):
    def seconds(instance):
        return kernel(instance) if instance.role == "kernel" else physical(instance)

    return verified(planted_study(folder, experiments, seconds, **changes))


def outcomes(results, name):
    table = results.table("behaviours").query(f"application == '{name}'")
    return dict(table[["behaviour", "outcome"]].values)


@pytest.fixture(scope="module")
def alike(tmp_path_factory):
    return run(tmp_path_factory.mktemp("alike"))


def test_kernels_that_behave_as_the_probes(alike):
    table = alike.table("applications")
    assert alike.verdict("applications") == "yes"
    # No probe crowds a file per process onto the same few stripes.
    crowded = table["setting"].str.contains("stripe_count=4;mode=independent")
    assert set(table["verdict"][~crowded]) == {"agrees"}
    assert table["error"][~crowded].abs().max() < 0.15
    assert set(table["why"][crowded]) == {"no probe is enough like it"}
    assert "No real one has run" in alike.finding("applications")["notes"][-1]
    assert outcomes(alike, "hacc_io") == {
        **dict.fromkeys(["burst size", "stragglers", "write sharing", "striping"], "carried over"),
        "locality": "not tested",
    }
    assert outcomes(alike, "xgc_io")["striping"] == "not tested"


@pytest.mark.parametrize(("factor", "verdict"), [(1.5, "slower"), (0.6, "faster")])
@pytest.mark.slow
def test_a_planted_difference_fails_and_leaves_the_prediction_alone(
    alike, tmp_path, factor, verdict
):
    results = run(
        tmp_path, lambda instance: physical(instance) * (factor if instance.compute_s else 1)
    )
    table = results.table("applications")
    assert set(table.query("application == 'xgc_io'")["verdict"]) == {verdict}
    assert verdict not in set(table.query("application == 'hacc_io'")["verdict"])
    assert results.verdict("applications") == "no"
    assert "the xgc_io kernel" in results.finding("applications")["statement"]
    columns = ["predicted_s", "predicted_s_low", "predicted_s_high"]
    pd.testing.assert_frame_equal(table[columns], alike.table("applications")[columns])


def judged(instances, factor, where="experiment == 'xgc_io'"):
    """The finding, once these instances take `factor` times as long."""
    seconds = instances["seconds"].mask(instances.eval(where), instances["seconds"] * factor)
    cases = cases_of(instances.assign(seconds=seconds))
    return judge(cases, verify(cases, 0.1), {}, 0.1)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(2))
def test_busy_jobs_do_not_hide_a_kernel_that_is_a_quarter_slower(tmp_path, seed):
    experiments = {"layouts": PROBES["layouts"], "xgc_io": KERNELS["xgc_io"]}
    instances = run(tmp_path, experiments=experiments, noise=0.1, seed=seed).table("instances")
    assert judged(instances, 1).verdict == "yes"
    slow = judged(instances, 1.25)
    assert (slow.verdict, slow.low < 1.25 < slow.high) == ("no", True)
    assert judged(instances, 1.25, "experiment == 'xgc_io' and size_bytes > 1e7").verdict != "yes"


def test_the_median_error_is_over_every_prediction(alike):
    instances = alike.table("instances").query("experiment != 'hacc_io'")
    finding = judged(instances, 2, "experiment == 'xgc_io' and size_bytes > 1e7")
    median = re.search(
        r"all 2 settings with a prediction, the median error is (\d+)", finding.statement
    )
    assert 40 < int(median[1]) < 60


@pytest.mark.slow
def test_a_loose_prediction_confirms_nothing_until_the_probe_that_it_asks_for_is_added(tmp_path):
    def finding(*sizes):
        layouts = PROBES["layouts"] | {"burst_sizes": list(sizes)}
        experiments = {"layouts": layouts, "xgc_io": {"clients": 8, "burst_sizes": "12M"}}
        return run(tmp_path / sizes[-1], experiments=experiments).finding("applications")

    loose = finding("1M", "8M")
    assert loose["verdict"] == "unknown"
    assert loose["needs"] == "add 8 clients, bursts of 12 MiB and a stripe count of 1 to layouts"
    assert finding("1M", "8M", "12M")["verdict"] == "yes"


@pytest.mark.slow
def test_behaviours_that_do_not_carry_over(tmp_path):
    def odd(instance):
        return physical(instance, shared=1.5) * max(stripes(instance), 1) ** 1.3

    carried = outcomes(run(tmp_path, odd), "hacc_io")
    assert (carried["write sharing"], carried["striping"]) == ("did not", "did not")


@pytest.mark.slow
def test_without_probes_nothing_is_predicted(tmp_path):
    results = run(tmp_path, experiments=KERNELS)
    assert results.table("applications")["predicted_s"].isna().all()
    assert results.verdict("applications") == "unknown"
    assert results.finding("applications")["needs"].startswith("add 8 clients")


@pytest.mark.slow
def test_far_beyond_the_probes_even_a_slow_kernel_is_unknown(tmp_path):
    experiments = PROBES | {"xgc_io": {"clients": 8, "burst_sizes": "512M"}}
    results = run(tmp_path, lambda instance: 10 * physical(instance), experiments)
    assert results.verdict("applications") == "unknown"
    assert "bursts of 512 MiB" in results.finding("applications")["needs"]


@pytest.mark.slow
def test_an_interval_wider_than_a_factor_of_two_is_unknown(tmp_path):
    results = run(tmp_path, lambda instance: 10 * physical(instance), noise=0.6, runs=5)
    table = results.table("applications")
    wide = table[table["predicted_s_high"] > 2 * table["predicted_s_low"]]
    assert len(wide) > 10 and set(wide["verdict"]) == {"unknown"}


@pytest.mark.slow
def test_few_jobs_are_unknown(tmp_path):
    finding = run(tmp_path, lambda instance: 3 * physical(instance), runs=4).finding("applications")
    assert finding["verdict"] == "unknown" and "fewer than 5 jobs" in finding["statement"]


@pytest.mark.parametrize(("own", "outcome"), [(0.7, "carried over"), (1.0, "did not")])
def test_locality_is_held_against_the_probes_at_a_like_size(own, outcome):
    def effects(*rows):
        return pd.DataFrame(
            {"burst_bytes": size, "by": "distance", "of": "aggregate", "jobs": 40}
            | {"confounded_with": None}
            | {"ratio": value, "ratio_low": value - 0.04, "ratio_high": value + 0.04}
            for size, value in rows
        )

    compared = _locality(effects((200, own)), effects((10, 1.0), (256, 0.7)))
    assert _outcome(compared, 0.1)[0] == outcome
    busy = effects((200, own)).assign(confounded_with="busy days")
    assert "load" in _locality(busy, effects((256, 0.7)))


def test_a_combination_is_the_paired_and_the_unpaired_interval():
    a = pd.Series([0.1, 0.5, 0.2, 0.9, 0.4], list("abcde"))
    b = pd.Series([0.0, 0.3, 0.3, 0.5, 0.1], list("abcde"))
    assert vars(combination([(1, a), (-1, b)])) == pytest.approx(vars(geometric_mean(a - b)))
    apart = b.set_axis(list("fghij"))
    assert combination([(1, a), (-1, apart)]).high > ratio(a, apart).high > ratio(a, b).high


def test_hosts_that_take_turns_are_not_called_fast(alike):
    table = alike.table("instances")
    own = table["experiment"] == "xgc_io"
    table.loc[own, "role"] = "application"
    table.loc[own, "seconds"] /= 8

    def verdicts(stagger_s):
        verified = verify(cases_of(table.assign(stagger_s=stagger_s)), 0.1)
        return set(verified["verdict"][verified["application"] == "xgc_io"])

    assert (verdicts(0), verdicts(7 * table["seconds"])) == ({"faster"}, {"unknown"})


def test_stragglers_of_another_size_do_not_carry_over(alike):
    table = alike.table("instances")
    table.loc[table["experiment"] == "xgc_io", "gain_drop_all"] += 2
    nowhere = pd.DataFrame(columns=["experiment"])
    row = carry_over(cases_of(table), nowhere, nowhere, 0.1).query("behaviour == 'stragglers'")
    assert dict(row[["application", "outcome"]].values) == {
        "hacc_io": "carried over",
        "xgc_io": "did not",
    }
