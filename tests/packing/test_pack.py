"""`pack` and `unpack`. test_install.py compares a whole analysis before and after."""

import contextlib
import gzip
import io
import json
import os
import shutil
import subprocess
import tarfile
import zlib
from datetime import timedelta
from itertools import filterfalse
from pathlib import Path

import pandas as pd
import pytest

from burstlab.base.errors import UserError
from burstlab.base.units import GIB
from burstlab.design.study import Study
from burstlab.formats.plan import run_of
from burstlab.launch.measure import claim_next
from burstlab.launch.remaining_work import jobs_to_measure, remaining_work
from burstlab.launch.runtime import SAVED, Runtime
from burstlab.ledger.jobs import list_jobs
from burstlab.ledger.packed import runs_due
from burstlab.ledger.scan import take_inventory
from burstlab.ledger.ticket import Ticket
from burstlab.packing.transfer import pack, unpack
from burstlab.telemetry.kept import folder_of
from burstlab.topics.darshan.cli import import_darshan
from burstlab.topics.darshan.store import probed_mounts, read_logs
from burstlab.topics.history.store import encode, save
from support.darshan_logs import file_per_process, write_log
from support.machine import need_program
from support.studies import edit_config, make_study, probe
from support.synthetic import Model, fill, synthetic_study
from support.workflow import run_rules

ODD_NAME = os.fsdecode(b"measurements/notes \\ with\na \xff name")


def contents(folder):
    files = [folder / "config.yaml", *(folder / "measurements").rglob("*")]
    return {str(it.relative_to(folder)): it.read_bytes() for it in files if it.is_file()}


def copy_of(study, tmp_path, name="copy", with_names=True):
    pack(Study.open(study.folder), tmp_path / f"{name}.tar.gz", with_names=with_names)
    unpack(tmp_path / f"{name}.tar.gz", tmp_path / "elsewhere" / name)
    return Study.open(tmp_path / "elsewhere" / name)


@pytest.fixture(scope="module")
def measured(tmp_path_factory):
    study = make_study(tmp_path_factory.mktemp("pack") / "study")
    assert not probe(study)
    (study.folder / ODD_NAME).write_text("kept")
    return study


@pytest.fixture(scope="module")
def archive(measured):
    pack(measured, measured.folder.parent / "study.tar.gz", with_names=True)
    return measured.folder.parent / "study.tar.gz"


@pytest.fixture
def study(measured, tmp_path):
    return Study.open(shutil.copytree(measured.folder, tmp_path / "study"))


def claim_another(study):
    edit_config(study.folder, runs=2)
    study = Study.open(study.folder)
    return claim_next(study, study.wanted())


@pytest.mark.slow
def test_tar_and_sha256sum_agree_with_unpack(measured, archive, tmp_path):
    subprocess.run([need_program("tar"), "xzf", archive], cwd=tmp_path, check=True)
    check = [need_program("sha256sum"), "--check", "--strict", "SHA256SUMS"]
    done = subprocess.run(check, cwd=tmp_path / "study", capture_output=True, check=True)
    record, files = unpack(archive, tmp_path / "copy")
    assert done.stdout.count(b": OK\n") == files == len(contents(measured.folder)) + 1
    assert contents(tmp_path / "copy") == contents(tmp_path / "study") == contents(measured.folder)
    assert (record.folder, record.last_job) == (str(measured.folder), 1)
    assert not next(tmp_path.glob("copy/measurements/*/*/*.h5")).stat().st_mode & 0o222


def test_runs_under_joined_names_stay_joined_behind_pseudonyms(tmp_path):
    old, new = "/fs/alice/old", "/fs/alice/new"
    for path in (old, new):
        survey = {"target_survey": {"clients": 2, "processes": 1}}
        where = {"path": path, "name": path}
        fill(synthetic_study(tmp_path / "s", experiments=survey, filesystem=where, runs=1), Model())
    edit_config(tmp_path / "s", same_system={new: [old]})
    copy = copy_of(Study.open(tmp_path / "s"), tmp_path, with_names=False)
    attempts = take_inventory(copy.folder).named(copy.joined_names).attempts_of(**copy.selection)
    assert [attempt.system for attempt in attempts] == [copy.system] * 2
    assert "alice" not in (copy.folder / "config.yaml").read_text()


