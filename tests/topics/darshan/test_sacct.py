"""What Slurm's source says of sacct's output, on SYNTHETIC files."""

import json

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from burstlab.base.errors import UserError
from burstlab.topics.darshan import owners
from burstlab.topics.darshan.cli import import_darshan, import_sacct
from burstlab.topics.darshan.importing.sacct import read_sacct
from burstlab.topics.darshan.jobs import read_jobs
from burstlab.topics.darshan.settings import Darshan
from burstlab.topics.darshan.store import Pseudonyms
from burstlab.topics.darshan.store import read_sacct as kept_sacct
from support.darshan_logs import START, write_log
from support.machine import DATA
from support.user_files import saved

CASES = DATA / "sacct"
FACTS = ("job", "project", "user", "nodes", "cores", "seconds")
HEAD = "JobID|JobIDRaw|Account|NNodes|AllocCPUS|Start|ElapsedRaw\n"
seeded = settings(
    max_examples=15, derandomize=True, deadline=None, database=None, phases=[Phase.generate]
)


def facts(path, names=FACTS):
    return [tuple(row[name] for name in names) for row in read_sacct(path, Pseudonyms())[0]]


def analysed(study):
    kept, sacct = read_jobs(study, [], Darshan())
    return kept.logs, owners.coverage(kept.logs, sacct).set_index("project")


def test_files_as_sacct_writes_them():
    first = ("9001", "geo", "ann", 2, 64, 600)
    assert facts(CASES / "sacct-format-all.txt") == [first]
    assert facts(CASES / "sacct-bar-in-job-name.txt") == [first, ("9002", "bio", "bob", 1, 8, 120)]
    assert facts(CASES / "sacct.json") == [("9001", "geo", "ann", 2, None, 600)]
    rows, remarks = read_sacct(CASES / "sacct-default-long-array-id.txt", Pseudonyms())
    assert [row["job"] for row in rows] == ["70000001"]
    assert "'70000002_10+', line 4), so those jobs are left out" in remarks[0]


def test_spaces_round_the_bars_change_nothing(tmp_path):
    text = (CASES / "sacct-bar-in-job-name.txt").read_text()
    assert facts(saved(tmp_path, text.replace("|", " | "))) == facts(saved(tmp_path, text))


def test_a_cut_account_is_no_project(tmp_path):
    text = "JobID    Account\n----- ----------\n1     climate-m+\n2        climate\n"
    assert facts(saved(tmp_path, text), ["project"]) == [(None,), ("climate",)]


@pytest.mark.parametrize(
    "zones", [["utc"], ["los-angeles"], ["los-angeles", "utc"], ["utc", "los-angeles", "utc"]]
)
def test_each_run_of_a_requeued_job_has_its_log(tmp_path, zones):
    logs = [write_log(tmp_path / f"{h}", [], 8, 77, run_s=3600, day=h / 24) for h in (0, 8, 72)]
    import_darshan(tmp_path / "s", logs, processes=1)
    import_sacct(tmp_path / "s", [CASES / f"sacct-requeued-D-{zone}.txt" for zone in zones])
    jobs, coverage = analysed(tmp_path / "s")
    assert list(jobs["project"]) == ["bio"] * 3
    assert list(coverage.loc["bio", ["core_hours", "core_hours_with_logs"]]) == [384, 384]


def test_a_zone_that_is_given(tmp_path):
    rows, _ = read_sacct(CASES / "sacct-requeued-D-los-angeles.txt", Pseudonyms(), "US/Pacific")
    assert (rows[0]["start"], rows[0]["zoned"]) == (START, True)


def test_overlapping_extracts_lose_no_run(tmp_path):
    runs = [f"7|7|a|1|1|2026-02-02T{hour:02d}:00:00|3600\n" for hour in (0, 8, 16)]
    import_sacct(
        tmp_path / "s", [saved(tmp_path, HEAD + "".join(runs[n : n + 2]), f"{n}") for n in (0, 1)]
    )
    assert len(kept_sacct(tmp_path / "s", [])) == 3


