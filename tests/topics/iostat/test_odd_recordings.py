"""What sysstat's source says of iostat's output."""

import json
from dataclasses import replace
from datetime import timedelta

import pytest

from burstlab.base.errors import UserError
from burstlab.base.units import MIB
from burstlab.topics.iostat import store
from burstlab.topics.iostat.cli import import_iostat
from burstlab.topics.iostat.importing import Options, read_iostat
from burstlab.topics.iostat.json_units import Evidence
from burstlab.topics.iostat.kept import kept_files
from support.iostat import START, add, recording
from support.machine import DATA
from support.user_files import saved

KB, MB = (DATA / f"iostat/iostat-12.2.0-{unit}.json" for unit in "km")


def written_mib(path, **options):
    (log,) = read_iostat(path, Options(**options), print)
    return log.samples.moved[..., 1].sum() / MIB


def in_force(study):
    return store.in_force([study / name for name in kept_files(study)])[0]


def test_sectors_under_the_keys_for_kb_and_mb():
    assert written_mib(MB) == written_mib(KB, sectors=True) == pytest.approx(40.07, abs=0.01)
    with pytest.raises(UserError, match="give --sysstat"):
        written_mib(KB)


@pytest.mark.parametrize(
    ("kernel", "disks", "sectors"),
    [
        ("6.1", [{"dkB/s": 0, "w/s": 10, "wareq-sz": 64, "wkB/s": 1280}], True),
        ("6.1", [{"dMB/s": 0, "w/s": 10, "wareq-sz": 64, "wMB/s": 1280}], True),
        ("5.4", [{"dkB/s": 0, "w/s": 10, "wareq-sz": 64, "wkB/s": 640}], False),
        ("5.4", [{"dMB/s": 0, "w/s": 10, "wareq-sz": 64, "wMB/s": 0.62}], False),
        (
            "6.1",
            [{"dkB/s": 0, "w/s": 10, "wareq-sz": 64, "wkB/s": kb} for kb in (640, 1e17)],
            False,
        ),
        ("5.4", [{"kB_wrtn/s": 8, "kB_wrtn": 8}] * 9, False),
        ("5.4", [{"kB_dscd/s": 0, "kB_wrtn/s": 1, "kB_wrtn": 4 * n} for n in range(9)], False),
        ("6.1", [{"kB_dscd/s": 0, "kB_wrtn/s": 1, "kB_wrtn": 8 * n} for n in range(9)], None),
        ("5.4", [{"kB_dscd/s": 0, "kB_wrtn/s": 1, "kB_wrtn": 1024}] * 9, None),
        ("5.14.0-70.el9", [{"kB_dscd/s": 0, "kB_wrtn/s": 1, "kB_wrtn": 1024}] * 9, False),
        ("5.4", [{"MB_dscd/s": 0, "MB_wrtn/s": 5, "tps": 80}], False),
        ("5.4", [{"MB_dscd/s": 0, "MB_wrtn/s": 640, "tps": 80}], None),
    ],
)
def test_what_a_recording_shows_of_its_unit(kernel, disks, sectors):
    evidence = Evidence(kernel)
    for disk in disks:
        evidence.add(disk)
    assert evidence.in_sectors() is sectors


def test_an_earlier_reading_is_named_and_replaced(tmp_path):
    import_iostat(study := tmp_path / "s", [KB], sysstat="12.5.2")
    ((path, header),) = in_force(study).items()
    samples, older = store.read_samples(path), replace(header, json_units=None, samples_digest="")
    path.unlink()
    store.save(study, path.name.rpartition("-")[0], older, samples)
    assert [header.import_again for header in in_force(study).values()] == [True]
    import_iostat(study, [KB], sysstat="12.2.0")
    ((path, header),) = in_force(study).items()
    assert not header.import_again
    assert store.read_samples(path).moved[..., 1].sum() == 82056 * 512


@pytest.mark.parametrize("prefix", ["[{}]", "[2026-03-14 {}.123] ", "Mar 14 {} "])
def test_a_clock_before_each_line(tmp_path, prefix):
    lines = (DATA / "iostat/iostat-clock-prefix.txt").read_text().splitlines(keepends=True)
    text = "".join(prefix.format(line[1:9]) + line[10:] for line in lines)
    assert written_mib(saved(tmp_path, text)) == 50


def test_another_prefix_is_named(tmp_path):
    text = "".join(f"oss1: {line}\n" for line in recording([1, 2]).splitlines())
    with pytest.raises(UserError, match="has 'oss1: ' before iostat's own text"):
        written_mib(saved(tmp_path, text))


def test_a_batch_with_a_bad_file_and_two_spellings_of_a_server(tmp_path, capsys):
    days = {"oss1": 0, "OSS1": 1, "oss2": 36500}
    texts = [recording([1, 2], host, START + timedelta(day)) for host, day in days.items()]
    add(tmp_path / "s", *texts, json.dumps({}))
    said = capsys.readouterr()
    assert "iostat2.log: its times are in the future" in said.err
    assert said.out.splitlines()[-2] == "Read 2 files, skipped 2."
    assert [header.server for header in in_force(tmp_path / "s").values()] == ["oss1"] * 2
