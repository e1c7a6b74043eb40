"""Files as people save them, through each reader, on made-up content."""

import gzip
import lzma
import shutil
from datetime import datetime
from pathlib import Path

import pytest

from burstlab.base.errors import UserError
from burstlab.base.textfiles.rows import parse_rows
from burstlab.base.textfiles.table import parse_table
from burstlab.base.textfiles.text import MOST_BYTES, read_log, read_text
from burstlab.bursts.importing.ior_output import parse_results
from burstlab.bursts.importing.pairs import read_pairs
from burstlab.cli import imports as commands
from burstlab.config.server_map import read_server_map
from burstlab.design.creation import PRESETS
from burstlab.design.study import Study
from burstlab.ledger.scan import take_inventory
from burstlab.machine.topology.model import parse_topology
from burstlab.telemetry.readers.detect import read_telemetry
from burstlab.telemetry.readers.reading import Reading
from burstlab.topics.darshan.importing.projects import read_map
from burstlab.topics.darshan.importing.sacct import read_sacct
from burstlab.topics.darshan.store import Pseudonyms
from burstlab.topics.iostat.importing import Options, read_iostat
from support import machine
from support.user_files import GOOD, PAIRS, PATH, run_import, saved

DATA = machine.DATA
QUICK = (PRESETS / "quick.yaml").read_text()


def column(cells, separator=";", beside=""):
    """A table with these cells under `v`."""
    rows = [f'a{separator}"{cell}"{separator}"{beside}"\n' for cell in cells]
    return parse_table(PATH, separator.join("kvw") + "\n" + "".join(rows), ["v"])


def with_pandas(text):
    table = parse_table(PATH, text, ["node"])
    return dict(zip(table.cells.index, table.text("node") + table.text("x"), strict=True))


def without_pandas(text):
    rows = parse_rows(PATH, text, ["node"], {})
    return {line: row["node"] + row["x"] for line, row in rows.items()}


@pytest.mark.parametrize("read", [with_pandas, without_pandas])
@pytest.mark.parametrize(
    ("text", "lines"),
    [
        ("sep=^\nnode^x\na^1\nb^2\n", (3, 4)),
        ("Node map\nnode,x\na,1\nb,2\n", (3, 4)),
        ("The node map\nnode x\na 1\nb 2\n", (3, 4)),
        ("Node;2026-03-01\n;\nNode;X\na;1\nNODE;x\nb;2\n", (4, 6)),
        ("# node,x\na,1\n#node,x\nb,2", (2, 4)),
        ("```\n| node | x |\n|---|:---|\n| a | 1 |\n| b | 2 |\n```\n", (4, 5)),
        ('node,x,note\na,1,"two\nlines"\nb,2,\n', (2, 4)),
        ("node,x,rack\na,1,r\nb,2,r\nTotal,3,\n", (2, 3)),
    ],
)
def test_what_stands_around_the_rows(read, text, lines):
    assert read(text) == dict(zip(lines, ("a1", "b2"), strict=True))


@pytest.mark.parametrize("read", [with_pandas, without_pandas])
@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a1,1\nnode,x\nz1,2\n", "line 1: this looks like a row, but the header is on line 2"),
        ("node,x\na,b\nx,node\nc,d\n", "line 3: the columns change here"),
        ('node,x\n"a,1\nb,2\nc",3\n', "line 2: a quotation mark opens here"),
        ("node,x\n\n#a,1\n", "line 3: it begins with #"),
        ("node," + ",".join(f"c{n}" for n in range(2000)), "over 2,000 columns"),
        ("title\n" * 100 + "node,x\na,1\n", "in its first 100 lines"),
    ],
    ids=range(6),
)
def test_rows_are_never_lost_silently(read, text, message):
    with pytest.raises(UserError, match=message):
        read(text)


def test_a_row_that_is_only_named_total_stays():
    assert with_pandas("node,x,y\na,1,\ntotal,2,\n") == {2: "a1", 3: "total2"}


@pytest.mark.parametrize(
    ("cells", "separator", "beside", "expected"),
    [
        (["1,250"], ";", "", [1.25]),
        (["1.250"], ",", "", [1.25]),
        (["1.250"], ";", "0.5", [1.25]),
        (["1,250"], "\t", "0,5", [1.25]),
        (["1,250", "0,5"], ",", "", [1.25, 0.5]),
        (["1,250", "41,230.5"], ",", "", [1250, 41230.5]),
        (["1.250", "41.230,5"], ";", "", [1250, 41230.5]),
        (["41\xa0230,5", "1'234.5", "1,5E+03"], ";", "", [41230.5, 1234.5, 1500]),
    ],
)
def test_decimals_and_thousands(cells, separator, beside, expected):
    assert column(cells, separator, beside).numbers("v").tolist() == expected


