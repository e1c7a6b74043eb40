"""The manual's links, commands and list of figures, against the product."""

import re
import shlex

import pytest
import typer

from burstlab.base.plugins import topics
from burstlab.base.project import ROOT
from burstlab.cli.main import app

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", BLOCK.sub("", page.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", it.lower()).replace(" ", "-") for it in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    assert page == PAGES[0] or f"(docs/{page.name})" in PAGES[0].read_text()
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_commands_and_their_options_exist():
    blocks = [text for page in PAGES for _, text in BLOCK.findall(page.read_text())]
    lines = re.findall(r"(?:^|[ /])burstlab ([a-z][^#&;|>\n\\]*)", "\n".join(blocks), re.MULTILINE)
    assert len(lines) > 30
    for line in lines:
        command, words = typer.main.get_command(app), shlex.split(line.partition(" -- ")[0])
        while hasattr(command, "commands"):
            command = command.commands[words.pop(0)]
        known = {name for it in command.params for name in (*it.opts, *it.secondary_opts)}
        assert {it.partition("=")[0] for it in words if it.startswith("--")} <= known, line


def test_every_figure_is_in_the_map():
    listing = (ROOT / "docs/figures.md").read_text().partition("\n## The list\n")[2]
    declared = [name for topic in topics() for name in topic.figures]
    assert sorted(re.findall(r"`(\w+)`", listing)) == sorted(declared)


def test_the_picture_has_every_rule():
    files = (ROOT / "workflow/rules").glob("*.smk")
    rules = {name for file in files for name in re.findall(r"rule (\w+):", file.read_text())}
    drawn = set(re.findall(r">(\w+)</text>", (ROOT / "docs/rule_graph.svg").read_text()))
    assert drawn == rules - {"recipes", "empty_tables", "figure_style", "suspects_of_triage"} | {
        "all"
    }