def rebuilt(archive, change):
    """The archive's bytes, after `change` has edited the list of its (header, content)."""
    with tarfile.open(archive) as tar:
        members = change([(it, tar.extractfile(it).read()) for it in tar])
    with tarfile.open(fileobj=(result := io.BytesIO()), mode="w:gz") as tar:
        for header, content in members:
            header.size = len(content)
            tar.addfile(header, io.BytesIO(content))
    return result.getvalue()


def adding(name, kind=tarfile.REGTYPE):
    header = tarfile.TarInfo(name)
    header.type, header.linkname = kind, "config.yaml"
    return lambda members: [*members, (header, b"")]


def without(ending):
    return lambda members: [it for it in members if not it[0].name.endswith(ending)]


def refusal(content, tmp_path):
    (tmp_path / "bad.tar.gz").write_bytes(content)
    with pytest.raises(UserError, match="was not unpacked") as error:
        unpack(tmp_path / "bad.tar.gz", tmp_path / "new/copy")
    assert [it.name for it in tmp_path.iterdir()] == ["bad.tar.gz"]
    return str(error.value)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda all: [(h, c + b"!" * h.name.endswith(".h5")) for h, c in all], "not match meas"),
        (without(".h5"), "it lacks measurements/main/many_pairs"),
        (without("SHA256SUMS"), "it has no SHA256SUMS"),
        (adding("study/measurements/more"), "does not match measurements/more"),
        (adding("study/config.yaml"), "would replace another"),
        (adding("study/measurements/../../out"), "could lead out"),
        (adding("/study/measurements/out"), "could lead out"),
        (adding("other/measurements/file"), "no part of a packed study"),
        (adding("study/profiles/default/config.yaml"), "no part of a packed study"),
        (adding("study/measurements/link", tarfile.SYMTYPE), "is a link"),
        (adding("study/measurements/link", tarfile.LNKTYPE), "is a link"),
        (adding("study/measurements/pipe", tarfile.FIFOTYPE), "special file"),
    ],
)
def test_a_changed_archive_is_refused(archive, tmp_path, change, message):
    assert message in refusal(rebuilt(archive, change), tmp_path)


@pytest.mark.slow
@pytest.mark.parametrize("top", ["./study/", "./"])
def test_names_may_start_with_a_dot(measured, archive, tmp_path, top):
    def renamed(members):
        for header, _ in members:
            header.name = header.name.replace("study/", top, 1)
        return [*adding(".", tarfile.DIRTYPE)([]), *members]

    (tmp_path / "a.tar.gz").write_bytes(rebuilt(archive, renamed))
    unpack(tmp_path / "a.tar.gz", tmp_path / "copy")
    assert contents(tmp_path / "copy") == contents(measured.folder)


@pytest.mark.parametrize(
    ("name", "size", "message"),
    [
        ("measurements/large", 101 * GIB, "over 100 GiB"),
        ("SHA256SUMS", GIB, "SHA256SUMS of over"),
        ("measurements/" + "a/" * 15 + "b", 0, "over 16 levels"),
        ("measurements/" + "a" * 2000, 0, "over 1,024 bytes"),
        ("measurements/" + "a" * 100_000, 0, "over 1,024 bytes"),
    ],
    ids=["size", "sums", "depth", "name", "header"],
)
def test_a_header_beyond_a_limit_is_refused_before_its_content(tmp_path, name, size, message):
    header = tarfile.TarInfo(f"study/{name}")
    header.size = size
    assert message in refusal(gzip.compress(header.tobuf(tarfile.GNU_FORMAT)), tmp_path)


@pytest.mark.slow
def test_too_many_files_are_refused(archive, tmp_path, monkeypatch):
    monkeypatch.setattr("burstlab.packing.archive.MOST_MEMBERS", 5)
    assert "over 5 files" in refusal(archive.read_bytes(), tmp_path)


@pytest.mark.slow
def test_a_default_pack_leaves_out_what_it_cannot_mask_and_says_so(study, tmp_path):
    (study.measurements / "main/torn.h5").write_text("half")
    pack(study, tmp_path / "a.tar.gz", say=(notes := []).append)
    unpack(tmp_path / "a.tar.gz", tmp_path / "copy")
    lost = set(contents(study.folder)) - set(contents(tmp_path / "copy"))
    assert lost == {ODD_NAME, "measurements/main/torn.h5"}
    assert "torn.h5" in notes[0] and "measurements/notes" in notes[1]


