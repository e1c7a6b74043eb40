"""What the report has to say about logs and scheduler's jobs that are not all that they seem."""

from collections.abc import Iterator

import pandas as pd

from burstlab.base.units import counted, format_size
from burstlab.topics.darshan.format import SACCT_COMMAND
from burstlab.topics.darshan.jobs import UNSOUND

CAUSES = {
    "bad_counters": "some of Darshan's counters are impossible",
    "suspect": "Darshan 3.2.0 may have corrupted the counters",
    "unfinished": "the job was killed, so its run time is unknown",
    "maybe_mapped": "files may have been mapped into memory, where Darshan sees no bytes",
}
"""By a log's status."""


def caveats(jobs: pd.DataFrame, files: pd.DataFrame) -> Iterator[str]:
    """`jobs` has each log once, and `files` is the table `job_files`."""
    for status, cause in CAUSES.items():
        if number := int((jobs["status"] == status).sum()):
            so = "are in no spread, average or harm" if status in UNSOUND else "are lower bounds"
            yield f"In {counted(number, 'log')}, {cause}. Those counts {so}."
    if number := int((jobs["files_daos"] > 0).sum()):
        size = format_size(jobs[["bytes_read_daos", "bytes_written_daos"]].sum().sum())
        yield f"Counted too: {size} that {counted(number, 'log')} moved through DAOS's own API."
    if number := int(jobs["import_again"].sum()):
        yield (
            f"Import {counted(number, 'log')} again, marked import_again in jobs.csv; nothing will "
            "count twice. An earlier release read them. It kept no types of mount points, and "
            "bytes read and calls only for a whole log, so harms go by the log's means. It may "
            "have missed DAOS, file systems behind links, syncs of streams and impossible "
            "counters, and taken time on a shared file for metadata."
        )
    if files["import_again"].any():
        yield (
            "An earlier release imported sacct's output, without requeued jobs' earlier runs and "
            f"with heterogeneous jobs in parts. Import that of `{SACCT_COMMAND}`; nothing will "
            "count twice."
        )
