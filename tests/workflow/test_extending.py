"""A site's own rules, `burstlab.load`, and the manual's example of a new analysis."""

import base64
import json
import re
import shutil
import subprocess
import sys

import pandas as pd
import pytest

import burstlab as package
from burstlab.base.errors import UserError
from burstlab.base.project import ROOT
from support.projects import copy_of_project, edit, snakemake, state_of
from support.studies import burstlab, edit_config, measurements, steps_run, write_config

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("blank_figures")]


def test_the_example_rules_are_built_and_shown(study):
    rules = shutil.copy(ROOT / "examples/slowest_runs.smk", study)
    edit_config(study, custom_rules=["slowest_runs.smk"])
    burstlab("analyse", study)
    assert steps_run(study) == {"recipes", "report"}
    table = pd.read_csv(study / "results/custom/slowest_runs.csv")
    assert sorted(table["experiment"]) == ["many_pairs", "write_sharing"]
    section = (study / "results/report.html").read_text().partition('id="custom"')[2]
    section = section.partition("</section>")[0]
    for words in ("median aggregate bandwidth, slowest", "The ten slowest", "<td>many_pairs</td>"):
        assert words in section
    assert section.count('<img src="data:image/png') == 1

    edit(study / rules, '"""The ten slowest runs."""', '"""<b>Ten</b> runs."""')
    edit(study / rules, "medians.sort_values()", "medians.sort_values().head(1)")
    snakemake(study.parent, snakefile=ROOT / "examples/module/Snakefile", warm=True)
    assert "&lt;b&gt;Ten" in (study / "results/report.html").read_text()
    burstlab("analyse", study)
    assert len(pd.read_csv(study / "results/custom/slowest_runs.csv")) == 1


def rule(output="results/custom/a.txt", more='shell: "touch {output}"'):
    return f'\nrule own:\n    output: "{output}"\n    {more}\n'


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        (rule(more="shel: 'true'"), 4, "shel"),
        ("\n\nx = = 1\n", 3, "syntax"),
        ("\nprint(undefined)\n", 2, "undefined"),
        (rule(more='input: "absent.csv"'), 2, "absent.csv"),
        (rule(more='shell: "exit 7"'), 4, "7"),
        (rule(more="run:\n        1 / 0"), 5, "division by zero"),
        (rule().replace("own", "instances"), 2, "instances"),
        (rule("measurements/main"), 2, "what the study keeps"),
        (rule("results/../config.yaml"), 2, "what the study keeps"),
        (rule("{anything}.h5"), 2, "what the study keeps"),
    ],
)
def test_a_mistake_gives_its_file_and_line_and_loses_nothing(study, text, line, words):
    (study / "own.smk").write_text(text)
    edit_config(study, custom_rules=["own.smk"])
    before = measurements(study), (study / "results/report.html").read_bytes()
    (message,) = re.findall("burstlab: error: .*", burstlab("analyse", study, expect=1).stderr)
    assert f"{study}/own.smk, line {line}: " in message
    assert words in message
    assert (measurements(study), (study / "results/report.html").read_bytes()) == before


def test_a_custom_table_has_pseudonyms_in_the_report(study):
    command = r'''shell: "printf 'user,hours\\nalice,-3\\n' > {output}"'''
    (study / "own.smk").write_text(rule("results/custom/users.csv", command))
    edit_config(study, custom_rules=["own.smk"])
    burstlab("analyse", study)
    assert "alice" in (study / "results/custom/users.csv").read_text()
    page = (study / "results/report.html").read_text()
    assert ("alice" in page, bool(re.search(r"<td>user-\w+</td><td>-3<", page))) == (False, True)
    (attached,) = re.findall(r'base64,([^"]*)" download="users.csv"', page)
    assert re.fullmatch(rb"user,hours\nuser-\w+,-3\n", base64.b64decode(attached))


def test_load_gives_what_the_files_hold_and_changes_nothing(finished, tmp_path):
    burstlab("export", "pairs", finished, tmp_path / "pairs.csv")
    before, study = state_of(finished), package.load(str(finished))
    exported, pairs = pd.read_csv(tmp_path / "pairs.csv"), study.pairs()
    assert list(pairs) == list(exported)
    compared = ["experiment", "run", "instance", "target", "bytes", "start", "seconds", "shared"]
    pd.testing.assert_frame_equal(pairs[compared], exported[compared], check_dtype=False)
    assert pairs["pool"].isna().all()
    assert study.table("instances")["bytes"].sum() == pairs["bytes"].sum()
    assert study.findings() == json.loads((finished / "results/findings.json").read_text())
    assert study.provenance()["analysed_with"]["commit"] == package.base.project.commit()
    for empty, column in (("jobs", "nprocs"), ("changes", "days_before")):
        assert (len(study.table(empty)), study.table(empty)[column].dtype) == (0, "int64")
    with pytest.raises(UserError, match="choose from"):
        study.table("../../config")
    with pytest.raises(UserError, match="burstlab analyse"):
        package.load(write_config(tmp_path / "new")).findings()
    assert state_of(finished) == before
    example = [sys.executable, ROOT / "examples/load_study.py", finished]
    assert "Stragglers: unknown" in subprocess.check_output(example, text=True, cwd=tmp_path)


def test_the_manuals_new_analysis_needs_only_its_folder_and_its_rule_file(study, tmp_path):
    project, environment = copy_of_project(tmp_path / "clone")
    manual = (ROOT / "docs/development.md").read_text()
    files = dict(re.findall(r"^`(workflow/\S+)`:\n\n```python\n(.*?)^```", manual, re.M | re.S))
    assert {name.partition("/syncing")[0] for name in files} == {
        "workflow/burstlab/topics",
        "workflow/rules",
    }
    for name, text in files.items():
        (project / name).parent.mkdir(parents=True, exist_ok=True)
        (project / name).write_text(text)
    edit_config(study, analysis={"syncing": {"most_share": 1e-9}})
    burstlab("analyse", study, env=environment)
    finding = json.loads((study / "results/findings.json").read_text())["syncing"]
    assert finding["evidence"] == ["tables/syncing.csv", "figures/syncing.png"]
    assert (finding["verdict"], finding["asked"]) == ("unknown", True)
    page = (study / "results/report.html").read_text()
    for anchor in ("finding-syncing", "table-syncing", "figure-syncing"):
        assert f'id="{anchor}"' in page
    assert "collect" not in steps_run(study)
    assert 'finding="syncing"' in (study / "results/metrics.prom").read_text()
