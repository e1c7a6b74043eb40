"""`review`, on SYNTHETIC studies."""

import base64
import html
import io
import os
import re
from datetime import date
from unittest import mock

import numpy as np
import pandas as pd
import pytest

from burstlab.base.errors import UserError
from burstlab.cli import review as command
from burstlab.cli.export import export_observations
from burstlab.design.study import Study
from burstlab.formats.setting_names import short_names
from burstlab.review.medians import median_of, ratio_of
from burstlab.review.period import Period
from support.histories import day, history, imported, streaks
from support.pair_tables import import_table, pair_table, slowed
from support.studies import edit_config, make_study
from support.synthetic import Model, fill, synthetic_study
from support.triage_machine import BAD
from support.triage_runs import add_triage
from support.workflow import run_rules
from support.workload_runs import add_runs, site_of

HOSTILE = "=1+1 </script><img src=x onerror=alert(1)> $x^2$"
A, B = "SYNTHETIC a", "SYNTHETIC b"


def analyse(study, *_):
    """In place of Snakemake, and without the figures."""
    rules = ["analysed", "instances", "empty_tables", *(["notes"] if study.config.notes else [])]
    rules += ["part_history"] if any(study.measurements.glob("main/probe-*")) else []
    run_rules(study.folder, *rules, *(["workloads"] if study.config.workloads else []))
    return True


@pytest.fixture
def review(tmp_path, capsys):
    def review(folder, since, before, system=None):
        """Return the terminal's text, and the attached tables."""
        capsys.readouterr()
        with mock.patch.object(command, "run_phase", side_effect=analyse) as review.analysis:
            assert command.review(Study.open(folder), since, before, system, review.page)
        links = re.findall(r'base64,([^"]*)" download="(\w+)\.csv"', review.page.read_text())
        tables = {name: pd.read_csv(io.BytesIO(base64.b64decode(text))) for text, name in links}
        return " ".join(capsys.readouterr().out.split()), tables

    review.page = tmp_path / "review.html"
    return review


@pytest.fixture(scope="module")
def year(tmp_path_factory):
    """A's first probe falls in May and recovers in August. B stops after June."""
    shape = {"kind": "skewed", "scatter": 0.02}
    a = history(days=273, probes=2, shifts=[(130, 0.6), (220, 1 / 0.6)], **shape).assign(system=A)
    a.loc[[100, 110], ["bytes_per_s", "status"]] = np.nan, "failed"
    rows = pd.concat([a, history(1, days=181, **shape).assign(system="SYNTHETIC old")]).fillna(
        {"status": "ok"}
    )
    folder = imported(tmp_path_factory.mktemp("review") / "year", rows)
    notes = [{"from": day(129), "text": HOSTILE, "systems": [A]}]
    edit_config(folder, notes=notes, same_system={B: ["SYNTHETIC old"]})
    analyse(Study.open(folder))
    return folder


def test_a_quarter_names_its_fall_and_its_note(year, review):
    said, tables = review(year, "2025-04-01", "2025-07-01")
    assert not review.analysis.called
    assert (
        f"against 2025-01-01 to 2025-03-31: {A} had a fall that is over; {B} held its level."
        in said
    )
    assert f"probe0, fell by 40 % on {day(130)} (kernel: 5.14 -> 5.15): over" in said
    assert f"over on {day(220)}, after the period. Note of {day(129)}" in said
    assert "Of 182 probe runs, 2 failed." in said
    assert tables["notes"]["text"].tolist() == [f"'{HOSTILE}"]
    _, of_a, of_b = review.page.read_text().split('<section id="system-')
    assert html.escape(HOSTILE) in of_a and "<img" not in of_a
    assert (of_a.count("<rect"), of_b.count("<rect")) == (2, 0)


def test_the_medians_are_those_of_pandas_and_the_page_says_of_which_rows(review, tmp_path):
    """One benchmark on three sizes, of which the config leaves out the smallest."""
    sizes = {512: 65, 4096: 59, 8192: 59}
    rows = [history(size, days).assign(processes=size) for size, days in sizes.items()]
    rows = pd.concat(rows, ignore_index=True).assign(status="ok")
    rows.loc[100, ["bytes_per_s", "status"]] = np.nan, "failed"
    analysis = {"timezone": "America/Denver", "year": {"rows": {"above_processes": 1024}}}
    notes = [{"from": "2025-02-10", "to": "2025-02-12", "text": "Rebuild", "exclude": True}]
    edit_config(study := imported(tmp_path / "s", rows), analysis=analysis, notes=notes)
    _, tables = review(study, "2025-02-01", "2025-03-01")

    export_observations(Study.open(study), tmp_path / "rows.csv")
    rows = pd.read_csv(tmp_path / "rows.csv", parse_dates=["start"])
    month = rows["start"].dt.tz_convert("America/Denver").dt.month
    levels, attached = tables["levels"].set_index("probe"), tables["results"]
    assert len(levels) == 2
    for period, column, number in (("now", "", 2), ("before", "_before", 1)):
        medians = pytest.approx(levels[f"median_bytes_per_s{column}"].to_dict())
        for own in (
            rows[month == number].groupby("analysed_as"),
            attached[attached["period"] == period].groupby("probe"),
        ):
            assert own["bytes_per_s"].median().to_dict() == medians
    page = " ".join(html.unescape(re.sub("<[^>]+>", " ", review.page.read_text())).split())
    assert re.search("probe0 on 4,096 processes .*? 31, 23 31, 23 ", page)
    assert "31 and 28 rows that had 1,024 processes or fewer ( analysis.year.rows.above" in page
    assert "0 and 6 rows that were of a note's days ( notes )" in page
    with pytest.raises(UserError, match=r"leaves out all .*; see analysis.year.rows.above_proc"):
        review(study, "2025-03-01", "2025-04-01")


