"""Each visit to a target, held against the controls of its job.

A visit is all the bursts that one instance had on one target. Levels are logarithms of bandwidth.
"""

from dataclasses import dataclass

import numpy as np

from burstlab.stats import grouping
from burstlab.stats.grouping import SD_PER_MAD, Flags, Floats, Ints

MEDIAN_VARIANCE = np.pi / 2
"""That of a median, over that of a mean."""
_FEWEST_CONTROLS, _MANY_PEERS, _FEWEST_OF_A_NODE, _FEWEST_TO_FIT = 3, 5, 6, 16
_HIGHER_MEDIAN = 1.15
"""The higher of the two middle values of n lies this many standard deviations, over n, too high."""


@dataclass(frozen=True)
class Bursts:
    """Of one direction. All but `log` and `cut_off` are numbers from 0, and jobs are in order."""

    job: Ints
    instance: Ints
    target: Ints
    node: Ints
    log: Floats
    """NaN if it failed."""
    cut_off: Flags

    def where(self, rows: Flags | Ints) -> "Bursts":
        return Bursts(*(column[rows] for column in vars(self).values()))


@dataclass(frozen=True)
class Visits:
    instance: Ints
    target: Ints
    level: Floats
    control: Flags


def medians(values: Floats, group: Ints, count: int = 0) -> Floats:
    """Each group's median; NaN for an empty one."""
    sizes = np.bincount(group, minlength=count)
    ranked, first = np.append(values[np.lexsort((values, group))], np.nan), sizes.cumsum() - sizes
    lower, upper = (
        np.where(sizes > 0, first + place, -1) for place in ((sizes - 1) // 2, sizes // 2)
    )
    return np.asarray((ranked[lower] + ranked[upper]) / 2)


def _spread(values: Floats) -> float:
    return SD_PER_MAD * float(np.median(np.abs(values - np.median(values))))


def _without_nodes(bursts: Bursts, visit: Ints, control: Flags) -> Floats:
    """Take off what a node clearly gains or loses with the controls."""
    node = bursts.node + 1
    count, rows = int(node.max()) + 1, np.flatnonzero(control & (node > 0))
    if not len(rows):
        return bursts.log
    logs = bursts.log[rows] - np.median(bursts.log[rows])
    met = grouping.of_group(node[rows], grouping.numbered(node[rows], visit[rows]))
    visits, effect = np.bincount(met, minlength=count), medians(logs, node[rows], count)
    error = _spread(logs - effect[node[rows]]) * np.sqrt(MEDIAN_VARIANCE / np.maximum(visits, 1))
    clear = (visits >= _FEWEST_OF_A_NODE) & (np.abs(effect) > 3 * error)
    return np.asarray(bursts.log - np.where(clear, effect, 0)[node])


def _beside(level: Floats, instance: Ints, control: Flags) -> Floats:
    """For each visit, the middle level of the other controls of its instance. Of two it is the
    higher, since one control that other users slow must not make a lead look fast."""
    rows = np.flatnonzero(control)
    rows = rows[np.lexsort((level[rows], instance[rows]))]
    sizes = np.bincount(instance[rows], minlength=instance.max() + 1)
    first, place = (sizes.cumsum() - sizes)[instance], np.full(len(level), len(level))
    place[rows] = np.arange(len(rows))
    others = sizes[instance] - control
    middle = first + others // 2
    middle = np.where(others > 0, middle + (middle >= place), -1)
    too_high = _HIGHER_MEDIAN * _spread(level[rows]) / np.maximum(others, 1)
    return np.asarray(
        np.append(level[rows], 0)[middle] - too_high * (others % 2 == 0) * (others > 0)
    )


def against_controls(bursts: Bursts, controls: Flags, otherwise: Flags, low: float) -> Visits:
    """Compare the bursts of one job and one class of targets.

    `controls` and `otherwise` mark targets: those are the standard, or these if too few of those
    were visited. A burst that was cut off counts only if its bound is below `low`.
    """
    bursts = bursts.where(np.isfinite(bursts.log))
    visit = grouping.numbered(bursts.instance, bursts.target)
    instance, target = (grouping.of_group(of, visit) for of in (bursts.instance, bursts.target))
    whole = np.bincount(visit, bursts.cut_off) == 0
    control = whole & controls[target]
    if control.sum() < _FEWEST_CONTROLS:
        control = whole & otherwise[target]
    if not control.any() or len(np.unique(target)) < 2:
        return Visits(instance[:0], target[:0], np.zeros(0), control[:0])
    level = medians(_without_nodes(bursts, visit, control[visit]), visit)
    peers = np.sort(medians(level[control], grouping.numbered(target[control])))
    level -= np.median(level[control]) if len(peers) >= _MANY_PEERS else peers[len(peers) // 2]
    if control.sum() >= _FEWEST_TO_FIT:
        # As much of an instance's own luck is taken off as its controls are seen to share.
        beside = _beside(level, grouping.numbered(instance), control)
        most = 3 * _spread(level[control])
        own, others = (np.clip(of[control], -most, most) for of in (level, beside))
        level -= beside * np.clip(own @ others / max(others @ others, 1e-12), 0, 1)
    telling = whole | (level < low)
    return Visits(instance[telling], target[telling], level[telling], control[telling])
