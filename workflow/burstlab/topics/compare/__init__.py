"""Two studies or campaigns against each other. It has a command, and no rules."""

from burstlab.results.topic import Topic

TOPIC = Topic(__name__)
