"""`import study`, on synthetic runs, made-up files and the study of format 1."""

import errno
import hashlib
import json
import os
import shutil
from unittest import mock

import pandas as pd
import pytest
from ruamel.yaml import YAML

from burstlab.base.errors import UserError
from burstlab.bursts.export import export_pairs, pair_tables
from burstlab.cli.imports import import_study
from burstlab.cli.withdraw import restore, show_imports, withdraw
from burstlab.design.creation import is_named_after_folder
from burstlab.design.study import Study
from burstlab.ledger import jobs, topologies
from burstlab.ledger.receipts import imported_files, list_imports
from burstlab.ledger.scan import take_inventory
from burstlab.ledger.withdrawals import withdrawn
from burstlab.packing.config_text import plain_config
from burstlab.packing.joining import command
from burstlab.packing.joining.command import join_study
from burstlab.packing.transfer import pack, unpack
from burstlab.results.catalog import table_in
from burstlab.telemetry.kept import load_files
from burstlab.topics.darshan.store import read_logs, read_sacct
from burstlab.topics.tools import kept as tools
from burstlab.topics.tools.store import read_kept
from support import iostat
from support.darshan_logs import use, write_log
from support.kept import contents, copy_of_format_1
from support.machine import DATA
from support.pair_tables import pair_table
from support.studies import edit_config
from support.synthetic import Model, fill, synthetic_study
from support.triage_runs import add_triage
from support.user_files import run_import, saved
from support.workflow import run_rules

SMALL = {"runs": 2, "experiments": {"many_pairs": {"pairs": [2]}}}
TABLE = pair_table(jobs=4, nodes=2, targets=2, rounds=2).assign(system="fs")


def join(folder, other, **options):
    notes = []
    joined = join_study(folder, other, notes.append, **options)
    return joined, " ".join(notes)


def state(folder):
    return {
        path: (path.stat().st_mtime_ns, hashlib.sha256(path.read_bytes()).hexdigest())
        for path in folder.rglob("*")
        if path.is_file()
    }


def refused(folder, other, message):
    before = state(folder), state(other)
    with pytest.raises(UserError, match=message):
        join(folder, other)
    assert (state(folder), state(other)) == before


def bare(folder, name="fs"):
    folder.mkdir()
    (folder / "config.yaml").write_text(f"filesystem: {{name: {name}}}\n")
    return folder


def imported(folder, kind, text, *options):
    """Each from a file of another name."""
    text = text.to_csv(index=False) if isinstance(text, pd.DataFrame) else text
    folder = folder if folder.exists() else bare(folder)
    name = f"{folder.name}-{len(list(folder.parent.glob('*.txt')))}.txt"
    run_import(kind, folder, saved(folder.parent, text, name), *options)
    return folder


def measured(folder, seed=0, start_s=0, **changes):
    def later(plan, events):
        for sample in (sample for event in events for sample in event.get("samples", ())):
            sample["start"] += start_s

    study = synthetic_study(folder, **SMALL | changes)
    return fill(study, Model(), seed, later).folder


def analysed(folder):
    study = Study.open(folder)
    attempts = take_inventory(folder).attempts_of(**study.selection)
    return [(own.key.run, own.number, own.job) for own in attempts]


def logs(folder, numbers, *options):
    files = [
        write_log(
            folder.parent / f"logs/alice_sim_id{n}-1.darshan", [use("/fs/a", 0, n, 1)], 1, job=n
        )
        for n in numbers
    ]
    run_import("darshan", folder if folder.exists() else bare(folder), *files, *options)
    return folder


def with_every_kind(folder, first, last):
    """The parts from `first` to `last`, of four."""
    numbers = range(first, last + 1)
    imported(folder, "pairs", TABLE[TABLE["run"].isin(numbers)])
    days = [f"2026-03-0{n}T12:00Z,{n}\n" for n in numbers]
    imported(folder, "observations", "".join(["start,mib_per_s\n", *days]))
    imported(folder, "telemetry", "".join(["time,oss_cpu\n", *days]))
    rows = [f"{n}|{n}|alice\n" for n in numbers]
    imported(folder, "sacct", "".join(["JobIDRaw|NNodes|User\n", *rows]))
    imported(folder, "projects", "".join(["user,project\n", *(f"u{n},p\n" for n in numbers)]))
    imported(folder, "iostat", iostat.recording(range(1, last + 1)))
    imported(folder, "topology", "node,x\nn0,1\nn1,2\n")
    return logs(folder, numbers)


