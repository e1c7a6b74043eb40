"""Reports of SYNTHETIC studies in real Chromium, offline. Any console error fails a test."""

import csv
import re
import shutil

import pytest

from burstlab.design.creation import create_bare
from burstlab.report import page as page_step
from burstlab.topics.triage.figures import triage as triage_figure
from support.browser import assert_on_the_first_screen, chromium, opened
from support.pair_tables import import_table, slowed
from support.reports import both_ways, report_without_figures
from support.studies import edit_config
from support.triage_cases import CASES, SMALL
from support.triage_runs import add_triage
from support.workflow import run_rules

pytestmark = pytest.mark.slow

NAME = '<img src=x onerror=alert(1)>&amp "50%" <a href="#x">+#'


@pytest.fixture(scope="module")
def browser():
    with chromium() as started:
        yield started


@pytest.fixture(scope="module")
def slow_server(tmp_path_factory):
    """Server s3 loses 30 % both ways, and one of its targets has a name that is meant to harm."""
    pairs = both_ways(jobs=8, nodes=140, targets=140, servers=20, rounds=1)
    pairs = slowed(pairs, "server == 's3'", 0.3).replace({"target": {"t23": NAME}})
    return report_without_figures(tmp_path_factory.mktemp("slow"), pairs)


def column(page, table, number):
    return page.locator(f"{table} tbody td:nth-child({number})").all_inner_texts()


@pytest.mark.parametrize("scripts", [True, False])
def test_a_slow_server_is_on_the_first_screen(browser, slow_server, scripts):
    with opened(browser, slow_server, scripts) as page:
        assert_on_the_first_screen(page, ".concerns li", ".tiles", ".map", ".map-key")
        first = page.locator(".concerns li").first.inner_text()
        assert re.search(r"Problem\s+Server s3 is slow\s+-(29|30|31) %", first)
        assert "on 7 of 140 targets" in first and "Check its network links" in first
        # 140 pairs of 256 MiB/s, which wait for the slowest.
        rates = [float(text.split()[0]) for text in page.locator(".value").all_inner_texts()]
        assert rates == pytest.approx([0.7 * 35 * 0.93] * 2, rel=0.12)
        assert page.locator(".map .box").count() == 20
        assert page.locator(".box.problem .cell.problem").count() == 7
        assert page.locator(".map .cell.problem").count() == 7
        if not scripts:
            page.click(".concerns a")
            assert page.url.endswith("#suspects")
            assert "95 % interval" in page.inner_text("#suspects")


def test_from_a_suspect_to_its_evidence_and_on(browser, slow_server):
    with opened(browser, slow_server) as page:
        page.click(".concerns a")
        page.wait_for_selector("dialog .point")
        assert page.locator("dialog .legendtext").all_text_contents() == ["Writes", "Reads"]
        effects = page.evaluate("document.querySelector('dialog .plot').data.flatMap(t => t.y)")
        assert effects == pytest.approx([-30] * 16, abs=6)
        page.locator("dialog .point").first.hover(force=True)
        assert re.search(r"-\d\d %.*MiB/s", page.text_content(".hovertext").replace("\u2212", "-"))
        ticket = page.input_value("dialog textarea")
        assert "server s3: slow" in ticket and NAME in ticket
        assert re.search(r"below its peers with (\d+) of the \1 nodes", ticket)

        page.get_by_role("dialog").get_by_role("link", name=NAME).click()
        page.wait_for_selector("dialog h2:has-text('Target')")
        assert page.inner_text("dialog h2") == f"Target {NAME}"
        page.reload()
        page.click("dialog .short a")
        page.wait_for_selector("dialog h2:has-text('Node')")
        page.keyboard.press("Escape")
        page.wait_for_url(slow_server.as_uri())
        assert page.locator("img").count() == 0


def test_parts_sort_filter_and_download(browser, slow_server):
    with opened(browser, slow_server) as page:
        page.click("nav >> text=Parts")
        page.wait_for_selector("#parts :text('of 300 rows')")
        assert column(page, "#all-parts", 1)[0] == "s3"
        for order in ("asc", "desc"):
            page.click("#all-parts th:has-text('Reads')")
            page.wait_for_selector(f"#all-parts th.dt-ordering-{order}")
            effects = list(map(float, column(page, "#all-parts", 6)))
            assert effects == sorted(effects, reverse=order == "desc")
            assert effects[0] < -25 if order == "asc" else effects[-1] > 0
        page.fill("#parts input[type=search]", "target s3")
        page.wait_for_selector("#parts :text('1 to 7 of 7')")
        with page.expect_download() as download:
            page.click("#parts :text('Download CSV')")
        with download.value.path().open(encoding="utf-8-sig") as file:
            names = {row["Part"] for row in csv.DictReader(file)}
        assert names == {NAME, *(f"t{n}" for n in range(3, 140, 20))} - {"t23"}

        page.click("#table-components summary")
        page.fill("#table-components input[type=search]", "onerror")
        page.wait_for_selector("#table-components :text('1 to 1 of 1')")
        assert column(page, "#table-components", 2) == [NAME]
        assert page.locator("img").count() == 0


