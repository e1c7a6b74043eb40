"""What a workload's run file has beyond the usual tables.

Each phase is a row of `instances`, with its operation as the `direction`, and a row of `phases`.
Each process in it is a row of `pairs`, and of `processes`. `latencies` has each process's
histogram, and `progress` the calls of all processes that ended in each `step_s` of a phase.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from burstlab.formats import runfile


def phase_tables(
    phases: Sequence[dict[str, Any]], ranks: Sequence[int]
) -> dict[str, runfile.Table]:
    """Tabulate journalled phases. `ranks` has one for each process of each."""
    processes = [own for phase in phases for own in phase["processes"]]
    numbers = np.arange(len(phases))
    of_process = np.repeat(numbers, [len(phase["processes"]) for phase in phases])
    buckets = [len(own["buckets"]) for own in processes]
    steps = [len(phase["progress"]) for phase in phases]
    return {
        "phases": runfile.table_from_rows("phases", phases),
        "processes": runfile.table_from_rows("processes", processes),
        "latencies": runfile.table_from_columns(
            "latencies",
            sum(buckets),
            instance=np.repeat(of_process, buckets),
            rank=np.repeat(ranks, buckets),
            bucket=[bucket for own in processes for bucket in own["buckets"]],
            calls=[calls for own in processes for calls in own["bucket_calls"]],
        ),
        "progress": runfile.table_from_columns(
            "progress",
            sum(steps),
            instance=np.repeat(numbers, steps),
            calls=[calls for phase in phases for calls in phase["progress"]],
        ),
    }
