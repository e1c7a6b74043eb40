"""A study that the first release wrote. See data/format-1/README.md before changing anything."""

import json

import pandas as pd
import pytest

from burstlab.base.errors import UserError
from burstlab.design.study import Study
from burstlab.formats import plan, runfile
from burstlab.ledger import jobs
from burstlab.ledger.outputs import assemble_application
from burstlab.ledger.scan import take_inventory
from burstlab.telemetry import archive as telemetry
from burstlab.topics.alerts import kept as alerts
from burstlab.topics.census import record
from burstlab.topics.darshan import format as darshan
from burstlab.topics.darshan.store import Pseudonyms
from burstlab.topics.history import store as observations
from burstlab.topics.iostat import store as recordings
from support.kept import FORMAT_1, contents, copy_of_format_1, published
from support.studies import burstlab

RECORDED = json.loads((FORMAT_1 / "recorded.json").read_text())
JOURNAL = "measurements/_jobs/000003/journal.jsonl"


@pytest.fixture
def folder(tmp_path):
    return copy_of_format_1(tmp_path / "study")


def cut_to(found, recorded):
    """A later release may read more columns."""
    if isinstance(found, dict) and isinstance(recorded, dict):
        return {key: cut_to(found[key], recorded[key]) for key in found if key in recorded}
    if isinstance(found, list) and isinstance(recorded, list) and len(found) == len(recorded):
        return list(map(cut_to, found, recorded))
    return found


def test_every_part_reads_as_it_did(folder):
    assert cut_to(contents(folder), RECORDED) == RECORDED
    assert published(FORMAT_1).items() < published(folder).items()
    assert not (folder / JOURNAL).exists()
    assert RECORDED["darshan"][0]["executable"] == Pseudonyms.of_study(folder)("program", "sim")


def test_its_jobs_tell_what_they_did(folder):
    crashed, whole, killed = take_inventory(folder).jobs
    assert "ZeroDivisionError" in crashed.failure
    assert (whole.failure, killed.failure) == ("", jobs.KILLED)
    every = jobs.list_jobs(folder / "measurements")
    assert [len(job.plan().runs) for job in every] == [3, 2, 1]
    assert str(every[1].ticket()) == "Slurm job 17"
    (traces,) = every[1].folder.glob("application-*")
    run, failure = assemble_application(every[1].plan(), int(traces.name[-1]), traces.parent, "")
    kept = runfile.read(run.header.key.path(folder / "measurements", 1))
    assert failure == ""
    assert list(run.tables["pairs"]["seconds"]) == list(kept.tables["pairs"]["seconds"])
    assert kept.provenance["nodes"]["node001"]["filesystem_type"] == "tmpfs"


def test_no_finished_run_would_be_measured_again(folder):
    study = Study.open(folder)
    assert study.selection["designs"] == {
        "own": "9440ae29fd",
        "server_saturation": "4a7e76f230",
        "target_saturation": "d56480926a",
    }
    missing = set(study.wanted()) - take_inventory(folder).satisfied()
    assert missing == {study.key("target_saturation", 2)}


@pytest.mark.slow
def test_it_is_analysed(folder):
    done = burstlab("analyse", folder, "--", "--omit-from", "figure")  # Figures read only tables.
    assert "not analysed" not in done.stderr
    tables = {path.stem: path for path in folder.glob("results/tables/*.csv")}
    instances = pd.read_csv(tables["instances"])
    assert len(instances) == sum(
        len(it["instances"]["instance"]) for it in RECORDED["runs"].values()
    )
    imported = instances[instances["experiment"] == "old"]
    assert list(imported["aggregate_bytes_per_s"]) == pytest.approx([2**21 / 0.3] * 2)
    assert list(pd.read_csv(tables["jobs"])["posix_bytes_written"]) == [2**21] * 2
    assert list(pd.read_csv(tables["devices"])["written_bytes"]) == [400 * 1024 * 60]
    assert len(pd.read_csv(tables["observations"])) == 40
    assert list(pd.read_csv(tables["censuses"])["files"]) == [4]
    assert json.loads((folder / "results/findings.json").read_text())["regression"]["asked"]


@pytest.mark.parametrize(
    "reader",
    [runfile, plan, jobs, darshan, observations, telemetry, recordings, record, alerts],
    ids=lambda module: module.__name__,
)
def test_a_format_newer_than_its_reader_is_refused(folder, reader, monkeypatch):
    monkeypatch.setattr(reader, "FORMAT_VERSION", 0)
    with pytest.raises(UserError, match="by a newer burstlab; upgrade this one"):
        contents(folder)
    assert published(FORMAT_1).items() <= published(folder).items()
    if reader in (plan, jobs):
        assert (folder / JOURNAL).exists()
