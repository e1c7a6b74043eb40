"""The report, figures and export of real and synthetic studies, through real Snakemake."""

import base64
import csv
import json
import os
import re
import subprocess
from html.parser import HTMLParser

import pandas as pd
import pytest

from burstlab.base.errors import UserError
from burstlab.base.project import ROOT
from burstlab.cli.export import export
from burstlab.design.study import Study
from burstlab.formats.journal import of_kind
from burstlab.topics import limits, variation
from support.browser import chromium, opened
from support.studies import BIN, burstlab, edit_config, write_config
from support.synthetic import EXPERIMENTS, Model, fill, synthetic_study

pytestmark = pytest.mark.slow

FIGURES = {**limits.TOPIC.figures, **variation.TOPIC.figures}
DRAWN = [name for name, figure in FIGURES.items() if figure.experiment in ("", *EXPERIMENTS)]
HOSTILE = ["<script>alert(1)</script>".replace("/", "|"), "=1+1", "$(touch pwned) $x$", "NA"]


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.words = [], []
        self.feed(html)
        self.text = " ".join("".join(self.words).split())

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        if not self.cdata_elem:  # Not in a script or a style.
            self.words.append(data)

    def values(self, attribute):
        return [found[attribute] for _, found in self.tags if attribute in found]


def report_of(folder):
    return Page((folder / "results/report.html").read_text())


@pytest.fixture(scope="module")
def synthetic(tmp_path_factory):
    """Six good jobs on one kernel, one on another that is cut short, and one never started."""

    def cut_short(plan, events):
        events.remove(of_kind(events, "instance")[-1])
        events.append({"event": "stopped", "reason": "the walltime ran out"})

    folder = tmp_path_factory.mktemp("synthetic")
    synthetic_study(folder, Model(server=700, shared_file=0.5, kernel="5.14"))
    edit_config(folder, runs=7)
    fill(Study.open(folder), Model(server=700, shared_file=0.5, kernel="6.1"), tamper=cut_short)
    edit_config(folder, runs=8)
    burstlab("analyse", folder)
    return folder


@pytest.fixture(scope="module")
def hostile(tmp_path_factory):
    """A real run, in which every name that a user can choose is meant to do harm."""
    folder = tmp_path_factory.mktemp("hostile") / "my {study} $(touch pwned), 'ü' \"x\":y"
    filesystem = {
        "path": "a b",
        "name": "<img src=x onerror=alert(1)> $\\frac$",
        "directories": HOSTILE,
        "servers": {"@SUM(A1)": HOSTILE},
    }
    experiments = {"many_pairs": {"pairs": 4, "burst_size": "16K"}}
    write_config(folder, filesystem=filesystem, experiments=experiments, clients={"nodes": 4})
    burstlab("run", folder, cwd=folder.parent)
    return folder


def test_the_contracts_files_and_columns(synthetic):
    results = synthetic / "results"
    for name in DRAWN:
        assert (results / f"figures/{name}.png").read_bytes().startswith(b"\x89PNG")
        assert (results / f"figures/{name}.pdf").read_bytes().startswith(b"%PDF")
    promised = (
        "experiment,run,instance,writers,bytes,seconds,aggregate_bytes_per_s,eab,"
        "gain_drop_1,gain_drop_2,gain_drop_all,"
    )
    assert (results / "tables/instances.csv").read_text().startswith(promised)
    findings = json.loads((results / "findings.json").read_text())
    assert list(findings) == [
        *("bottleneck", "stragglers", "write_sharing", "striping", "slow_components"),
        *("target_pattern", "predictable", "locality", "hour_of_day", "day_of_week"),
        *("applications", "regression"),
    ]
    for finding in findings.values():
        assert {"question", "verdict", "statement", "evidence"} <= finding.keys()
        assert all((results / path).exists() for path in finding["evidence"])


def test_the_report_stands_alone_with_the_answers_first(synthetic):
    page = report_of(synthetic)
    sections = [found["id"] for tag, found in page.tags if tag == "section"]
    assert sections == ["parts", "answers", "advice", "figures", "tables", "coverage", "provenance"]
    assert len(page.values("src")) == len(DRAWN) - 3  # Three need a topology.
    for link in page.values("src") + page.values("href"):
        assert link.startswith("data:") or link.removeprefix("#") in ["", *page.values("id")]
    (attached,) = (found["href"] for _, found in page.tags if found.get("download") == "peak.csv")
    on_disk = (synthetic / "results/tables/peak.csv").read_bytes()
    assert base64.b64decode(attached.partition(",")[2]) == on_disk
    assert "The servers limit writes" in page.text


def test_gaps_and_mixed_versions_are_pointed_out(synthetic):
    text = report_of(synthetic).text
    assert re.search(r"Not finished: \d+ of 64 runs", text)
    assert re.search(r"Failed, 1 run of \w+: the walltime ran out", text)
    assert "These differ within the study (see Provenance): Kernel." in text
    assert json.loads((synthetic / "results/provenance.json").read_text())["mixed"] == ["kernel"]
    assert "walltime ran out" in burstlab("status", synthetic).stdout


