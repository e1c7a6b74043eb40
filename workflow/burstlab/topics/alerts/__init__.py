"""Outages, alerts for cron and metrics for Prometheus, from the other topics' tables."""

from burstlab.results.topic import Table, Topic
from burstlab.topics.alerts.settings import Alerts

TOPIC = Topic(
    __name__,
    settings={"alerts": Alerts},
    tables={
        "outages": Table(
            "Each spell in which a probe or a part was far below its usual bandwidth, or failed",
            "outage:int system:text kind:text name:text problem:text state:text direction:text "
            "start:text noticed:text last_seen:text end:text ratio ratio_after bytes_per_s "
            "usual_bytes_per_s against:text results:int failed_results:int side_effect:bool "
            "evidence:text summary:text ops_per_s usual_ops_per_s notes:text",
        ),
    },
    order=5,
)
