"""Verdicts on the targets and servers of an adaptive survey.

It went back to a target because that looked slow, and stopped once it was settled. So these come
from the survey's own sequential test. Nodes were still drawn at random, and are judged as ever.
"""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from burstlab.formats.decisions import Outcome, Policy
from burstlab.formats.sample import AT_LEAST
from burstlab.stats.grouping import Floats, Ints
from burstlab.stats.intervals import ALPHA, MIN_JOBS
from burstlab.stats.screening import GLARING, LEAD_JOBS, Screen, screens
from burstlab.stats.visits import Bursts
from burstlab.topics.variation import recovery
from burstlab.topics.variation.lasting import LONE_TARGET, SLOW_TARGETS
from burstlab.topics.variation.problems import Problem, Sign
from burstlab.topics.variation.score_file import Scores

_MOST_DIPS = 0.2
"""A target that was far below its best in more of its jobs is not cleared."""
_MOST_OF_A_SERVER, _MOST_JOBS = 0.7, 0.7
_LEVELS = ["value", "lower", "upper"]


@dataclass(frozen=True)
class Survey:
    """What the pairs of one direction are screened with."""

    start: Floats
    of_class: Ints
    server: Ints
    policy: Policy
    directions: int

    def screens(self, pairs: Mapping[str, NDArray[Any]]) -> Iterator[tuple[Ints, Ints, Screen]]:
        numbers = (pairs[name].astype(int) for name in ("job", "instance", "target", "node"))
        job, instance, target, node = numbers
        logs, cut_off = np.log(pairs["bytes_per_s"].astype(float)), pairs["status"] == AT_LEAST
        bursts = Bursts(job, instance, target, node, logs, cut_off)
        return screens(bursts, self.start, self.of_class, self.server, self.policy, self.directions)

    def relative(self, pairs: Mapping[str, NDArray[Any]]) -> Floats:
        """For each pair, the level of its visit against the controls."""
        visits = pd.concat(
            pd.DataFrame(vars(job) | {"target": targets[job.target]})
            for targets, _, screen in self.screens(pairs)
            for job in screen.compared
        )
        keys = pd.DataFrame({name: pairs[name].astype(int) for name in ("instance", "target")})
        return np.asarray(keys.merge(visits, how="left")["level"], float)


def survey_of(scores: Scores, view: int) -> Survey:
    described = scores.views.iloc[view]
    return Survey(
        scores.jobs["start"].to_numpy(),
        pd.factorize(scores.targets["class"])[0],
        scores.server_of,
        Policy(described["loss"], int(described["least_runs"])),
        int(scores.views["loss"].notna().sum()),
    )


def _cells(targets: Ints, jobs: Ints, screen: Screen) -> pd.DataFrame:
    row, column = np.nonzero(screen.counted)
    cells = {"member": targets[column], "job": jobs[row], "level": screen.level[row, column]}
    return pd.DataFrame(cells).assign(unit=cells["job"], low=cells["level"] < screen.low)


def _standings(targets: Ints, screen: Screen) -> pd.DataFrame:
    columns = {
        name: getattr(screen, name)
        for name in [*_LEVELS, "lowest_upper", "beyond_noise", "jobs", "spread"]
    }
    return pd.DataFrame(
        {
            **columns,
            "survey": [outcome.value for outcome in screen.outcomes()],
            "q_value": np.minimum(ALPHA * screen.threshold / screen.evidence, 1),
            "steady": screen.undisturbed.sum(axis=0) >= (1 - _MOST_DIPS) * screen.jobs,
        },
        targets,
    )


def _table(parts: pd.DataFrame, slow: pd.Series, normal: pd.Series) -> pd.DataFrame:
    """With the columns that any view's table has."""
    effects = np.expm1(parts[_LEVELS].clip(upper=20).to_numpy(float)).T
    return parts.assign(
        **dict(zip(("effect", "effect_low", "effect_high"), effects, strict=True)),
        **dict.fromkeys(recovery.COLUMNS, np.nan),
        verdict=np.select([slow, normal], ["slow", "normal"], "too_few"),
        confounded_with="",
        certain=slow,
        linked=True,
    )


