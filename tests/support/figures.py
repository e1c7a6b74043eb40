"""What the report shows of a topic."""

import json

from burstlab.config.load import read_yaml
from burstlab.plotting.canvas import EMPTY
from support.workflow import run_rules


def drawn(study, topic):
    """Draw the topic's figures by their real rules, and name those that are not empty."""
    run_rules(study, *(f"figure-{name}" for name in topic.figures))
    pictures = sorted(study.glob("results/figures/*.png"))
    return [path.stem for path in pictures if EMPTY.encode() not in path.read_bytes()]


def with_real_names(study):
    """Have the report show names, so that a test can see how they are escaped."""
    config = dict(read_yaml(study / "config.yaml")) | {"report": {"names": True}}
    (study / "config.yaml").write_text(json.dumps(config))
