"""The figures there are. The Snakefile reads this, so it imports no plotting library."""

from dataclasses import dataclass

SEVERAL_HOSTS = "several hosts"
APPLICATIONS = "a kernel or an application"
PLACED_KERNEL = "xgc_io on several hosts"
OBSERVATIONS = "observations"
EMPTY = "No usable measurements."
"""What a figure with nothing to draw says, on its face and in its PNG's metadata."""
BOXES = "Boxes span the quartiles, with a line at the median; dots are outliers."


@dataclass(frozen=True)
class Entry:
    name: str
    needs: str
    """An experiment, `SEVERAL_HOSTS`, `OBSERVATIONS`, or nothing."""
    tables: tuple[str, ...]
    paper: str
    """Its counterpart in the paper by `authors`, if it has one."""
    caption: str

    @property
    def authors(self) -> str:
        return "Lockwood et al." if self.needs == OBSERVATIONS else "Xie et al."


FIGURES = (
    Entry(
        "target_survey",
        "target_survey",
        ("target_survey", "instances"),
        "figure 22",
        "A few clients visit every target. Each dot is the median over jobs, and each line runs "
        "from the target's slowest job to its fastest. A low dot is a place to look, not a "
        "verdict: the target may only have been busy.",
    ),
    Entry(
        "single_pipeline",
        "single_pipeline",
        ("instances",),
        "figure 7",
        "One client and one target. Bandwidth rises with burst size until filling and draining "
        "the pipeline stops mattering. If more processes raise it, one process cannot keep the "
        f"pipeline full. {BOXES}",
    ),
    Entry(
        "target_saturation",
        "target_saturation",
        ("instances", "peak"),
        "figure 9",
        "Each client writes its own file to the same target. Where the boxes stop rising, the "
        f"target is saturated. The dashed line is the peak behind EB and EAB. {BOXES}",
    ),
    Entry(
        "client_bandwidth",
        "target_saturation",
        ("client_bandwidth", "instances"),
        "figure 10",
        "What each client got in the same instances. A steep curve means that clients get much "
        "the same; a long tail to the left, that some get far less.",
    ),
    Entry(
        "outliers",
        "target_saturation",
        ("outliers", "instances"),
        "section 4.2",
        "The share of target saturation writes that fall far below their equivalents, with 95 % "
        "intervals over jobs. Contention at the target would hit every client count alike, so a "
        "share that fades as clients are added points to the network.",
    ),
    Entry(
        "server_saturation",
        "server_saturation",
        ("instances",),
        "figure 12",
        "The clients split a total among the targets of one server. A plateau below the sum of "
        f"those targets' peaks is the server's own limit. {BOXES}",
    ),
    Entry(
        "striping",
        "striping",
        ("instances",),
        "figure 14",
        "Each process of one client writes its own file, striped over the same targets. "
        f"'default' is the layout that a file gets unasked. {BOXES}",
    ),
    Entry(
        "fan_out",
        "fan_out",
        ("instances",),
        "figure 16",
        "Each process of one client writes an unstriped file to a target of its own. A plateau "
        f"is the node's limit, without the cost of striping. {BOXES}",
    ),
    Entry(
        "many_pairs",
        "many_pairs",
        ("instances", "peak"),
        "figure 18",
        "Each client writes to a target of its own. EAB is the aggregate bandwidth over the "
        f"summed peaks of the targets in use, so 1 is perfect scaling. {BOXES}",
    ),
    Entry(
        "completion_times",
        "many_pairs",
        ("completion_times", "instances"),
        "figure 19",
        "One line for each many-pairs instance. An instance lasts until its line reaches the "
        "top, so a long flat step near the top is a straggler keeping the rest waiting.",
    ),
    Entry(
        "stragglers",
        "many_pairs",
        ("instances",),
        "figure 21",
        "How much higher each many-pairs instance's aggregate bandwidth would have been had its "
        "slowest pairs kept up with the rest. It is an upper bound where pairs compete for "
        "something that they share.",
    ),
    Entry(
        "write_sharing",
        "write_sharing",
        ("instances",),
        "figure 20",
        "The clients write separate regions of one file, or a file each, on one target. The gap "
        f"between the two is the cost of locking. {BOXES}",
    ),
    Entry(
        "layouts",
        "layouts",
        ("instances",),
        "",
        "The same output in each layout that a user could choose, without the time that creating "
        f"its files takes. The advice adds that. {BOXES}",
    ),
    Entry(
        "file_creation",
        "file_creation",
        ("instances",),
        "",
        "The clients create, write and sync small files in one directory. A rate that does not "
        f"rise with more clients means that they wait for each other's creates. {BOXES}",
    ),
    Entry(
        "applications",
        APPLICATIONS,
        ("applications", "instances"),
        "",
        "One mark for each setting, with 95 % intervals over jobs. The prediction is from the "
        "probes alone, and its interval also allows for how unlike the output they are. Above the "
        "line, an output took longer than predicted.",
    ),
    Entry(
        "xgc_bandwidth",
        "xgc_io",
        ("instances",),
        "figure 30",
        "A kernel with XGC's output pattern, and not XGC itself: between compute phases, each "
        f"client writes a file to a target of its own. {BOXES}",
    ),
    Entry(
        "xgc_stragglers",
        "xgc_io",
        ("xgc_relative", "instances"),
        "figure 31",
        "One line for each of up to 20 instances. The slowest process is at 1, so a line far to "
        "the right is an instance in which the rest waited for it.",
    ),
    Entry(
        "xgc_locality",
        PLACED_KERNEL,
        ("application_placements", "instances"),
        "figure 32",
        "One dot for each set of nodes, at the median of its instances, with a line between their "
        "quartiles.",
    ),
    Entry(
        "hacc_sharing",
        "hacc_io",
        ("hacc_sharing", "instances"),
        "figure 33",
        "A kernel that writes HACC's checkpoint. Each process's bandwidth to a file of its own "
        "over that to the shared file, in the same round and on one target. Right of 1, sharing "
        "is slower.",
    ),
    Entry(
        "hacc_striping",
        "hacc_io",
        ("instances",),
        "figure 34",
        "All files of an instance are striped over the same targets. An EAB that falls by half as "
        f"the stripes double means no gain in bandwidth. {BOXES}",
    ),
    Entry(
        "components",
        "",
        ("components", "instances"),
        "",
        "Each component's bandwidth against that of its peers, once the share of the nodes or "
        "targets that it was paired with is taken off. Lines are 95 % intervals over jobs; a "
        "verdict of slow also allows for the number of components.",
    ),
    Entry(
        "component_scores",
        "",
        ("components", "instances"),
        "figure 22",
        "LEB is a pair's bandwidth over that of the fastest pair in its instance, and PEB over "
        "that of the fastest in any equivalent instance. Low minima are passing contention. Low "
        "medians are what to look at.",
    ),
    Entry(
        "heat_map",
        "",
        ("target_history", "instances"),
        "",
        "A red row is a target that stays slow, and one that begins midway is a target that went "
        "bad. Evenly spaced red dots in one column are often one busy server. Load on the whole "
        "system does not show, since each target is held against its peers at the time.",
    ),
    Entry(
        "predictable",
        "",
        ("predictable", "instances"),
        "",
        "Before each job, the targets that had been slow are chosen from earlier jobs alone, and "
        "that job is then scored without them. A whole instance gains little where its slowest "
        "pair is a different one each time. Lines are 95 % intervals that hold together.",
    ),
    Entry(
        "time_series",
        "time_series",
        ("time_series", "instances"),
        "figures 23 and 24",
        "A few clients visit a few targets in turn. The first panel is what they got; the others "
        "say how closely and for how long each target was followed.",
    ),
    Entry(
        "stretches",
        "time_series",
        ("stretch_lengths", "persistence", "instances"),
        "figure 25",
        "How long a target stays below a quantile of all samples, and how long above it. Short "
        "low stretches mean that a target has recovered before anyone could avoid it. A stretch "
        "cut off by an end of its series counts as at least that long (Kaplan and Meier).",
    ),
    Entry(
        "locality",
        SEVERAL_HOSTS,
        ("locality_samples", "instances"),
        "figures 26 and 27",
        "One dot for each set of nodes, at the median of its instances, with a line between their "
        "quartiles. Dots that rise to the right mean that close nodes crowd each other.",
    ),
    Entry(
        "locality_ranges",
        SEVERAL_HOSTS,
        ("locality_samples", "instances"),
        "figures 28 and 29",
        "The same instances, with their node sets in thirds by density. A curve further to the "
        "right is faster.",
    ),
    Entry(
        "calendar",
        "",
        ("calendar", "instances"),
        "section 5.6",
        "PEB by hour and by weekday. Where there are enough jobs, each is also held against the "
        "rest of the day or week, with 95 % intervals that hold together. The verdicts test "
        "longer stretches too.",
    ),
    Entry(
        "year_shifts",
        OBSERVATIONS,
        ("observations", "changes", "moving_averages"),
        "figure 5",
        "Each dot is one result, and the flat lines are the levels between shifts. A dashed line "
        "marks a regression. Probes with the largest falls come first.",
    ),
    Entry(
        "year_heat_map",
        OBSERVATIONS,
        ("observations",),
        "figure 3",
        "Each cell is a probe's mean on one day. A dark column is a bad day for the whole file "
        "system, a dark stretch of a row is a lasting problem with one pattern of I/O, and a lone "
        "dark cell is a passing one.",
    ),
    Entry(
        "year_excerpts",
        OBSERVATIONS,
        ("observations", "changes"),
        "figure 4",
        "Parts of the heat map, enlarged: the day on which a file system's probes were furthest "
        "below their usual level, and the largest fall.",
    ),
    Entry(
        "year_distributions",
        OBSERVATIONS,
        ("observations",),
        "figure 2",
        "Boxes span the quartiles, with a line at the median, and whiskers reach the 5th and 95th "
        "percentiles. The peak is each probe's own best result.",
    ),
    Entry(
        "year_regions",
        OBSERVATIONS,
        ("observations", "moving_averages", "regions", "correlations"),
        "figure 6",
        "The moving averages of all a file system's probes together. Divergence regions lie "
        "between their crossovers; in the shaded ones, an attribute is significantly associated "
        "with performance.",
    ),
    Entry(
        "year_scatter",
        OBSERVATIONS,
        ("observations", "correlations", "correlations_overall"),
        "figure 7",
        "The region with the most significant correlation, or the whole history if no region has "
        "a significant one. A slow probe lasts longer and so lowers its own coverage factor: this "
        "is an association, and does not show a cause.",
    ),
    Entry(
        "year_correlations",
        OBSERVATIONS,
        ("observations", "correlations"),
        "figure 8",
        "Each circle is a significant correlation in one region, and grows with its significance. "
        "Open circles are not found again with every other choice of windows.",
    ),
    Entry(
        "year_correlation_times",
        OBSERVATIONS,
        ("observations", "correlations", "moving_averages"),
        "figure 9",
        "The same regions in time, under the file system's short moving average. An association "
        "that changes its sign would cancel out over the whole history.",
    ),
    Entry(
        "year_attributions",
        OBSERVATIONS,
        ("observations", "attributions"),
        "figure 10",
        "An anomaly is the slowest result of one probe in one region, and an attribute is flagged "
        "if it was at its worst then too. Grey bars do not pass the binomial test.",
    ),
)
