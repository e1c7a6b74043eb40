"""How speed varies between components, places and times (Xie et al. 2020, section 5)."""

from burstlab.results.topic import (
    MANY_DAYS,
    RUNS,
    SEVERAL_HOSTS,
    XIE,
    YES_IS_A_PROBLEM,
    YES_IS_TO_WATCH,
    Figure,
    Question,
    Table,
    Topic,
)
from burstlab.topics.variation.settings import Components

_NO_BURSTS = "no bursts have been measured"
_MEASURE_TARGETS = "measure many_pairs or target_survey in at least 5 jobs"
_SPREAD_JOBS = "spread jobs over all of the {0} and over more {0}s, with scheduler.spacing"

TOPIC = Topic(
    __name__,
    when=(RUNS,),
    settings={"components": Components},
    tables={
        "suspects": Table(
            "The components to look at, most urgent first",
            "rank:int kind:text name:text problem:text effect evidence:text next_step:text "
            "severity:text direction:text first_seen:text last_seen:text members:text",
        ),
        "components": Table(
            "Every target, server and node, with its LEB, its PEB and a verdict",
            "kind:text name:text runs:int pairs:int leb_min leb_median leb_mean leb_max peb_min "
            "peb_median peb_mean peb_max effect effect_low effect_high q_value verdict:text "
            "jobs:int class:text server:text confounded_with:text failed_pairs:int "
            "timed_out_pairs:int failed_jobs:int fails_repeatedly:bool slow_lately_jobs:int "
            "lately_effect linked:bool recovered_effect recovered_effect_low "
            "recovered_effect_high recovered_jobs:int tested_bytes_per_s read_effect "
            "read_effect_low read_effect_high read_verdict:text read_jobs:int "
            "read_tested_bytes_per_s fullness survey:text read_survey:text",
        ),
        "target_history": Table(
            "Each target against its peers, in each job",
            "job:text start:text target:text pairs:int effect",
        ),
        "part_history": Table(
            "Each target, server and node against the median of its peers, job by job. In a large "
            "study, a row of a part that is no suspect covers several `jobs` from its `start`",
            "kind:text name:text direction:text loaded:bool start:text jobs:int pairs:int effect "
            "bytes_per_s",
        ),
        "pairings": Table(
            "Each part against its peers with its most frequent partners, in the direction and "
            "load in which it was slowest. With `low_partners` it lost the practical size",
            "kind:text name:text direction:text loaded:bool partner:text pairs:int effect "
            "partners:int low_partners:int",
        ),
        "target_pattern": Table(
            "The arrangements of target numbers that separate slow from fast",
            "outcome:text description:text first:int length:int period:int targets:int ratio "
            "ratio_low ratio_high jobs:int p_value names:text",
        ),
        "predictable": Table(
            "Bandwidth when avoiding the targets that had been slow, over that without",
            "memory:text measure:text avoided:int ratio ratio_low ratio_high jobs:int helps:text "
            "alone_low alone_high",
        ),
        "persistence": Table(
            "How long low and normal stretches last",
            "quantile state:text stretches:int censored:int median_s ended_in_1_min "
            "ended_in_2_min ended_in_10_min stays",
        ),
        "stretches": Table(
            "Every low and normal stretch",
            "quantile series:int target:text state:text start:text samples:int seconds "
            "censored:bool at_end:bool",
        ),
        "stretch_lengths": Table(
            "The distribution of their lengths", "quantile state:text seconds ended"
        ),
        "time_series": Table(
            "Every sample of the time series",
            "series:int job:text run:text target:text start:text bytes_per_s eab lasts_s last:bool",
        ),
        "locality": Table(
            "Bandwidth of dense node sets over that of sparse ones",
            "burst_bytes:int by:text of:text dense sparse sets:int ratio ratio_low ratio_high "
            "jobs:int at_most drifts:bool alone_low alone_high raw_ratio lone_ratio "
            "controlled:bool confounded_with:text",
        ),
        "node_sets": Table(
            "The sets of nodes that jobs ran on",
            "set:int nodes:int located:int jobs:int distance routers:int",
        ),
        "locality_samples": Table(
            "The instances on those sets",
            "set:int job:text burst_bytes:int pairs:int distance routers:int "
            "aggregate_bytes_per_s eab",
        ),
        "application_locality": Table(
            "The test of placement, for each kernel and application",
            "experiment:text burst_bytes:int by:text of:text dense sparse sets:int ratio "
            "ratio_low ratio_high jobs:int at_most drifts:bool alone_low alone_high raw_ratio "
            "lone_ratio controlled:bool confounded_with:text",
        ),
        "application_placements": Table(
            "Their instances, with the density of their nodes",
            "experiment:text set:int job:text burst_bytes:int pairs:int distance routers:int "
            "aggregate_bytes_per_s eab",
        ),
        "calendar": Table(
            "PEB by hour and weekday, and each against the rest",
            "cycle:text slot:int label:text timezone:text jobs:int pairs:int peb_median peb_mean "
            "ratio ratio_low ratio_high",
        ),
        "calendar_tests": Table(
            "Bandwidth in each stretch of the day or week over that in the rest",
            "cycle:text first:int length:int label:text ratio ratio_low ratio_high jobs:int "
            "at_most alone_low alone_high share",
        ),
        "target_survey": Table(
            "What each target gave in the survey, slowest first",
            "target:text pairs:int jobs:int bytes_per_s lowest_job_bytes_per_s "
            "highest_job_bytes_per_s",
        ),
    },
    findings={
        "slow_components": Question(
            "Is any node, target or server persistently slow?",
            tables=("suspects", "components", "target_history", "part_history", "pairings"),
            figures=("components", "component_scores", "heat_map"),
            without_data=(_NO_BURSTS, _MEASURE_TARGETS),
            headlines=(
                "Some parts are slow",
                "No part is slow",
                "Whether any part is slow is not settled",
            ),
            severities=YES_IS_A_PROBLEM,
        ),
        "target_pattern": Question(
            "Does speed follow target numbering?",
            tables=("target_pattern", "target_history"),
            figures=("components", "heat_map"),
            without_data=(_NO_BURSTS, _MEASURE_TARGETS),
            headlines=(
                "Slow targets follow their numbering",
                "Speed does not follow target numbering",
                "A pattern in target numbering is not settled",
            ),
            severities=YES_IS_TO_WATCH,
            next_step="Check what those targets share, such as a controller or a port",
        ),
        "predictable": Question(
            "Would avoiding recently slow targets have helped?",
            tables=("predictable", "persistence", "target_history"),
            figures=("predictable", "stretches", "heat_map"),
            without_data=(_NO_BURSTS, _MEASURE_TARGETS),
            headlines=(
                "Avoiding recently slow targets would have helped",
                "Avoiding recently slow targets would gain little",
                "The gain from avoiding slow targets is not settled",
            ),
        ),
        "locality": Question(
            "Does node placement matter?",
            tables=("locality", "node_sets"),
            figures=("locality", "locality_ranges"),
            without_data=(
                _NO_BURSTS,
                "measure many_pairs or locality on several nodes of a cluster",
            ),
            headlines=(
                "Speed goes with node placement",
                "Speed does not go with node placement",
                "Whether placement matters is not settled",
            ),
            asked_by=(SEVERAL_HOSTS,),
        ),
        "hour_of_day": Question(
            "Is there a daily pattern?",
            tables=("calendar", "calendar_tests"),
            figures=("calendar",),
            without_data=(_NO_BURSTS, _SPREAD_JOBS.format("day")),
            headlines=(
                "Speed follows the hour",
                "Speed does not follow the hour",
                "A daily pattern is not settled",
            ),
            asked_by=(MANY_DAYS,),
        ),
        "day_of_week": Question(
            "Is there a weekly pattern?",
            tables=("calendar", "calendar_tests"),
            figures=("calendar",),
            without_data=(_NO_BURSTS, _SPREAD_JOBS.format("week")),
            headlines=(
                "Speed follows the weekday",
                "Speed does not follow the weekday",
                "A weekly pattern is not settled",
            ),
            asked_by=(MANY_DAYS,),
        ),
    },
    figures={
        "target_survey": Figure(
            ("target_survey", "instances"),
            "A few clients visit every target. Each dot is the median over jobs, and each line "
            "runs from the target's slowest job to its fastest. A low dot is a place to look, not "
            "a verdict: the target may only have been busy.",
            counterpart="figure 22",
            experiment="target_survey",
        ),
        "components": Figure(
            ("components", "instances"),
            "Each component's bandwidth against that of its peers, once the share of the nodes or "
            "targets that it was paired with is taken off. Lines are 95 % intervals over jobs; a "
            "verdict of slow also allows for the number of components.",
        ),
        "component_scores": Figure(
            ("components", "instances"),
            "LEB is a pair's bandwidth over that of the fastest pair in its instance, and PEB "
            "over that of the fastest in any equivalent instance. Low minima are passing "
            "contention. Low medians are what to look at.",
            counterpart="figure 22",
        ),
        "heat_map": Figure(
            ("target_history", "components", "instances"),
            "Each row is a target, and a server's targets stand together. A red row is a target "
            "that stays slow, a red band a slow server, and a red block in one column a server "
            "that was busy then. Grey is no data. Load on the whole system does not show, since "
            "each target is held against its peers at the time.",
            over_time=True,
        ),
        "predictable": Figure(
            ("predictable", "instances"),
            "Before each job, the targets that had been slow are chosen from earlier jobs alone, "
            "and that job is then scored without them. A whole instance gains little where its "
            "slowest pair is a different one each time. Thin lines are 95 % intervals that hold "
            "together, which can show a gain. Thick ones hold singly, and can rule one out.",
        ),
        "time_series": Figure(
            ("time_series", "instances"),
            "A few clients visit a few targets in turn. The first panel has every sample of the "
            "latest run, and the second sums up each series of the study. The last three are the "
            "distributions of what the clients got, and of how closely and for how long each "
            "target was followed.",
            counterpart="figures 23 and 24",
            experiment="time_series",
            over_time=True,
        ),
        "stretches": Figure(
            ("stretch_lengths", "persistence", "instances"),
            "How long a target stays below a quantile of all samples, and how long above it. "
            "Short low stretches mean that a target has recovered before anyone could avoid it. A "
            "stretch cut off by an end of its series counts as at least that long (Kaplan and "
            "Meier).",
            counterpart="figure 25",
            experiment="time_series",
        ),
        "locality": Figure(
            ("locality_samples", "instances"),
            "One dot for each set of nodes, at the median of its instances, with a line between "
            "their quartiles. Dots that rise to the right mean that close nodes were slower.",
            counterpart="figures 26 and 27",
            needs=(SEVERAL_HOSTS,),
        ),
        "locality_ranges": Figure(
            ("locality_samples", "instances"),
            "The same instances, with their node sets in thirds by density. A curve further to "
            "the right is faster.",
            counterpart="figures 28 and 29",
            needs=(SEVERAL_HOSTS,),
        ),
        "calendar": Figure(
            ("calendar", "instances"),
            "Each pair's bandwidth against the fastest in any equivalent instance (PEB), by hour "
            "and by weekday. Where there are enough jobs, each is also held against the rest of "
            "the day or week, with 95 % intervals that hold together. The verdicts test longer "
            "stretches too.",
            counterpart="section 5.6",
        ),
    },
    paper=XIE,
    order=20,
)