def unordered(folder):
    held = contents(folder)
    held["darshan"] = [row | {"first_row": 0} for row in held["darshan"]]
    held["darshan_groups"] = [row | {"row": 0} for row in held["darshan_groups"]]
    return {
        name: sorted(own, key=json.dumps) if isinstance(own, list) else own
        for name, own in held.items()
    }


def test_overlapping_halves_give_the_whole_in_any_order_and_twice(tmp_path):
    spans = {"whole": (1, 4), "a": (1, 3), "b": (2, 4)}
    whole, a, b = (with_every_kind(tmp_path / name, *span) for name, span in spans.items())
    expected, before = unordered(whole), (state(a), state(b))
    for name, first, second, again in (("ab", a, b, b), ("ba", b, a, whole)):
        both = shutil.copytree(first, tmp_path / name)
        assert join(both, second)[0].files
        assert unordered(both) == expected
        once = state(both)
        assert not join(both, again)[0].files
        assert state(both) == once
    assert (state(a), state(b)) == before
    names = "instances", "runs", "observations", "jobs", "devices"
    tables = []
    for folder in (whole, tmp_path / "ba"):
        run_rules(folder, "instances", "observations", "darshan_jobs", "devices")
        tables.append({name: table_in(folder, name).read_text() for name in names})
        tables[-1]["jobs"] = sorted(tables[-1]["jobs"].splitlines())  # In the order of import.
    assert tables[0] == tables[1]


def test_a_run_that_is_split_between_the_two_is_one_run(tmp_path):
    a = imported(tmp_path / "a", "pairs", TABLE[TABLE["instance"] == 1])
    join(a, imported(tmp_path / "b", "pairs", TABLE))
    parts = take_inventory(a).attempts
    assert sorted((own.key.run, own.first_instance, own.instances, own.job) for own in parts) == [
        (run, instance, 1, f"probe/{run}") for run in (1, 2, 3, 4) for instance in (0, 1)
    ]


@pytest.mark.parametrize("how", ["measured", "imported"])
def test_studies_that_were_made_apart_both_count(tmp_path, how):
    if how == "measured":
        a, b = measured(tmp_path / "a"), measured(tmp_path / "b", 1, 86400)
    else:
        rows = TABLE[TABLE["run"] <= 2]
        later = rows.assign(start=rows["start"] + 1800, seconds=rows["seconds"] * 1.1)
        a, b = imported(tmp_path / "a", "pairs", rows), imported(tmp_path / "b", "pairs", later)
    own = analysed(a)
    assert own == analysed(b)
    assert "got a new number" in join(a, b)[1]
    runs, attempts, names = zip(*analysed(a), strict=True)
    assert runs == tuple(range(1, 2 * len(own) + 1))
    assert set(attempts) == {1}
    assert len(set(names)) == len(runs)
    assert not join(a, b)[0].files
    join(b, a)  # Which has b's own runs under other numbers.
    assert len(analysed(b)) == len(runs)
    assert not join(a, b)[0].files


def test_measured_runs_take_the_place_of_their_export(tmp_path):
    a = measured(tmp_path / "a", filesystem={"path": "/fs", "name": "fs"})
    rows = pd.concat(pair_tables(Study.open(a), take_inventory(a).attempts))
    export_pairs([rows.assign(backend="posix")], tmp_path / "pairs.csv")
    b = imported(tmp_path / "b", "pairs", (tmp_path / "pairs.csv").read_text())
    assert not join(a, b)[0].files
    edit_config(b, **plain_config(a / "config.yaml"))
    assert "withdrew 2 imported runs" in join(b, a)[1]
    assert [own.path for own in take_inventory(b).attempts] == [
        own.path for own in take_inventory(a).attempts
    ]


DAYS = (
    "start,mib_per_s,status\n2026-03-01 12:00,5,ok\n2026-03-02 12:00,6,ok\n2026-03-03 12:00,7,ok\n"
)
CPU = "time,oss_cpu\n2026-03-01T12:00Z,5\n"
RUN = TABLE[TABLE["run"] == 1]
CONTRADICTIONS = {
    "pairs": ("pairs", RUN, RUN.assign(seconds=RUN["seconds"] * 2), "other values"),
    "one pair": ("pairs", RUN, RUN.replace(RUN["seconds"][0], 9), "other values"),
    "pairs' zone": ("pairs", RUN, RUN.assign(start=RUN["start"] + 3600), "two zones"),
    "rate": ("observations", DAYS, DAYS.replace(",6,", ",9,"), "bytes_per_s"),
    "status": ("observations", DAYS, DAYS.replace("6,ok", ",failed"), "status"),
    "zone": ("observations", DAYS, DAYS.replace(" 12", " 14"), "2 h apart"),
    "telemetry": ("telemetry", CPU, CPU.replace(",5", ",6"), "5 in this one and 6"),
    "iostat": ("iostat", iostat.recording([1, 2]), iostat.recording([1, 3]), "other times or"),
    "sacct": ("sacct", "JobIDRaw|NNodes\n7|1\n", "JobIDRaw|NNodes\n7|2\n", "job 7 has other"),
}


