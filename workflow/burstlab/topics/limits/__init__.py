"""Which stage of the write path limits writes (Xie et al. 2020, section 4)."""

from burstlab.results.topic import BOXES, RUNS, XIE, YES_IS_TO_WATCH, Figure, Question, Table, Topic
from burstlab.topics.limits.settings import Outliers

_MEASURE_IT = "measure that experiment in at least 5 jobs"

TOPIC = Topic(
    __name__,
    when=(RUNS,),
    settings={"outliers": Outliers},
    tables={
        "bottleneck": Table(
            "Each stage against what the stages around it could carry",
            "stage:text comparison:text ratio ratio_low ratio_high jobs:int falls_short:text "
            "typical_ratio typical_ratio_low typical_ratio_high doubt:text",
        ),
        "plateaus": Table(
            "Whether each saturation sweep levels off",
            "experiment:text direction:text size_bytes:int writers:int against_writers:int ratio "
            "ratio_low ratio_high jobs:int plateau:text",
        ),
        "peak": Table(
            "The peak bandwidth of a target",
            "direction:text source:text percentile bytes_per_s bytes_per_s_low bytes_per_s_high "
            "jobs:int instances:int lower_bound:bool",
        ),
        "outliers": Table(
            "Low outliers by client count",
            "clients:int instances:int low_outliers:int share share_low share_high jobs:int",
        ),
        "outlier_distances": Table(
            "The shares of low outliers, and of other instances, whose nodes are within some hops",
            "clients:int hops low_outliers:int others:int outliers_within others_within",
        ),
        "server_scores": Table(
            "Each target's LEB while its server is loaded",
            "target:text pairs:int leb_min leb_median leb_mean leb_max",
        ),
        "stragglers": Table(
            "Bandwidth without the slowest pairs over that with them",
            "pairs:int dropped:text instances:int ratio ratio_low ratio_high jobs:int",
        ),
        "write_sharing": Table(
            "Bandwidth of a shared file over that of a file per client",
            "burst_bytes:int clients:int ratio ratio_low ratio_high jobs:int slower:text "
            "piece_bytes:int",
        ),
        "striping": Table(
            "Bandwidth of each striped layout over that of one stripe",
            "total_bytes:int stripe_count:int stripe_bytes:int ratio ratio_low ratio_high "
            "jobs:int helps:text over_default over_default_low over_default_high over_fan_out "
            "over_fan_out_low over_fan_out_high",
        ),
        "client_bandwidth": Table(
            "The distribution of single clients' bandwidth on one target",
            "direction:text cached:bool clients:int burst_bytes:int samples:int fraction "
            "bytes_per_s",
        ),
        "completion_times": Table(
            "When the pairs of each many-pairs instance finished",
            "run:text instance:int direction:text cached:bool clients:int fraction seconds",
        ),
    },
    findings={
        "bottleneck": Question(
            "Does one stage (pipeline, node, network, target, server) limit writes, and which?",
            tables=("bottleneck", "plateaus", "peak", "outliers", "outlier_distances"),
            figures=(
                "single_pipeline",
                "target_saturation",
                "server_saturation",
                "fan_out",
                "many_pairs",
            ),
            without_data=(
                "there are no usable target_saturation writes",
                "measure it, server_saturation and many_pairs on all targets, in at least 5 jobs",
            ),
            headlines=(
                "One stage limits writes",
                "No one stage limits writes",
                "What limits writes is not settled",
            ),
            details=("stage",),
            asked_by=("target_saturation", "server_saturation"),
        ),
        "stragglers": Question(
            "Do stragglers cost much of the aggregate bandwidth?",
            tables=("stragglers", "instances", "completion_times"),
            figures=("stragglers", "completion_times"),
            without_data=("there are no usable many_pairs writes", _MEASURE_IT),
            headlines=(
                "Stragglers hold wide writes back",
                "Stragglers cost little",
                "The cost of stragglers is not settled",
            ),
            severities=YES_IS_TO_WATCH,
            asked_by=("many_pairs",),
            next_step="Mend any slow part first. If there is none, see who else loads the targets",
        ),
        "write_sharing": Question(
            "Is a shared file slower than a file per client?",
            tables=("write_sharing", "instances"),
            figures=("write_sharing",),
            without_data=("there are no usable write_sharing writes", _MEASURE_IT),
            headlines=(
                "A shared file is slower than a file each",
                "A shared file is no slower than a file each",
                "The cost of sharing a file is not settled",
            ),
            asked_by=("write_sharing",),
        ),
        "striping": Question(
            "Does striping help one client?",
            tables=("striping", "instances"),
            figures=("striping",),
            without_data=("there are no usable striping writes", _MEASURE_IT),
            headlines=(
                "Striping helps one client",
                "Striping does not help one client",
                "Whether striping helps is not settled",
            ),
            asked_by=("striping",),
        ),
    },
    figures={
        "single_pipeline": Figure(
            ("instances",),
            "One client and one target. Bandwidth rises with burst size until filling and "
            "draining the pipeline stops mattering. If more processes raise it, one process "
            f"cannot keep the pipeline full. {BOXES}",
            counterpart="figure 7",
            experiment="single_pipeline",
        ),
        "target_saturation": Figure(
            ("instances", "peak"),
            "Each client writes its own file to the same target. Where the boxes stop rising, the "
            f"target is saturated. The dashed line is its peak, which other figures take as "
            f"100 %. {BOXES}",
            counterpart="figure 9",
            experiment="target_saturation",
        ),
        "client_bandwidth": Figure(
            ("client_bandwidth", "instances"),
            "What each client got in the same instances. A steep curve means that clients get "
            "much the same; a long tail to the left, that some get far less.",
            counterpart="figure 10",
            experiment="target_saturation",
        ),
        "outliers": Figure(
            ("outliers", "instances"),
            "The share of target saturation writes that fall far below their equivalents, with 95 "
            "% intervals over jobs. Contention at the target would hit every client count alike, "
            "so a share that fades as clients are added points to the network.",
            counterpart="section 4.2",
            experiment="target_saturation",
        ),
        "outlier_distances": Figure(
            ("outlier_distances", "instances"),
            "How far apart the furthest two clients of a target saturation write were. If the low "
            "outliers' curve lies to the left, their clients were closer together, which points "
            "to contention in one part of the network.",
            counterpart="section 4.2",
            experiment="target_saturation",
        ),
        "server_saturation": Figure(
            ("instances",),
            "The clients split a total among the targets of one server. A plateau below the sum "
            f"of those targets' peaks is the server's own limit. {BOXES}",
            counterpart="figure 12",
            experiment="server_saturation",
        ),
        "server_scores": Figure(
            ("server_scores", "instances"),
            "LEB is a pair's bandwidth over that of the fastest pair in its instance. Here they "
            "are all on one server, so targets that get less of its ports or controllers stand "
            "out. A server that is slow as a whole does not.",
            counterpart="figure 22(b)",
            experiment="server_saturation",
        ),
        "striping": Figure(
            ("instances",),
            "Each process of one client writes its own file, striped over the same targets. "
            f"'default' is the layout that a file gets unasked. {BOXES}",
            counterpart="figure 14",
            experiment="striping",
        ),
        "fan_out": Figure(
            ("instances",),
            "Each process of one client writes an unstriped file to a target of its own. A "
            f"plateau is the node's limit, without the cost of striping. {BOXES}",
            counterpart="figure 16",
            experiment="fan_out",
        ),
        "many_pairs": Figure(
            ("instances", "peak"),
            "Each client writes to a target of its own. EAB is the aggregate bandwidth over the "
            f"summed peaks of the targets in use, so 100 % is perfect scaling. {BOXES}",
            counterpart="figure 18",
            experiment="many_pairs",
        ),
        "completion_times": Figure(
            ("completion_times", "instances"),
            "One line for each many-pairs instance. An instance lasts until its line reaches the "
            "top, so a long flat step near the top is a straggler keeping the rest waiting.",
            counterpart="figure 19",
            experiment="many_pairs",
        ),
        "stragglers": Figure(
            ("instances",),
            "How much higher each many-pairs instance's aggregate bandwidth would have been had "
            "its slowest pairs kept up with the rest. The first three curves grow with any "
            "jitter, and overstate the gain where pairs compete for something that they share. "
            "The proven gain is up to a rate that the instance itself reached.",
            counterpart="figure 21",
            experiment="many_pairs",
        ),
        "write_sharing": Figure(
            ("instances",),
            "The clients write separate regions of one file, or a file each, on one target. In "
            "a strided panel, they take turns through the shared file, piece by piece. The "
            f"gap between the two is the cost of locking. {BOXES}",
            counterpart="figure 20",
            experiment="write_sharing",
        ),
    },
    paper=XIE,
    order=10,
)