@pytest.mark.parametrize(
    ("since", "before", "system", "words"),
    [
        (day(129), day(132), A, [f"on {day(130)}", "Not enough data to compare"]),
        ("2025-06-01", "2025-07-01", A, ["still had a fall from before the period"]),
        ("2025-08-01", "2025-10-01", A, ["recovered from an earlier fall", "1 higher"]),
        ("2025-07-01", "2025-10-01", None, [f"{B} gave no results"]),
        (
            "2025-06-01",
            "2025-09-01",
            "SYNTHETIC old",
            [f"{B} showed no fall", "no result after 2025-06-30"],
        ),
    ],
)
def test_the_period_chooses_what_is_shown(year, review, since, before, system, words):
    said, _ = review(year, since, before, system)
    assert [own for own in words if own not in said] == []


@pytest.mark.parametrize(
    ("since", "before", "system", "message"),
    [
        ("2025-07-01", "2025-04-01", None, "swap them"),
        ("2025-07-01", "2025-07-01", None, "for that one day, give 2025-07-02"),
        ("Q3", "2025-07-01", None, "--since: 'Q3' is not a day"),
        (
            "2024-01-01",
            "2024-04-01",
            None,
            "its first is of 2025-01-01, and its last of 2025-09-30",
        ),
        ("2025-08-01", "2025-09-01", B, f"{B} has no results from"),
        ("2025-04-01", "2025-07-01", "home", f"no file system 'home'; it has {A}, {B}"),
    ],
)
def test_a_mistake_writes_nothing(year, review, since, before, system, message):
    with pytest.raises(UserError, match=message):
        review(year, since, before, system)
    assert not review.page.exists()


@pytest.mark.parametrize(
    ("output", "message"),
    [
        ("missing/review.html", "there is no folder"),
        ("measurements/review.html", "is part of what the study keeps"),
        ("pseudonyms.secret", "is a web page; give it a name like"),
    ],
)
def test_a_wrong_output_is_refused_before_the_analysis(review, tmp_path, output, message):
    make_study(tmp_path, experiments={})
    files, review.page = set(tmp_path.rglob("*")), tmp_path / output
    with pytest.raises(UserError, match=message):
        review(tmp_path, "2025-04-01", "2025-07-01")
    assert set(tmp_path.rglob("*")) == files


def test_a_read_only_study_is_reviewed_from_its_analysis(year, review, tmp_path, monkeypatch):
    make_study(fresh := tmp_path / "s", experiments={})
    monkeypatch.setattr(os, "access", lambda path, _: path not in (year, fresh))
    assert "held its level" in review(year, "2025-04-01", "2025-07-01", B)[0]
    with pytest.raises(UserError, match="read-only, and it has not been analysed; review a copy"):
        review(fresh, "2025-04-01", "2025-07-01")
    edit_config(fresh, notes=[{"from": "2025-04-01", "text": "A", "systems": ["hme"]}])
    with pytest.raises(UserError, match="the note is about hme"):
        review(fresh, "2025-04-01", "2025-07-01")


def test_the_page_has_pseudonyms(review, tmp_path):
    rows = history(days=12).assign(system="/lustre/zqlab")
    settings = [f"api=dfs;block_size=1MiB;pool={pool}" for pool in ("zqone", "zqtwo")]
    probes = [f"ior write ({name})" for name in short_names(settings).values()]
    rows = pd.concat([rows.assign(probe=name) for name in (*probes, "fio (path=zqdir)")])
    notes = [{"from": day(8), "text": "Purged /home/zquser/runs", "systems": ["/lustre/zqlab"]}]
    analysis = {"year": {"rows": {"exclude_probes": ["fio (path=zqdir)"]}}}
    edit_config(study := imported(tmp_path / "s", rows), notes=notes, analysis=analysis)
    said, tables = review(study, day(6), day(12))
    page = re.sub('base64,[^"]*', "", review.page.read_text())
    assert "/lustre/zqlab" in said and "Purged /home/folder-" in page
    assert len(re.findall(r"ior write \(api=dfs, pool=id-\w+\)", page)) == 2
    assert "zq" not in page + "".join(table.to_csv() for table in tables.values())


