"""From observations to regions, correlations, anomalies, figures and the report."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import tokio
from burstlab.base.units import DAY_S
from burstlab.cli.export import export_observations
from burstlab.design.creation import create_study
from burstlab.design.study import Study
from burstlab.results.catalog import table_in
from burstlab.topics.history import TOPIC
from burstlab.topics.history.observations import gather, select
from burstlab.topics.history.regions import History, Windows
from burstlab.topics.history.section import describe
from burstlab.topics.history.settings import Rows
from burstlab.topics.history.store import with_all_columns
from support.figures import drawn, flaws_in
from support.histories import day, history, imported
from support.studies import burstlab, edit_config
from support.workflow import findings_of, run_rules, table_of


def analyse(folder, rows, **settings):
    """Import the rows into the study `s`, and return its tables."""
    run_rules(imported(folder / "s", rows), "trends", "changes", year={"rows": settings})
    return {name: table_of(folder / "s", name) for name in TOPIC.tables}


def as_daily(rows):
    return rows.assign(end=rows["start"], status="ok", day=rows["start"].str[:10], job="1")


def with_contention(rows):
    """Synthetic: the bandwidth coverage factor follows performance, and the radius does not."""
    random = np.random.default_rng(0)
    share = rows["bytes_per_s"] / rows.groupby("probe")["bytes_per_s"].transform("max")
    coverage = share * random.uniform(0.9, 1, len(rows))
    return rows.assign(coverage_bandwidth=coverage, job_radius=random.uniform(1, 9, len(rows)))


@pytest.fixture(scope="module")
def year(tmp_path_factory):
    tokio.analyse(study := tmp_path_factory.mktemp("year"), tokio.DATA)
    return study


@pytest.mark.skipif(not tokio.DATA.exists(), reason="../shared/public/tokio-year is missing")
@pytest.mark.slow
def test_the_tokio_year_gives_the_reference_values(year):
    assert tokio.reference_values(year) == {
        "observations": 11954,
        "regions, anomalies, flagged": (1156, 487, 272),
        "Mira: observations, regions, significant": (2245, 32, 9),
        "Mira: their R": "0.50685 to 0.88435",
        "Mira, November": "to 2017-11-25: 0.50685, 8.707e-09",
        "Mira, whole year": "0.48338, 2.247e-88, 1495",
        "Mira: regions, anomalies, flagged": (214, 86, 41),
        "Cori: observations, regions, significant": (2514, 34, 13),
        "Cori HACC: mean write, read": (297.9, 204.6),
        "Cori HACC: shifts of writes, reads": [["2017-03-25", "2017-08-11"], []],
        "Edison: IOR's shared reads fell": ["2017-08-04", "2017-08-04", "2017-08-05"],
        "shifts, events, the most in one": (38, 11, 23),
    }
    statement = findings_of(year)["regression"]["statement"]
    assert "hacc_io_write_fpp_write on cscratch" in statement
    assert "vpic" not in statement
    mira = table_of(year, "windows").query("system == 'mira-fs1'")["significant"]
    assert (mira.min(), mira.max()) == (5, 9)
    assert 125 < table_of(year, "attributions").set_index("attribute")["by_chance"]["any"] < 135


@pytest.mark.skipif(not tokio.DATA.exists(), reason="../shared/public/tokio-year is missing")
@pytest.mark.slow
def test_the_tokio_year_renamed_and_joined_keeps_its_events_and_its_last_quarter(year, tmp_path):
    export_observations(Study.open(year), tmp_path / "year.csv")
    rows = pd.read_csv(tmp_path / "year.csv", dtype="str")
    medians = (
        rows["bytes_per_s"].astype(float).groupby([rows["system"], rows["analysed_as"]]).median()
    )
    analysed = table_of(year, "observations").groupby(["system", "probe"])["bytes_per_s"].median()
    assert medians.to_dict() == pytest.approx(analysed.to_dict())
    rows.loc[(rows["system"] == "cscratch") & (rows["start"] < "2017-08-08"), "system"] = "old"
    create_study(study := tmp_path / "s", "tokio-year")
    edit_config(imported(study, rows), same_system={"cscratch": ["old"]})
    run_rules(study, "changes")
    for name in ("observations", "events"):
        assert table_in(study, name).read_text() == table_in(year, name).read_text()
    settings = Study.open(study).config.model_dump(mode="json")["analysis"]["year"]["rows"]
    quarter = settings | {"since": "2017-10-01", "before": "2018-01-01"}
    run_rules(study, "changes", year={"rows": quarter})
    (fall,) = table_of(study, "changes").query("regression").itertuples()
    assert (fall.system, fall.start[:10]) == ("mira-fs1", "2017-11-04")
    assert not findings_of(study)["regression"]["needs"]


def test_the_filters_and_which_of_them_come_before_the_peak():
    columns = [
        "probe",
        "start",
        "bytes_per_s",
        "processes",
        "bytes",
        "empty_cells",
        "coverage_bandwidth",
    ]
    cells = [
        ("a", 0, 100, 8, 9, 0, 1),
        ("a", DAY_S, 50, 8, 9, 0, 1.2),
        ("a", DAY_S + 1, 25, 8, 9, 0, 1.3),
        ("a", DAY_S + 2, 900, 8, 9, 1, 1),
        ("a", DAY_S + 3, 800, 4, 9, 0, 1),
        ("a", DAY_S + 4, 10, 8, 5, 0, 1),
        ("b", DAY_S + 5, 10, 8, 9, 0, 1),
        ("a", 2 * DAY_S, 10, 8, 9, 0, 1),
    ]
    rows = with_all_columns(pd.DataFrame(cells, columns=columns).assign(system="fs"))
    days = {"since": "1970-01-02", "before": "1970-01-03"}
    settings = Rows(complete_only=True, above_processes=4, above_size=5, exclude_probes="b", **days)
    table, dropped = select(rows, settings, [])
    assert list(table["fraction_of_peak"]) == [0.5, 0.25]
    assert list(table["coverage_bandwidth"].isna()) == [False, True]
    assert list(dropped.values()) == [1] * 6
    unfiltered = select(rows, Rows(), [])[0]
    assert set(unfiltered["probe"]) == {"a (4 processes)", "a", "b"}
    assert len(unfiltered) == len(rows)


def test_averages_are_half_open_and_regions_run_between_crossovers():
    fractions = [1, 1, 1, 1, 0.1, 0.1, 0.1, 0.1, 1, 1, 1, 1]
    rows = pd.DataFrame({"start": np.arange(12.0) * DAY_S, "fraction_of_peak": fractions})
    series = History("fs", "a", rows)
    assert list(series.average(2)[3:6]) == pytest.approx([1, 0.55, 0.1])
    assert series.regions(Windows(1, 5)) == [slice(2, 4), slice(4, 8), slice(8, 10)]


def test_a_planted_association_is_found_and_an_unrelated_attribute_is_not(tmp_path):
    tables = analyse(tmp_path, with_contention(history(probes=4)))
    rows, correlations = tables["observations"], tables["correlations"]
    assert set(correlations.loc[correlations["significant"], "attribute"]) == {"coverage_bandwidth"}
    for region in correlations.itertuples():
        inside = rows[rows["start"].between(region.start, region.end, "left")]
        r, p_value = stats.pearsonr(inside[region.attribute], inside["fraction_of_peak"])
        assert (region.n, region.r, region.p_value) == pytest.approx(
            (len(inside), r, p_value), 1e-5
        )
    assert set(correlations["depends_on_windows"]) == {True, False}
    rates = tables["attributions"].set_index("attribute")
    assert rates["significant"].to_dict() == {
        "any": False,
        "coverage_bandwidth": True,
        "job_radius": False,
    }
    radius = rates.loc["job_radius"]
    expected = stats.binomtest(radius["flagged"], radius["tests"], 0.1, "greater").pvalue
    assert radius["p_value"] == pytest.approx(expected)
    assert rates["flagged"]["any"] > 4 * rates["by_chance"]["any"]


@pytest.mark.slow
def test_rows_that_complete_only_leaves_out_still_date_a_shift(tmp_path):
    rows = history(days=90, shifts=[(50, 0.5)], kind="skewed", scatter=0.02).assign(mds_cpu=5.0)
    rows.loc[44:55, "mds_cpu"] = np.nan
    tables = analyse(tmp_path, rows, complete_only=True)
    (fall,) = tables["changes"].itertuples()
    assert (fall.earliest[:10], fall.start[:10], fall.latest[:10]) == (day(50),) * 3
    assert (len(tables["observations"]), len(tables["incomplete_observations"])) == (78, 12)


def test_daily_rows_join_imported_ones_and_failures_stay():
    rows = as_daily(history(days=3))
    rows.loc[2, ["bytes_per_s", "status", "end"]] = np.nan, "failed", np.nan
    rows.loc[3] = rows.loc[2].to_dict() | {"start": np.nan, "status": "missed", "day": day(3)}
    imported = gather(with_all_columns(pd.DataFrame()), rows[:2])
    joined = gather(imported, rows[1:])
    assert list(joined["status"]) == ["ok", "ok", "failed", "missed"]
    assert list((joined["start"] // DAY_S).diff()[1:]) == [1, 1, 1]


@pytest.mark.parametrize("rates", [None, np.nan, 1e9])
@pytest.mark.slow
def test_no_observation_only_a_failed_one_or_a_single_one(tmp_path, rates):
    rows = history(days=1).assign(bytes_per_s=1e9 if rates is None else rates)
    tables = analyse(tmp_path, rows, exclude_probes=["probe0"] if rates is None else [])
    finding = findings_of(tmp_path / "s")["regression"]
    assert finding["verdict"] == "unknown"
    assert finding["needs"]
    assert (describe(tables) is None) == (rates is None)
    assert len(drawn(tmp_path / "s", TOPIC)) == (4 if rates == 1e9 else 0)


@pytest.mark.slow
def test_a_history_alone_from_import_to_report(tmp_path):
    rows = with_contention(history(days=150, probes=3, shifts=[(100, 0.6)]))
    rows = rows.replace({"probe0": "<script>$x$", "5.14": "5.10", "5.15": "5.1"})
    rows.to_csv(tmp_path / "history.csv", index=False)
    study = tmp_path / "a study"
    burstlab("import", "observations", study, tmp_path / "history.csv")
    burstlab("analyse", study)
    finding = json.loads((study / "results/findings.json").read_text())["regression"]
    assert finding["statement"].startswith("(Synthetic data) The bandwidth of <script>$x$")
    assert day(100) in finding["statement"]
    assert "from 5.10 to 5.1," in finding["statement"]
    page = (study / "results/report.html").read_text()
    assert "<script>" not in page
    assert "Nothing has been measured" not in page
    assert "Chance alone would give" in page
    assert page.count('<article class="finding"') == 1
    assert re.findall('id="figure-(\\w+)"', page) == list(TOPIC.figures)
    assert flaws_in(study, TOPIC, 7) == {}
    assert set(re.findall('href="#([\\w-]+)"', page)) <= set(re.findall('id="([\\w-]+)"', page))
