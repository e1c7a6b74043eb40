"""A file system keeps its measurements under any name, and another never gets them."""

import shutil
from dataclasses import replace
from pathlib import Path

import pytest

import burstlab
from burstlab.cli.main import app
from burstlab.design.study import Study
from burstlab.ledger.scan import take_inventory
from burstlab.telemetry.archive import Archive
from burstlab.topics.alerts import commands
from burstlab.topics.alerts.kept import Alert, read_told, record_told
from support.machine import DATA
from support.mounts import small_tmpfs
from support.studies import edit_config, make_study, measurements, probe, run_files
from support.workflow import run_rules, table_of

pytestmark = pytest.mark.slow

DAILY = {"daily": {"burst_size": "64K", "motifs": "fpp"}}


def call(*words):
    assert not app(list(map(str, words)), standalone_mode=False)


@pytest.fixture(scope="module")
def measured(tmp_path_factory):
    """Under no name."""
    path = tmp_path_factory.mktemp("scratch")
    study = make_study(
        tmp_path_factory.mktemp("s"), filesystem={"path": f"{path}/"}, experiments=DAILY
    )
    assert probe(study) == ""
    return study.folder, str(path)


@pytest.fixture
def with_name(measured, tmp_path):
    folder = shutil.copytree(measured[0], tmp_path / "study")

    def with_name(name, **settings):
        edit_config(folder, filesystem={"path": measured[1], "name": name} | settings)
        return Study.open(folder)

    return with_name


def is_measured(study):
    done = {(key.experiment, key.design) for key in take_inventory(study.folder).satisfied()}
    return done >= {(name, design.hash) for name, design in study.designs.items()}


def test_any_name_at_the_same_place_and_no_other_place(with_name, tmp_path):
    for name in ("scratch", "fast", None):
        assert is_measured(with_name(name).for_measuring())
    assert not is_measured(with_name("scratch", path=str(tmp_path)))
    assert not is_measured(with_name(None, path=str(tmp_path)))
    assert not is_measured(with_name("scratch", directories=["a"]))


def test_another_mount_at_the_same_path_is_another_file_system(with_name, measured, capsys):
    path = Path(measured[1])
    path.rmdir()
    assert is_measured(with_name("new").for_measuring()), "as in a copy on another machine"
    with small_tmpfs(path, "size=8m", source="another"):
        study = with_name("new").for_measuring()
        assert not is_measured(study)
        assert Study.from_snapshot(study.folder, study.snapshot()).selection == study.selection
        call("plan", study.folder)
    assert "is on another mount" in capsys.readouterr().err


def test_tables_history_and_a_pack_have_one_name(with_name, measured, tmp_path):
    def observe(study, day):
        (rows := tmp_path / "rows.csv").write_text(f"start,probe,bytes_per_s\n2020-01-0{day},p,5\n")
        call("import", "observations", study.folder, rows)

    observe(study := with_name(None), 1)
    before = measurements(study.folder)
    for day in (1, 2):
        observe(with_name("first"), day)
    edit_config(study.folder, campaign="later")
    assert probe(with_name("first").for_measuring()) == ""
    # A name that has been measured under may move, and then change again.
    assert is_measured(with_name("first", path=str(tmp_path)))
    edit_config(study.folder, campaign="main")
    study = with_name("second")
    assert {run.header.system for run in run_files(study)} == {measured[1]}
    assert before.items() < measurements(study.folder).items()
    run_rules(study.folder, "observations")
    for table in ("runs", "instances", "daily", "observations"):
        assert set(table_of(study.folder, table).get("system", ["second"])) == {"second"}
    assert (table_of(study.folder, "observations")["probe"] == "p").sum() == 2
    assert table_of(study.folder, "daily")["bytes_per_s"].notna().any()
    assert set(burstlab.load(study.folder).pairs()["system"]) == {"second"}

    call("pack", study.folder, tmp_path / "pack.tar.gz")
    call("unpack", tmp_path / "pack.tar.gz", copy := tmp_path / "copy")
    assert is_measured(Study.open(copy))
    assert set(burstlab.load(copy).pairs()["system"]) == {"second"}


def test_alerts_are_not_given_again(with_name, measured, monkeypatch):
    study = with_name("scratch")
    told = Alert(problem="slow", system=measured[1], kind="node", name="a", text="", seen_until=0)
    record_told(study.folder, "main", [told])

    def one_more(study, tables, known):
        assert [alert.system for alert in known] == ["scratch"]
        return [], known * 2

    monkeypatch.setattr(commands, "_new_alerts", one_more)
    commands._tell(study, {})
    assert read_told(study.folder, "main")[0] == [told, told]


def test_the_stored_study_keeps_its_runs_and_telemetry(tmp_path):
    study = Study.open(shutil.copytree(DATA / "format-1", tmp_path / "study"))
    settings = study.config.filesystem.model_copy(update={"name": "other"})
    renamed = replace(study, config=study.config.model_copy(update={"filesystem": settings}))
    assert renamed.selection == study.selection
    kept = Archive(study.folder, study.config.filesystem.system, print).files
    assert Archive(study.folder, "other", print, renamed.renamed).files == kept != []
