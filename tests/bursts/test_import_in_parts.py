"""Large pair tables are read and filed in parts, which changes nothing. All rows are SYNTHETIC."""

import gzip
import hashlib
import os
import random
import shutil
from pathlib import Path

import numpy as np
import pytest

from burstlab.base.errors import UserError
from burstlab.base.textfiles import cells, header, large_text, parts
from burstlab.base.textfiles.text import read_bytes, read_text
from burstlab.bursts.importing import filing, joining, pairs, placing, rows
from burstlab.bursts.importing.filing import import_sources
from burstlab.bursts.importing.pairs import read_pairs
from burstlab.formats import runfile
from support.messy_pairs import messy_table
from support.studies import measurements, pairs_of
from support.user_files import saved

HEADER = "experiment;run;instance;node;target;bytes;start;seconds"


def in_small_parts(patch, size=64):
    patch.setattr(header, "_HEAD_LINES", 5)
    patch.setattr(large_text, "PIECE_BYTES", size)
    for module in (joining, placing):
        patch.setattr(module, "ROWS_AT_ONCE", 5)


def imported(path, say=print):
    return import_sources(path.parent / "study", [read_pairs(path, "UTC", say)])


def outcome(path):
    """The notes and the stored files, or the message."""
    shutil.rmtree(path.parent / "study", ignore_errors=True)
    notes = []
    try:
        stored = measurements(imported(path, notes.append).study.folder)
    except UserError as error:
        return str(error)
    return notes, {name: checksum for name, (checksum, *_) in stored.items()}


