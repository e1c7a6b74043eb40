"""What a campaign's jobs have used of its budget, whether they succeeded or not."""

from collections import defaultdict

from burstlab.design.cost import Spent
from burstlab.design.study import Study
from burstlab.formats.plan import MOST_RUNS, SEARCH, RunKey, run_of
from burstlab.ledger.inventory import Attempt, Inventory
from burstlab.ledger.jobs import list_jobs


def spent_by(study: Study, inventory: Inventory) -> Spent:
    """Add up the jobs that have ended. A daily probe's budget starts afresh each day, and a
    triage has one to itself."""

    def counts(key: RunKey) -> bool:
        of_an_earlier_day = MOST_RUNS < int(key.run) < run_of(study.today)
        return (
            key.campaign == study.config.campaign and not of_an_earlier_day and key.design != SEARCH
        )

    attempts: dict[str, list[Attempt]] = defaultdict(list)
    for attempt in inventory.attempts:
        attempts[attempt.job].append(attempt)
    counted = {job.job for job in inventory.jobs if any(map(counts, job.runs))}
    node_s, written = 0.0, 0
    for job in list_jobs(study.measurements):
        if (name := job.record().get("job")) not in counted:
            continue
        if spent := job.ending().get("spent"):
            node_s, written = node_s + spent["node_s"], written + spent["bytes"]
        elif runs := attempts[name]:  # Earlier releases kept no account.
            seconds = max(run.end for run in runs) - min(run.start for run in runs)
            node_s += seconds * max(run.hosts for run in runs)
    return Spent(node_s / 3600, written)
