"""The one benchmark command, against the scripts and the manual. Nothing is timed here."""

import re

import pytest

import sections
from burstlab.base.project import ROOT
from test_docs import anchors
from trials import in_turn, spread

SHARED = {"peers.py", "sections.py", "trials.py"}


def test_it_runs_every_script_under_the_manuals_headings():
    commands = [command for own in sections.SECTIONS.values() for command in own.commands]
    scripts = {path.name for path in sections.HERE.glob("*.py")} - SHARED
    assert {command.split()[0] for command in commands} == scripts
    assert sections.SECTIONS.keys() <= anchors(ROOT / "docs/benchmarks.md")


def test_a_failure_or_a_missing_program_does_not_stop_the_rest(tmp_path, monkeypatch, capfd):
    (tmp_path / "say.py").write_text(
        "from sys import argv; print('said', argv[1]); exit(int(argv[1]))"
    )
    listed = {
        "bad": sections.Section(["say.py 3"]),
        "lacking": sections.Section(["say.py 4"], ("no-such-program",)),
        "good": sections.Section(["say.py 0"]),
    }
    monkeypatch.setattr(sections, "HERE", tmp_path)
    monkeypatch.setattr(sections, "SECTIONS", listed)
    assert sections.main(list(listed)) == 1
    printed = capfd.readouterr().out
    assert re.findall(r"said (\d)", printed) == ["3", "0"]
    assert "it needs no-such-program" in printed and "failed: say.py 3" in printed
    assert sections.main(["lacking", "good"]) == 0


def test_contenders_take_turns_in_changing_order():
    order = []
    results = in_turn({name: lambda name=name: order.append(name) or name for name in "ab"}, 8)
    assert results == {"a": ["a"] * 8, "b": ["b"] * 8}
    assert {"".join(order[at : at + 2]) for at in range(0, 16, 2)} == {"ab", "ba"}


@pytest.mark.parametrize(
    ("values", "words"),
    [
        ([2], "2 (one trial)"),
        ([9, 1, 2], "2 (range 1 to 9, 3 trials)"),
        ([*range(1, 9), 99], "5 (quartiles 3 to 7, 9 trials)"),
    ],
)
def test_a_spread_says_what_it_is(values, words):
    assert spread(values, ".0f") == words
