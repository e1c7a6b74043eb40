"""`import ior`, on what IOR 4.1 really wrote."""

import errno
import json
import shutil

import pandas as pd
import pytest

from burstlab.base.errors import UserError
from burstlab.base.units import MIB
from burstlab.bursts.importing.filing import import_sources
from burstlab.bursts.importing.ior import read_ior
from support import machine
from support.studies import burstlab, pairs_of

DATA = machine.DATA / "ior"


def imported(folder, *paths, zone="UTC"):
    return import_sources(folder / "study", read_ior(paths, "ior", zone, print))


def alone(folder, name, edit=lambda text: text):
    """The pairs of one file, with no other beside it."""
    (folder / name).write_text(edit((DATA / name).read_text()))
    return pairs_of(imported(folder, folder / name).study)


@pytest.mark.parametrize(
    ("name", "operations_per_s"),
    [
        ("fpp.txt", [364.25, 3448.20, 576.24, 1840.14, 607.97, 5903]),
        ("fpp.json", [444.8287, 6183.7239, 651.5044, 6223.2915, 400.9480, 6151.4152]),
        ("fpp.csv", [502.9858, 6254.9039, 415.5566, 3471.9263, 573.7026, 20228.7457]),
    ],
)
def test_a_summary_gives_one_row_for_all_ranks(tmp_path, name, operations_per_s):
    """With transfers of 1 MiB, IOR's IOPS are its MiB/s without opening and closing."""
    rows = alone(tmp_path, name)
    assert list(rows["direction"]) == ["write", "read"] * 3
    assert list(rows["bytes"] / MIB / rows["seconds"]) == pytest.approx(operations_per_s, rel=2e-4)
    described = rows[["bytes", "writers", "rank", "target", "direct"]].drop_duplicates()
    assert described.values.tolist() == [[32 * MIB, 2, -1, "", False]]
    assert rows["node"].isna().all()
    # The CSV does not say whether there was an fsync, and one node reads its own cache.
    assert list(rows["cached"]) == [name == "fpp.csv", True] * 3


@pytest.mark.parametrize(
    "names", [["fpp.txt"], ["fpp.ranks.csv"], ["fpp.ranks.csv", "fpp.txt"]], ids=" ".join
)
def test_per_rank_times_join_their_summary(tmp_path, names):
    outcome = imported(tmp_path, *(DATA / name for name in names), zone="Europe/Berlin")
    rows = pairs_of(outcome.study)
    assert list(rows["seconds"]) == pytest.approx(
        list(pd.read_csv(DATA / "fpp.ranks.csv")["runtime"])
    )
    assert (set(rows["bytes"]), rows["start"][0]) == ({16 * MIB}, "2026-12-25T07:43:35.000000Z")
    assert imported(tmp_path, DATA / "fpp.txt", zone="Europe/Berlin").added == []


def test_a_failed_fsync_is_a_failed_write_although_ior_was_content(tmp_path, capsys):
    rows = pairs_of(imported(tmp_path, DATA / "fault-eio.ranks.csv").study)
    assert list(rows["status"]) == ["failed"]
    assert "fault-eio.txt, line 35: kept as a failed write" in capsys.readouterr().out


def test_a_stonewall_gives_the_bytes_moved_and_no_bytes_per_rank(tmp_path):
    rows = pairs_of(imported(tmp_path, DATA / "fault-stonewall.txt").study)
    assert rows[["bytes", "rank"]].values.tolist() == [[(32 + 5) * MIB, -1]]


def test_a_stonewall_shows_without_its_warning_too(tmp_path):
    rows = alone(tmp_path, "fpp.json", lambda text: text.replace("444.3766", "222.1883"))
    assert list(rows["bytes"][:2] / MIB) == pytest.approx([16, 32], rel=0.001)


def test_running_out_of_space_is_kept_as_such(tmp_path):
    rows = pairs_of(imported(tmp_path, DATA / "fault-enospc.txt").study)
    assert rows[["status", "errno"]].values.tolist() == [["failed", errno.ENOSPC]]


