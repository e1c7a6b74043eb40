"""Which targets an adaptive survey visits together."""

from collections import Counter
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from burstlab.base.errors import UserError
from burstlab.design import seating
from burstlab.design.base import Site
from burstlab.design.planner import one_round
from burstlab.formats.decisions import Part, Policy, Standing, mark, marked
from burstlab.formats.plan import Target
from support.studies import make_study


@settings(max_examples=150, derandomize=True, database=None, deadline=None)
@given(st.integers(1, 90), st.integers(0, 30), st.integers(1, 9), st.floats(0, 1), st.integers())
def test_every_lead_is_seated_and_no_job_outgrows_a_sweep(count, servers, clients, share, seed):
    random = Random(seed)
    server = {f"t{n}": f"s{random.randrange(servers)}" if servers else "" for n in range(count)}
    pool = Site(tuple(Target(*pair) for pair in server.items()), clients, 1)
    leads = {name: random.randint(1, 4) for name in server if random.random() < share}
    standing = Standing(leads, {"passed": [name for name in server if name not in leads]})
    seats = seating.seats_in(pool, clients)
    sweep = seating.sweep(pool, seats, random)
    follow_up = seating.follow_up(pool, seats, standing, 1, random)
    assert {name for group in sweep for name in group} == set(server)
    for group in [*sweep, *(follow_up or ())]:
        assert len(set(group)) == len(group) == seats
        assert len(set(server.values())) == 1 or len({server[name] for name in group}) == seats
    assert (follow_up == []) == (not leads)
    if follow_up:
        visits = Counter(name for group in follow_up for name in group)
        assert visits.keys() >= leads.keys()
        assert len(follow_up) < len(sweep)


def test_leads_sit_among_controls_and_a_new_target_is_a_lead():
    pool = Site(tuple(Target(f"t{n}", f"s{n % 100}") for n in range(400)), 8, 1)
    leads = {f"t{n}": 2 for n in range(40)}
    settled = {"slow": ["t40"], "passed": [f"t{n}" for n in range(41, 399)]}
    groups = seating.follow_up(pool, 8, Standing(leads, settled), 1, Random(0))
    visits = Counter(name for group in groups for name in group)
    assert [visits[name] for name in ("t0", "t39", "t40", "t399")] == [2, 2, 0, 1]
    assert all(len(set(group) & set(settled["passed"])) >= 3 for group in groups)


def test_only_the_main_step_sweeps(tmp_path):
    survey = {"adaptive": True, "processes": [1, 4], "clients_per_target": [1, 2], "clients": 4}
    clients = {"nodes": 4, "processes_per_node": 4}
    study = make_study(tmp_path, clients=clients, experiments={"target_survey": survey})
    site = Site(tuple(Target(f"t{n}", f"s{n}") for n in range(40)), 4, 4)
    instances = one_round(study.designs["target_survey"], site, Random(0))
    loads = Counter(
        (marked(one.setting)[0], len(one.files) // len(set(one.files))) for one in instances
    )
    assert loads == {("sweep", 4): 10, ("steps", 1): 1, ("steps", 8): 1}


def test_the_mark_reads_back_and_nothing_else_passes_for_one():
    assert marked(f"a=1;{mark(Part.LEADS, Policy(0.125, 5))}") == (Part.LEADS, Policy(0.125, 5))
    for setting in ("", "adaptive=leads", "adaptive=leads;loss=0.0000;least_runs=1"):
        assert marked(setting) is None


def test_a_policy_is_part_of_the_design_and_needs_adaptive(tmp_path):
    def design(**survey):
        return make_study(tmp_path, experiments={"target_survey": survey}).designs["target_survey"]

    kinds = [{}, {"adaptive": True}, {"adaptive": True, "loss": 0.1}]
    assert len({design(**survey).hash for survey in kinds}) == 3
    with pytest.raises(UserError, match="`loss` has no effect without `adaptive: true`"):
        design(loss=0.1)
