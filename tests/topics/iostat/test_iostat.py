"""iostat recordings: captured, synthetic, and one made here."""

import mmap
import os
import signal
import subprocess
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest

from burstlab.base.errors import UserError
from burstlab.base.units import KIB, MIB
from burstlab.topics.iostat.choice import choose
from burstlab.topics.iostat.importing import Options, read_iostat
from burstlab.topics.iostat.kept import kept_files
from burstlab.topics.iostat.section import describe
from support import machine
from support.iostat import START, add, analysed, recording
from support.machine import lacking, need_program, need_root
from support.studies import burstlab, wait_until

DATA = machine.DATA / "iostat"
BANNER = "Linux 3.10.0 (oss1) \t03/14/2026 \t_x86_64_\t(8 CPU)\n\n"
C_LOCALE = "%m/%d/%y %H:%M:%S"


@pytest.fixture
def study(tmp_path):
    return tmp_path / "study"


def later(minutes):
    return START + timedelta(minutes=minutes)


def whole(study, **settings):
    return analysed(study, **settings)["device_summary"].iloc[0]


def written(study, **settings):
    """KiB/s in each step."""
    return list(analysed(study, **settings)["device_throughput"]["write_bytes_per_s"] / KIB)


def said(study, **settings):
    section = describe(analysed(study, **settings))
    return " ".join(section["statements"] + section["remarks"])


def test_captured_text_without_its_report_since_boot(study):
    add(study, (DATA / "iostat-12.6-xk.txt").read_text())
    summary = whole(study)
    assert (summary["read_bytes"], summary["written_bytes"]) == (12 * KIB, 1916 * KIB)
    assert summary["start"].startswith("2026-12-25T08:50:43")


def test_captured_json_has_no_times_and_asks_for_them(study):
    text = (DATA / "iostat-12.6.json").read_text()
    with pytest.raises(UserError, match=r"no times; give --start .* and --interval"):
        add(study, text)
    assert not study.exists()
    add(study, text, start="2026-12-25T08:00:00Z", interval="2")
    summary = whole(study)
    assert (summary["read_bytes"], summary["written_bytes"]) == (2 * 672 * KIB, 2 * 60 * KIB)
    assert summary["read_share"] == pytest.approx(672 / 732)


@pytest.mark.parametrize(
    "block",
    [
        "Device: rrqm/s rsec/s wsec/s\nsdb 0.00 1024.00 3072.00",
        "Device r/s rMB/s wMB/s\nsdb 1,00 0,50 1,50",
        "Device: tps Blk_read/s Blk_wrtn/s Blk_read Blk_wrtn\nsdb 1 1024 3072 61440 184320",
        "Device tps MB_read/s MB_wrtn/s MB_read MB_wrtn\nsdb 1 0.50 1.50 29 89",
        "tps kB_read/s kB_wrtn/s kB_read kB_wrtn Device\n1.00 512.0k 1.5M 30.0M 90.0M sdb",
        "r/s rkB/s Device\n1 512 sdb\n\nw/s wkB/s Device\n1 1536 sdb\n\nf/s %util Device\n0 9 sdb",
        "Device: rkB/s wkB/s\nvg_with_a_long_name-ost0\n      512.00 1536.00",
        "Device rkB/s wkB/s\n\x1b[32;22msdb \x1b[0m\x1b[34;1m 512.00\x1b[0m 1536.00",
        "Device rkB/s wkB/s\nsdb 512 1536\niostat: a warning\n\navg-cpu: %user %nice\n 1.0 2.0",
    ],
)
def test_columns_by_name_and_unit(study, block):
    add(study, BANNER + "".join(f"03/14/2026 12:0{n}:00 PM\n{block}\n\n" for n in (0, 1)))
    summary = whole(study)
    # Where the first report's totals show that it lasted a minute, it is not since boot.
    minutes = 2 if "Blk_read" in block else 1
    assert (summary["read_bytes"], summary["written_bytes"]) == (
        minutes * 30 * MIB,
        minutes * 90 * MIB,
    )


