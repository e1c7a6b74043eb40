"""A history of benchmark results, and the shifts in it (Lockwood et al. 2018)."""

from burstlab.bursts.facts import FACT_COLUMNS
from burstlab.results.topic import (
    MANY_DAYS,
    YES_IS_A_PROBLEM,
    Figure,
    Paper,
    Question,
    Table,
    Topic,
)
from burstlab.telemetry.metrics import COLUMNS as FEATURES
from burstlab.topics.history.format import ATTRIBUTES, COUNTS, NO_HISTORY
from burstlab.topics.history.kept import kept_files
from burstlab.topics.history.settings import Year

_PROBES = ("daily", "kept by history", "kept by tools")
"""The figures of the paper are for its kind of data."""
_OBSERVATION = (
    "system:text probe:text start:text bytes_per_s fraction_of_peak "
    f"{' '.join(ATTRIBUTES)} end:text status:text {' '.join(f'{n}:int' for n in COUNTS)} ops_per_s"
)

TOPIC = Topic(
    __name__,
    when=("daily", MANY_DAYS, "kept by tools"),
    kept=lambda study: kept_files(study.folder, study.imports),
    settings={"year": Year},
    tables={
        "changes": Table(
            "Every shift in a probe's level",
            "system:text probe:text start:text ratio provenance_change:text ratio_low ratio_high "
            "regression:bool lasting:bool undone:text earliest:text latest:text "
            "bytes_per_s_before bytes_per_s_after days_before:int days_after:int description:text "
            "total_ratio end:text gradual:bool returned:bool event:int "
            "ops_per_s_before ops_per_s_after stopped:text notes:text",
        ),
        "events": Table(
            "Each group of shifts that happened together",
            "start:text end:text systems:text probes:text what_changed:text event:int shifts:int "
            "regressions:int in_force:int stopped:int earliest:text notes:text",
        ),
        "histories": Table(
            "Each probe's days, gaps and level, and what they rule out",
            "system:text probe:text start:text end:text last_result:text observations:int "
            "failed:int mean_bytes_per_s days:int level_bytes_per_s worst_ratio worst_ratio_low "
            "recent_ratio recent_days:int days_without:int verdict:text stretch_days:int "
            "mean_ops_per_s level_ops_per_s recent_start:text recent_end:text stopped:bool "
            "days_in_all:int",
        ),
        "observations": Table("Every observation, with its attributes", _OBSERVATION),
        "other_observations": Table(
            "Those that a `note` leaves out, and those outside the period of `since` and `before`",
            f"{_OBSERVATION} left_out:text",
        ),
        "noted_observations": Table(
            "How many observations each note left out", "note:int system:text left_out:int"
        ),
        "daily": Table(
            "Every daily probe on every day, with the reason where it gave no result",
            "system:text probe:text day:text status:text start:text end:text bytes_per_s job:text "
            "bytes:int operations:int opens:int stats:int coverage_bandwidth fullness "
            f"overloaded_servers job_radius {FACT_COLUMNS} reason:text",
        ),
        "repeats": Table(
            "Each job of an experiment that ran on many days, as its median pair's bandwidth",
            "system:text probe:text start:text bytes_per_s experiment:text settings:text job:text "
            + FACT_COLUMNS,
        ),
        "incomplete_observations": Table(
            "The results that `complete_only` left out, which still help to date a shift",
            "system:text probe:text start:text bytes_per_s",
        ),
        "features": Table(
            "What the imported telemetry says about each observation's time span",
            "system:text probe:text start:text end:text " + " ".join(FEATURES),
        ),
        "regions": Table(
            "The divergence regions",
            "system:text probe:text start:text end:text observations:int fraction_of_peak "
            "divergence",
        ),
        "moving_averages": Table(
            "The short and the long moving average, day by day",
            "system:text probe:text start:text short long",
        ),
        "correlations": Table(
            "Performance against each attribute, in each region of a file system",
            "system:text start:text end:text attribute:text n:int r p_value significant:bool "
            "windows_agreeing:int depends_on_windows:bool",
        ),
        "correlations_overall": Table(
            "The same over the whole history",
            "system:text start:text end:text attribute:text n:int r p_value significant:bool",
        ),
        "windows": Table(
            "How many regions there are with other windows",
            "system:text short_days:int long_days:int regions:int significant:int",
        ),
        "anomalies": Table(
            "The slowest observation of each region, and the attributes at their worst then",
            "system:text probe:text start:text attributes:text fraction_of_peak tests:int chance "
            "windows_agreeing:int depends_on_windows:bool",
        ),
        "attributions": Table(
            "How often each attribute was flagged, and how often chance would flag it",
            "attribute:text tests:int flagged:int by_chance rate p_value significant:bool",
        ),
        "observation_files": Table(
            "The imports that the observations came from",
            "path:text imported_from:text rows:int problem:text",
        ),
        "observation_filters": Table(
            "How many observations each setting left out", "setting:text left_out:int"
        ),
    },
    findings={
        "regression": Question(
            "Did performance shift to a lower level at some date?",
            tables=("events", "changes", "histories"),
            figures=("year_shifts", "year_heat_map"),
            without_data=NO_HISTORY,
            headlines=(
                "Performance has fallen",
                "Performance has not fallen",
                "Whether performance fell is not settled",
            ),
            severities=YES_IS_A_PROBLEM,
            asked_by=(MANY_DAYS, "daily", "daily_targets", "kept by history", "kept by tools"),
            next_step="Find what changed on that date: software, tunables, hardware or users' load",
        ),
    },
    figures={
        "year_shifts": Figure(
            ("observations", "changes", "moving_averages"),
            "Each dot is one result. The black lines are the levels between shifts, and slope "
            "where a loss was gradual. A dashed line marks the start of a regression. Probes with "
            "the largest falls come first.",
            counterpart="figure 5",
            over_time=True,
        ),
        "year_heat_map": Figure(
            ("observations",),
            "Each cell is a probe's mean on one day. A dark column is a bad day for the whole "
            "file system, a dark stretch of a row is a lasting problem with one pattern of I/O, "
            "and a lone dark cell is a passing one.",
            counterpart="figure 3",
            when=_PROBES,
            over_time=True,
        ),
        "year_excerpts": Figure(
            ("observations", "changes"),
            "Parts of the heat map, enlarged: the day on which a file system's probes were "
            "furthest below their usual level, and the largest fall.",
            counterpart="figure 4",
            when=_PROBES,
            over_time=True,
        ),
        "year_distributions": Figure(
            ("observations",),
            "Boxes span the quartiles, with a line at the median, and whiskers reach the 5th and "
            "95th percentiles. The peak is each probe's own best result.",
            counterpart="figure 2",
            when=_PROBES,
        ),
        "year_regions": Figure(
            ("observations", "moving_averages", "regions", "correlations"),
            "The moving averages of all a file system's probes together. Divergence regions lie "
            "between their crossovers; in the shaded ones, an attribute is significantly "
            "associated with performance.",
            counterpart="figure 6",
            when=_PROBES,
            over_time=True,
        ),
        "year_scatter": Figure(
            ("observations", "correlations", "correlations_overall"),
            "The region with the most significant correlation, or the whole history if no region "
            "has a significant one. A slow probe lasts longer and so lowers its own coverage "
            "factor: this is an association, and does not show a cause.",
            counterpart="figure 7",
            when=_PROBES,
            over_time=True,
        ),
        "year_correlations": Figure(
            ("observations", "correlations"),
            "Each circle is a significant correlation in one region, and grows with its "
            "significance. Open circles are not found again with every other choice of windows.",
            counterpart="figure 8",
            when=_PROBES,
        ),
        "year_correlation_times": Figure(
            ("observations", "correlations", "moving_averages"),
            "The same regions in time, under the file system's short moving average. An "
            "association that changes its sign would cancel out over the whole history.",
            counterpart="figure 9",
            when=_PROBES,
            over_time=True,
        ),
        "year_attributions": Figure(
            ("observations", "attributions"),
            "An anomaly is the slowest result of one probe in one region, and an attribute is "
            "flagged if it was at its worst then too. Grey bars do not pass the binomial test.",
            counterpart="figure 10",
            when=_PROBES,
        ),
    },
    paper=Paper("Lockwood et al.", "A Year in the Life of a Parallel File System", "SC18"),
    order=40,
)