def test_surveys_alone_give_a_level_and_the_suspects_of_their_days(review, tmp_path):
    pairs = pair_table(jobs=12, hours=24, job=0.01)
    import_table(
        study := tmp_path / "s", slowed(pairs, "target == 't3' and (run > 4 or run == 1)", 0.5)
    )
    edit_config(study, notes=[{"from": "2026-01-16", "text": "A", "exclude": True}])
    said, tables = review(study, "2026-01-11", "2026-01-17")
    assert review.analysis.called
    assert "target t3 (slow" in said and "this has 5 and the one before 6" in said
    assert tables["suspects"]["effect_in_period"].tolist() == pytest.approx([-0.5], abs=0.05)
    assert tables["levels"]["median_bytes_per_s"].tolist() == pytest.approx([2**28], rel=0.1)
    assert review(study, "2026-01-05", "2026-01-09")[1]["suspects"].empty
    with pytest.raises(UserError, match="notes leave out all that the study has from"):
        review(study, "2026-01-16", "2026-01-17")


def test_workloads_have_levels_in_their_own_units(review, tmp_path):
    workloads = {"w": {"operation": "write", "file_size": "64MiB"}}
    workloads["m"] = {"operation": "create", "files_per_process": 100}
    add_runs(make_study(tmp_path / "s", experiments={}, workloads=workloads, runs=2), site_of(4))
    levels = review(tmp_path / "s", "2026-05-01", "2026-06-01")[1]["levels"].set_index("probe")
    assert levels["median_bytes_per_s"].dropna().index.tolist() == ["workload w write"]
    assert levels["median_ops_per_s"].dropna().index.tolist() == ["workload m create"]


def test_days_after_the_last_daily_run_were_missed(review, tmp_path, quick_run_files):
    site = {
        "experiments": {"daily": {"motifs": ["fpp"]}},
        "analysis": {"timezone": "America/Denver"},
    }
    study = synthetic_study(tmp_path / "s", **site)
    study.__dict__["today"] = date(2023, 11, 14)
    fill(study, Model())
    said, tables = review(study.folder, "2023-11-01", "2023-11-21")
    assert "Of 14 probe runs, 12 were missed." in said
    assert tables["levels"][["results", "missed"]].to_numpy().tolist() == [[1, 6], [1, 6]]


def test_an_earlier_triages_suspect_stays_in_its_period(review, tmp_path):
    quiet = {"targets": 18, "per_server": 3, "nodes": 2, "minutes": 3, "busy": (), "hiccups": 0}
    make_study(study := tmp_path / "s", experiments={}, filesystem={"path": "/fs", "name": "fs"})
    add_triage(study, slow={BAD: 0.3}, **quiet)
    add_triage(study, began=40 * 86400, **quiet)
    assert f"target {BAD} (slow now)" in review(study, "2024-01-01", "2024-02-01")[0]
    assert "No part was a suspect" in review(study, "2024-02-01", "2024-03-01")[0]
    edit_config(study, notes=[{"from": "2024-01-01", "text": "Rebuild", "exclude": True}])
    assert review(study, "2024-01-01", "2024-03-01")[1]["suspects"].empty


@pytest.mark.parametrize(
    ("since", "before", "earlier"),
    [("2026-01-01", "2026-04-01", "2025-10-01"), ("2026-03-02", "2026-03-09", "2026-02-23")],
)
def test_the_period_before(since, before, earlier):
    period = Period(date.fromisoformat(since), date.fromisoformat(before), "UTC")
    assert (str(period.earlier.since), period.earlier.before) == (earlier, period.since)


@pytest.mark.parametrize(("days", "repeats"), [(10, 1), (40, 5)])
def test_the_interval_allows_for_streaks_and_for_repeats_within_a_day(days, repeats):
    random, numbers = np.random.default_rng(0), pd.Series(np.repeat(range(days), repeats))
    misses, widths = 0, []
    for _ in range(60):
        rates = np.repeat(streaks(random, 2 * days, 0.8), repeats)
        rates *= np.exp(random.normal(0, 0.02, len(rates)))
        ratio = ratio_of(*(median_of(pd.Series(own), numbers) for own in rates.reshape(2, -1)))
        misses += not ratio.low < 1 < ratio.high
        widths.append(ratio.high / ratio.low)
    assert misses <= 3 and np.median(widths) < 2.5


def test_after_a_short_drift_the_median_may_lie_beyond_every_result():
    rates = pd.Series(np.linspace(100, 109, 10))
    median = median_of(rates, pd.Series(range(10)))
    assert median.low < 100 and median.high > 109