@pytest.mark.parametrize(
    "stamp",
    [
        C_LOCALE,
        "%m/%d/%Y %I:%M:%S %p",
        "%d/%m/%y %H:%M:%S",
        "%d.%m.%Y %H:%M:%S",
        "%Y-%m-%d %H.%M.%S",
        "%Y年%m月%d日 %H時%M分%S秒",
        "%Y-%m-%dT%H:%M:%S%z",
    ],
)
def test_dates_of_many_locales(study, stamp):
    add(study, recording([5], stamp=stamp, zone=ZoneInfo("Asia/Tokyo")), timezone="Asia/Tokyo")
    assert whole(study)["start"].startswith("2026-03-14T12:00:00")


def test_an_ambiguous_date_is_refused_unless_midnight_settles_it(study):
    noon = recording([5], start=datetime(2026, 3, 4, 12, tzinfo=UTC), stamp=C_LOCALE)
    with pytest.raises(UserError, match=r"line 9: .* 2026-03-04 or 2026-04-03; give --date-order"):
        add(study, noon)
    add(study, recording([5, 5], start=datetime(2026, 3, 4, 23, 59, tzinfo=UTC), stamp=C_LOCALE))
    assert whole(study)["start"].startswith("2026-03-04")
    add(study, noon, date_order="dmy")
    assert whole(study)["end"].startswith("2026-04-03")


def test_the_hour_that_autumn_repeats_and_a_corrected_zone(study, capsys):
    night, berlin = datetime(2026, 10, 24, 23, tzinfo=UTC), ZoneInfo("Europe/Berlin")
    text = recording(range(24), start=night, interval=600, stamp=C_LOCALE, zone=berlin)
    add(study, text)
    assert "the clock goes back" in capsys.readouterr().err
    add(study, text, timezone="Europe/Berlin")
    assert "in place of its earlier reading" in capsys.readouterr().out
    assert written(study) == list(range(24))
    assert whole(study)["start"].startswith("2026-10-24T23:00")


def test_importing_again_adds_nothing_and_a_grown_file_counts_once(study):
    add(study, recording([1, 2]), recording([1, 2]))
    add(study, recording([1, 2]))
    assert len(kept_files(study)) == 1
    add(study, recording([1, 2, 3]))
    assert written(study) == [1, 2, 3]
    assert len(analysed(study)["device_files"]) == 1


def test_a_damaged_copy_is_named_and_a_new_import_mends_it(study):
    add(study, recording([1, 2]), recording([5, 5], host="oss2"))
    path = study / analysed(study)["device_files"].set_index("server").at["oss2", "path"]
    path.chmod(0o644)
    path.write_bytes(path.read_bytes()[:200])
    assert path.name in said(study)
    assert written(study) == [1, 2]
    add(study, recording([5, 5], host="oss2"))
    assert path.name not in said(study)
    assert written(study) == [6, 7]


def test_text_that_is_cut_anywhere_never_gives_a_wrong_rate(tmp_path):
    text = recording([{"sdb": (0, 100), "sdc": (0, 1000)}] * 3)
    for cut in range(text.rindex("2026-"), len(text)):
        (tmp_path / "log").write_text(text[:cut])
        (log,) = read_iostat(tmp_path / "log", Options(), print)
        rates = list(log.samples.moved.sum(axis=(1, 2)) / 60 / KIB)
        assert rates in ([1100] * 2, [1100] * 3), text[:cut]


def test_json_that_is_cut_off_or_has_decimal_commas(study, capsys):
    disk = '{"disk_device": "sdb", "rkB/s": 0,00, "wkB/s": 6,98}'
    reports = [f'{{\n"timestamp": "17734896{n}0",\n"disk": [\n{disk}\n]\n}},\n' for n in range(4)]
    text = '{"sysstat": {"hosts": [{"nodename": "oss1", "statistics": [\n' + "".join(reports)
    add(study, text[:-30])
    assert "incomplete report at line 20" in capsys.readouterr().err
    assert written(study) == pytest.approx([6.98] * 2, abs=1e-3)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "holds no device report"),
        ("a,b\n1,2\n", "holds no device report"),
        (BANNER + "Device tps kB/s\nsdb 1 2\n\n", "line 3: no columns give"),
        (BANNER + "1773489600\nDevice rkB/s wkB/s\nsdb 1 2\n\n", "average since boot"),
        (recording([1]).partition("\n")[2], "give --server"),
        (recording([1], stamp="") * 2, "started again"),
        (recording([1]).replace("03-14T", "13-34T"), "is no time"),
    ],
)
def test_a_bad_file_changes_nothing(study, text, message):
    with pytest.raises(UserError, match=f"iostat0.log.*{message}"):
        add(study, text)
    assert not study.exists()


