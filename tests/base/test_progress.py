"""Progress, on a clock that the tests move."""

import os
import pty
import subprocess
import sys
from types import SimpleNamespace

import pytest
from typer.testing import CliRunner

from burstlab.base import progress
from burstlab.base.progress import BYTES, Pace, meter, track, track_files
from burstlab.cli.main import app
from burstlab.topics.alerts import commands
from support.studies import write_config


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=0.0)
    monkeypatch.setattr(progress, "time", SimpleNamespace(monotonic=lambda: clock.now))
    return clock


def work(clock, seconds, **options):
    for each in track(seconds, what="Reading", unit="files", **options):
        clock.now += each


def test_quick_work_is_silent(clock, capfd):
    work(clock, [0.01] * 2900)
    assert capfd.readouterr() == ("", "")


def test_a_log_gets_few_lines_with_the_true_time_left(clock, capfd):
    work(clock, [1] * 7200)
    lines = capfd.readouterr().err.splitlines()
    assert lines[0] == "burstlab: reading: 30 of 7,200 files, about 120 min left"
    assert lines[-1] == "burstlab: reading: 6,330 of 7,200 files, about 14 min left"
    assert len(lines) == 11


def test_no_time_is_given_for_uneven_units_or_without_a_total(clock, capfd):
    work(clock, [1] * 40, even=False)
    work(clock, iter([1] * 40))
    assert (
        capfd.readouterr().err == "burstlab: reading: 30 of 40 files\nburstlab: reading: 30 files\n"
    )


def test_bytes_are_sizes(clock, capfd):
    with meter("Reading", 40 << 20, BYTES) as reading:
        for _ in range(40):
            clock.now += 1
            reading.advance(1 << 20)
    assert capfd.readouterr().err == "burstlab: reading: 30 MiB of 40 MiB, about 10 s left\n"


def test_files_count_by_their_size_and_an_inner_meter_is_not_shown(clock, capfd, tmp_path):
    sizes = [1] * 40 + [300]
    for number, size in enumerate(sizes):
        with (tmp_path / f"{number:02}").open("w") as file:
            file.truncate(size << 30)
    for path in track_files(sorted(tmp_path.iterdir()), "Reading"):
        work(clock, [1] * (path.stat().st_size >> 30))
        path.unlink()
    assert capfd.readouterr().err == "burstlab: reading: 30 of 41 files, about 5 min left\n"


def test_a_crontab_that_discards_the_output_gets_no_mail(clock, capfd):
    output = os.dup(1)
    with open(os.devnull, "w") as nowhere:  # noqa: PTH123
        os.dup2(nowhere.fileno(), 1)
    try:
        work(clock, [1] * 100)
    finally:
        os.dup2(output, 1)
        os.close(output)
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize(
    ("seconds", "idle_s", "left_s"),
    [
        ([1] * 10, 0, 90),
        ([600] + [1] * 9, 0, 90),  # Starting up does not count.
        ([1] * 3, 0, None),
        ([1] * 10 + [3] * 10, 0, None),
        ([3] * 10 + [1] * 30, 0, None),
        ([1] * 10, 20, None),
    ],
)
def test_only_a_steady_pace_gives_a_forecast(seconds, idle_s, left_s):
    pace, now = Pace(), 0
    for done, each in enumerate(seconds, 1):
        pace.mark(now := now + each, done)
    assert pace.left_s(now + idle_s, 100) == left_s


def test_a_terminal_gets_one_line_and_a_pipe_keeps_its_output():
    code = (
        "from burstlab.base import progress; progress._REDRAW_S = 0\n"
        "for n in progress.track(range(3), what='[b]Reading', unit='files'): print(n)"
    )
    screen, terminal = pty.openpty()
    options = {"stdout": subprocess.PIPE, "stderr": terminal, "env": os.environ | {"TERM": "xterm"}}
    assert subprocess.run([sys.executable, "-c", code], **options).stdout == b"0\n1\n2\n"
    os.close(terminal)
    shown = os.read(screen, 1 << 16).decode()
    os.close(screen)
    assert "[b]Reading" in shown
    assert all(f"{done} of 3 files" in shown for done in range(4))
    assert shown.count("\n") == 1
    assert shown.endswith("\x1b[1A\x1b[2K")  # Up, and erase.


def test_status_alert_shows_no_progress(clock, capfd, tmp_path, monkeypatch):
    monkeypatch.setattr(commands, "alert", lambda *_: work(clock, [1] * 100) or 0)
    write_config(tmp_path)
    assert CliRunner().invoke(app, ["status", str(tmp_path), "--alert"]).exit_code == 0
    assert (clock.now, capfd.readouterr().err) == (100, "")
