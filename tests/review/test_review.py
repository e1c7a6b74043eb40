"""`review`, on SYNTHETIC studies."""

import base64
import html
import io
import re
from datetime import date
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

from burstlab.base.errors import UserError
from burstlab.cli import review as command
from burstlab.cli.export import export_observations
from burstlab.design.study import Study
from burstlab.review.medians import median_of, ratio_of
from burstlab.review.period import Period
from support.histories import day, history, imported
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


def test_a_quarter_names_its_fall_and_has_the_medians_of_the_export(year, review, tmp_path):
    said, tables = review(year, "2025-04-01", "2025-07-01")
    assert not review.analysis.called
    assert (
        f"against 2025-01-01 to 2025-03-31: {A} had a fall that is over; {B} held its level."
        in said
    )
    assert f"probe0, fell by 40 % on {day(130)} (kernel: 5.14 -> 5.15): over" in said
    assert f"over on {day(220)}, after the period. Note of {day(129)}" in said
    assert "Of 182 probe runs, 2 failed." in said
    export_observations(Study.open(year), tmp_path / "rows.csv")
    rows, levels = (
        pd.read_csv(tmp_path / "rows.csv"),
        tables["levels"].set_index(["system", "probe"]),
    )
    for column, since, before in (("", "2025-04", "2025-07"), ("_before", "2025-01", "2025-04")):
        medians = rows[rows["start"].between(since, before)].groupby(["system", "probe"])
        medians = medians["bytes_per_s"].median()
        assert levels[f"median_bytes_per_s{column}"].to_dict() == pytest.approx(medians.to_dict())
    assert tables["notes"]["text"].tolist() == [f"'{HOSTILE}"]
    _, of_a, of_b = review.page.read_text().split('<section id="system-')
    assert html.escape(HOSTILE) in of_a and "<img" not in of_a
    assert (of_a.count("<rect"), of_b.count("<rect")) == (2, 0)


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


def test_surveys_alone_give_a_level_and_the_suspects_of_their_days(review, tmp_path):
    pairs = pair_table(jobs=12, hours=24, job=0.01)
    import_table(
        study := tmp_path / "s", slowed(pairs, "target == 't3' and (run > 4 or run == 1)", 0.5)
    )
    said, tables = review(study, "2026-01-11", "2026-01-17")
    assert review.analysis.called
    assert "target t3 (slow" in said and "this has 6 and the one before 6" in said
    assert tables["suspects"]["effect_in_period"].tolist() == pytest.approx([-0.5], abs=0.05)
    assert tables["levels"]["median_bytes_per_s"].tolist() == pytest.approx([2**28], rel=0.1)
    assert review(study, "2026-01-05", "2026-01-09")[1]["suspects"].empty
    edit_config(
        study, notes=[{"from": "2026-01-05", "to": "2026-01-06", "text": "A", "exclude": True}]
    )
    with pytest.raises(UserError, match="notes leave out all that the study has from"):
        review(study, "2026-01-05", "2026-01-07")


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


def test_the_interval_allows_for_streaks_and_for_repeats_within_a_day():
    random, days, misses = np.random.default_rng(0), pd.Series(np.repeat(range(40), 5)), 0
    for _ in range(100):
        streaks = lfilter([0.1], [1, -0.6], random.normal(size=100))[20:]
        rates = np.exp(np.repeat(streaks, 5) + random.normal(0, 0.02, 400)).reshape(2, -1)
        ratio = ratio_of(*(median_of(pd.Series(own), days) for own in rates))
        assert 1.05 < ratio.high / ratio.low < 2
        misses += not ratio.low < 1 < ratio.high
    assert misses <= 8
