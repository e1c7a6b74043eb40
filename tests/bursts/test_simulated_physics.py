"""The simulator's shared capacities and busy spells."""

import numpy as np
import pytest

from burstlab.base.units import GIB, MIB
from burstlab.bursts.simulation.bursts import LATENCY_S, Bursts, Speeds
from burstlab.bursts.simulation.campaign import Campaign
from burstlab.bursts.simulation.machine import Machine
from burstlab.bursts.simulation.sharing import fair_rates
from burstlab.bursts.simulation.study import configure
from burstlab.design.base import file_per_client, unstriped


@pytest.mark.parametrize("seed", range(30))
def test_each_burst_is_at_its_most_or_gets_the_best_share_of_a_full_part(seed):
    random = np.random.default_rng(seed)
    loads = random.random((40, 12)) * (random.random((40, 12)) < 0.2)
    loads[:, 0] = 1
    most, weight = random.uniform(0.2, 3, (2, 40))
    capacity = np.append(random.uniform(10, 40), random.uniform(0.5, 5, 11))
    rate = fair_rates(most, weight, *loads.nonzero(), loads[loads > 0], capacity)
    used, level = rate @ loads, (rate / weight)[:, None] * (loads > 0)
    assert (np.append(used - capacity, rate - most) < 1e-9).all()
    holds = np.isclose(used, capacity) & np.isclose(level, level.max(axis=0)) & (loads > 0)
    assert (np.isclose(rate, most) | holds.any(axis=1)).all()


def mib_per_s(first_target=1.0, fabric=1.0):
    """Of a pair on each target of two servers. The even ones are on the first."""
    machine = Machine(14, 14)
    instance = file_per_client("", GIB, GIB, unstriped(machine.names["target"], 14))
    bursts = Bursts.of([instance], 14, machine, np.random.default_rng(0))
    speeds = Speeds(np.append(first_target, np.ones(13)), np.ones(2), np.ones(14), fabric)
    return GIB / MIB / (bursts.seconds(machine, speeds) - LATENCY_S)


def test_a_full_server_gives_the_others_what_a_slow_target_leaves():
    rates = mib_per_s(first_target=0.5)
    assert rates[::2] == pytest.approx([800 / 6.5, *[1600 / 6.5] * 6])
    assert rates[1::2] == pytest.approx(1600 / 7)


def test_a_busy_fabric_holds_all_servers_back():
    assert mib_per_s(fabric=0.5).sum() == pytest.approx(0.5 * 1.5 * 3200)


@pytest.mark.slow
@pytest.mark.parametrize(("days", "least", "most"), [(0.1, 0.25, 1), (60, -0.05, 0.05)])
def test_targets_stay_busy_from_job_to_job_for_hours_but_not_for_days(tmp_path, days, least, most):
    machine = Machine(336, 1344)
    study = configure(tmp_path, machine, 12, 0, "  many_pairs: {{pairs: 48, rounds: 21}}\n")
    lags = []
    for run in Campaign(study, machine, days, (), 0.2).runs():
        pairs = run.tables["pairs"]
        logs = np.log(pairs["seconds"] / np.median(pairs["seconds"]))
        visits = np.bincount(pairs["target"], minlength=336)
        lags.append(np.bincount(pairs["target"], logs, 336) / visits.clip(1))
    assert least < np.corrcoef(np.ravel(lags[:-1]), np.ravel(lags[1:]))[0, 1] < most