@pytest.mark.parametrize("name", CONTRADICTIONS)
def test_a_contradiction_changes_nothing(tmp_path, name):
    kind, ours, theirs, message = CONTRADICTIONS[name]
    a, b = imported(tmp_path / "a", kind, ours), imported(tmp_path / "b", kind, theirs)
    topologies.keep(b, topologies.GIVEN, b"node,x\nn1,1\n")
    refused(a, b, f"contradict each other, so nothing was added: .*{message}")


def test_other_file_systems_are_not_pooled(tmp_path):
    a = measured(tmp_path / "a", filesystem={"path": "/fs", "name": "one"})
    b = measured(tmp_path / "b", 1, 86400, filesystem={"path": "/fs", "name": "two"})
    refused(a, b, "of the file system two, and .* of one")
    refused(a, measured(tmp_path / "made_up", synthetic=True), "never mix")
    observed = imported(bare(tmp_path / "c", "three"), "observations", DAYS)
    assert "three is kept apart from one" in join(a, observed)[1]
    assert not join(a, b, same_system=True)[0].advice
    assert len(analysed(a)) == 4
    assert {own.system for own in take_inventory(a).attempts} == {"one"}


def test_same_system_joins_two_names_and_no_file_changes(tmp_path):
    a = measured(tmp_path / "a", filesystem={"path": "/fs", "name": "one"})
    b = measured(tmp_path / "b", 1, 3 * 86400, filesystem={"path": "/fs", "name": "two"})
    edit_config(a, same_system={"one": ["two"]})
    assert not join(a, b)[0].advice
    assert len({job for _, _, job in analysed(a)}) == 4
    assert {own.system for own in take_inventory(a).attempts} == {"one", "two"}


def test_mounts_tell_what_paths_do_not(tmp_path):
    def on(source, path, seed):
        def tamper(plan, events):
            facts = {"filesystem_type": "lustre", "mount_source": source}
            events[0]["provenance"] = {"nodes": {"n": facts}}
            for sample in (sample for event in events for sample in event.get("samples", ())):
                sample["start"] += 86400 * seed

        settings = SMALL | {"runs": 1, "filesystem": {"path": path}}
        return fill(synthetic_study(tmp_path / str(seed), **settings), Model(), seed, tamper).folder

    a = on("one@tcp:/fs", "/fs/a", 0)
    refused(a, on("two@tcp:/fs", "/fs/a", 1), "found lustre one@tcp:/fs there")
    refused(a, on("two@tcp:/fs", "/fs/b", 2), "of the file system /fs/b")
    joined, notes = join(a, on("one@tcp:/fs", "/fs/b", 3))
    assert "found the same mount (lustre one@tcp:/fs)" in notes
    assert (joined.advice, len(analysed(a))) == ([], 2)


def test_a_folder_s_name_is_no_sign_of_another_file_system(tmp_path):
    def made(name, kind, text):
        run_import(kind, tmp_path / name, saved(tmp_path, text, f"{name}-{kind}.csv"))
        return tmp_path / name

    def run(number, **columns):
        return TABLE[TABLE["run"] == number].assign(**columns).to_csv(index=False)

    a, b = made("a", "pairs", run(1, system="")), made("b", "observations", DAYS)
    made("b", "telemetry", CPU)
    moved = made("b", "pairs", run(2, system="")).rename(tmp_path / "moved")
    assert "names no file system, so it is taken to be of a" in join(a, moved)[1]
    held = contents(a)
    assert {own["header"]["system"] for own in held["runs"].values()} == {"a"}
    assert [row["system"] for row in held["observations"]] == ["a"] * 3
    assert (len(held["runs"]), len(held["telemetry"]), b.exists()) == (2, 1, False)
    join(tmp_path / "new", made("c", "telemetry", CPU))
    assert is_named_after_folder(Study.open(tmp_path / "new"))

    # A name that a table gave, or that was put in later, counts even if it is the folder's.
    cori, mira = (made(name, "pairs", run(3, system=name)) for name in ("cori", "mira"))
    refused(cori, mira, "of the file system mira, and .* of cori")
    refused(a, cori, "names none")
    config = moved / "config.yaml"
    config.write_text(config.read_text().replace('name: "b"', "name: moved"))
    refused(cori, moved, "of the file system moved")
    edison = made("edison", "observations", "start,mib_per_s,system\n2026-03-01,5,edison\n")
    assert not is_named_after_folder(Study.open(edison))


