"""The results of other benchmarks: IO500, mdtest, fio, elbencho and ReFrame."""

from burstlab.results.topic import Table, Topic
from burstlab.results.workload_results import RESULT_COLUMNS
from burstlab.topics.tools.kept import kept_files

TOPIC = Topic(
    __name__,
    kept=lambda study: kept_files(study.folder),
    optional=True,
    tables={
        "tool_results": Table("Every result that was imported from another tool", RESULT_COLUMNS),
        "tool_files": Table(
            "The imports that those results came from",
            "path:text source:text imported_from:text rows:int problem:text",
        ),
    },
    order=65,
)