def test_a_rank_file_alone_comes_with_a_warning(tmp_path, capsys):
    rows = alone(tmp_path, "shared.ranks.csv")
    assert (len(rows), set(rows["bytes"])) == (12, {16 * MIB})
    assert "a failed fsync or a stonewall cannot be seen" in capsys.readouterr().out


def test_a_rank_file_from_another_run_is_not_used(tmp_path, capsys):
    shutil.copy(DATA / "shared.ranks.csv", tmp_path / "fpp.ranks.csv")
    assert set(alone(tmp_path, "fpp.txt")["rank"]) == {-1}
    assert "is from another run" in capsys.readouterr().out


def test_json_with_stray_lines_and_no_end(tmp_path):
    def damaged(text):
        text = text.replace(
            '"Results": [', '"Results": [\nsrun: a remark\nWARNING: fsync(9) failed'
        )
        return text.partition('"summary"')[0].rstrip(" \n,]}")

    assert list(alone(tmp_path, "fpp.json", damaged)["status"]) == ["failed"] + ["ok"] * 5


def test_other_programs_lines_change_nothing(tmp_path):
    def noisy(text):
        text = text.replace("\nwrite     575", "\nwrite done\nslurmstepd: hello write     575")
        text = text.replace("Results:", "UCX  ERROR open(/dev/xpmem) failed\nResults:")
        return "".join(f"0: {line}\n" for line in text.splitlines())

    assert list(alone(tmp_path, "fpp.txt", noisy)["status"]) == ["ok"] * 6


def test_a_failure_appended_to_the_output_still_fails_the_write(tmp_path):
    warning = "WARNING: fsync(25) failed\n"
    rows = alone(tmp_path, "fault-eio.txt", lambda text: text.replace(warning, "") + warning)
    assert list(rows["status"]) == ["failed"]


def test_one_file_under_two_spellings_is_read_once(tmp_path):
    outcome = imported(tmp_path, DATA / "fault-eio.txt", DATA / "../ior/fault-eio.ranks.csv")
    assert list(pairs_of(outcome.study)["status"]) == ["failed"]


def test_a_job_log_with_two_starts_of_ior_and_no_fsync(tmp_path):
    def log(text):
        return (
            f"Loading modules\n{text}done\n{(DATA / 'shared.txt').read_text().replace(' -e', '')}"
        )

    writes = alone(tmp_path, "fpp.txt", log).query("direction == 'write'")
    assert sorted(writes.groupby("job")[["shared", "cached"]].all().values.tolist()) == [
        [False, False],
        [True, True],
    ]


@pytest.mark.parametrize(
    ("name", "edit", "message"),
    [
        ("fpp.txt", lambda text: text.partition("0.087853")[0], "line 35: this result is cut"),
        ("fpp.txt", lambda text: text.partition("Results")[0], "holds no result of IOR"),
        ("fpp.json", lambda text: text.partition('"wrRdTime')[0], "line 81: this result is cut"),
        ("fpp.ranks.csv", lambda text: text.replace("write,0", "write,1"), "line 2: `rank` is '1'"),
        ("fault-enospc.ranks.csv", str, "IOR stopped before any result"),
    ],
)
def test_a_mistake_is_named(tmp_path, name, edit, message):
    with pytest.raises(UserError, match=f"{name}.*{message}"):
        alone(tmp_path, name, edit)
    assert not (tmp_path / "study").exists()


@pytest.mark.slow
def test_a_whole_folder_to_a_report(tmp_path):
    assert "in 8 runs" in burstlab("import", "ior", tmp_path, *sorted(DATA.iterdir())).stdout
    burstlab("analyse", tmp_path)
    instances = pd.read_csv(tmp_path / "results/tables/instances.csv")
    assert (len(instances), set(instances["writers"])) == (5 * 6 + 3, {2})
    (stonewalled,) = instances.query("bytes == 37 * 2**20").itertuples()
    assert stonewalled.aggregate_bytes_per_s / MIB == pytest.approx(34.59, abs=0.02)
    assert pd.isna(stonewalled.gain_drop_all)
    findings = json.loads((tmp_path / "results/findings.json").read_text())
    assert {finding["verdict"] for finding in findings.values()} == {"unknown"}
    assert pd.read_csv(tmp_path / "results/tables/components.csv").empty
