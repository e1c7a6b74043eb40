"""Imports within a login node's memory, and input past the limits. All of it is made up."""

import os
import resource
import sys

import pytest

from burstlab.base.errors import UserError
from burstlab.base.textfiles.table import MOST_ROWS, parse_table
from burstlab.base.units import GIB
from burstlab.bursts.importing import rows
from burstlab.cli.main import main
from burstlab.config.server_map import read_server_map
from burstlab.topics.iostat import importing
from support.studies import burstlab
from support.user_files import GOOD, PATH, run_import, saved

LONG = "n" * 100_000
HEAD = "experiment,run,instance,node,target,bytes,start,seconds"
TOKIO = (
    "_file_system,darshan_app,darshan_start_time,darshan_nprocs,darshan_agg_perf_by_slowest_posix,"
    "darshan_total_gibs_posix,darshan_biggest_read_api_bytes,darshan_biggest_read_api_files,"
    "darshan_biggest_write_api_bytes,darshan_biggest_write_api_files,darshan_tot_opens_posix,"
    "fs_tot_open_ops,fshealth_ost_most_full_pct"
)


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["pairs", "telemetry"])
def test_a_small_file_needs_little_memory(tmp_path, kind):
    burstlab(
        *("import", kind, tmp_path / "study", saved(tmp_path, GOOD[kind]), "--timezone", "UTC"),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (GIB // 2, GIB // 2)),
        env={**os.environ, "OPENBLAS_NUM_THREADS": "1"},
    )


def test_a_want_of_memory_gets_one_message(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("burstlab.bursts.importing.pairs.read_pairs", lambda *_: bytearray(2**60))
    monkeypatch.setattr(sys, "argv", ["burstlab", "import", "pairs", f"{tmp_path}/a/study", "x"])
    monkeypatch.setattr("burstlab.cli.main.relax_gc", lambda: None)
    with pytest.raises(SystemExit, match="1"):
        main()
    (message,) = capsys.readouterr().err.splitlines()
    assert "not enough memory" in message
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("kind", "text"),
    [
        ("pairs", f"{HEAD}\ne,1,0,{LONG},t,5,1772366400,2\n"),
        ("pairs", f"{HEAD}\ne,1,0,n,t;{LONG},5,1772366400,2\n"),
        ("pairs", f"{HEAD},server\ne,1,0,n,t,5,1772366400,2,{'s;' * 50_000}\n"),
        ("pairs", f"{HEAD},setting\ne,1,0,n,t,5,1772366400,2,{LONG}\n"),
        ("ior", GOOD["ior"].replace(": POSIX", f": {LONG}")),
        ("observations", f"start,mib_per_s,probe\n1772366400,5,{LONG}\n"),
        ("observations", f"start,mib_per_s,kernel\n1772366400,5,{LONG}\n"),
        ("tokio", f"{TOKIO}\n{LONG},/bin/ior,1500000000,2048,1024,2,5,1,900,2049,10,40,80\n"),
        ("telemetry", f"time,part,opens\n1772366400,{LONG},1\n"),
        (
            "telemetry",
            f"mdt.{LONG}-MDT0000.md_stats=\nsnapshot_time 1772366400.1\nopen 3 samples [reqs]\n",
        ),
        ("iostat", GOOD["iostat"].replace("(", f"({LONG}", 1)),
        ("topology", f"node,x\n{LONG},1\n"),
        ("topology", f"node,router\nn,{LONG}\n"),
        ("topology", f"SwitchName=a Nodes={LONG}[1-900000]\n"),
        ("sacct", f"JobIDRaw|Account\n7|{LONG}\n"),
        ("projects", f"user,project\nu,{LONG}\n"),
    ],
    ids=lambda value: value if len(value) < 20 else "",
)
def test_a_long_name_is_refused_in_a_short_message(tmp_path, kind, text):
    with pytest.raises(UserError, match=r"file\.csv.*shorten .* (255|4,096) characters") as refusal:
        run_import(kind, tmp_path / "study", saved(tmp_path, text))
    assert len(str(refusal.value)) < 400
    assert not (tmp_path / "study").exists()


def test_a_long_server_in_a_map(tmp_path):
    with pytest.raises(UserError, match=r"line 2: .*255 characters"):
        read_server_map(saved(tmp_path, f"target,server\n0,{LONG}\n"), "fs")


def test_a_long_list_of_short_names_is_read(tmp_path):
    names = [f"OST{number:04x}" for number in range(2000)]
    pairs = f"{HEAD}\ne,1,0,{'n' * 255},{';'.join(names)},5,1772366400,2\n"
    run_import("pairs", tmp_path / "study", saved(tmp_path, pairs))
    run_import("topology", tmp_path / "study", saved(tmp_path, f'node,x\n"{",".join(names)}",1\n'))
    assert len(list(tmp_path.glob("study/measurements/*/*/*.h5"))) == 1


def test_too_many_rows_or_cells():
    with pytest.raises(UserError, match="more than 2,000,000 rows"):
        parse_table(PATH, "a,b\n" + "1,2\n" * (MOST_ROWS + 1), ["a"])
    wide = "a," + ",".join(f"c{number}" for number in range(1999))
    with pytest.raises(UserError, match="more than 20,000 rows, the limit for 2,000 columns"):
        parse_table(PATH, wide + "\n1" * 20_002, ["a"])


def test_limits_on_what_files_add_up_to(tmp_path, monkeypatch):
    monkeypatch.setattr(rows, "MOST_ROWS", 1)
    monkeypatch.setattr(importing, "MOST_SAMPLES", 1)
    with pytest.raises(UserError, match="rows together"):
        run_import("pairs", tmp_path / "study", *(saved(tmp_path, GOOD["pairs"], n) for n in "ab"))
    with pytest.raises(UserError, match="over 1 samples"):
        run_import("iostat", tmp_path / "study", saved(tmp_path, GOOD["iostat"]))
    routes = saved(tmp_path, "node,router\nn[1-4000],r[1-4000]\n")
    with pytest.raises(UserError, match="pairs of a node and a router"):
        run_import("topology", tmp_path / "study", routes)
