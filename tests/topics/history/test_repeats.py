"""Experiments that were repeated over weeks, as histories. The pair tables are synthetic."""

import json
import re

import pytest

from support.cases import over_time, tables
from support.pair_tables import Results, import_table
from support.workflow import run_rules

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("quick_run_files")]


def analysed(folder, table, *rules):
    import_table(folder, table)
    run_rules(folder, *rules or ["changes"])
    return Results(folder)


def test_the_report_of_a_study_of_pairs_shows_a_gradual_loss(tmp_path):
    analysed(tmp_path, tables.drift(targets=16), "report")
    finding = json.loads((tmp_path / "results/findings.json").read_text())["regression"]
    assert (finding["verdict"], finding["severity"]) == ("yes", "problem")
    assert finding["low"] < 0.6 < finding["high"]
    page = (tmp_path / "results/report.html").read_text()
    assert "gradually" in page.partition('<section id="history">')[2]
    assert "What goes with performance" not in page
    assert re.findall(r'id="figure-(year\w+)"', page) == ["year_shifts"]
    assert len(list(tmp_path.glob("results/figures/year*.png"))) == 1


def test_a_study_of_a_few_days_has_no_history(tmp_path):
    import_table(tmp_path, tables.healthy(targets=8, jobs=30, spacing=7 * tables.HOUR))
    with pytest.raises(KeyError, match="repeats"):
        run_rules(tmp_path, "repeats")


@pytest.mark.parametrize("what", ["node", "target", "pool", "setting"])
def test_what_never_ran_beside_the_rest_is_a_series_of_its_own(tmp_path, what):
    results = analysed(tmp_path, over_time.other_things(what=what))
    assert list(results.table("histories")["days"]) == [30, 30]
    assert results.table("changes").empty


def test_a_spell_on_other_nodes_is_no_fall_and_recovery(tmp_path):
    table = tables.healthy(jobs=60, targets=16, nodes=16)
    away = table["run"].between(20, 39)
    table.loc[away, "node"] = table["node"].str.replace("cn0", "cn1")
    table.loc[away, "seconds"] *= 2
    assert analysed(tmp_path, table).table("changes").empty


@pytest.mark.parametrize("site", [{"nodes": 9000}, {"nodes": 48, "packed": True}])
def test_a_loss_is_seen_on_nodes_that_seldom_come_again_or_never_mix(tmp_path, site):
    results = analysed(tmp_path, tables.drift(targets=16, **site))
    assert list(results.table("histories")["days"]) == [60]
    assert results.finding("regression")["value"] == pytest.approx(0.6, abs=0.12)


def test_a_slower_setting_that_joins_a_sweep_is_no_fall(tmp_path):
    table = tables.healthy(jobs=60, targets=32)
    added = (table["run"] >= 30) & (table["instance"] > 0)
    table.loc[added, "setting"] = "small"
    table.loc[added, "seconds"] *= 3
    results = analysed(tmp_path, table)
    assert list(results.table("histories")["days"]) == [60]
    assert results.table("changes").empty
