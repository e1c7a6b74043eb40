"""The figures there are. The Snakefile reads this, so it imports no plotting library."""

from dataclasses import dataclass

BOXES = "Boxes span the quartiles, with a line at the median; dots are outliers."


@dataclass(frozen=True)
class Entry:
    name: str
    experiment: str
    tables: tuple[str, ...]
    paper: str
    """Its counterpart in Xie et al. 2020."""
    caption: str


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
)