@pytest.mark.parametrize("columns", [None, slice(1, None), slice(0, 1)])
def test_a_heterogeneous_job_is_whole_also_after_a_poorer_import(tmp_path, columns):
    import_darshan(tmp_path / "s", [DATA / "darshan/darshan-het.darshan"])
    if columns:  # With only JobIDRaw, or only JobID.
        rows = [line.split("|") for line in (CASES / "sacct-het.txt").read_text().splitlines()]
        text = "".join("|".join(row[:2][columns] + row[2:]) + "\n" for row in rows)
        import_sacct(tmp_path / "s", [saved(tmp_path, text)])
    import_sacct(tmp_path / "s", [CASES / "sacct-het.txt"])
    jobs, coverage = analysed(tmp_path / "s")
    assert list(jobs["nodes"]) == [5]
    assert list(coverage.loc["", ["scheduler_jobs", "core_hours", "core_hours_with_logs"]]) == [
        1,
        12,
        12,
    ]


def test_a_bad_file_is_named_and_the_rest_go_in(tmp_path, capsys):
    late = saved(tmp_path, HEAD + "7|7|a|1|1|2126-02-02T00:00:00|1\n")
    import_sacct(tmp_path / "s", [late, CASES / "sacct.json", DATA / "ior/fpp.txt"])
    said = capsys.readouterr()
    assert "line 2: `start` is '2126-02-02T00:00:00'; that is in the future" in said.err
    assert "give it to `burstlab import ior`" in said.err
    assert "Read 1 file, skipped 2." in said.out
    assert list(kept_sacct(tmp_path / "s", [])["job"]) == ["9001"]


def test_bars_that_could_be_anywhere_are_refused(tmp_path):
    with pytest.raises(UserError, match=r"line 2: .* no telling which bars"):
        facts(saved(tmp_path, "JobID|JobName|Account|Comment\n1|a|b|c|d\n"))
    with pytest.raises(UserError, match="line 2: a cell has a line break"):
        facts(saved(tmp_path, 'User|JobID|NNodes\nann|"1\n"|2\n'))


@seeded
@given(st.lists(st.text("ab |\"'&,", max_size=8), min_size=2, max_size=2), st.booleans())
def test_free_text_changes_no_other_cell(tmp_path_factory, texts, broken):
    name, command = texts[0], texts[1] + "\nsecond line" * broken
    text = (
        "JobID|JobName|Account|NNodes|Start|SubmitLine|TotalCPU|User\n"
        f"1|{name}|geo|2|{START}|{command}|00:01|ann\n2|x|bio|1|{START}|y|00:02|bob\n"
    )
    path = saved(tmp_path_factory.getbasetemp(), text)
    assert facts(path, FACTS[:4]) == [("1", "geo", "ann", 2), ("2", "bio", "bob", 1)]


@seeded
@given(st.integers(1, 9999), st.integers(0, 10**6), st.sampled_from(["21.08", "23.02", "24.05"]))
def test_json_of_each_release(tmp_path_factory, nodes, seconds, release):
    def number(value):
        return value if release == "21.08" else {"set": True, "infinite": False, "number": value}

    ids = {"21.08": 0, "23.02": {"job_id": 8, "step_id": "0"}, "24.05": "8.0"}
    time = {"start": number(START), "elapsed": seconds}
    step = {
        "step": {"id": ids[release]},
        "nodes": {"count": 1},
        "tasks": {"count": 4},
        "time": time,
    }
    job = {
        "job_id": 8,
        "allocation_nodes": nodes,
        "het": {"job_id": 7, "job_offset": number(1)},
        "tres": {"allocated": [{"type": "energy", "count": -2}, {"type": "cpu", "count": 64}]},
        "time": time,
        "steps": [step, step | {"step": {"id": "8.batch"}}],
    }
    text = json.dumps({"jobs": [job, {"job_id": 9, "time": {"start": 0}}]})
    names = ("job", "alias", "step", "nodes", "tasks", "cores", "start", "seconds")
    path = saved(tmp_path_factory.getbasetemp(), text)
    assert facts(path, names) == [
        ("8", "7+1", "", nodes, None, 64, START, seconds),
        ("8", "7+1", "0", 1, 4, None, START, seconds),
    ]
    with pytest.raises(UserError, match="is not as `sacct --json` writes it"):
        facts(saved(path.parent, text[: seconds % len(text) or 1]))
