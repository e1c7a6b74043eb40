"""What makes large studies fast must change no result."""

import shutil

import pytest

from burstlab.base.errors import UserError
from burstlab.bursts import collect, pairs
from burstlab.formats import runfile
from burstlab.ledger import unpacked
from burstlab.ledger.scan import take_inventory
from burstlab.results import tables
from support.pair_tables import analyse_variation, import_table, pair_table, slowed


@pytest.fixture
def study(tmp_path):
    table = slowed(pair_table(jobs=8, servers=2), "target == 't1'")
    return import_table(tmp_path, table).study


def results(study):
    analyse_variation(study.folder)
    return {path.name: path.read_bytes() for path in (study.folder / "results/tables").iterdir()}


def test_batches_several_readers_and_parsed_copies(study, monkeypatch):
    plain = results(study)
    shutil.rmtree(study.work / "unpacked")
    monkeypatch.setattr(unpacked, "_MANY_FILES", 1)
    monkeypatch.setattr(unpacked, "_AT_ONCE", 3)
    sizes = sorted(path.stat().st_size for path in study.measurements.glob("*/*/*.h5"))
    monkeypatch.setattr(collect, "_LARGE_BYTES", sizes[len(sizes) // 2])
    monkeypatch.setattr(pairs, "_BATCH_PAIRS", 44)
    monkeypatch.setattr("burstlab.stats.piecewise.ROWS", 13)
    monkeypatch.setattr(tables, "_ROWS_AT_ONCE", 5)
    monkeypatch.setattr(tables, "_LARGE_BYTES", 0)
    assert results(study) == plain
    assert (study.folder / "work/parsed/instances.npz").exists()


def test_a_reader_process_names_a_damaged_file(study, monkeypatch):
    monkeypatch.setattr(unpacked, "_MANY_FILES", 1)
    attempts = take_inventory(study.folder).attempts
    (damaged,) = study.measurements.glob("*/*/3.1.h5")
    damaged.unlink()
    damaged.write_text("gone")
    with pytest.raises(UserError, match=r"3\.1\.h5 has become"):
        collect.join_runs(study.folder, attempts, study.work / "pairs.h5", readers=2)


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
