"""A SYNTHETIC study with runs from before MPI-IO was aggregated, filed as that release did."""

import re
from dataclasses import replace
from datetime import timedelta
from unittest import mock

import numpy as np
import pandas as pd
import pytest

from burstlab.base.project import ROOT
from burstlab.bursts.export import export_pairs, pair_tables
from burstlab.bursts.importing.filing import import_sources
from burstlab.bursts.importing.pairs import read_pairs
from burstlab.bursts.selection import as_asked
from burstlab.cli.status import show_status
from burstlab.design.experiments import daily, hacc_io, layouts
from burstlab.design.study import Study
from burstlab.formats import runfile
from burstlab.formats.plan import run_of
from burstlab.launch.remaining_work import remaining_work
from burstlab.ledger.coverage import not_analysed, run_states
from burstlab.ledger.inventory import Attempt, Inventory
from burstlab.ledger.scan import take_inventory
from burstlab.topics.compare.comparison import compare
from burstlab.topics.compare.load import read_side
from support.planted import physical, planted_study, verified
from support.studies import make_study, run_files
from support.workflow import run_rules, table_of

EXPERIMENTS = {
    "hacc_io": {"clients": 2, "particles": 10000, "stripe_counts": 1},
    "layouts": {"clients": 2, "burst_sizes": "1M", "files_per_node": 1, "stripe_counts": 1},
    "file_creation": {"clients": [1, 2], "files_per_process": 1},
}


def as_method_1(folder, experiments, runs):
    with (
        mock.patch.object(daily, "AGGREGATING_METHOD", 1),
        mock.patch.object(hacc_io, "AGGREGATING_METHOD", 1),
        mock.patch.object(layouts, "AGGREGATING_METHOD", 1),
    ):
        study = planted_study(folder, experiments, physical, runs=runs)
    for run in run_files(study):
        del run.tables["instances"]["aggregation"], run.tables["instances"]["io_ranks"]
        del run.tables["pairs"]["io_bytes"], run.tables["instances"]["half_seen"]
        run.provenance.pop("mpi_io", None)
        run = replace(run, header=replace(run.header, backend="lustre"))
        run.header.key.path(study.measurements, 1).write_bytes(runfile.to_bytes(run))
    return Study.open(folder)


def test_only_what_used_mpi_io_has_a_new_design(tmp_path):
    """The hashes are those that the first release gave."""
    experiments = {
        "hacc_io": {"clients": 2, "particles": 10000},
        "layouts": {"clients": 2, "burst_sizes": "1M", "files_per_node": 1},
        "daily": {"burst_size": "1M"},
        "many_pairs": {"pairs": [2], "burst_size": "64K"},
    }
    config = {"filesystem": {"path": "scratch", "name": "fs"}, "rounds": 1}
    selection = make_study(tmp_path, experiments=experiments, **config).selection
    assert selection["designs"]["many_pairs"] == "19aff8c47d"
    earlier = {"hacc_io": ["c6ddbb4802"], "layouts": ["a4167e48c8"], "daily": ["7f6f5466ed"]}
    assert selection["earlier"] == earlier
    without = {"hacc_io": {"modes": "shared"}, "layouts": {"collective": False}}
    without["daily"] = {"motifs": "fpp"}
    assert "earlier" not in make_study(tmp_path, experiments=without).selection


def test_so_has_a_custom_experiment_that_names_it(tmp_path):
    plain = (ROOT / "examples/random_targets.py").read_text()
    for code, methods in ((plain, 1), (f"{plain}from burstlab.experiment import MPI_IO\n", 2)):
        (tmp_path / "own.py").write_text(code)
        study = make_study(tmp_path, custom_experiments=["own.py"], experiments={"own": {}})
        study.for_measuring().keep_custom_experiments()
        assert 1 + len(Study.open(tmp_path).designs["own"].earlier) == methods


