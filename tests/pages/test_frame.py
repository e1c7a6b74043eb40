"""The frame's tables and plots, on a page of their own."""

import csv

import jinja2
import pytest

from burstlab.pages.render import environment, render, write_page
from support.browser import chromium, opened

NAMES = ["<img src=x onerror=alert(1)>", "</script><b>&amp;", "=1+1", "a", "b", "c"]
RATES = ["2 GiB/s", "900 MiB/s", "1,000 KiB/s", "", "1.5 TiB/s", "-3 B/s"]
BODY = """{% from "pages/macros.html.j2" import plot %}
<main>{{ plot({"data": [{"type": "bar", "x": names, "y": [1, 2, 3, 4, 5, 6]}]}) }}
<table class="sortable"><thead><tr><th>Name</th><th class="number">Rate</th></tr></thead>
{% for name, rate in rows %}<tr><td>{{ name }}</td><td>{{ rate }}</td></tr>{% endfor %}
</table></main>"""


@pytest.fixture(autouse=True)
def templates(monkeypatch):
    own = jinja2.DictLoader({"full": BODY, "plain": "{{ text }}"})
    monkeypatch.setattr(environment(), "loader", jinja2.ChoiceLoader([own, environment().loader]))


def test_a_page_carries_only_the_libraries_that_it_uses():
    assert len(render("plain", "Title", text='<table class="sortable">')) < 30_000
    html = render("full", "Title", names=[], rows=[])
    assert html.count("Permission is hereby granted") == 2
    assert "SpryMedia" in html


@pytest.mark.slow
def test_tables_sort_by_quantity_and_names_stay_text(tmp_path):
    rows = list(zip(NAMES, RATES, strict=True))
    write_page(tmp_path / "page.html", render("full", "Title", names=NAMES, rows=rows))
    with chromium() as browser, opened(browser, tmp_path / "page.html") as page:
        page.wait_for_selector(".xtick")
        assert page.locator(".xtick").all_text_contents() == NAMES
        page.click("th.dt-orderable-asc.number")
        in_order = ["", "-3 B/s", "1,000 KiB/s", "900 MiB/s", "2 GiB/s", "1.5 TiB/s"]
        page.wait_for_selector("th.dt-ordering-asc")
        assert page.locator("td + td").all_text_contents() == in_order
        with page.expect_download() as download:
            page.click("text=Download CSV")
        with download.value.path().open(encoding="utf-8-sig") as file:
            assert {row["Name"] for row in csv.DictReader(file)} == {*NAMES, "'=1+1"} - {"=1+1"}
        assert page.locator("main img, main b").count() == 0
