"""Alerts for cron and metrics for Prometheus, from the other topics' tables."""

from burstlab.results.topic import Topic

TOPIC = Topic(__name__)