def test_the_heat_map_zooms_and_leads_to_a_part(browser, slow_server):
    with opened(browser, slow_server) as page:
        page.click("nav >> text=Parts")
        page.wait_for_selector("#all-parts td")
        page.locator("#heat .plot").scroll_into_view_if_needed()
        page.wait_for_selector("#heat .annotation")
        page.locator("#heat .plot").scroll_into_view_if_needed()
        box = page.locator("#heat .nsewdrag").bounding_box()
        x, y, row = box["x"] + box["width"] / 2, box["y"], box["height"] / 20
        page.mouse.move(x - 200, y + 2 * row)
        page.mouse.down()
        page.mouse.move(x + 200, y + 5 * row, steps=3)
        page.mouse.up()
        page.wait_for_selector("#heat .ytick:has-text('s10')", state="detached")
        assert {*page.locator("#heat .ytick").all_text_contents()} - {""} == {"s2", "s3", "s4"}
        page.mouse.move(x + 20, y + box["height"] / 2, steps=2)
        hovered = page.text_content("#heat .hovertext:has-text('s3')")
        assert re.search(r"UTC: .[23]\d %", hovered)
        # Within 500 ms of the drag's start, Plotly would see a double click and zoom out.
        page.wait_for_timeout(600)
        page.mouse.down()
        page.mouse.up()
        assert page.inner_text("dialog h2") == "Server s3"


def test_a_healthy_study_says_what_was_cleared(browser, tmp_path):
    pairs = both_ways(jobs=10, nodes=16, targets=16, servers=4, rounds=2)
    import_table(tmp_path, pairs)
    edit_config(tmp_path, notes=[{"from": "2026-01-06", "text": "Firmware"}])
    with opened(browser, report_without_figures(tmp_path)) as page:
        cleared = "text=all 16 targets are within 10 % of their peers up to"
        assert_on_the_first_screen(page, "text=Nothing wrong was found", cleared, "text=16 cleared")
        assert page.locator(".concerns").count() == 0
        assert page.is_visible("text=/did not ask \\d+ further questions/")
        assert not page.is_visible("#finding-striping")
        assert "at least 5 jobs" in page.text_content("#finding-striping")

        # Of jobs every 7 hours, the fifth to the seventh are on the note's day.
        page.click("nav >> text=Parts")
        page.wait_for_selector("#all-parts td")
        page.locator("#heat .plot").scroll_into_view_if_needed()
        page.wait_for_selector("#heat .annotation")
        (band,) = page.evaluate("document.querySelector('#heat .plot').layout.shapes")
        assert (band["x0"], band["x1"]) == (3.5, 6.5)


def test_a_triage_alone_and_a_figure_that_fails(browser, tmp_path, monkeypatch):
    create_bare(tmp_path)
    add_triage(tmp_path, **SMALL | CASES["a target at half speed"].site)
    monkeypatch.delenv("BURSTLAB_STRICT_FIGURES", raising=False)
    monkeypatch.setattr(triage_figure, "draw", lambda **_: {}["missing"])
    run_rules(tmp_path, "report")
    with opened(browser, tmp_path / "results/report.html") as page:
        failed = "text=Could not be drawn: 1 figure"
        assert_on_the_first_screen(page, "text=OST0011 is slow now", ".value", ".map", failed)
        assert "could not be drawn (KeyError)" in page.inner_text("#figures")
        page.click(".map .cell.watch")
        assert "Latest triage: " in page.input_value("dialog textarea")


def test_the_largest_tables_give_way_to_the_limit(slow_server, tmp_path, monkeypatch):
    monkeypatch.setattr(page_step, "MOST_BYTES", limit := slow_server.stat().st_size - 20_000)
    html = report_without_figures(
        shutil.copytree(slow_server.parents[1], tmp_path / "s")
    ).read_text()
    assert len(html.encode()) <= limit
    assert 0 < html.count("too large to include") < 3
    assert 'download="suspects.csv"' in html