class Screened:
    """An adaptive view's targets and servers."""

    def __init__(self, scores: Scores, view: int, practical_size: float) -> None:
        self._scores, self._view, self._bound = scores, view, math.log(1 - practical_size)
        survey = survey_of(scores, view)
        pairs = scores.compared(view, "job", "block", "target", "node", "bytes_per_s", "status")
        columns = {name: column.to_numpy() for name, column in pairs.items()}
        every = list(survey.screens(columns | {"instance": columns["block"]}))
        self._cells = pd.concat([_cells(*one) for one in every], ignore_index=True)
        targets = pd.concat(_standings(own, screen) for own, _, screen in every)
        unseen = {"jobs": 0, "spread": False, "steady": False, "survey": ""}
        targets = targets.reindex(scores.targets.index).fillna(unseen)
        targets = targets.astype({"jobs": int, "spread": bool, "steady": bool})
        slow = (targets["survey"] == Outcome.SLOW) & (targets["value"] < self._bound)
        slow &= targets["lowest_upper"] < self._bound / 2
        normal = (
            (targets["jobs"] >= MIN_JOBS) & targets["steady"] & (targets["lower"] > self._bound)
        )
        self.tables = {"target": _table(targets, slow, normal).assign(loss=survey.policy.loss)}
        self.signs = {"target": dict(self._target_signs())}
        self.tables["server"] = self._servers()
        self.signs["server"] = dict(self._server_signs())
        for kind, table in self.tables.items():
            table["listed"] = table.index.isin(list(self.signs[kind]))

    def _target_signs(self) -> Iterator[tuple[int, Sign]]:
        """The slow, and the leads that were low in several jobs or glaringly."""
        table = self.tables["target"]
        unsettled = table["survey"].isin([Outcome.OPEN, Outcome.SLOW]) & (
            table["value"] < self._bound
        )
        for member, cells in self._cells[unsettled[self._cells["member"]].to_numpy()].groupby(
            "member"
        ):
            row, low = table.loc[member], cells[cells["low"]]
            repeated = len(low) >= max(LEAD_JOBS, _MOST_JOBS * len(cells))
            if row["certain"]:
                yield member, Sign(Problem.SLOW, math.inf, low, row["jobs"], True)
            elif (repeated and row["beyond_noise"]) or row["value"] < GLARING:
                yield member, Sign(Problem.SLOW, 0, low, row["jobs"], row["spread"])

    def _servers(self) -> pd.DataFrame:
        """A server's level is its middle target's. It is slow if one is, and most are low."""
        targets = self.tables["target"].assign(server=self._scores.server_of)
        targets = targets[(targets["jobs"] > 0) & (targets["server"] >= 0)]
        groups, index = targets.groupby("server"), self._scores.servers.index

        def share(which: pd.Series) -> pd.Series:
            return which.astype(float).groupby(targets["server"]).mean().reindex(index).fillna(0)

        servers = groups[_LEVELS].quantile(0.5, interpolation="higher").reindex(index)
        servers["jobs"] = groups["jobs"].median().reindex(index).fillna(0).astype(int)
        servers["q_value"], servers["spread"] = (
            groups["q_value"].min(),
            share(targets["spread"]) > 0,
        )
        low = (targets["survey"] != Outcome.PASSED) & (targets["value"] < self._bound)
        self._mostly_low = share(low) >= _MOST_OF_A_SERVER
        slow = self._mostly_low & (share(targets["certain"]) > 0)
        table = _table(servers, slow, share(targets["verdict"] == "normal") > 0.5)
        # Where many targets are slow on their own, some server has only those.
        count, elsewhere = groups.size().reindex(index), ~slow[targets["server"]].to_numpy()
        rate = low[elsewhere].mean() if elsewhere.any() else 0.0
        by_chance = (rate**count * len(index) > ALPHA) & (rate > 0.1)
        for which, cause in ((by_chance, SLOW_TARGETS), (count < 2, LONE_TARGET)):
            table.loc[slow & which, ["verdict", "confounded_with"]] = "confounded", cause
            self._mostly_low &= ~which
        return table

    def _server_signs(self) -> Iterator[tuple[int, Sign]]:
        """A server whose targets are mostly low is listed, as a lead until one is shown slow."""
        table, server = self.tables["server"], self._scores.server_of
        for member in table.index[self._mostly_low]:
            own = [sign for n, sign in self.signs["target"].items() if server[n] == member]
            row = table.loc[member]
            if row["certain"] or len(own) > 1:
                low = pd.concat(sign.low for sign in own).groupby(["job", "unit"])["level"].median()
                odds, jobs = max(sign.odds for sign in own), max(sign.jobs for sign in own)
                yield member, Sign(Problem.SLOW, odds, low.reset_index(), jobs, row["spread"])

    def for_the_nodes(self) -> Scores:
        """The scores without the view's targets, and without what those that stay low lose."""
        table, pairs = self.tables["target"], self._scores.pairs
        own = (pairs["view"] == self._view).to_numpy()
        lost = np.append(table["value"].where(table["listed"], 0), 0)[pairs["target"]]
        hidden = {kind: np.where(own, -1, pairs[kind]) for kind in self.tables}
        rate = pairs["bytes_per_s"] / np.exp(np.where(own, lost, 0))
        return replace(self._scores, pairs=pairs.assign(**hidden, bytes_per_s=rate))