@pytest.mark.parametrize(
    ("cells", "separator", "beside", "whole"),
    [
        (["1.250", "950,5"], ";", "", False),
        (["1.250"], ";", "", False),
        (["1.250"], "\t", "0,5", False),
        (["1,250", "950.5"], "\t", "", False),
        (["1,250"], "\t", "", False),
        (["1,250"], ";", "0.5", False),
        (["512,000"], ";", "", True),
    ],
)
def test_a_mark_that_may_be_either(cells, separator, beside, whole):
    with pytest.raises(UserError, match=r"line 2: .* may mark decimals or thousands"):
        column(cells, separator, beside).numbers("v", whole)


def test_whole_numbers():
    found = column(["512.000", "1.048.576", "1,234.567"]).numbers("v", whole=True)
    assert found.fillna(-1).tolist() == [512_000, 1_048_576, -1]


@pytest.mark.parametrize(
    "text",
    [
        "Sat Mar 14 15:05:00 CET 2026",
        "Sat, 14 Mar 2026 09:05:00 -0500",
        "March 14, 2026 2:05 p.m. UTC",
        "2026-03-14 19:35 GMT+5:30",
        "20260314T140500Z",
        "14/Mar/2026:15:05:00 +0100",
        "2026-03-14-23:05:00",
        "3/14/2026 11:05 PM",
        "3/14/2026 12:05 PM -02:00",
        "3/15/2026 12:05 AM AEST",
    ],
)
def test_one_moment(text):
    seconds, _ = column([text]).times("v", "Asia/Tokyo")
    assert seconds.tolist() == [datetime.fromisoformat("2026-03-14T14:05Z").timestamp()]


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["01/03/2026", "02/03/2026"], "whether day or month comes first"),
        (["13/03/2026", "03/14/2026"], "whether day or month comes first"),
        (["14/03/26 10:00"], "four digits"),
        (["2026-03-14 10:00 CST"], "CST does not settle the zone"),
        (["31.02.2026"], "write it like"),
        (["9026-03-01"], "write it like"),
        (["2026-03-14 13:00 PM"], "write it like"),
        (["1,77E+09"], "rounded on saving"),
    ],
)
def test_a_time_that_is_not_clear(cells, message):
    with pytest.raises(UserError, match=f"line 2: .*{message}"):
        column(cells).times("v", "UTC")


def test_latin_1_harms_only_a_value_that_is_used(tmp_path):
    path = saved(tmp_path, "Größe\ntarget,server,note\n0,a,é\n".encode("latin-1"))
    assert read_server_map(path, "fs") == [(3, "0", "a")]
    saved(tmp_path, ("# Größe\n" + QUICK).encode("latin-1"), "config.yaml")
    assert Study.open(tmp_path).config.rounds == 3
    with pytest.raises(UserError, match=r"line 2: .*save the file as UTF-8"):
        read_server_map(saved(tmp_path, "target,server\n0,é\n".encode("latin-1")), "fs")


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
def test_encodings_and_line_ends(tmp_path, encoding, pack):
    path = saved(tmp_path, pack("\ufeffé\r\n格\rc\n".encode(encoding)))
    assert read_text(path) == read_log(path) == "é\n格\nc\n"


def test_logs_with_stray_bytes(tmp_path):
    def dirtied(path):
        return saved(tmp_path, b"\x1b[1mm\xf6dule\x1b[0m\n" + path.read_bytes() + b"\0" * 9)

    ior, iostat = DATA / "ior/fpp.txt", DATA / "iostat/iostat-12.6-xk.txt"
    clean, dirty = (next(parse_results(it, read_log(it))) for it in (ior, dirtied(ior)))
    assert [it.numbers for it in dirty] == [it.numbers for it in clean]
    options = Options(date_order="mdy")
    clean, dirty = (next(read_iostat(it, options, print)) for it in (iostat, dirtied(iostat)))
    assert dirty.digests == clean.digests


def test_iors_summary_after_a_spreadsheet():
    def numbers(text):
        return [(it.direction, it.numbers) for it in next(parse_results(PATH, text))]

    plain = (DATA / "ior/fpp.csv").read_text()
    german = "\n".join(";".join(it.split(",")[::-1]) for it in plain.split()).replace(".", ",")
    assert numbers("sep=;\n" + german.upper()) == numbers(plain)
    with pytest.raises(UserError, match="line 2: `access` is 'wrote'"):
        numbers(plain.replace("write", "wrote"))


