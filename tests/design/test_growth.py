"""A daily study's growth, against a day that the real probe measured."""

import base64
import re

import pytest

from burstlab.base.units import parse_size
from burstlab.cli.plan import show_plan
from burstlab.engine.tidying import tidy
from support.studies import make_study, probe

DAILY = {
    "daily": {"burst_size": "64K", "small_transfer": "16K", "motifs": ["fpp", "shared"]},
    "daily_targets": {"burst_size": "4K", "spacing": "0s", "visits": 30},
}


def forecast(study, capsys):
    show_plan(study)
    said = " ".join(capsys.readouterr().out.split())
    return re.findall(r"Growth: about (.*?) and ([\d,]+) files a year", said)


@pytest.mark.slow
def test_the_forecast_is_a_year_of_real_days(tmp_path, capsys):
    study = make_study(tmp_path, experiments=DAILY)
    ((size, files),) = before = forecast(study, capsys)
    assert probe(study) == ""
    assert forecast(study, capsys) == before
    day = [*study.measurements.glob("main/*/*"), *study.measurements.glob("_jobs/*/**/*")]
    assert int(files.replace(",", "")) == 365 * (len(day) + 1)  # With the job's folder.
    assert parse_size(size) == pytest.approx(365 * sum(p.stat().st_size for p in day), rel=0.1)


def test_a_study_that_ends_has_no_growth(tmp_path, capsys):
    assert forecast(make_study(tmp_path), capsys) == []


def test_what_snakemake_leaves_of_each_command_goes(tmp_path):
    def record(output):
        return f".snakemake/metadata/{base64.urlsafe_b64encode(output.encode()).decode()}"

    logs = [f".snakemake/log/2026-03-{day:02}T060000.snakemake.log" for day in range(1, 31)]
    staying = [*logs[10:], "work/recipes/now.json", ".snakemake/metadata/other"]
    staying += map(record, ("work/recipes/now.json", "results/tables/removed.csv"))
    going = [*logs[:10], *map(record, ("work/recipes/old.json", "work/requests/1.json"))]
    for name in (*staying, *going):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    tidy(tmp_path)
    assert {p for p in tmp_path.rglob("*") if p.is_file()} == {tmp_path / name for name in staying}
