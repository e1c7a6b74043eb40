from collections import Counter
from random import Random

import pytest
from scipy import stats

from burstlab.base.errors import UserError
from burstlab.base.units import GIB, MIB
from burstlab.design.base import Site
from burstlab.design.cost import schedule
from burstlab.design.creation import create_study
from burstlab.design.planner import freeze, lay_out_run, one_round
from burstlab.design.registry import EXPERIMENTS
from burstlab.design.site import obstacles, survey
from burstlab.design.study import Study
from burstlab.formats.plan import Plan, Storage, Target
from burstlab.launch.remaining_work import remaining_work
from burstlab.ledger.scan import take_inventory
from burstlab.machine.filesystems import pagecache
from burstlab.probe.placement import ranks_of_clients
from support.studies import burstlab, make_study, write_config

TITAN = Site(tuple(Target(f"t{n}", f"s{n % 48}") for n in range(336)), 336, 16)
STORAGE = Storage("posix", "x", "/x")


@pytest.fixture
def paper(tmp_path):
    create_study(tmp_path, "paper")
    return Study.open(tmp_path)


def sweep(study, name, site=TITAN):
    return one_round(study.designs[name], site, Random(1))


def targets_of(instance):
    return [target for file in instance.files for target in file.targets]


def servers_of(instance):
    return Counter(int(name[1:]) % 48 for name in set(targets_of(instance)))


def test_the_papers_templates(paper):
    for name in ("single_pipeline", "target_saturation", "write_sharing"):
        assert len({t for instance in sweep(paper, name) for t in targets_of(instance)}) == 1
    for name in ("single_pipeline", "striping", "fan_out"):
        assert {w.client for instance in sweep(paper, name) for w in instance.writers} == {0}
    server = max(sweep(paper, "server_saturation"), key=lambda it: (len(it.writers), it.bytes))
    assert (len(servers_of(server)), server.bytes) == (1, 28 * GIB)
    assert list(Counter(targets_of(server)).values()) == [8] * 7
    for instance in sweep(paper, "fan_out"):
        assert len(servers_of(instance)) == len(instance.writers)
    many = sweep(paper, "many_pairs")
    assert [len(set(targets_of(it))) for it in many] == [1, 50, 100, 200, 300, 336]
    assert set(servers_of(many[1]).values()) == {1, 2}
    shared = next(it for it in sweep(paper, "write_sharing") if it.shared)
    assert [(w.offset, w.bytes) for w in shared.writers] == [(0, MIB), (MIB, MIB)]


def test_striping_always_has_the_default_layout_and_one_stripe(tmp_path):
    striping = {"stripe_counts": 8, "total_sizes": "1G", "other_stripe_sizes": []}
    study = make_study(tmp_path, experiments={"striping": striping})
    assert [len(it.files[0].targets) for it in sweep(study, "striping")] == [0, 1, 8]


def test_sweeps_are_cut_to_the_site(tmp_path):
    experiments = {"many_pairs": {}, "target_saturation": {"burst_sizes": "1M"}, "striping": {}}
    study = make_study(tmp_path, experiments=experiments, clients={"nodes": 6})
    site = Site(TITAN.targets[:3], 6, 1)
    assert [len(it.writers) for it in sweep(study, "target_saturation", site)] == [1, 2, 4, 6]
    assert [len(it.writers) for it in sweep(study, "many_pairs", site)] == [1, 3]
    assert {len(it.files[0].targets) for it in sweep(study, "striping", site)} == {0, 1, 2, 3}


def test_what_a_site_cannot_do_is_skipped_with_the_reason(tmp_path):
    experiments = {"server_saturation": {}, "write_sharing": {}, "fan_out": {}}
    study = make_study(tmp_path, filesystem={"path": "."}, experiments=experiments, clients={})
    reasons = obstacles(study, survey(study)[1])
    assert set(reasons) == {"server_saturation", "write_sharing"}
    assert "two clients" in reasons["write_sharing"]