def test_what_a_spreadsheet_or_a_sum_has_spoilt(tmp_path):
    def telemetry(text):
        return read_telemetry(Reading(PATH, "UTC", None, print), text.encode())

    with pytest.raises(UserError, match=r"line 2: .* a total needs all of its digits"):
        telemetry("time,bytes_read_total\n1772366400,1.23457E+11\n")
    with pytest.raises(UserError, match="line 3: `part` is 'Total'; the parts are added up"):
        telemetry("time,part,opens\n1772366400,a,1\n1772366400,Total,1\n")
    with pytest.raises(UserError, match="a spreadsheet's count of days"):
        read_pairs(saved(tmp_path, PAIRS.format(46082.5)), "UTC", print)
    with pytest.raises(UserError, match="the ids were saved as numbers"):
        read_sacct(saved(tmp_path, "JobIDRaw,NNodes\n7.0,1\n8.0,2\n"), Pseudonyms(b""))


def test_stats_without_a_last_line_end_are_pointed_out():
    text, said = b"mdt.fs-MDT0000.md_stats=\nsnapshot_time 1772366400.1\nopen 3 samples [reqs]", []
    read_telemetry(Reading(PATH, "UTC", None, said.append), text + b"\n")
    assert not said
    read_telemetry(Reading(PATH, "UTC", None, said.append), text)
    assert "its last line has no end" in said[0]


def test_sacct_and_projects_as_they_come(tmp_path):
    text = 'JobIDRaw|JobName|N Nodes\n7|"a|1\n8|b"|2\n'
    rows, _ = read_sacct(saved(tmp_path, text), Pseudonyms(b""))
    assert [(it["job"], it["nodes"]) for it in rows] == [("7", 1), ("8", 2)]
    from_r = "Project map\njob,user,project,nodes\nNA,u,p,NA\n"
    assert read_map(saved(tmp_path, from_r), Pseudonyms(b"")) == [
        {"by": "user", "name": "u", "project": "p", "nodes": None}
    ]


def test_sizes_and_other_packings(tmp_path):
    with (tmp_path / "sparse").open("wb") as file:
        file.truncate(MOST_BYTES + 1)
    with pytest.raises(UserError, match="more than 256 MiB, the limit"):
        read_text(tmp_path / "sparse")
    assert read_text(saved(tmp_path, gzip.compress(b"x" * 1000)), 1000) == "x" * 1000
    with pytest.raises(UserError, match="more than 1000 B when unpacked"):
        read_text(saved(tmp_path, gzip.compress(b"x" * 1001)), 1000)
    with pytest.raises(UserError, match="unpack anything but gzip"):
        read_text(saved(tmp_path, lzma.compress(b"x")))


def many(count):
    return str(list(range(1, count + 1)))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("#" * 2**20 + "\n", "more than 1 MiB"),
        ("a: " + "[" * 30 + "]" * 30, "line 1: it is nested over 20 levels"),
        ("a:\n" + "- " * 2000, "nested over 20 levels"),
        ("a: &a [*a]", "an alias stands inside itself"),
        (
            "a0: &a0 x\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(12)),
            "over 200,000 values",
        ),
        ("experiments: {locality: {burst_sizes: [1,5GiB]}}", "1,5GiB may be one value or two"),
        ("runs: 60000\nexperiments: {fan_out: , striping: }", "120,000 runs between them"),
        (
            f"rounds: 20000\nexperiments: {{locality: {{burst_sizes: {many(60)}}}}}",
            "about 1,200,000 instances",
        ),
        (
            "clients: {nodes: 100000}\nrounds: 500\nexperiments: {many_pairs: {pairs: 100000}}",
            "about 50,000,000 bursts",
        ),
    ],
    ids=range(9),
)
def test_the_limits_of_a_config(tmp_path, text, message):
    saved(tmp_path, text + "\nfilesystem: {path: x}\n", "config.yaml")
    with pytest.raises(UserError, match=message):
        Study.open(tmp_path).wanted()