@pytest.mark.parametrize(
    ("devices", "counted"),
    [
        ("sda sda1 sdaa sdaa2 sdb3", "sda sdaa sdb3"),
        ("nvme0n1 nvme0n1p1 nvme0n10 md0 dm-1 loop0 zram0 all", "nvme0n1 nvme0n10"),
        ("nvme0n1 nvme0c0n1 nvme0c1n1 nvme0n1p1 nvme1n1", "nvme0c0n1 nvme0c1n1 nvme1n1"),
        ("dm-1 dm-10 md1 md12 md1p1 sr0", "dm-1 dm-10 md1 md12"),
        ("mpatha mpatha1 mpathb mpathb-part1 mpathp mpathpp1", "mpatha mpathb mpathp"),
        ("vg-data vg-data2", "vg-data vg-data2"),
        ("loop1 loop10 ram0", "loop1 loop10"),
    ],
)
def test_each_byte_counts_in_one_layer(devices, counted):
    assert choose("oss1", devices.split()).counted == counted.split()


def test_the_choice_of_devices_is_a_setting(study):
    add(study, recording([{"sda": (0, 1), "sdb": (0, 50), "sdc": (0, 50), "dm-0": (0, 100)}]))
    assert written(study) == [101]
    assert written(study, exclude="sda") == written(study, include="oss1:dm-*") == [100]
    assert "No device is counted" in said(study, include="none")
    assert "busier" not in said(study)
    add(study, recording([{"sda": (0, 1), "dm-0": (0, 100)}], host="oss2"))
    assert "busier than all the disks recorded on its server: oss2:dm-0" in said(study)


def test_overlapping_recordings_count_each_device_once(study):
    add(
        study,
        recording([10] * 4),
        recording([10] * 8, start=later(2.5), interval=30),
        recording([{"dm-0": (0, 10)}] * 7),
        recording([{"sdc": (0, 1)}] * 2),
    )
    assert written(study) == [11, 11, 10, 10, 10, 10, 10]


def test_servers_out_of_phase_keep_their_bytes(study):
    add(study, recording([0, 60, 0]), recording([0, 120, 0], host="oss2", start=later(0.5)))
    assert written(study) == [0, 120, 60, 0]
    assert whole(study)["written_bytes"] == 180 * 60 * KIB


def test_a_missing_server_is_not_idleness(study):
    add(study, recording([1] * 6), recording([100] * 3, host="=oss2", start=later(1)))
    tables = analysed(study)
    assert list(tables["device_throughput"]["counted"]) == [False, True, True, True, False, False]
    assert tables["idle_periods"].empty
    assert list(tables["device_gaps"]["seconds"]) == [60, 120]
    assert "Recorded least: =oss2 (50 %)" in said(study)
    assert "idle time overstated" in said(study, least_servers=0.5)


def test_servers_that_were_never_recorded_together_give_no_answer(study):
    add(study, recording([1]), recording([1], host="oss2", start=later(9)))
    assert "throughput and idle time are unknown" in said(study)


def test_idle_periods_by_length_end_at_gaps(study):
    first = [1000, 49, 1000, *[0] * 5, 50, *[10] * 6]
    add(study, recording(first) + recording([*[0] * 61, 1000], start=later(30)))
    tables = analysed(study)
    periods, summary = tables["idle_periods"], tables["device_summary"].iloc[0]
    assert list(periods["seconds"] / 60) == [1, 5, 6, 61]
    assert list(periods["at_least"]) == [False, False, True, True]
    assert list(tables["idle_lengths"]["periods"]) == [1, 1, 1, 0, 0, 0, 0, 0, 1]
    assert (summary["unrecorded_s"], summary["counted_s"]) == (15 * 60, 77 * 60)
    assert summary["idle_share"] == pytest.approx(73 / 77)
    assert summary["still_share"] == pytest.approx(66 / 77)
    rates = tables["device_distribution"].set_index("share_of_time")["total_bytes_per_s"] / KIB
    assert list(rates[[0.5, 0.9, 1]]) == [0, 10, 1000]
    assert whole(study, peak="1GiB/s")["idle_share"] == 1


