"""What the report has to say about logs and scheduler's jobs that are not all that they seem."""

from collections.abc import Iterator

import pandas as pd

from burstlab.base.units import counted, format_size
from burstlab.topics.darshan.format import SACCT_COMMAND

_NOT_AVERAGED = "and they are left out of spreads, averages and harms"
STATUSES = {
    "bad_counters": "Darshan's counters are impossible in {}: what depends on them is unknown, "
    + _NOT_AVERAGED,
    "suspect": "Darshan 3.2.0 wrote {}: that release may corrupt its counters, " + _NOT_AVERAGED,
    "unfinished": "The job did not finish in {}: the run time is unknown, and the counts end "
    "where it was killed",
    "maybe_mapped": "Files may have been mapped into memory in {}: Darshan does not see those "
    "bytes, so the counts are lower bounds",
}


def caveats(jobs: pd.DataFrame, files: pd.DataFrame) -> Iterator[str]:
    """`jobs` has each log once, and `files` is the table `job_files`."""
    for status, sentence in STATUSES.items():
        if number := int((jobs["status"] == status).sum()):
            yield sentence.format(counted(number, "log")) + "."
    if number := int((jobs["files_daos"] > 0).sum()):
        size = format_size(jobs[["bytes_read_daos", "bytes_written_daos"]].sum().sum())
        yield f"Counted too: {size} that {counted(number, 'log')} moved through DAOS's own API."
    if number := int(jobs["import_again"].sum()):
        yield (
            f"Import {counted(number, 'log')} again, marked import_again in jobs.csv; nothing will "
            "count twice. An earlier release read them, and missed DAOS, file systems behind "
            "links, syncs of streams and impossible counters."
        )
    if files["import_again"].any():
        yield (
            "An earlier release imported sacct's output, without requeued jobs' earlier runs and "
            f"with heterogeneous jobs in parts. Import that of `{SACCT_COMMAND}`; nothing will "
            "count twice."
        )
