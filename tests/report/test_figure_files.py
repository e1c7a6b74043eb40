"""A figure's two files, and what a figure that fails costs."""

import re

import pytest

from burstlab.plotting.canvas import EMPTY, failure_of
from burstlab.report import figure
from burstlab.topics.iostat.figures import device_distribution
from support.iostat import add, recording
from support.workflow import run_rules


@pytest.fixture
def study(tmp_path):
    add(tmp_path / "study", recording([100, 0, 0, 100]))
    return tmp_path / "study"


def test_a_pdf_is_two_columns_wide_and_embeds_truetype(study):
    run_rules(study, "figure-device_distribution")
    pdf = (study / "results/figures/device_distribution.pdf").read_bytes()
    assert re.search(rb"/MediaBox \[ 0 0 504 ", pdf)
    assert set(re.findall(rb"/Type /Font\s+/Subtype\s+/(\w+)", pdf)) == {b"Type0", b"CIDFontType2"}
    assert b"/FontFile2" in pdf
    assert b"/Type3" not in pdf


def test_a_figure_that_fails_costs_only_itself_and_says_so(study, monkeypatch, capfd):
    monkeypatch.setattr(device_distribution, "draw", lambda **_: {}["a secret name"])
    monkeypatch.setenv(figure.STRICT, "1")
    with pytest.raises(KeyError):
        run_rules(study, "figure-device_distribution")
    monkeypatch.delenv(figure.STRICT)
    run_rules(study, "report")
    said, log = capfd.readouterr()
    assert said.count("the figure device_distribution could not be drawn") == 1
    assert "KeyError: 'a secret name'" in log
    failed, good = (path.read_bytes() for path in sorted(study.glob("results/figures/*.png")))
    assert failure_of(failed) == (
        "This figure could not be drawn (KeyError). "
        "The cause is in work/logs/figure-device_distribution.log."
    )
    assert EMPTY.encode() not in failed
    assert not failure_of(good)
    page = (study / "results/report.html").read_text()
    assert 'id="figure-device_throughput"' in page
    assert "a secret name" not in page