@pytest.mark.slow
def test_stored_runs_stay_under_their_true_name_and_apart(tmp_path, capsys):
    study = as_method_1(tmp_path, EXPERIMENTS, runs=5)
    inventory = take_inventory(tmp_path)
    assert remaining_work(study, inventory).schedule.keys == []
    further = [study.key("layouts", run) for run in (5, 6)]
    assert inventory.missing(further, study.selection) == further[1:]
    states = run_states(inventory, inventory.with_unwanted(study.wanted(), study.selection))
    assert {run.state for run in states} == {"done"}
    assert not_analysed(inventory, inventory.with_unwanted(study.wanted(), study.selection)) == {}
    show_status(study)
    assert re.search(r"layouts \(method 1\) +5 +0", capsys.readouterr().out)
    before = read_side(study)
    assert before.notes == [] and "collective" not in " ".join(before.instances["setting"])

    def seconds(instance):
        return physical(instance) / (5 if instance.interface == "mpiio" else 1)

    results = verified(planted_study(tmp_path, EXPERIMENTS, seconds, runs=5))
    times = results.table("layout_times").dropna(subset="aggregation")
    jobs = times.groupby(["aggregation", "collective"])["job"].nunique().to_dict()
    assert jobs == {("collective", True): 5, ("plain", False): 5}
    kernel = results.table("applications").dropna(subset="aggregation").set_index("aggregation")
    assert kernel["setting"]["plain"].endswith(";mode=shared;mpiio=plain")
    assert kernel["measured_s"]["plain"] > 3 * kernel["measured_s"]["collective"]
    assert kernel["predicted_s"]["plain"] > 3 * kernel["predicted_s"]["collective"]
    (advised,) = results.table("advice")["layout"]
    assert "through collective MPI-IO" in advised

    new = read_side(study).instances.query("job not in @before.instances.job")
    table = compare(before.instances, new, 0.1).query("interface == 'mpiio'")
    assert table["ratio"].isna().all() and table["reason"].str.startswith("only in").all()


def test_a_table_that_does_not_show_aggregation_is_not_believed(tmp_path):
    study = planted_study(tmp_path / "a", {"hacc_io": EXPERIMENTS["hacc_io"]}, physical, runs=1)
    (pairs,) = pair_tables(study, take_inventory(study.folder).attempts)
    pairs["backend"] = "lustre"
    for name, rows in (("collective", pairs), ("unverified", pairs.assign(aggregation=""))):
        export_pairs([rows], path := tmp_path / f"{name}.csv")
        import_sources(tmp_path / name, [read_pairs(path, "UTC", print)])
        (run,) = run_files(Study.open(tmp_path / name))
        instances = pd.DataFrame(run.tables["instances"]).query("interface == 'mpiio'")
        assert list(instances["aggregation"]) == [name]
        assert ("collective" in instances["setting"].item()) == (name == "collective")


@pytest.mark.slow
def test_a_daily_series_goes_on_across_the_methods(tmp_path):
    study = as_method_1(tmp_path, {"daily": {"burst_size": "4K", "processes": 1}}, runs=1)
    (stored,) = take_inventory(tmp_path).attempts
    settings = runfile.read(tmp_path / stored.path).tables["instances"]["setting"]
    assert np.count_nonzero(settings == "motif=vpic;hdf5=plain") == 2

    run_rules(tmp_path, "daily")
    probes = table_of(tmp_path, "daily")["probe"]
    assert {"vpic_write_plain", "bdcats_read_plain", "fpp_write"} < set(probes)
    assert not {"vpic_write", "bdcats_read"} & set(probes)
    assert {"vpic_write", "bdcats_read"} < set(as_asked(probes))

    def on(days_ago: int) -> Attempt:
        day = run_of(study.today - timedelta(days_ago))
        return replace(stored, key=replace(stored.key, run=day))

    inventory = Inventory([on(4), on(2)], {}, [])
    states = run_states(inventory, inventory.with_unwanted(study.wanted(), study.selection))
    assert [run.state for run in states] == ["done", "missed", "done", "missed", "missing"]