def test_rounded_times_make_no_gaps_and_missing_reports_do(study):
    add(study, recording([8] * 7, times=[0, 1, 3, 3, 4, 5, 60, 61]))
    summary = whole(study)
    assert (summary["written_bytes"], summary["highest_bytes_per_s"]) == (7 * 8 * KIB, 8 * KIB)
    assert summary["unrecorded_s"] == 54


def test_a_wrapped_counter_is_a_gap_and_an_unlisted_device_is_still(study):
    add(study, recording([5, 1.8e16, {}, 5]))
    assert written(study) == [5, 0, 5]
    assert whole(study)["unrecorded_s"] == 60


def test_keep_first_for_recordings_made_with_y(study):
    add(study, recording([5]), keep_first=True)
    assert written(study) == [9999, 5]


@pytest.fixture
def own_device(tmp_path):
    """Nothing else writes to it."""
    need_root("to set up a loop device")
    with (tmp_path / "disk").open("wb") as file:
        file.truncate(32 * MIB)
    command = [need_program("losetup"), "--find", "--show", tmp_path / "disk"]
    if (done := subprocess.run(command, capture_output=True, text=True)).returncode:
        lacking("a loop device")
    yield Path(done.stdout.strip())
    subprocess.run(["losetup", "--detach", done.stdout.strip()], check=True)


def burst(device, size):
    descriptor = os.open(device, os.O_WRONLY | os.O_DIRECT)
    with mmap.mmap(-1, size) as buffer:
        assert os.write(descriptor, buffer) == size
    os.close(descriptor)


@pytest.mark.slow
def test_a_real_burst_pause_and_burst(own_device, tmp_path):
    forms = {"totals": ["-k"], "extended": ["-xk"], "killed_json": ["-k", "-o", "JSON"]}
    environment, recorders = {**os.environ, "LC_ALL": "C", "S_TIME_FORMAT": "ISO"}, {}

    def wait_for_reports(more):
        def reports():
            return min((tmp_path / name).read_text().count(own_device.name) for name in forms)

        wanted = reports() + more
        wait_until(lambda: reports() >= wanted, "iostat's reports")

    try:
        for name, flags in forms.items():
            with (tmp_path / name).open("w") as file:
                command = [need_program("iostat"), "-dt", *flags, own_device.name, "1"]
                recorders[name] = subprocess.Popen(command, stdout=file, env=environment)
        wait_for_reports(2)
        burst(own_device, 16 * MIB)
        began = time.monotonic()
        time.sleep(5)
        pause_s = time.monotonic() - began
        burst(own_device, 24 * MIB)
        wait_for_reports(2)
    finally:
        for recorder in recorders.values():
            recorder.send_signal(signal.SIGKILL)
            recorder.wait()
    for name in forms:
        study = tmp_path / f"study-{name}"
        add(study, (tmp_path / name).read_text())
        tables = analysed(study)
        # Without totals, bytes are a rate times an interval that a busy machine stretches.
        slack = 0.25 if name == "extended" else 1e-9
        assert tables["device_summary"].at[0, "written_bytes"] == pytest.approx(40 * MIB, slack)
        assert tables["idle_periods"]["seconds"].max() == pytest.approx(pause_s - 1, abs=1.5)


def test_an_excluded_device_takes_its_paths_along():
    devices = ["nvme0n1", "nvme0c0n1", "nvme1n1"]
    assert choose("oss1", devices, exclude=["nvme0n1"]).counted == ["nvme1n1"]


@pytest.mark.slow
def test_a_name_that_the_terminal_cannot_show_is_escaped(tmp_path):
    recording = DATA / "iostat-12.6.json"
    options = ("--server", "zoë", "--start", "2026-01-01T00:00:00Z", "--interval", "1s")
    ascii_only = os.environ | {"PYTHONIOENCODING": "ascii"}
    done = burstlab("import", "iostat", tmp_path / "study", recording, *options, env=ascii_only)
    assert "zo\\xeb" in done.stdout
