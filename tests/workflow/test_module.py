"""Another workflow uses ours as a module: without our profile, and in its own folder."""

import pytest

from burstlab.base.project import ROOT
from support.projects import snakemake
from support.studies import edit_config, jobs_started, measurements, write_config

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("blank_figures")]

EXAMPLE = ROOT / "examples/module/Snakefile"


def test_the_example_measures_once_and_follows_a_setting(tmp_path):
    study = write_config(tmp_path / "my study")

    def run():
        return snakemake(tmp_path, "--config", "study=my study", snakefile=EXAMPLE, warm=True)

    run()
    assert (tmp_path / "suspects.txt").read_text().strip() == "0"
    assert "4 instances" in (study / "results/report.html").read_text()
    assert {path.name for path in tmp_path.iterdir()} == {".snakemake", "my study", "suspects.txt"}
    before = measurements(study)
    assert "Nothing to be done" in run()
    edit_config(study, analysis={"outliers": {"fence": 3}})
    log = run()
    assert ("rule burstlab_outliers" in log, "rule burstlab_collect" in log) == (True, False)
    assert (measurements(study), jobs_started(study)) == (before, 1)


def test_a_prefix_and_a_rule_of_ones_own(study, tmp_path):
    (elsewhere := tmp_path / "elsewhere").mkdir()
    (elsewhere / "Snakefile").write_text(f"""
module burstlab:
    snakefile: "{ROOT}/Snakefile"
    config: {{"study": "../study"}}
    prefix: "ignored"

use rule * from burstlab

use rule stragglers from burstlab as again with:
    output:
        table="mine.csv",
        finding="mine.json",
""")
    snakemake(elsewhere, "mine.csv", snakefile="Snakefile")
    ours = (study / "results/tables/stragglers.csv").read_text()
    assert (elsewhere / "mine.csv").read_text() == ours
