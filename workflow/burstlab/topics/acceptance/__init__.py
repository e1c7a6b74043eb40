"""Does the file system meet its contract?"""

from burstlab.results.findings import Severity
from burstlab.results.topic import CRITERIA, Question, Table, Topic

TOPIC = Topic(
    __name__,
    when=(CRITERIA,),
    optional=True,
    tables={
        "acceptance": Table(
            "Each criterion, in the config's order. `unit` is `bytes/s`, `operations/s` or `share`",
            "criterion:text required measured low high verdict:text unit:text workload:text "
            "operation:text setting:text jobs:int cached:bool more_jobs:int reason:text seconds",
        )
    },
    findings={
        "acceptance": Question(
            "Does the file system meet the criteria?",
            tables=("acceptance", "workloads"),
            headlines=("Every criterion passes", "A criterion fails", "Acceptance is undecided"),
            severities=(Severity.FINE, Severity.PROBLEM),
            next_step="Send results/acceptance.html to the vendor",
        )
    },
    order=6,
)
