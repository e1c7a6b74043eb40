"""Workloads and criteria in the config: what they mean, and one message for each mistake."""

import json
import shlex
from collections import Counter
from dataclasses import replace
from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from burstlab.base.errors import UserError
from burstlab.base.units import MIB, parse_size
from burstlab.design import equivalents, repeating
from burstlab.design.cost import schedule
from burstlab.design.creation import create_study
from burstlab.design.criteria import Criterion
from burstlab.design.planner import freeze
from burstlab.design.study import Study
from burstlab.design.workload_checks import check_workloads, unfit
from burstlab.formats.plan import Plan, Storage
from burstlab.formats.setting_names import size_text
from burstlab.launch.remaining_work import remaining_work
from burstlab.ledger.scan import take_inventory
from burstlab.probe.detour import avoiding
from support.mounts import small_tmpfs
from support.studies import burstlab
from support.workload_runs import site_of

STREAM = "stream: {operation: [write, read], transfer_size: [1MiB, 16MiB], file_size: 64MiB}"
LUSTRE = Storage("lustre", "scratch", "/mnt/scratch")


def study_with(folder, workload=STREAM, criterion="", rest="", path="scratch"):
    """The workload is on line 4, and the criterion on line 6."""
    folder.mkdir(exist_ok=True)
    criteria = f"acceptance:\n  - {criterion}\n" if criterion else ""
    head = f"filesystem: {{path: {path}}}\nclients: {{nodes: 4, processes_per_node: 2}}\n"
    (folder / "config.yaml").write_text(f"{head}workloads:\n  {workload}\n{criteria}{rest}")
    check_workloads(study := Study.open(folder))
    return study


def sweep_of(study, site, seed=0):
    (design,) = study.designs.values()
    return design.settings.sweep(site, Random(seed))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ("operation: read, filesize: 1G", "`workloads.w.filesize`; did you mean `file_size`?"),
        ("operation: raed, file_size: 1G", "should be 'write', 'read', 'mixed', 'create'"),
        ("operation: read", "nothing ends it"),
        ("operation: read, file_size: 0, duration: 1s", "leaves nothing to move"),
        ("operation: read, file_size: 1G, direct: true, transfer_size: 47008", "not 47,008"),
        (
            "operation: read, file_size: 1G, direct: [no, yes], interface: mpiio",
            "`interface: posix`",
        ),
        (
            "operation: read, file_size: 4K",
            "`file_size` (4KiB) is less than `transfer_size` (1MiB)",
        ),
        ("operation: [write, stat], file_size: 1G", "write and stat need two workloads"),
        ("operation: stat", "`files_per_process` is missing"),
        ("operation: stat, files_per_process: 9, direct: true", "`direct` has no effect on stat"),
        ("operation: read, file_size: 1G, read_share: 0.7", "`read_share` has no effect on read"),
        (
            "operation: stat, files_per_process: 9, kind: directory, file_size: 1K",
            "has no `file_size`",
        ),
        ("operation: read, file_size: 1G, stripe_count: default, pool: a", "takes no `pool`"),
        ("operation: read, file_size: 1G, stripe_count: 0", "is no stripe count"),
        (
            "operation: read, file_size: 1G, processes: [2, 8]",
            "`clients.processes_per_node` allows 2",
        ),
        ("operation: read, file_size: 1P, transfer_size: 4K", "over 2,000,000,000 calls"),
        (f"operation: read, file_size: 1G, transfer_size: {[*range(1, 1002)]}", "1,001 settings"),
    ],
)
def test_a_mistake_in_a_workload_is_named_with_its_line(tmp_path, settings, message):
    with pytest.raises(UserError, match=r"config\.yaml, line 4: ") as raised:
        study_with(tmp_path, f"w: {{{settings}}}")
    assert message in str(raised.value)


