"""Which of a topic's figures have something to show."""

from burstlab.plotting.canvas import EMPTY
from support.workflow import run_rules


def drawn(study, topic):
    """Draw the topic's figures by their real rules, and name those that are not empty."""
    run_rules(study, *(f"figure-{name}" for name in topic.figures))
    pictures = sorted(study.glob("results/figures/*.png"))
    return [path.stem for path in pictures if EMPTY.encode() not in path.read_bytes()]