def test_two_daily_runs_of_one_day_both_count(tmp_path):
    daily = {"experiments": {"daily": {"motifs": ["fpp"], "directions": ["write"]}}}
    a = measured(tmp_path / "a", **daily)
    join(a, measured(tmp_path / "b", 1, 3600, **daily))
    days, attempts, names = zip(*analysed(a), strict=True)
    assert (len(set(days)), attempts, len(set(names))) == (1, (1, 2), 2)


def test_the_advice_makes_the_runs_appear_and_nothing_is_measured_again(tmp_path):
    a = measured(tmp_path / "a")
    b = measured(tmp_path / "b", rounds=2, runs=3, experiments={"fan_out": {"processes": [2]}})
    (advice,) = join(a, b)[0].advice
    assert len(analysed(a)) == 2
    added = YAML(typ="safe").load(advice.partition(":\n")[2])
    assert list(added) == ["experiments"]
    edit_config(a, experiments=SMALL["experiments"] | added["experiments"])
    assert len(analysed(a)) == 5
    assert set(Study.open(a).wanted()) == take_inventory(a).satisfied()
    c = measured(tmp_path / "c", experiments={"many_pairs": {"pairs": [4]}})
    assert "in place of this study's many_pairs" in join(a, c)[0].advice[0]


def test_format_1_is_only_read_and_its_killed_job_is_saved(tmp_path):
    other, expected = copy_of_format_1(tmp_path / "old"), copy_of_format_1(tmp_path / "copy")
    expected, before = contents(expected), state(other)
    joined, notes = join(tmp_path / "new", other)
    assert (state(other), joined.advice) == (before, [])
    assert "damaged" not in notes
    assert contents(tmp_path / "new") == expected
    crashed, whole, killed = take_inventory(tmp_path / "new").jobs
    assert "ZeroDivisionError" in crashed.failure
    assert (whole.failure, killed.failure, killed.running) == ("", jobs.KILLED, False)
    assert not join(tmp_path / "copy", other)[0].files


def test_a_pack_with_pseudonyms_adds_nothing_twice(tmp_path):
    a = copy_of_format_1(tmp_path / "a")
    edit_config(a, filesystem=plain_config(a / "config.yaml")["filesystem"] | {"name": None})
    pack(Study.open(a), tmp_path / "a.tar.gz")
    unpack(tmp_path / "a.tar.gz", tmp_path / "sent")
    assert not join(a, tmp_path / "sent")[0].files
    assert not join(tmp_path / "sent", a)[0].files


def test_jobs_with_pseudonyms_count_once_and_under_their_real_names(tmp_path):
    a, b = logs(tmp_path / "a", [1, 2]), logs(tmp_path / "b", [2, 3], "--anonymise")
    for folder in (a, b):
        imported(folder, "sacct", "JobIDRaw|NNodes|User\n2|1|alice\n")
    join(a, b)
    assert read_logs(a).logs[["job", "user"]].to_numpy().tolist() == [
        [str(n), "alice"] for n in (1, 2, 3)
    ]
    assert list(read_sacct(a, [])["user"]) == ["alice"]
    assert len(read_logs(logs(a, [4])).logs) == 4
    join(b, a)
    assert len(kept := read_logs(b).logs) == 4
    assert kept["user"].nunique() == 1
    assert "alice" not in kept.to_csv()


def test_tools_job_stats_and_triages(tmp_path):
    a, b = bare(tmp_path / "a"), bare(tmp_path / "b")
    first, second = sorted(DATA.glob("*/mdtest-4.1*.txt"))
    for folder, files in ((a, [first]), (b, [first, second])):
        run_import("mdtest", folder, *files)
        run_import("telemetry", folder, DATA / "lustre/two-servers/job_stats.txt")
    for seed, folder in enumerate((a, b)):
        add_triage(folder, seed, targets=4, nodes=2, minutes=1, began=1.7e9 + 9000 * seed)
    join(a, b)
    results = (read_kept(folder, tools.kept_files(folder)) for folder in (a, b))
    (ours, theirs) = results
    assert ours.results == theirs.results
    assert sum(file["rows"] for file in ours.files) == len(theirs.results)
    assert len(load_files(a)) == 1
    assert [(own.key.run, own.number) for own in take_inventory(a).attempts] == [(1, 1), (2, 1)]


