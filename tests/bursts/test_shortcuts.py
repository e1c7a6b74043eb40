"""What makes large studies fast must change no result."""

import contextlib
import json
import os
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from burstlab.base.errors import UserError
from burstlab.bursts import collect, pairs
from burstlab.engine import warm
from burstlab.formats import runfile
from burstlab.ledger.scan import take_inventory
from burstlab.results import parsed, tables
from support.pair_tables import analyse_variation, import_table, pair_table, slowed
from support.studies import wait_until


@pytest.fixture
def study(tmp_path):
    table = slowed(pair_table(jobs=8, servers=2), "target == 't1'")
    return import_table(tmp_path, table).study


def results(study):
    analyse_variation(study.folder)
    return {path.name: path.read_bytes() for path in (study.folder / "results/tables").iterdir()}


def test_batches_several_readers_and_parsed_copies(study, monkeypatch):
    plain = results(study)
    monkeypatch.setattr(collect, "_MANY_FILES", 1)
    monkeypatch.setattr(pairs, "_BATCH_PAIRS", 44)
    monkeypatch.setattr("burstlab.topics.variation.blocks._PART", 13)
    monkeypatch.setattr(tables, "_ROWS_AT_ONCE", 5)
    monkeypatch.setattr(tables, "_LARGE_BYTES", 0)
    assert results(study) == plain
    assert (study.folder / "work/parsed/instances.npz").exists()


def test_a_reader_process_names_a_damaged_file(study, monkeypatch):
    monkeypatch.setattr(collect, "_MANY_FILES", 1)
    take_inventory(study.folder).save(study.folder)
    (damaged,) = study.measurements.glob("*/*/3.1.h5")
    damaged.unlink()
    damaged.write_text("gone")
    with contextlib.chdir(study.folder), pytest.raises(UserError, match=r"3\.1\.h5 has become"):
        collect.run(**study.selection)


def test_a_parsed_copy_is_the_table_until_that_changes(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(tables, "_LARGE_BYTES", 0)
    columns = {"experiment": ["a", "=b", "a"], "node": ["é", None, "007"], "x": [1.5, None, 3]}
    tables.write_table("t", pd.DataFrame(columns).assign(flag=True))
    readings = [{}, {"columns": ["x", "node"]}, {"experiments": ["=b"]}, {"experiments": ["c"]}]
    from_csv = [tables.read_table("t", **it) for it in readings]
    tables.keep_parsed("t")
    path = tables.table_path("t")
    os.utime(path, (1, 1))
    assert parsed.load(path, None, None) is not None
    for expected, reading in zip(from_csv, readings, strict=True):
        pd.testing.assert_frame_equal(tables.read_table("t", **reading), expected)
    path.write_text(path.read_text().replace("1.5", "2.5"))
    assert tables.read_table("t")["x"][0] == 2.5


def test_a_run_file_without_its_checksum_is_checked_in_full(study):
    (path,) = study.measurements.glob("*/*/1.1.h5")
    content = path.read_bytes()
    assert "node" not in runfile.verify(path).tables["pairs"]
    with runfile.open_hdf5(path) as file:
        size = file["pairs/node"].id.get_chunk_info(0).size
        chunk = file["pairs/node"].id.read_direct_chunk((0,))[1]
    path.unlink()
    path.write_bytes(bytes(512) + content[512:])
    assert "node" in runfile.verify(path).tables["pairs"]
    path.write_bytes(content.replace(chunk, bytes(size)))
    with pytest.raises(runfile.UnreadableRunFile):
        runfile.verify(path)


def step(folder, environment, **options):
    command = [sys.executable, "-P", "-m", "burstlab.steps", "findings", "recipe.json"]
    return subprocess.Popen(command, cwd=folder, env=os.environ | environment, text=True, **options)


def test_a_warm_step_has_its_callers_folder_output_and_exit_code(tmp_path):
    settings = {"keys": ["absent"], "asked": [], "figures": [], "synthetic": False}
    (tmp_path / "recipe.json").write_text(json.dumps({"settings": settings}))
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with warm.kept_warm(True) as environment:
        failing = step(tmp_path, environment, **pipes)
        output, log = failing.communicate()
        assert (failing.returncode, "absent.json" in output, "Traceback" in log) == (1, True, True)
    (tmp_path / "recipe.json").write_text(json.dumps({"settings": settings | {"keys": []}}))
    assert step(tmp_path, environment).wait() == 0  # The warm process has gone by now.
    assert (tmp_path / "results/findings.json").exists()


def readers_of(pipe):
    found = []
    for link in Path("/proc").glob("[0-9]*/fd/*"):
        with contextlib.suppress(OSError):
            found += [int(link.parts[2])] * (link.readlink() == pipe)
    return set(found) - {os.getpid()}


def test_a_warm_step_ends_with_its_caller(tmp_path):
    os.mkfifo(recipe := tmp_path / "recipe.json")
    with warm.kept_warm(True) as environment:
        caller = step(tmp_path, environment)
        with recipe.open("w"):
            (worker,) = wait_until(lambda: readers_of(recipe), "the step to start")
            assert worker != caller.pid
            caller.kill()
            caller.wait()
            wait_until(lambda: not readers_of(recipe), "the step to stop", 30)