def test_a_survey_loads_each_target_in_steps_among_those_of_its_pool():
    targets = [Target(f"t{n}", f"s{n % 5}", "flash" if n < 2 else "disk") for n in range(11)]
    steps = {"processes": [1, 4], "clients_per_target": [1, 2], "pool_by_pool": True}
    settings, loads = EXPERIMENTS["target_survey"](clients=6, **steps), set()
    for instance in settings.round(Site(tuple(targets), 6, 4), Random(0)):
        on = Counter(instance.files[writer.file].targets[0] for writer in instance.writers)
        assert set(on) == {"t0", "t1"} or not set(on) & {"t0", "t1"}
        assert len({(w.client, w.process) for w in instance.writers}) == len(instance.writers)
        assert max(writer.client for writer in instance.writers) < 6
        assert instance.bytes == len(on) * settings.burst_size
        loads |= set(on.items())
    assert loads == {(target.name, writers) for target in targets for writers in (1, 4, 8)}


def test_a_plan_follows_from_its_seed_and_survives_freezing(paper):
    def frozen(study, run):
        keys = [study.key(name, run) for name in ("fan_out", "write_sharing")]
        return freeze(study, STORAGE, TITAN, keys, "1", {}, False)

    plan = frozen(paper, 1)
    reseeded = Study(paper.folder, paper.config.model_copy(update={"seed": 2}))
    assert Plan.from_bytes(plan.to_bytes()) == plan == frozen(paper, 1)
    layouts = [{run.instances for run in it.runs} for it in (frozen(paper, 2), frozen(reseeded, 1))]
    assert all(run.instances not in other for run in plan.runs for other in layouts)


def test_order_and_pairing_are_uniform(tmp_path):
    experiments = {"many_pairs": {"pairs": [2, 3, 4]}}
    design = make_study(tmp_path, experiments=experiments, clients={"nodes": 4}).designs
    site = Site(TITAN.targets[:4], 4, 1)
    places, pairings = Counter(), Counter()
    for seed in range(400):
        for place, instance in enumerate(lay_out_run(design["many_pairs"], site, 4, seed)):
            places[place, instance.setting] += 1
            if len(instance.writers) == 2:
                pairings.update((w.client, instance.files[w.file]) for w in instance.writers)
    assert (len(places), len(pairings)) == (8 * 4, 4 * 4)
    assert stats.chisquare(list(places.values())).pvalue > 0.001
    assert stats.chisquare(list(pairings.values())).pvalue > 0.001


@pytest.mark.slow
def test_jobs_hold_one_run_of_an_experiment_and_waste_few_nodes(paper):
    planned = schedule(paper, TITAN, paper.wanted())
    assert Counter(planned.keys) == Counter(paper.wanted())
    assert len(planned.jobs) <= 0.6 * len(planned.keys)
    assert all(len({key.experiment for key in job.keys}) == len(job.keys) for job in planned.jobs)
    costs = (planned.costs[key.experiment] for key in planned.keys)
    used = sum(cost.clients * cost.seconds / 3600 for cost in costs)
    assert planned.node_hours < 1.15 * used


def test_nodes_must_be_real_unless_the_plan_says_otherwise(paper):
    plan = freeze(paper, STORAGE, TITAN, [paper.key("target_saturation", 1)], "1", {}, False)
    with pytest.raises(UserError, match=r"needs 64 nodes .* placed 64 on one"):
        ranks_of_clients(plan, ["one"] * 64)


def hashes(folder, **changes):
    experiments = {"many_pairs": {"pairs": [2, 4]}, "fan_out": {}}
    study = make_study(folder, **{"experiments": experiments} | changes)
    return {name: design.hash for name, design in study.designs.items()}


@pytest.mark.parametrize(
    "change",
    [
        {"runs": 99},
        {"seed": 5},
        {"container": "required", "launch": {"walltime": "2h"}, "budget": {"node_hours": 3}},
        {"analysis": {"practical_size": 0.2}},
        {"filesystem": {"path": "scratch/", "directories": ["a", "b", "c"]}},
        {"filesystem": {"path": "/moved", "name": "scratch", "directories": "a"}},
        {"experiments": {"many_pairs": {"pairs": [4, 2], "burst_size": "64MB"}, "fan_out": {}}},
    ],
)
def test_what_keeps_the_design(tmp_path, change):
    assert hashes(tmp_path, **change) == hashes(tmp_path)


@pytest.mark.parametrize(
    ("change", "changed"),
    [
        ({"rounds": 5}, {"many_pairs", "fan_out"}),
        ({"filesystem": {"path": "other", "directories": "a"}}, {"many_pairs", "fan_out"}),
        ({"clients": {"nodes": 4}}, {"many_pairs"}),
        ({"experiments": {"many_pairs": {"pairs": 2}, "fan_out": {"direct": True}}}, {"fan_out"}),
    ],
)
def test_what_makes_a_new_design(tmp_path, change, changed):
    before, after = hashes(tmp_path), hashes(tmp_path, **change)
    assert {name for name in before if before[name] != after[name]} == changed