@pytest.mark.parametrize(
    ("criterion", "message"),
    [
        (
            "workload: steam, operation: read, rate: 1",
            "no workload `steam`; did you mean `stream`?",
        ),
        ("operation: read, bandwidth: 1GB/s", "names no workload"),
        ("workload: stream, bandwidth: 1GB/s", "stream has write and read; name one"),
        ("workload: stream, operation: stat, rate: 1", "stream has no operation `stat`"),
        ("workload: stream, operation: read, rate: 1, transfer_size: 2M", "no setting of stream"),
        ("workload: stream, operation: read, bandwith: 1GB/s", "did you mean `bandwidth`?"),
        ("workload: stream, operation: read", "one of `bandwidth`, `rate` and `targets_within`"),
        ("workload: stream, operation: create, bandwidth: 1GB/s", "create has a `rate`"),
        ("workload: stream, operation: read, bandwidth: 100Gb/s", "with a capital B"),
        ("workload: stream, operation: read, bandwidth: 500G", "is not a bandwidth"),
        ("workload: stream, operation: read, bandwidth: '1,500 GB/s'", "no comma"),
        ("workload: stream, operation: read, rate: 100.000", "like 100000 or 100k"),
        ("workload: stream, operation: read, bandwidth: 500", "is not a bandwidth"),
        ("targets_within: 10", "like 10% or 0.1"),
    ],
)
def test_a_mistake_in_a_criterion_is_named_with_its_line(tmp_path, criterion, message):
    with pytest.raises(UserError, match=r"config\.yaml, line 6: ") as raised:
        study_with(tmp_path, criterion=f"{{{criterion}}}")
    assert message in str(raised.value)


