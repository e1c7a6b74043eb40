"""The tables and figures of censuses. The Snakefile reads this."""

from burstlab.figures.stage import CarnsEntry, Stage
from burstlab.topics.census.kept import kept_files

TABLES = {
    "censuses": "Every census, with its totals",
    "census_directories": "What each top-level directory holds",
    "census_histograms": "Files and bytes by size, age and stripe count, in each of them",
    "census_growth": "How each of them grew since the census before",
    "census_problems": "Examples of what could not be counted",
}
_TABLES = ("census_histograms", "censuses")
FIGURES = (
    CarnsEntry(
        "census_sizes",
        "census",
        _TABLES,
        "figure 8",
        "The share of the files, and of the bytes, that is in files under each size. Where one "
        "top-level directory has a third or more of the files, a dotted line leaves it out.",
    ),
    CarnsEntry(
        "census_ages",
        "census",
        _TABLES,
        "figure 9",
        "The share of the files, and of the bytes, that was read or written within each number of "
        "days before the census.",
    ),
    CarnsEntry(
        "census_stripes",
        "census",
        _TABLES,
        "",
        "Lustre files by their stripe count; for a progressive layout, that of the last component "
        "in use. Files with 0 have no object on an OST, as with Data-on-MDT.",
    ),
    CarnsEntry(
        "census_growth",
        "census",
        ("census_growth", "censuses"),
        "table V",
        "The top-level directories that changed most since the census before. A hatched bar is "
        "of a directory that was not read in full both times.",
    ),
)
CENSUS = Stage("census", "Contents", kept_files, TABLES, FIGURES)