def test_snakemakes_own_report(synthetic, tmp_path):
    command = [BIN / "snakemake", "-s", ROOT / "Snakefile", "--report", tmp_path / "r.html"]
    environment = {**os.environ, "BURSTLAB_PHASE": "analyse"}
    subprocess.run(
        [*command, "--config", f"study={synthetic}"], check=True, cwd=tmp_path, env=environment
    )
    html = (tmp_path / "r.html").read_text()
    assert "write_sharing.png" in html
    assert "cost of locking" in html


def test_an_empty_study_says_so(tmp_path):
    burstlab("init", tmp_path, "--preset", "paper")
    burstlab("analyse", tmp_path)
    text = report_of(tmp_path).text
    assert "Nothing has been measured yet." in text
    assert "Not settled" in text and "Nothing wrong" not in text
    assert len([id for id in report_of(tmp_path).values("id") if id.startswith("finding-")]) == 12
    assert not (tmp_path / "measurements").exists()


def test_a_posix_study_claims_nothing_about_targets(tmp_path):
    small = {"total_sizes": "64K"}
    experiments = {
        "target_saturation": {"burst_sizes": "64K", "directions": ["write", "read"]},
        "server_saturation": small,
        "striping": small,
    }
    write_config(tmp_path, filesystem={"path": "/dev/shm"}, experiments=experiments)
    assert "skipping server_saturation" in burstlab("run", tmp_path).stderr
    text = report_of(tmp_path).text
    for words in ("Placement on targets is unknown", "Skipped, 1 run", "tmpfs", "node's cache"):
        assert words in text
    assert pd.read_csv(tmp_path / "results/tables/instances.csv")["eab"].isna().all()


def test_a_laptop_study_says_what_it_is(hostile):
    text = report_of(hostile).text
    assert "The 4 clients are processes on one host" in text
    assert "The 4 targets are directories on one device" in text
    assert "grouping into 1 server is taken from the config" in text
    assert "natively, not in a container" in text


def test_names_stay_text_in_a_browser_and_in_commands(hostile):
    with chromium() as browser, opened(browser, hostile / "results/report.html") as shown:
        for name in HOSTILE:
            shown.locator(".map").get_by_text(name, exact=True).click()
            shown.wait_for_selector("dialog[open]")
            assert shown.inner_text("dialog h2") == f"Target {name}"
            shown.click("dialog :text('Close')")
        page = Page(shown.content())
    assert all(name in page.text for name in (*HOSTILE, "<img src=x onerror=alert(1)>"))
    assert [own["type"] for tag, own in page.tags if tag == "script"].count("module") == 1
    assert page.values("onerror") == []
    assert list(hostile.parent.rglob("pwned")) == []


def test_the_export_has_the_contracts_columns_and_no_formula(hostile, tmp_path):
    burstlab("export", "pairs", hostile, tmp_path / "pairs.csv")
    with (tmp_path / "pairs.csv").open() as file:
        rows = list(csv.DictReader(file))
    promised = ["experiment", "run", "instance", "node", "target", "bytes", "start", "seconds"]
    assert list(rows[0])[:8] == promised
    assert len(rows) == 2 * (1 + 4)
    assert {row["target"] for row in rows} == {*HOSTILE, "'=1+1"} - {"=1+1"}
    assert {row["server"] for row in rows} == {"'@SUM(A1)"}
    assert str(pd.Timestamp(rows[0]["start"]).tz) == "UTC"
    for path in [tmp_path / "pairs.csv", *(hostile / "results/tables").iterdir()]:
        with path.open() as file:
            assert not [cell for row in csv.reader(file) for cell in row if cell[:1] in ("=", "@")]


def test_the_export_keeps_attempts_and_designs_apart(tmp_path):
    def cut_short(plan, events):
        events[-1:] = [{"event": "stopped", "reason": "killed"}]

    study = synthetic_study(tmp_path, experiments={"many_pairs": {"pairs": [2, 4]}}, runs=1)
    fill(fill(study, Model(), tamper=cut_short), Model())
    edit_config(tmp_path, rounds=2)
    fill(Study.open(tmp_path), Model())
    burstlab("export", "pairs", tmp_path, tmp_path / "pairs.csv.gz")
    pairs = pd.read_csv(tmp_path / "pairs.csv.gz")
    instances = pairs.groupby(["campaign", "experiment", "run", "instance"])
    assert len(instances) == 2 + 3 + 6
    assert (instances[["job", "setting"]].nunique() == 1).all(axis=None)
    kept = next(tmp_path.glob("measurements/*/*/*.h5"))
    assert (
        "part of what the study keeps"
        in burstlab("export", "pairs", tmp_path, kept, expect=1).stderr
    )


def test_an_export_leaves_a_linked_config_alone(tmp_path):
    study = synthetic_study(tmp_path / "study")
    config = study.folder / "config.yaml"
    config.symlink_to(config.rename(tmp_path / "shared.yaml"))
    with pytest.raises(UserError, match="part of what the study keeps"):
        export(study, config)
    assert config.is_symlink()
