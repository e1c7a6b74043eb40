"""A directory tree's files by size, age and stripe count (Carns et al. 2011)."""

from burstlab.results.topic import CARNS, Figure, Table, Topic
from burstlab.topics.census.kept import kept_files
from burstlab.topics.census.tally import COUNTS

_COUNTS = " ".join(f"{name}:int" for name in COUNTS)

TOPIC = Topic(
    __name__,
    kept=lambda study: kept_files(study.folder),
    optional=True,
    tables={
        "censuses": Table(
            "Every census, with its totals",
            "census:text roots:text status:text reason:text start:text seconds host:text "
            f"user:text noatime:bool {_COUNTS}",
        ),
        "census_directories": Table(
            "What each top-level directory holds",
            f"census:text directory:text {_COUNTS} largest_bytes:int",
        ),
        "census_histograms": Table(
            "Files and bytes by size, age and stripe count, in each of them",
            "census:text directory:text measure:text low:int high:int files:int bytes:int",
        ),
        "census_growth": Table(
            "How each of them grew since the census before",
            "census:text since:text seconds directory:text files_before:int files:int "
            "files_added:int files_change bytes_before:int bytes:int bytes_added:int bytes_change "
            "fully_read:bool",
        ),
        "census_problems": Table(
            "Examples of what could not be counted", "census:text kind:text path:text reason:text"
        ),
    },
    figures={
        "census_sizes": Figure(
            ("census_histograms", "censuses"),
            "The share of the files, and of the bytes, that is in files under each size. Where "
            "one top-level directory has a third or more of the files, a dotted line leaves it "
            "out.",
            counterpart="figure 8",
        ),
        "census_ages": Figure(
            ("census_histograms", "censuses"),
            "The share of the files, and of the bytes, that was read or written within each "
            "number of days before the census.",
            counterpart="figure 9",
        ),
        "census_stripes": Figure(
            ("census_histograms", "censuses"),
            "Lustre files by their stripe count; for a progressive layout, that of the last "
            "component in use. Files with 0 have no object on an OST, as with Data-on-MDT.",
        ),
        "census_growth": Figure(
            ("census_growth", "censuses"),
            "The top-level directories that changed most since the census before. A hatched bar "
            "is of a directory that was not read in full both times.",
            counterpart="table V",
        ),
    },
    paper=CARNS,
    order=70,
)
