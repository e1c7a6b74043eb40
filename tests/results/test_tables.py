"""How numbers are spelt in CSV tables."""

import io
import os

import pandas as pd
import pytest

from burstlab.base.plugins import topics
from burstlab.cli.withdraw import withdraw
from burstlab.design.study import Study
from burstlab.results import parsed, tables
from burstlab.results.catalog import columns_of, declared_tables, table_in
from burstlab.results.tables import to_csv
from support.kept import copy_of_format_1
from support.machine import DATA
from support.pair_tables import import_table, pair_table
from support.studies import edit_config
from support.triage_runs import add_triage
from support.user_files import run_import
from support.workflow import run_rules, table_of
from support.workload_runs import add_runs, site_of


@pytest.mark.parametrize(
    ("column", "values", "cells"),
    [
        ("bytes", [123_456_789_012, None, 0], ["123456789012", "", "0"]),
        ("opens", [2.0**53, 7.0], ["9007199254740992", "7"]),
        ("bytes_per_s", [2**31, None], ["2.14748365e+09", ""]),
        ("mean_bytes", [2**31, 1 / 3], ["2.14748365e+09", "0.333333333"]),
        ("ratio", [float("inf"), 1e300], ["inf", "1e+300"]),
    ],
)
def test_counts_have_every_digit_and_other_numbers_nine(column, values, cells):
    to_csv(pd.DataFrame({"name": "a", column: values}), file := io.StringIO(), header=False)
    assert file.getvalue().split() == [f"a,{cell}" for cell in cells]


def test_a_parsed_copy_is_the_table_until_that_changes(tmp_path, monkeypatch):
    monkeypatch.setattr(tables, "_LARGE_BYTES", 0)
    columns = {"experiment": ["a", "=b", "a"], "run": ["é", None, "007"], "x": [1.5, None, 3]}
    tables.write_table(path := table_in(tmp_path, "runs"), pd.DataFrame(columns).assign(flag=True))
    readings = [{}, {"columns": ["x", "run"]}, {"experiments": ["=b"]}, {"experiments": ["c"]}]
    from_csv = [tables.read_table(path, **reading) for reading in readings]
    tables.keep_parsed(path)
    os.utime(path, (1, 1))
    assert parsed.load(path, None, None) is not None
    for expected, reading in zip(from_csv, readings, strict=True):
        pd.testing.assert_frame_equal(tables.read_table(path, **reading), expected)
    path.write_text(path.read_text().replace("1.5", "2.5"))
    assert tables.read_table(path)["x"][0] == 2.5


def test_tables_give_back_the_names_put_in(tmp_path):
    names = ["=1+1", "'=1+1", "-x", "'plain", "007", "NA", 'a,"b"\nc']
    path = table_in(tmp_path, "suspects")
    tables.write_table(path, pd.DataFrame({"name": names, "effect": -0.5}))
    assert tables.read_table(path).to_dict("list") == {"name": names, "effect": [-0.5] * 7}


def test_no_two_topics_declare_the_same_name_and_all_that_they_refer_to_is_declared():
    for kind in ("settings", "tables", "findings", "figures"):
        names = [name for topic in topics() for name in getattr(topic, kind)]
        assert len(names) == len(set(names)), kind
    for topic in topics():
        for declared in (*topic.findings.values(), *topic.figures.values()):
            assert set(declared.tables) <= declared_tables().keys()
        for question in topic.findings.values():
            assert set(question.figures) <= topic.figures.keys()
        for table in topic.tables.values():
            assert set(table.types.values()) <= {"text", "int", "float", "bool"}


@pytest.mark.slow
def test_every_table_has_its_declared_columns_and_types(tmp_path):
    study = copy_of_format_1(tmp_path / "study")  # It has data for every other topic.
    add_triage(study, targets=4, per_server=2, nodes=2, minutes=1, slow={"OST0001": 0.3})
    stream = {"operation": "write", "file_size": "8MiB", "runs": 2}
    edit_config(study, workloads={"stream": stream}, acceptance=[{"targets_within": "10%"}])
    add_runs(Study.open(study), site_of(2))
    run_import("fio", study, DATA / "tools/fio.json")
    run_import("mdtest", study, DATA / "tools/mdtest.txt")
    withdraw(study, ["mdtest.txt"])
    run_rules(study, "report")
    for name, table in declared_tables().items():
        written = pd.read_csv(table_in(study, name))
        # A history keeps the further columns that it was imported with.
        is_history = name in ("observations", "other_observations")
        assert list(written)[: len(table.types) if is_history else None] == [*table.types]
        for column, kind in table.types.items():
            values = written[column].dropna()
            if kind == "bool":
                assert values.isin([True, False]).all(), (name, column)
            elif kind != "text":
                numbers = values.astype(float)
                assert kind == "float" or (numbers % 1 == 0).all(), (name, column)


def test_a_topic_without_data_starts_no_job_and_has_its_headers(tmp_path):
    import_table(tmp_path, pair_table(jobs=1))
    with pytest.raises(KeyError, match="trends"):
        run_rules(tmp_path, "trends")
    run_rules(tmp_path, "empty_tables")
    for name in ("advice", "changes"):
        empty = table_of(tmp_path, name)
        assert (list(empty), len(empty)) == (columns_of(name), 0)
    assert not table_in(tmp_path, "jobs").exists()


def test_a_table_without_rows_is_read_as_pandas_reads_it(tmp_path):
    for name in declared_tables():
        (path := tmp_path / f"{name}.csv").write_text(",".join(columns_of(name)) + "\n")
        by_pandas = tables.read_table(path, columns_of(name))
        pd.testing.assert_frame_equal(tables.read_table(path), by_pandas, check_index_type=True)