def test_regrouping_directories_makes_a_new_server_sweep(tmp_path):
    experiments = {"server_saturation": {}, "many_pairs": {}}
    regrouped = {"path": "scratch", "directories": ["a", "b"], "servers": {"s": "a", "t": "b"}}
    before = hashes(tmp_path, experiments=experiments)
    after = hashes(tmp_path, experiments=experiments, filesystem=regrouped)
    assert [name for name in before if before[name] != after[name]] == ["server_saturation"]


def test_design_hashes_never_drift(paper):
    """If one did, an upgrade would measure a stored study again."""
    raised = {name: own.hash for name, own in paper.designs.items() if own.earlier}
    assert raised == {"hacc_io": "130437db43", "layouts": "7919fa6b9a"}
    assert {name: (*own.earlier, own.hash)[0] for name, own in paper.designs.items()} == {
        "fan_out": "7e0fd2dbd1",
        "file_creation": "798bfddf0b",
        "hacc_io": "b20c2983de",
        "layouts": "1bc8587fb0",
        "locality": "e672e66875",
        "many_pairs": "7e0fd2dbd1",
        "server_saturation": "7e0fd2dbd1",
        "single_pipeline": "7e0fd2dbd1",
        "striping": "7e0fd2dbd1",
        "target_saturation": "7e0fd2dbd1",
        "target_survey": "522582663c",
        "time_series": "68afc65508",
        "write_sharing": "7e0fd2dbd1",
        "xgc_io": "1e3e3da14d",
    }


def refusals(folder, **changes):
    return remaining_work(make_study(folder, **changes), take_inventory(folder)).refusals


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"budget": {"bytes_written": "300K"}}, "needs 384 KiB and `budget.bytes_written`"),
        ({"budget": {"peak_space": "100K"}}, "needs 128 KiB and `budget.peak_space`"),
        ({"budget": {"node_hours": 0.001}}, "`budget.node_hours` allows 0.001"),
        ({"budget": {"assumed_bandwidth": "10/s"}}, "too long for `launch.walltime`"),
        ({"launch": {"launcher": "no-such-launcher"}}, "'no-such-launcher' is not on PATH"),
        (
            {"experiments": {"many_pairs": {"burst_size": 5000, "direct": True}}},
            "5,000 bytes; O_DIRECT needs multiples of 4,096",
        ),
        (
            {"experiments": {"many_pairs": {"transfer_size": 512, "direct": True}}},
            "512 bytes; O_DIRECT needs multiples of 4,096",
        ),
        (
            {"experiments": {"many_pairs": {"burst_size": "9P"}}, "launch": {"walltime": "9999d"}},
            "free; free some space",
        ),
        (
            {"experiments": {"write_sharing": {"clients": 9999, "burst_sizes": 1}}}
            | {"clients": {"nodes": 9999}},
            "9,999 processes on this one host",
        ),
    ],
)
def test_refusals(tmp_path, change, message):
    assert refusals(tmp_path) == []
    assert message in refusals(tmp_path, **change)[0]


def test_direct_io_that_is_buffered_after_all_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(pagecache, "resident_pages", lambda path: 256)
    (refusal,) = refusals(tmp_path, experiments={"many_pairs": {"direct": True}})
    assert "O_DIRECT" in refusal


@pytest.mark.slow
def test_a_refused_plan_starts_nothing(tmp_path):
    write_config(tmp_path, budget={"bytes_written": "1K"})
    assert "nothing was started" in burstlab("run", tmp_path, expect=1).stderr
    assert "Written:     384 KiB (393,216 bytes)" in burstlab("plan", tmp_path, expect=1).stdout
    assert not (tmp_path / "measurements").exists()


def test_a_missing_mount_is_not_created(tmp_path):
    with pytest.raises(UserError, match="is not a directory"):
        refusals(tmp_path, filesystem={"path": str(tmp_path / "unmounted")})
    assert not (tmp_path / "unmounted").exists()


def test_one_directory_cannot_be_two_targets(tmp_path):
    with pytest.raises(UserError, match="are the same directory"):
        refusals(tmp_path, filesystem={"path": ".", "directories": ["a", "./a/"]})
