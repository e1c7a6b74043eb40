"""From the probes to applications, and the layout to use (Xie et al. 2020, sections 2.1 and 6)."""

from burstlab.results.topic import (
    APPLICATIONS,
    BOXES,
    NO_IS_TO_WATCH,
    SEVERAL_HOSTS,
    XIE,
    Figure,
    Question,
    Table,
    Topic,
)
from burstlab.topics.applications.settings import Advice

TOPIC = Topic(
    __name__,
    when=(APPLICATIONS, "hacc_io", "xgc_io", "layouts", "striping", "file_creation"),
    settings={"advice": Advice},
    tables={
        "applications": Table(
            "Each kernel's and application's output time against the probes' prediction",
            "application:text role:text setting:text verdict:text predicted_s predicted_s_low "
            "predicted_s_high measured_s measured_s_low measured_s_high ratio ratio_low "
            "ratio_high error jobs:int reaches_disk:bool basis:text why:text needs:text "
            "clients:int writers:int files:int stripe_count:int burst_bytes:int collective:bool "
            "instances:int alone_low alone_high aggregation:text",
        ),
        "behaviours": Table(
            "Whether each behaviour of the probes carried over to each of them",
            "application:text behaviour:text outcome:text measure:text why:text measured "
            "measured_low measured_high probes probes_low probes_high jobs:int",
        ),
        "advice": Table(
            "The layout to use at each measured scale and size, with its gain",
            "nodes:int node_bytes:int outcome:text layout:text command:text gain gain_low "
            "gain_high jobs:int chosen_on_jobs:int median_s bad_day_s files_per_node:int "
            "collective:bool stripe_count:int stripe_bytes:int source:text statement:text "
            "notes:text writers_per_node:int aggregation:text",
        ),
        "burst_model": Table(
            "What that output costs an application, in stall and efficiency",
            "nodes:int node_bytes:int day:text writes:text node_bytes_per_s buffer_bytes:int "
            "compute_s stall_s efficiency shortest_interval_s",
        ),
        "layout_times": Table(
            "What each layout took in each job",
            "experiment:text nodes:int node_bytes:int files_per_node:int collective:bool "
            "stripe_count:int stripe_bytes:int job:text seconds backend:text emulated:bool "
            "writers_per_node:int aggregation:text pool:text",
        ),
        "creation_times": Table(
            "What creating files took in each job",
            "nodes:int files_per_node:int job:text seconds creates_per_s",
        ),
        "hacc_sharing": Table(
            "The distribution of independent over shared bandwidth in the HACC kernel",
            "clients:int burst_bytes:int collective:bool samples:int fraction ratio "
            "aggregation:text",
        ),
        "xgc_relative": Table(
            "The distribution of relative bandwidths in each instance of the XGC kernel",
            "row:int clients:int burst_bytes:int fraction relative",
        ),
    },
    findings={
        "applications": Question(
            "Do applications behave as the probes predict?",
            tables=("applications", "behaviours"),
            figures=(
                "applications",
                "hacc_sharing",
                "hacc_striping",
                "xgc_bandwidth",
                "xgc_stragglers",
            ),
            without_data=(
                "no kernel or application has usable writes",
                "measure hacc_io, xgc_io, lammps or one of your own in at least 5 jobs",
            ),
            headlines=(
                "The probes predict the applications",
                "An application is not as the probes predict",
                "Whether the probes predict applications is not settled",
            ),
            severities=NO_IS_TO_WATCH,
            asked_by=(APPLICATIONS,),
            next_step="Time that application itself before applying the probes' advice to it",
        ),
    },
    figures={
        "layouts": Figure(
            ("instances",),
            "The same output in each layout that a user could choose, without the time that "
            f"creating its files takes. The advice adds that. {BOXES}",
            experiment="layouts",
        ),
        "file_creation": Figure(
            ("instances",),
            "The clients create, write and sync small files in one directory. A rate that does "
            f"not rise with more clients means that they wait for each other's creates. {BOXES}",
            experiment="file_creation",
        ),
        "applications": Figure(
            ("applications", "instances"),
            "One mark for each setting, with 95 % intervals over jobs. The prediction is from the "
            "probes alone, and its interval also allows for how unlike the output they are. "
            "Above the line, an output took longer than predicted.",
            needs=(APPLICATIONS,),
        ),
        "xgc_bandwidth": Figure(
            ("instances",),
            "A kernel with XGC's output pattern, and not XGC itself: between compute phases, each "
            f"client writes a file to a target of its own. {BOXES}",
            counterpart="figure 30",
            experiment="xgc_io",
        ),
        "xgc_stragglers": Figure(
            ("xgc_relative", "instances"),
            "One line for each of up to 20 instances. The slowest process is at 1, so a line far "
            "to the right is an instance in which the rest waited for it.",
            counterpart="figure 31",
            experiment="xgc_io",
        ),
        "xgc_locality": Figure(
            ("application_placements", "instances"),
            "One dot for each set of nodes, at the median of its instances, with a line between "
            "their quartiles.",
            counterpart="figure 32",
            needs=("xgc_io", SEVERAL_HOSTS),
        ),
        "hacc_sharing": Figure(
            ("hacc_sharing", "instances"),
            "A kernel that writes HACC's checkpoint. Each process's bandwidth to a file of its "
            "own over that to the shared file, in the same round and on one target. Right of 1, "
            "sharing is slower.",
            counterpart="figure 33",
            experiment="hacc_io",
        ),
        "hacc_striping": Figure(
            ("instances",),
            "All files of an instance are striped over the same targets. A share of their peak "
            f"that halves as the stripes double means no gain in bandwidth. {BOXES}",
            counterpart="figure 34",
            experiment="hacc_io",
        ),
    },
    paper=XIE,
    order=30,
)