def test_a_join_is_listed_withdrawn_and_put_back(tmp_path, capsys):
    a, b = imported(tmp_path / "a", "telemetry", CPU), copy_of_format_1(tmp_path / "b")
    withdraw(b, [next(own.name for own in list_imports(b) if "_iostat" in own.files[0])], "wrong")
    before = contents(a)
    import_study(a, b)
    joined = contents(a)
    assert [change.reason for change in withdrawn(a).values()] == ["wrong"]
    assert (joined["iostat"], len(joined["runs"])) == ([], 6)
    capsys.readouterr()
    show_imports(a)
    assert "study in use 6 runs, " in " ".join(capsys.readouterr().out.split())
    withdraw(a, ["b"])
    unlisted = dict.fromkeys(("alerts", "topologies"))
    assert contents(a) | unlisted == before | unlisted
    assert take_inventory(a).jobs == []
    again, notes = join(a, b)
    assert not again.files
    assert "has withdrawn the same" in notes
    restore(a, ["b"])
    assert contents(a) == joined


def test_a_full_disk_at_any_point_loses_nothing(tmp_path):
    def in_use(folder):
        names = imported_files(folder) | {own.path for own in take_inventory(folder).attempts}
        return sorted((folder / name).read_bytes() for name in names - {*withdrawn(folder)})

    a, b = measured(tmp_path / "a"), measured(tmp_path / "b", 1, 86400)
    for month, folder in enumerate((a, b, b, b), 3):
        imported(folder, "telemetry", CPU.replace("-03-", f"-0{month}-"), "--system", "SYNTHETIC")
    withdraw(b, ["1"])
    join(shutil.copytree(a, tmp_path / "at_once"), b)
    expected, link = in_use(tmp_path / "at_once"), os.link
    for allowed in (2, 3, 5, 8):  # After a receipt, a withdrawal, a run, and all but one.
        folder, calls = shutil.copytree(a, tmp_path / str(allowed)), []

        def until_full(*paths, calls=calls, allowed=allowed):
            if calls.append(paths) or len(calls) > allowed:
                raise OSError(errno.ENOSPC, "No space left on device")
            link(*paths)

        with mock.patch("os.link", until_full), pytest.raises(OSError, match="No space"):
            join(folder, b)
        join(folder, b)
        assert in_use(folder) == expected
        assert len(withdrawn(folder)) == 1
        assert [own.study for own in list_imports(folder)].count("b") == 1


def test_damaged_files_and_a_running_job_are_left_out(tmp_path):
    b = copy_of_format_1(tmp_path / "b")
    patterns = "main/old*/*", "_observations/*", "_iostat/*", "_census/*", "_telemetry/*/*"
    for path in (next((b / "measurements").glob(pattern)) for pattern in patterns):
        path.chmod(0o644)
        path.write_bytes(path.read_bytes()[:40])
    os.utime(b / "measurements/_jobs/000003")
    notes = join(tmp_path / "a", b)[1]
    assert "damaged or a copy in the other study" in notes
    assert "and 1 more" in notes
    assert "1 job of the other study had not ended" in notes
    assert contents(tmp_path / "a")["damaged"] == []
    assert len(take_inventory(tmp_path / "a").jobs) == 2


def test_a_file_that_may_not_be_read_is_not_taken_for_damaged(tmp_path):
    a, b = bare(tmp_path / "a"), imported(tmp_path / "b", "iostat", iostat.recording([1, 2]))
    with mock.patch("os.access", return_value=False):  # Root may read any file.
        refused(a, b, "no permission to read")


def test_none_of_its_code_is_run(tmp_path):
    b = imported(tmp_path / "b", "pairs", RUN)
    for name in ("mine.py", "mine.smk"):
        (b / name).write_text(f"open({str(tmp_path / 'ran')!r}, 'w')\n")
    edit_config(b, custom_experiments=["mine.py"], custom_rules=["mine.smk"])
    assert "switched off" in join(tmp_path / "a", b)[1]
    run_rules(tmp_path / "a", "instances")
    assert not (tmp_path / "ran").exists()


def test_what_is_no_other_study_is_refused(tmp_path):
    a = bare(tmp_path / "a")
    refused(a, tmp_path / "nowhere", "has no config.yaml")
    refused(a, tmp_path, "has no config.yaml")
    refused(a, saved(tmp_path, "", "pack.tar.gz"), "`burstlab unpack`")
    refused(tmp_path / "pack.tar.gz", a, "is a file")
    refused(a, a, "is the other study")
    refused(a / "inside", a, "lies in it")
    with mock.patch.object(command, "new_runs", side_effect=UserError("no")):
        refused(tmp_path / "new", a, "no")
    assert not (tmp_path / "new").exists()