@pytest.mark.slow
def test_a_damaged_archive_is_refused(archive, tmp_path):
    def is_harmless(content):
        """In a run of zeros, another distance gives the same bytes."""
        with contextlib.suppress(OSError, EOFError, zlib.error):
            return gzip.decompress(content) == gzip.decompress(whole)

    whole = archive.read_bytes()
    places = [*range(20, len(whole), len(whole) // 12), len(whole) - 6]
    flipped = [whole[:at] + bytes([whole[at] ^ 0xFF]) + whole[at + 1 :] for at in places]
    flipped = list(filterfalse(is_harmless, flipped))
    assert len(flipped) > 10
    for content in [b"", b"text", gzip.compress(b"text"), *flipped, *(whole[:n] for n in places)]:
        refusal(content, tmp_path)


@pytest.mark.slow
def test_a_newer_format_is_refused(measured, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("burstlab.ledger.packed.FORMAT_VERSION", 2)
        pack(measured, tmp_path / "bad.tar.gz")
    assert "a newer burstlab" in refusal((tmp_path / "bad.tar.gz").read_bytes(), tmp_path)


@pytest.mark.slow
def test_nothing_is_overwritten_or_left_half_made(study, archive, tmp_path):
    before, listing = contents(study.folder), sorted(tmp_path.rglob("*"))
    for action, message in (
        (lambda: unpack(archive, study.folder), "exists already"),
        (lambda: unpack(study.folder, tmp_path / "new"), "there is no file"),
        (lambda: pack(study, study.folder / "config.yaml"), "exists already"),
        (lambda: pack(study, study.measurements / "a.tar.gz"), "part of what is packed"),
    ):
        with pytest.raises(UserError, match=message):
            action()

    def interrupted(entries):
        yield entries[0]
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        pack(study, tmp_path / "new/a.tar.gz", interrupted)
    assert (contents(study.folder), sorted(tmp_path.rglob("*"))) == (before, listing)


@pytest.mark.slow
def test_linked_measurements_are_packed_and_a_broken_link_is_refused(study, tmp_path):
    before = contents(study.folder)
    (study.measurements / "main").rename(tmp_path / "moved")
    (study.measurements / "main").symlink_to(tmp_path / "moved")
    assert contents(copy_of(study, tmp_path).folder) == before
    shutil.rmtree(tmp_path / "moved")
    with pytest.raises(UserError, match="main is a broken link"):
        pack(study, tmp_path / "again.tar.gz")


@pytest.mark.slow
def test_a_running_job_is_left_alone_and_does_not_run_in_the_copy(study, tmp_path):
    job = claim_another(study)
    for name in ("grows", "goes"):
        (job.folder / name).write_text("first")

    def meanwhile(entries):
        (job.folder / "goes").unlink()
        (job.folder / "grows").write_text("first, second")
        return entries

    record, _ = pack(study, tmp_path / "a.tar.gz", meanwhile)
    assert (record.unfinished_jobs, job.is_running()) == ([2], True)
    unpack(tmp_path / "a.tar.gz", tmp_path / "copy")
    inventory = take_inventory(tmp_path / "copy")
    assert ([it.running for it in inventory.jobs], len(inventory.attempts)) == ([False], 1)
    (kept,) = tmp_path.glob("copy/measurements/_jobs/unfinished-000002-*")
    assert (kept / "grows").read_text() == "first, second"


@pytest.mark.slow
def test_the_copy_never_asks_a_scheduler(study, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", "")
    for job in (list_jobs(study.measurements)[0], claim_another(study)):
        job.note_ticket(Ticket("slurm", str(job.number), job.batch_name, str(job.folder), 0))
    copy = copy_of(study, tmp_path)
    monkeypatch.setattr(Ticket, "state", lambda _: pytest.fail("it asked"))
    assert [(it.running, it.failure) for it in take_inventory(copy.folder).jobs] == [(False, "")]


@pytest.mark.slow
@pytest.mark.parametrize("gone", [False, True])
def test_the_topology_travels_and_another_machines_is_not_read(study, tmp_path, gone):
    file, ours = tmp_path / "topology.conf", b"SwitchName=ours Nodes=n[1-2]\n"
    file.write_bytes(ours)
    text = "# A remark.\nfilesystem: {name: fs}\ncampaign: 2026.10\n"
    text += f"analysis:\n  topology:\n    file: {file}\n"
    (study.folder / "config.yaml").write_text(text)
    if gone:
        run_rules(study.folder, "topology")
        file.unlink()
    copy = copy_of(study, tmp_path)
    file.write_text("SwitchName=theirs Nodes=n[1-9]\n")
    for each in (copy, copy_of(copy, tmp_path, "second")):
        run_rules(each.folder, "topology")
        in_force = json.loads((each.work / "topologies.json").read_text())
        assert [(each.folder / name).read_bytes() for name in in_force] == [ours]
        assert each.config.campaign == "2026.10"
        assert "A remark" not in (each.folder / "config.yaml").read_text()
        assert Study.open(each.folder / "origin").config.analysis.topology.file == str(file)


@pytest.mark.parametrize("with_names", [False, True])
@pytest.mark.parametrize("anonymise", [False, True])
def test_darshans_mounts_need_neither_the_key_nor_the_place(tmp_path, anonymise, with_names):
    study = make_study(tmp_path / "study", filesystem={"path": "/fs/x" if anonymise else "scratch"})
    write_log(tmp_path / "in/a.darshan", file_per_process(2, GIB, 9), 2)
    import_darshan(study.folder, [tmp_path / "in"], anonymise)

    def mounts(it):
        seen = list(read_logs(study.folder).groups["mount"].unique())
        settings = it.config.analysis.darshan
        return probed_mounts(it.folder, seen, settings.mounts, it.config.filesystem.path)

    copy = copy_of(study, tmp_path, with_names=with_names)
    assert mounts(copy) == mounts(study)
    if anonymise:
        assert mounts(copy)[0].startswith("mount-")
    else:
        assert mounts(Study(Path("/fs/copy"), study.config)) == ["/fs"]
        assert mounts(Study(Path("/fs/copy"), copy.config)) == []
    assert (study.folder / "anonymise.key").exists() == anonymise
    assert not list(copy.folder.rglob("*.key"))


@pytest.mark.slow
def test_a_copy_with_a_pseudonym_for_its_path_has_nothing_to_measure(tmp_path):
    (tmp_path / "ann").mkdir()
    study = make_study(tmp_path / "study", filesystem={"path": str(tmp_path / "ann")})
    assert not probe(study)
    copy = copy_of(study, tmp_path, with_names=False)
    assert copy.config.filesystem.system != study.config.filesystem.system
    assert not remaining_work(copy, take_inventory(copy.folder)).schedule.jobs
    assert not jobs_to_measure(copy, take_inventory(copy.folder))


def test_telemetry_follows_its_system_to_a_pseudonym(tmp_path):
    study = make_study(tmp_path / "study", filesystem={"path": "/scratch/ann"})
    rows = pd.DataFrame({"system": ["other"], "probe": "ior", "start": 0, "bytes_per_s": 1})
    save(study.folder, "imported", [], encode(rows, []))
    for system in ("/scratch/ann", "other"):
        folder_of(study.folder, system).mkdir(parents=True)
        (folder_of(study.folder, system) / "1-0-1-ab.hdf5").write_text("a stand-in")
    copy = copy_of(study, tmp_path, with_names=False)
    assert copy.config.filesystem.system.startswith("/scratch/folder-")
    systems = (copy.config.filesystem.system, "other")
    folders = {path.parent for path in copy.measurements.glob("_telemetry/*/*")}
    assert folders == {folder_of(copy.folder, system) for system in systems}


def test_a_copys_calendar_stands_still_until_it_measures(tmp_path):
    study = make_study(tmp_path / "study", experiments={"daily": {"burst_size": "64K"}})
    copy = copy_of(study, tmp_path)
    record = json.loads((copy.folder / "pack.json").read_text())
    then = copy.today - timedelta(3)
    (copy.folder / "pack.json").write_text(json.dumps(record | {"day": str(then)}))
    for each in (copy, copy_of(copy, tmp_path, "second")):
        assert runs_due(each, measuring=False) == {"daily": [run_of(then)]}
    assert runs_due(copy, measuring=True) == {"daily": [run_of(copy.today)]}
    Runtime().save(copy.folder / SAVED)
    claim_next(copy, copy.wanted())
    assert runs_due(copy, measuring=False) == {"daily": [run_of(copy.today)]}