@given(st.integers(1, 9999), st.integers(1, 4), st.sampled_from(["", " "]))
def test_a_contract_is_decimal_unless_it_says_otherwise(number, power, space):
    def read(unit):
        text = f"{number / 10}{space}{'kMGT'[power - 1]}{unit}"
        return Criterion.model_validate({"workload": "w", "bandwidth": text}).bandwidth

    assert (read("B/s"), read("iB/s")) == (number * 1000**power // 10, number * 1024**power // 10)


@given(st.integers(1, 2**50), st.integers(0, 12))
def test_a_size_in_a_setting_s_name_is_exact(number, doublings):
    assert parse_size(size_text(number << doublings)) == number << doublings


def test_the_ways_to_write_a_criterion_agree():
    spellings = [
        {"rate": "100k", "transfer_size": "1M", "direct": True},
        {"rate": "100,000 IOPS", "setting": "transfer_size=1048576;direct=true"},
        {"rate": "1e5", "setting": {"transfer_size": "1024 KiB", "direct": "true"}},
    ]
    first, *others = (Criterion.model_validate({"workload": "w", **own}) for own in spellings)
    assert others == [first, first] == [Criterion.model_validate(first.model_dump(mode="json"))] * 2


def test_the_hash_is_that_of_what_is_measured(tmp_path):
    def hash_of(settings, **more):
        study = study_with(tmp_path, f"w: {{operation: write, {settings}}}", **more)
        again = Study.from_snapshot(tmp_path, json.loads(json.dumps(study.snapshot())))
        assert again.designs == study.designs
        return study.designs["w"].hash

    plain = hash_of("file_size: [1G, 2G]")
    assert plain == hash_of("file_size: [2GiB, 1024M], clients: 4, runs: 3, file: own")
    assert plain == hash_of("file_size: [1G, 2G]", criterion="{workload: w, rate: 5}")
    assert plain != hash_of("file_size: [1G, 2G], clients: 3")
    assert plain != hash_of("file_size: [1G, 2G], duration: 5s")


@pytest.mark.parametrize(
    ("layout", "widths"),
    [("", 1), ("stripe_count: 3,", 3), ("stripe_count: all,", 7), ("file: shared,", 7)],
)
def test_files_go_round_the_targets_evenly_and_anew_each_time(tmp_path, layout, widths):
    study, site = (
        study_with(tmp_path, f"w: {{operation: write, {layout} file_size: 1G}}"),
        site_of(7),
    )
    (one,), (other,) = sweep_of(study, site), sweep_of(study, site, 1)
    loads = Counter(target for file in one.files for target in file.targets)
    assert {len(set(file.targets)) for file in one.files} == {widths}
    assert len(loads) == 7
    assert max(loads.values()) - min(loads.values()) <= 1
    assert one.files != other.files
    assert max(Counter(file.targets[0] for file in one.files).values()) <= 2
    plan = freeze(study, LUSTRE, site, study.wanted()[:1], "1-a", {}, False)
    assert Plan.from_bytes(plan.to_bytes()).runs == plan.runs


def test_a_pool_is_kept_to_and_what_the_site_lacks_is_refused(tmp_path):
    site = site_of(6)
    pooled = [replace(own, pool="flash" if n < 2 else "disk") for n, own in enumerate(site.targets)]
    site = replace(site, targets=tuple(pooled))

    def study(settings):
        return study_with(tmp_path, f"w: {{operation: write, file_size: 1G, {settings}}}")

    disk, flash = sweep_of(study("pool: [flash, disk], stripe_count: all"), site)
    assert [sorted(own.files[0].targets) for own in (flash, disk)] == [
        ["OST0000", "OST0001"],
        ["OST0002", "OST0003", "OST0004", "OST0005"],
    ]
    detoured = avoiding(flash, {"OST0001"}, site.targets)
    assert {target for file in detoured.files for target in file.targets} == {"OST0000"}
    assert "there are: disk, flash" in next(unfit(study("pool: tape"), "w", LUSTRE, site))
    assert "2 stripes here, not 4" in next(
        unfit(study("pool: flash, stripe_count: 4"), "w", LUSTRE, site)
    )
    posix = replace(LUSTRE, backend="posix")
    assert "not on Lustre" in next(unfit(study("stripe_count: 4"), "w", posix, site_of(0)))


def refusals_of(study):
    return remaining_work(study, take_inventory(study.folder)).refusals


def test_a_sweep_beyond_the_budget_is_refused(tmp_path):
    (reason,) = refusals_of(study_with(tmp_path, rest="budget: {bytes_written: 20GiB}"))
    assert "needs 30 GiB and `budget.bytes_written` allows 20 GiB" in reason


def test_too_few_inodes_and_too_little_space_are_found_before_anything_runs(tmp_path):
    with small_tmpfs(tmp_path / "mount", "size=1m,nr_inodes=500") as mount:
        meta = "w: {operation: create, files_per_process: 100}"
        (reason,) = refusals_of(study_with(tmp_path / "study", meta, path=mount))
        assert reason.startswith("inodes: 499 free, and the study needs 808")
        (reason,) = refusals_of(study_with(tmp_path / "study", path=mount))
        assert "needs 512 MiB at a time" in reason


def test_plan_gives_the_cost_the_exact_requirement_and_the_other_tools_lines(tmp_path):
    meta = "meta: {operation: [create, stat], files_per_process: 1000, directory: shared}"
    criterion = "{workload: stream, operation: write, bandwidth: 1.5GiB/s}"
    study_with(tmp_path, f"{STREAM}\n  {meta}", criterion, "runs: 1\nrounds: 1")
    said = burstlab("plan", tmp_path).stdout
    for words in (
        "Written:     1 GiB (1,073,741,824 bytes)",
        "Inodes:      8,001 at a time",
        "Node-hours:  about",
        "1,610,612,736 bytes/s",
        "mpiexec -n 8 ior -a POSIX -w -e -r -C -F -t 16m -b 64m -l random",
        "mpiexec -n 8 mdtest -n 1000 -F -C -T -r -N 2 -d",
    ):
        assert words in said


def test_a_path_stays_one_word_in_the_other_tools_lines(tmp_path):
    mixed = "w: {operation: mixed, access: random, read_share: 0.7, file_size: 1G, direct: true}"
    (instance,) = sweep_of(study_with(tmp_path, mixed), site_of(0))
    *_, line = equivalents.script(instance, Storage("posix", "s", "/a b;$(c):d"))
    wanted = {
        r"--directory=/a b;$(c)\:d/burstlab-peer",
        "--rw=randrw",
        "--rwmixread=70",
        "--direct=1",
    }
    assert wanted <= set(shlex.split(line))


@pytest.mark.parametrize("preset", ["acceptance", "metadata", "training", "io500-like"])
def test_a_preset_fits_its_walltime_and_budget_and_can_be_repeated_from_the_page(tmp_path, preset):
    create_study(tmp_path / "one", preset)
    check_workloads(study := Study.open(tmp_path / "one"))
    site = site_of(16, study.config.clients.nodes, study.config.clients.processes_per_node)
    cost = schedule(study, site, study.wanted())
    assert max(own.seconds for own in cost.costs.values()) < 0.8 * study.config.launch.walltime
    assert 0 < cost.node_hours < study.config.budget.node_hours
    assert cost.peak_bytes > MIB
    (tmp_path / "config.yaml").write_text(repeating.config_text(study))
    check_workloads(again := Study.open(tmp_path))
    assert again.config.acceptance == study.config.acceptance
    assert [replace(own, hash="") for own in again.designs.values()] == [
        replace(own, hash="") for own in study.designs.values()
    ]
