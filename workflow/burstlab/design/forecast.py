"""What an adaptive survey is likely to cost. At most, each of its runs is as long as a sweep."""

from collections.abc import Mapping
from dataclasses import replace
from random import Random

from burstlab.design.base import Site
from burstlab.design.configured import Design
from burstlab.design.cost import LAUNCH_S, Schedule, instance_seconds
from burstlab.design.planner import adapted_round
from burstlab.design.study import Study
from burstlab.formats.decisions import Decision, Outcome, Standing
from burstlab.formats.plan import RunKey

_LEADS = ((0.45, 1), (0.2, 2), (0.06, 4), (0.02, 4), (0.005, 4), (0.002, 4))
"""In each run after the sweeps: the share of the targets that are still leads, and the visits to
each. As in `benchmarks/adaptive.py` with one slow target, where visits scatter by 8 %."""


def _usual(design: Design, site: Site, run: int) -> Decision | None:
    """Return what is usually decided for this run, or None if the survey is usually over."""
    assert design.policy
    if (later := run - design.policy.least_runs) <= 0:
        return Decision(run, {})
    if later > len(_LEADS):
        return None
    names, (share, visits) = site.spread(Random(0)), _LEADS[later - 1]
    count = max(round(share * len(names)), 1)
    standing = Standing(dict.fromkeys(names[:count], visits), {Outcome.PASSED: names[count:]})
    return Decision(run, dict.fromkeys(design.directions, standing))


def _share(study: Study, site: Site, whole: Schedule, key: RunKey, decision: Decision) -> float:
    design, rate = study.designs[key.experiment], study.config.budget.assumed_bandwidth
    instances = adapted_round(design, site, decision, Random(0))
    seconds = design.rounds * sum(instance_seconds(instance, rate) for instance in instances)
    return seconds / whole.costs[key.experiment].seconds or 1


def _scaled(whole: Schedule, shares: Mapping[RunKey, float]) -> Schedule:
    jobs = []
    for job in whole.jobs:
        if keys := tuple(key for key in job.keys if shares.get(key, 1)):
            seconds = sum(whole.costs[key.experiment].seconds * shares.get(key, 1) for key in keys)
            jobs.append(replace(job, keys=keys, seconds=LAUNCH_S + seconds))
    return replace(whole, jobs=jobs, shares=dict(shares)) if shares else whole


def _adaptive(study: Study, whole: Schedule) -> list[RunKey]:
    return [key for key in whole.keys if study.designs[key.experiment].policy]


def _decided(study: Study, site: Site, whole: Schedule) -> dict[RunKey, float]:
    """The first run needs no decision."""
    first = {key: Decision(1, {}) for key in _adaptive(study, whole) if key.run == 1}
    known = {key: study.decision(key) or first.get(key) for key in _adaptive(study, whole)}
    return {key: _share(study, site, whole, key, own) for key, own in known.items() if own}


def greatest(study: Study, site: Site, whole: Schedule) -> Schedule:
    return _scaled(whole, _decided(study, site, whole))


def next_only(study: Study, site: Site, whole: Schedule) -> Schedule:
    """Leave out the adaptive runs that may not be needed."""
    return _scaled(
        whole, dict.fromkeys(_adaptive(study, whole), 0.0) | _decided(study, site, whole)
    )


def expected(study: Study, site: Site, whole: Schedule) -> Schedule:
    shares = _decided(study, site, whole)
    for key in _adaptive(study, whole):
        if key not in shares:
            usual = _usual(study.designs[key.experiment], site, int(key.run))
            shares[key] = _share(study, site, whole, key, usual) if usual else 0
    return _scaled(whole, shares)
