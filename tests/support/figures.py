"""What the report shows of a topic."""

import contextlib
import importlib
import json
import os
from unittest import mock

from burstlab.config.load import read_yaml
from burstlab.plotting.canvas import EMPTY, arrange, save
from burstlab.plotting.style import styled
from burstlab.report import figure as step
from burstlab.results.catalog import table_in
from support.overlaps import flaws_of
from support.workflow import run_rules


@contextlib.contextmanager
def legible_figures():
    """Inside this, a figure that a rule draws must have no text that runs into another."""

    def save_and_check(figure, png, *rest):
        save(figure, png, *rest)
        flaws = flaws_of(figure)
        assert not flaws, (png.stem, flaws)

    with (
        mock.patch.object(step, "save", save_and_check),
        mock.patch.dict(os.environ, {step.STRICT: "1"}),
    ):
        yield


def flaws_in(study, topic, width_in):
    """Lay out the topic's figures from a study's tables, and return what is wrong with each."""
    flaws = {}
    for name, declared in topic.figures.items():
        tables = {
            it: step._read(table_in(study, it), declared.experiment) for it in declared.tables
        }
        with styled(width_in, {}):
            figure = importlib.import_module(f"{topic.package}.figures.{name}").draw(**tables)
            arrange(figure, 100, synthetic=True)
            flaws[name] = flaws_of(figure)
    return {name: own for name, own in flaws.items() if own}


def drawn(study, topic):
    """Draw the topic's figures by their real rules, and name those that are not empty."""
    with legible_figures():
        run_rules(study, *(f"figure-{name}" for name in topic.figures))
    pictures = sorted(study.glob("results/figures/*.png"))
    return [path.stem for path in pictures if EMPTY.encode() not in path.read_bytes()]


def with_real_names(study):
    """Have the report show names, so that a test can see how they are escaped."""
    config = dict(read_yaml(study / "config.yaml")) | {"report": {"names": True}}
    (study / "config.yaml").write_text(json.dumps(config))
