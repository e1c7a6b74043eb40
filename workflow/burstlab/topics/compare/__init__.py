"""Two studies or campaigns against each other. It has no rules; cli/compare.py has its command."""

from burstlab.results.topic import Topic

TOPIC = Topic(__name__)