@pytest.mark.parametrize("seed", range(16))
def test_where_parts_end_changes_nothing(tmp_path, monkeypatch, seed):
    draw = random.Random(seed)
    path = saved(tmp_path, messy_table(draw, slips=draw.choice([0, 0, 3])))
    whole = outcome(path)
    in_small_parts(monkeypatch, len(read_bytes(path)) // draw.randint(3, 6))
    monkeypatch.setattr(cells, "_CELLS_AT_ONCE", 200)
    assert outcome(path) == whole
    if not isinstance(whole, str):
        assert imported(path).added == []


@pytest.mark.parametrize("seed", range(20))
def test_the_pieces_are_the_whole_text(tmp_path, monkeypatch, seed):
    path = saved(tmp_path, messy_table(random.Random(seed)))
    monkeypatch.setattr(large_text, "PIECE_BYTES", 1 + seed * 3)
    with large_text.large_text(path, 10**6, lambda _: None) as text:
        pieces = list(text.pieces())
    assert b"".join(pieces).decode() == read_text(path)
    assert all(piece.endswith(b"\n") for piece in pieces[:-1])
    assert text.checksum == hashlib.sha256(read_bytes(path)).hexdigest()


def table(folder, usual, last, columns=HEADER):
    """Eight usual rows, and then another on line 10."""
    lines = [f"e;1;{number};n;t;5;{end}" for number, end in enumerate([usual] * 8 + [last])]
    return saved(folder, "\n".join([columns, *lines]))


@pytest.mark.parametrize(
    ("usual", "last", "column", "expected"),
    [
        ("1772366400;1,250;", "1772366400;41,230.5;", "seconds", 1250),
        ("1772366400;1.250;", "1772366400;0.5;", "seconds", 1.25),
        ("01/03/2026;2;", "13/03/2026;2;", "start", "2026-03-01T00:00:00.000000Z"),
        ("01/03/2026;2;", "03/13/2026;2;", "start", "2026-01-03T00:00:00.000000Z"),
        ("1772366400;2;0.5", "1772366400;2;50", "fullness", 0.005),
    ],
)
def test_the_last_row_settles_the_first(tmp_path, monkeypatch, usual, last, column, expected):
    in_small_parts(monkeypatch)
    path = table(tmp_path, usual, last, HEADER + ";fullness")
    saved(tmp_path, path.read_text().replace(";8;n;t;", ";8;n;u;"))
    assert pairs_of(imported(path).study)[column][0] == expected


def test_a_row_is_no_total_if_the_last_has_the_same_gap(tmp_path, monkeypatch):
    in_small_parts(monkeypatch)
    usual = [f"e;1;{number};n;t;5;1772366400;2" for number in range(9)]
    lines = [HEADER, usual[0], "mean;1;0;;7;5;1772366400;2", *usual[1:]]
    for last, expected in (("", {"e"}), ("e;2;0;;t;5;1772366400;2", {"e", "mean"})):
        added = imported(saved(tmp_path, "\n".join([*lines, last]))).added
        assert {run.key.experiment for run in added} == expected


@pytest.mark.parametrize(
    ("usual", "last", "message"),
    [
        ("1772366400;2;", "1772366400;-2;", "line 10: `seconds` is '-2'"),
        ("1772366400;2;", "1772366400;2;;;;", "line 10: there are more cells"),
        ('1772366400;2;"a\nb"', "1772366400;2;;;;", "line 18: there are more cells"),
        ('1772366400;2;"a\nb"', "soon;2;", "line 18: `start` is 'soon'"),
        ("1772366400;2;", '1772366400;2;"', "a quotation mark is never closed"),
        ("1772366400;2;", "1772366400;2;\0", "line 10: there is a zero byte"),
        ("1772366400;2;", "1772366400;2;\n#e;1;9;n;t;5;1;2;", "line 11: it begins with #"),
        ("1772366400;1,250;", "1772366400;0.5;", "line 2: `seconds` is '1,250'; its comma may"),
        ("soon;2;", "1772366400;x;", "line 10: `seconds` is 'x'"),
    ],
)
def test_a_bad_last_row_stores_nothing(tmp_path, monkeypatch, usual, last, message):
    in_small_parts(monkeypatch)
    with pytest.raises(UserError, match=message):
        imported(table(tmp_path, usual, last, HEADER + ";note"))
    assert not (tmp_path / "study").exists()


def test_no_cell_is_cut_off(tmp_path, monkeypatch):
    in_small_parts(monkeypatch)
    nodes = [*"abcde", *(letter * n for n in (8, 7, 17, 39, 40, 41, 255, 1) for letter in "né")]
    lines = (f"e;1;0;{node};t;5;1772366400;{'0' * 4 * n}2.5" for n, node in enumerate(nodes))
    stored = pairs_of(imported(saved(tmp_path, "\n".join([HEADER, *lines]))).study)
    assert (stored["node"].tolist(), {*stored["seconds"]}) == (nodes, {2.5})


def test_a_pipe_can_be_read_twice(tmp_path, monkeypatch):
    in_small_parts(monkeypatch)
    source, sink = os.pipe()
    os.write(
        sink, gzip.compress(table(tmp_path, "1772366400;1.250", "1772366400;0.5").read_bytes())
    )
    os.close(sink)
    read = read_pairs(Path(f"/dev/fd/{source}"), "UTC", print)
    os.close(source)
    assert pairs_of(import_sources(tmp_path / "study", [read]).study)["seconds"][0] == 1.25


def test_bursts_are_placed_as_the_probe_places_them(tmp_path, monkeypatch):
    monkeypatch.setattr(placing, "ROWS_AT_ONCE", 20)
    draw, lines = random.Random(0), [HEADER + ";server"]
    for number in range(300):
        targets = draw.choices(range(9), k=draw.choice([0, 1, 1, 3]))
        servers = ";".join(f"s{target % 3}" if target else "" for target in targets)
        where = f'n{draw.randrange(3)};"{";".join(map(str, targets))}"'
        lines.append(f'e;1;{draw.randrange(60)};{where};4096;{1772366400 + number};2;"{servers}"')
    study = imported(saved(tmp_path, "\n".join(lines))).study
    tables = runfile.read(next(study.measurements.glob("*/*/*.h5"))).tables
    row_of = {name: row for row, name in enumerate(tables["targets"]["name"])}
    stored = pairs_of(study)
    stripes = [tuple(row_of[name] for name in it.split(";") if name) for it in stored["target"]]
    bursts = list(zip(stored["client"], stripes, stripes, strict=True))
    instances = ([bursts[n] for n in own] for own in stored.groupby("instance").indices.values())
    expected = runfile.placement(instances, tables["targets"]["server"])
    for name, columns in zip(("instances", "pairs", "layouts"), expected, strict=True):
        for column, values in columns.items():
            np.testing.assert_array_equal(tables[name][column], values, column)
    assert {*tables["pairs"]["bytes"], *tables["pairs"]["status"]} == {4096, 0}
    assert np.isnan(tables["pairs"]["open_s"]).all()


@pytest.mark.parametrize(
    ("module", "limit", "most", "message"),
    [
        (rows, "MOST_ROWS", 7, "more than 7 rows, the limit"),
        (parts, "MOST_CELLS", 40, "more than 5 rows, the limit for 8 columns"),
        (pairs, "MOST_BYTES", 200, "more than 200 B when unpacked"),
    ],
)
def test_too_much_is_refused_before_it_is_parsed(
    tmp_path, monkeypatch, module, limit, most, message
):
    monkeypatch.setattr(module, limit, most)
    monkeypatch.setattr(cells, "split_cells", None)
    with pytest.raises(UserError, match=message):
        imported(
            saved(tmp_path, gzip.compress(table(tmp_path, *["1772366400;2"] * 2).read_bytes()))
        )


def test_the_rows_of_a_long_file_are_counted_first(tmp_path, monkeypatch):
    in_small_parts(monkeypatch, 200)
    monkeypatch.setattr(rows, "MOST_ROWS", 50)
    monkeypatch.setattr(cells, "split_cells", None)
    with pytest.raises(UserError, match="more than 50 rows"):
        imported(saved(tmp_path, HEADER + "\ne;1;0;n;t;5;1772366400;2" * 100))


def test_a_run_that_is_too_large(tmp_path, monkeypatch):
    monkeypatch.setattr(filing, "MOST_IN_A_RUN", 8)
    with pytest.raises(UserError, match=r"line 2: run 1 of e .* more than 8 rows of one job"):
        imported(table(tmp_path, *["1772366400;2"] * 2))
    assert not (tmp_path / "study").exists()
