"""What `burstlab withdraw` has taken out of the analysis."""

from burstlab.ledger.withdrawals import change_files
from burstlab.results.topic import Table, Topic

TOPIC = Topic(
    __name__,
    kept=lambda study: change_files(study.folder),
    optional=True,
    tables={
        "withdrawals": Table(
            "The imports that are kept, but withdrawn from the analysis",
            "import:text kind:text what:text files:int withdrawn:text reason:text",
        ),
    },
    order=900,
)
