"""What makes two probes of an imported history, and what does not. The files are synthetic."""

import pytest

from burstlab.base.errors import UserError
from burstlab.base.units import GIB
from burstlab.cli.withdraw import withdraw
from burstlab.design.creation import create_bare
from burstlab.topics.history.cli import import_observations
from burstlab.topics.history.kept import kept_files
from burstlab.topics.history.read import read_history
from burstlab.topics.history.store import encode, read_kept, save
from support.machine import DATA
from support.user_files import saved

ACCESS = DATA / "tables/history-access-column.csv"


def kept(study):
    return read_kept(study, kept_files(study, "*")).rows


def added(study, *paths):
    import_observations(study, list(paths), None, False)
    return kept(study)


def keep_as_released(study, path, **columns):
    """Keep a file's rows as the earlier release read them: with these columns in their place."""
    rows = read_history(path, "UTC", print).rows.drop(columns=["synthetic", "line"])
    create_bare(study, "fs")
    content = encode(rows.assign(system="fs", **columns), [{"file": path.name, "sha256": ""}])
    save(study, "imported", [], content)


@pytest.mark.parametrize(
    ("heading", "cell", "rate"),
    [
        ("Write (GB/s)", "100", 100e9),
        ("Write (GiB/s)", "100", 100 * GIB),
        ("mb_per_s", "2.5", 2.5e6),
        ("bandwidth", "100 GB/s", 100e9),
        ("bandwidth", "100 GiB/s", 100 * GIB),
    ],
)
def test_a_gigabyte_is_decimal(tmp_path, heading, cell, rate):
    path = saved(tmp_path, f"start,{heading}\n1772366400,{cell}\n")
    assert list(read_history(path, "UTC", print).rows["bytes_per_s"]) == [rate]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("start,Write (Gb/s)\n1772366400,100", "may mean bits"),
        ("start,gib_per_s\n1772366400,107374182400", "no storage delivers"),
        ("start,gib_per_s\n2126-03-01,100", "in the future"),
    ],
)
def test_what_cannot_be_a_bandwidth(tmp_path, text, message):
    with pytest.raises(UserError, match=message):
        read_history(saved(tmp_path, text), "UTC", print)


def test_gigabytes_that_were_misread_can_be_imported_again(tmp_path):
    study, path = tmp_path / "study", saved(tmp_path, "start,Write (GB/s)\n1772366400,100\n")
    keep_as_released(study, path, bytes_per_s=100.0 * GIB)
    with pytest.raises(UserError, match=r"burstlab withdraw \S+ file.csv` and import them again"):
        added(study, path)
    withdraw(study, ["file.csv"])
    assert list(added(study, path)["bytes_per_s"]) == [100e9]


def test_iors_own_headings_tell_probes_apart(tmp_path, capsys):
    sizes = added(tmp_path, ACCESS).groupby(["probe", "processes"]).size()
    assert sizes.to_dict() == {("read", 32): 3, ("write", 1): 3, ("write", 32): 3}
    assert "9 observations of 3 probes" in capsys.readouterr().out


def test_so_they_do_in_what_was_kept_and_nothing_counts_twice(tmp_path):
    as_text = {"access": ["write", "read", "write"] * 3, "nproc": ["32", "32", "1"] * 3}
    keep_as_released(tmp_path, ACCESS, probe="benchmark", processes=None, **as_text)
    assert list(kept(tmp_path)["probe"]) == as_text["access"]
    assert len(added(tmp_path, ACCESS)) == 9


def test_another_spelling_is_the_same_probe(tmp_path):
    later = saved(tmp_path, "system,probe,start,mib_per_s\nScratch,IOR  Write,2026-03-04,4030\n")
    added(tmp_path / "study", DATA / "tables/history-name-spelling.csv")
    sizes = added(tmp_path / "study", later).groupby(["system", "probe"]).size()
    assert sizes.to_dict() == {("scratch", "ior write"): 4}


@pytest.mark.parametrize("takes_turns", [True, False])
def test_a_column_that_splits_a_probe_is_pointed_out(tmp_path, capsys, takes_turns):
    """One that changes once is provenance, and what it explains is a shift."""
    kinds = [day % 2 if takes_turns else day // 10 for day in range(20)]
    rows = [f"2026-03-{day + 1:02d},{100 + 300 * n + day},{n}" for day, n in enumerate(kinds)]
    added(tmp_path / "study", saved(tmp_path, "\n".join(["start,mib_per_s,layout", *rows])))
    assert ("bandwidth follows layout" in capsys.readouterr().err) == takes_turns


def test_a_bad_history_is_skipped(tmp_path, capsys):
    assert len(added(tmp_path / "study", saved(tmp_path, "start,mib_per_s\nsoon,1"), ACCESS)) == 9
    out, err = capsys.readouterr()
    assert "Read 1 file, skipped 1." in out
    assert "file.csv, line 2" in err
