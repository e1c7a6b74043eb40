"""Checking the joined rows as a whole, and what only the whole can tell."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from burstlab.base.errors import UserError
from burstlab.base.textfiles.column import combined_codes, first_rows
from burstlab.bursts.importing.joining import Joined, Rows
from burstlab.bursts.importing.packed import Array
from burstlab.machine.topology.hosts import one_name_each

_MOST_CLOCK_SKEW_S = 600
_APART = "give each synchronised set of bursts an `instance` of its own, and each run a `run`"
_SAME_IN_AN_INSTANCE = ("job", "setting", "direction", "shared")
_PROBLEMS = [
    *(f"has rows that differ in `{column}`; {_APART}" for column in _SAME_IN_AN_INSTANCE),
    f"has rows that start over ten minutes apart; {_APART}",
]


@dataclass(frozen=True)
class Survey:
    jobs: Array
    """The names of the jobs."""
    job_of: Array
    """For each instance, its place in `jobs`."""
    host_of: Array
    """For each spelling of a node, the number of its host. It is -1 for none."""
    systems: pd.DataFrame
    """The first row of each `system` and `backend`."""
    latest_campaign: str


def _repeats(rows: Rows) -> tuple[Array, Array]:
    """Return the rows that an earlier file, or part of a joined one, has too; and those to which
    it gives other data."""
    part = rows["source"].astype(np.int64) << 32 | rows["section"].astype(np.int64)
    is_spread = np.maximum.reduceat(part, rows.first) != part[rows.first]
    if not (own := np.flatnonzero(rows.by_row(is_spread))).size:
        return own, own
    part, instance = part[own], rows.by_row(rows.instances)[own]
    place = combined_codes(instance, rows["node"][own], rows["target"][own])
    same = combined_codes(place, *(rows[name][own] for name in ("status", "bytes", "seconds")))
    in_part = combined_codes(same, part)
    occurrence = pd.Series(in_part).groupby(in_part).cumcount().to_numpy()
    is_repeat = np.ones(len(own), bool)
    is_repeat[first_rows(combined_codes(same, occurrence))] = False
    return own[is_repeat], own[~is_repeat & (part != part[first_rows(place)][place])]


def drop_repeats(joined: Joined) -> None:
    """Drop the rows that another file, or another part of a joined file, has too."""
    sections = {number for own in joined.store.columns["section"] for number in own.values}
    if len(joined.sources) == len(sections) == 1:
        return
    dropped, clashing = np.zeros((2, len(joined.order)), bool)
    for rows in joined.in_batches():
        repeats, clashes = (own + joined.bounds[rows.instances[0]] for own in _repeats(rows))
        dropped[repeats] = clashing[clashes] = True
    if (places := np.flatnonzero(clashing)).size:
        instance = joined.describe(places[joined.order[places].argmin()], with_instance=True)
        raise UserError(f"{instance} is also given earlier, with other data")
    joined.drop(dropped)


def _misfits(rows: Rows, job: Array) -> list[Array]:
    """Return, for each of `_PROBLEMS`, whether each row has it."""
    columns = [job, *(rows[name] for name in _SAME_IN_AN_INSTANCE[1:])]
    start = rows["start"]
    late = start - rows.by_row(np.minimum.reduceat(start, rows.first)) > _MOST_CLOCK_SKEW_S
    return [*(values != rows.by_row(values[rows.first]) for values in columns), late]


def _hosts(nodes: Array, in_order: Array) -> Array:
    """Number the hosts in the order in which their nodes first stand."""
    chosen, hosts = one_name_each(nodes[in_order]), np.full(len(nodes), -1, "i4")
    hosts[in_order] = pd.factorize(np.array([chosen[name] for name in nodes[in_order]], object))[0]
    return np.where(nodes == "", -1, hosts)


def survey(joined: Joined) -> Survey:
    """Refuse an instance whose rows do not belong together."""
    given = joined.words["job"]
    unless_given = [f"{experiment}/{run}" for _, experiment, run in joined.runs]
    codes, jobs = pd.factorize(np.array([*given, *unless_given], object))
    problems: dict[int, int] = {}
    systems: dict[tuple[int, int], int] = {}
    job_of, nodes, latest = [], [], (-np.inf, 0)
    for rows in joined.in_batches():
        offset, job = joined.bounds[rows.instances[0]], rows["job"]
        if given[0] == "":
            of_run = codes[len(given) + joined.run_of[rows.instances]]
            job = np.where(job == 0, rows.by_row(of_run), job)
        for kind, misfits in enumerate(_misfits(rows, job)):
            if misfits.any():
                problems.setdefault(kind, offset + misfits.argmax())
        job_of.append(job[rows.first].astype("i4"))
        nodes.append(pd.unique(rows["node"]))
        system, backend, start = rows["system"], rows["backend"], rows["start"]
        for row in first_rows(combined_codes(system, backend)):
            systems.setdefault((system[row], backend[row]), offset + row)
        if start.max() > latest[0]:
            latest = start.max(), offset + start.argmax()
    if problems:
        instance = joined.describe(problems[min(problems)], with_instance=True)
        raise UserError(f"{instance} {_PROBLEMS[min(problems)]}")
    hosts = _hosts(joined.words["node"], pd.unique(np.concatenate(nodes)))
    firsts = pd.DataFrame(list(map(joined.row, systems.values())))
    return Survey(jobs, np.concatenate(job_of), hosts, firsts, joined.row(latest[1])["campaign"])
