"""How the data was analysed. A method is named only if one of the study's tables came from it."""

from collections.abc import Iterator

from burstlab.base.units import listed
from burstlab.report.methods import references as cite
from burstlab.report.methods.evidence import Evidence, percent, sentences
from burstlab.stats.intervals import ALPHA, MIN_JOBS

_COMPARISONS = {
    "bottleneck": "each stage of the write path with the stages around it",
    "stragglers": "instances with and without their slowest pairs",
    "write_sharing": "a shared file with a file for each client",
    "striping": "each striped layout with a single stripe",
    "applications": "the output times of kernels and applications with what the probes predict",
}


def _intervals(study: Evidence) -> str:
    tables = {table for table in _COMPARISONS if study.has(table, "ratio")}
    compared = [what for table, what in _COMPARISONS.items() if table in tables]
    if not (compared or study.has("workloads") or len(study.instances)):
        return ""
    return sentences(
        len(study.instances)
        and "An instance's aggregate bandwidth is its bytes over the time of its slowest burst.",
        "Measurements of one job share its nodes and its moment, so the job was the unit of "
        "statistics.",
        compared and f"With each job reduced to one value, we compared {'; '.join(compared)}.",
        (compared or study.has("workloads"))
        and f"Estimates are geometric means over jobs, with Student's {percent(1 - ALPHA)} "
        "interval on the logarithms.",
        tables & {"bottleneck", "striping", "applications"}
        and "Two settings were compared job by job where the same jobs had measured both, and "
        f"otherwise by Welch's method ({cite.WELCH}).",
        tables - {"stragglers"}
        and "Where an answer chose among several comparisons, their intervals were widened by "
        "Bonferroni's correction.",
        (compared or study.has("components", "effect"))
        and f"Effects under {percent(study.analysis['practical_size'])} were taken not to matter, "
        f"and a verdict needed at least {MIN_JOBS} jobs.",
        study.has("acceptance")
        and "A criterion for acceptance passed or failed only if its whole interval lay on one "
        "side of the required value.",
    )


def _limits(study: Evidence) -> str:
    peaks = study.table("peak", "source", "bytes_per_s", "bytes_per_s_low", "lower_bound")
    peaks = peaks.dropna(subset="bytes_per_s")
    measured = peaks[peaks["source"] == "measured"]
    return sentences(
        len(measured)
        and f"A target's peak bandwidth is percentile {study.analysis['peak']['percentile']:g} of "
        f"the instances that saturate one target ({cite.XIE}).",
        len(measured) < len(peaks) and "For writes, the peak of a target was given, not measured.",
        measured["bytes_per_s_low"].notna().any()
        and f"Its interval comes from a bootstrap over whole jobs ({cite.EFRON}).",
        measured["lower_bound"].any()
        and "Where that sweep did not level off, it is a lower bound.",
        study.has("outliers", "share_low")
        and f"Low outliers lie {study.analysis['outliers']['fence']:g} interquartile ranges or "
        "more below the lower quartile. Their shares have intervals that allow for clustering in "
        f"jobs ({cite.KORN}).",
        study.has("advice")
        and "The fastest file layout was chosen on some of the jobs, and its gain was estimated on "
        "the others.",
    )


def _components(study: Evidence) -> str:
    parts = study.table("components", "kind", "effect", "q_value", "survey").dropna(subset="effect")
    kinds = listed([f"{kind}s" for kind in parts["kind"].unique()])
    return sentences(
        len(parts)
        and f"To find slow {kinds}, each burst was held only against like bursts, as a rule those "
        "of its own instance. Log bandwidth was fitted as the sum of effects of that block, the "
        f"target and the node, with Huber's estimator ({cite.HUBER}). Jobs that began within some "
        "hours of each other counted as one occasion, since other users' load outlasts a job.",
        parts["q_value"].notna().any()
        and f"Each part was tested against its peers at a false discovery rate of {percent(ALPHA)} "
        f"({cite.BENJAMINI}).",
        parts["survey"].notna().any()
        and "In the adaptive survey, targets were judged by a sequential test that allows for "
        "looking after every job (Ville's inequality).",
        study.has("target_pattern", "p_value")
        and "Patterns in the numbering of targets were tested against shuffled numberings.",
        study.has("predictable", "ratio")
        and "Whether the past predicts was tested by choosing targets to avoid before each job, "
        "and scoring the choice on that job.",
    )


def _time_and_place(study: Evidence) -> str:
    zones = study.table("calendar", "timezone")["timezone"].dropna().unique()
    return sentences(
        study.has("persistence")
        and "The lengths of a target's low and normal stretches were estimated with censoring at "
        f"the ends of each series ({cite.KAPLAN}).",
        study.has("locality", "ratio")
        and "Dense and sparse sets of nodes were compared by a regression of log bandwidth, with a "
        "jackknife interval. Placement was observed, not randomised.",
        study.has("calendar_tests", "ratio")
        and f"Stretches of the day or the week ({study.some(zones)}) were held against the rest, "
        "with jackknife errors over days or weeks.",
    )


def _history(study: Evidence) -> str:
    changes, trends = (study.analysis["year"][key] for key in ("changes", "trends"))
    days = study.table("histories", "days")["days"]
    searched = (days >= 2 * changes["shortest_days"]).any() or study.has("changes")
    return sentences(
        searched
        and "Each probe's history was reduced to its median on each day (UTC). Shifts of level "
        f"were proposed by PELT ({cite.KILLICK}) as implemented in ruptures ({cite.TRUONG}), with "
        f"an L2 cost, levels of at least {changes['shortest_days']} days and a penalty of "
        f"{changes['penalty']:g} s² ln n, where s² is the variance estimated from first "
        "differences and n the number of days. A shift was kept if the levels on its two sides "
        f"differed at {percent(ALPHA)} for all dates and probes together, allowing for the "
        "correlation between days. A fall counted as a regression from "
        f"{percent(study.analysis['practical_size'])}.",
        study.has("regions")
        and "Rates were also taken as fractions of each probe's best, and the history was divided "
        f"where their moving averages over {trends['short_days']} and {trends['long_days']} days "
        f"cross ({cite.LOCKWOOD}).",
        study.has("correlations")
        and "Within those regions, performance was correlated with the other attributes of each "
        f"observation (Pearson's, significant below p = {trends['correlation_p']:g}). These are "
        "associations, and their p-values treat observations as independent.",
        study.has("attributions", "p_value")
        and "For the slowest observation of each region, we noted which attributes were at their "
        "worst, and tested how often that happened against a binomial distribution.",
    )


def analysis(study: Evidence) -> Iterator[str]:
    return (write(study) for write in (_intervals, _limits, _components, _time_and_place, _history))