LEAF = "SwitchName=leaf1 Nodes=n1\n"
CHAIN = "".join(f"SwitchName=leaf{n + 1} Switches=leaf{n}\n" for n in range(1, 33))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("node,x\nn1,1\nTotal,1\n", "line 3: `node` is 'Total'"),
        (LEAF + "SwitchName=top Switches=laef1", "line 2: there is no switch laef1; did you mean"),
        (LEAF + "SwitchName=top Switches=leaf1 Nodes=n2", "line 2: .* not both"),
        (LEAF + "SwitchName=b Nodez=n2", "line 2: the switch has neither"),
        (LEAF + "SwitchName=a Switches=b\nSwitchName=b Switches=a", "beneath itself"),
        (LEAF + CHAIN, "over 32 levels"),
        (LEAF + "SwitchName=a Level=1 Switches=s[1-20000]", "over 20,000 switches"),
        ("SwitchName=a Nodes=a[1-600000]\nSwitchName=b Nodes=b[1-600000]", "line 2: .*1,000,000"),
        ("node,x\n" + '"n' + "[1,2,3,4,5,6,7,8,9]-" * 9 + '",1', "more than 1,000,000 hosts"),
    ],
    ids=range(9),
)
def test_topologies_that_cannot_be_meant(text, message):
    with pytest.raises(UserError, match=message):
        parse_topology(PATH, text)


def contents(folder):
    return {it: it.is_file() and it.read_bytes() for it in folder.rglob("*")}


ZONED = ("pairs", "ior", "observations", "telemetry", "iostat")


@pytest.mark.parametrize("kind", GOOD)
def test_a_failed_import_changes_nothing_and_a_good_one_keeps_its_zone(tmp_path, kind):
    study, good = tmp_path / "study", saved(tmp_path, GOOD[kind])
    bad = saved(tmp_path, "something,else\n", "bad.csv")
    zone = ["--timezone", "Asia/Tokyo"] * (kind in ZONED)
    with pytest.raises(UserError, match=r"bad\.csv"):
        run_import(kind, study, bad, *zone)
    assert not study.exists()
    commands.import_topology(study, [saved(tmp_path, LEAF, "topology.conf")])
    before = contents(study)
    with pytest.raises(UserError, match=r"bad\.csv"):
        run_import(kind, study, bad, *zone)
    assert contents(study) == before
    run_import(kind, study, good, *zone)
    assert Study.open(study).config.analysis.timezone == (zone[1] if zone else None)


def test_a_zone_is_not_kept_once_other_times_were_read_without_it(tmp_path, capsys):
    study = tmp_path / "study"
    commands.import_pairs(study, [saved(tmp_path, GOOD["pairs"])], None, None)
    commands.import_pairs(study, [tmp_path / "file.csv"], "later", "Asia/Tokyo")
    assert Study.open(study).config.analysis.timezone is None
    assert "for these files only" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("analysis", "expected"),
    [
        ("analysis:\n  timezone: # Ours.\n", "analysis:\n  timezone: Asia/Tokyo # Ours.\n"),
        ("analysis:\n  timezone:\n", "analysis:\n  timezone: Asia/Tokyo\n"),
        ("analysis: {timezone: null}\n", "analysis: {timezone: Asia/Tokyo}\n"),
        ("analysis:\n    timezone: UTC # The site's, such as\n", None),
        ("analysis:\n", None),
        ("analysis:\n  practical_size: 0.1\n#  timezone: # The site's, such as\n", None),
    ],
)
def test_only_an_empty_zone_is_filled_in_and_the_rest_stays(tmp_path, analysis, expected):
    above = '# Größe\ncampaign: 2026.10\nfilesystem:\n  name: "007"\n  pools:\n    - 01\n\n'
    config = saved(tmp_path, above + analysis, "config.yaml")
    run_import("pairs", tmp_path, saved(tmp_path, GOOD["pairs"]), "--timezone", "Asia/Tokyo")
    assert config.read_text().replace("  # Ours", " # Ours") == above + (expected or analysis)


def test_topologies_are_kept_once(tmp_path):
    files = [saved(tmp_path, LEAF, "a"), saved(tmp_path, GOOD["topology"], "b")]
    for _ in range(2):
        commands.import_topology(tmp_path / "study", files)
    assert len(list((tmp_path / "study/measurements/_topology").iterdir())) == 2


SUMMARY, RANKS = "fpp.csv", "fpp.csv-run.ranks.csv"


@pytest.mark.parametrize(
    ("first", "then"),
    [
        ([SUMMARY], [RANKS]),
        ([RANKS], [SUMMARY]),
        ([SUMMARY, RANKS], [RANKS]),
        ([RANKS], [SUMMARY, RANKS]),
    ],
)
def test_one_start_of_ior_is_never_two_jobs(tmp_path, first, then):
    def add(names):
        paths = [Path(shutil.copy(DATA / "ior" / name, tmp_path)) for name in names]
        commands.import_ior(tmp_path / "study", paths, "ior", None, None)
        return len(take_inventory(tmp_path / "study").attempts)

    assert add(first) == 1
    with pytest.raises(UserError, match="would count as two jobs"):
        add(then)
    assert add(first) == 1
    assert add(["fpp.ranks.csv"]) == 2  # Another start of the same test.
