"""Which stage of the write path limits writes (Xie et al. 2020, sections 4.1 to 4.5).

A stage is named only if one write saturated all of it at once. A few clients can saturate a target
or a server, but cannot show that the network would let all of them run at that rate.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import pandas as pd

from burstlab.base.units import counted, format_rate, listed
from burstlab.bursts.selection import stand_ins, usable
from burstlab.results.findings import Finding, Verdict, answer
from burstlab.results.tables import read_table, write_table
from burstlab.stats import intervals
from burstlab.stats.intervals import MIN_JOBS, Estimate, by_job
from burstlab.stats.wording import as_change, as_share, estimate_in, more_runs
from burstlab.topics.limits.capacity import Capacity
from burstlab.topics.limits.hops import describe_hops
from burstlab.topics.limits.network import Nodes
from burstlab.topics.limits.outliers import describe_trend
from burstlab.topics.limits.rates import (
    PROVEN,
    TYPICAL,
    fastest_write,
    on_median_part,
    plain_writes,
    with_rates,
)
from burstlab.topics.limits.stages import compare_stages

_ALL_THREE = "target_saturation, server_saturation and the widest write"
_SUBJECTS = {
    "target": "the targets themselves limit",
    "server": "the servers limit",
    "network": "the network limits",
}


@dataclass(frozen=True)
class _Answer:
    sentence: str
    needs: str = ""
    stage: str | None = None
    clients: int = 0
    """Those of the job that would settle it, if that is all that it takes."""


def _measure(row: pd.Series) -> str:
    return f"{row['comparison']} reaches {as_share(estimate_in(row))}"


def _no_plateau(stage: str, plateau: pd.Series) -> _Answer:
    experiment = plateau["experiment"]
    further = f"extend the {experiment} sweep to {4 * plateau['writers']} clients or more"
    if pd.isna(plateau["against_writers"]):
        return _Answer(f"the {stage} sweep is too short to show a plateau", further)
    gain = estimate_in(plateau)
    step = (
        f"going from {plateau['against_writers']:.0f} to {plateau['writers']} clients changes its "
        f"bandwidth by {as_change(gain)}"
    )
    if plateau["plateau"] == Verdict.NO:
        sentence = f"the {stage} was not saturated, so its peak is a lower bound: {step}"
        return _Answer(sentence, further)
    sentence = f"no plateau is shown for the {stage}, so its peak is a lower bound: {step}"
    return _Answer(sentence, further if gain.low > 1 else more_runs(gain, experiment))


@dataclass(frozen=True)
class _Evidence:
    stages: pd.DataFrame
    plateaus: pd.DataFrame
    capacity: Capacity
    fastest: pd.DataFrame
    """The instances of the write that got the most bandwidth."""
    practical_size: float

    def _stage(self, stage: str, column: str) -> object:
        return self.stages[column].get(stage)

    def _levelled(self, stage: str) -> bool:
        return bool(self.plateaus["plateau"].get(f"{stage}_saturation") == Verdict.YES)

    def _over_all(self, stage: str) -> Estimate:
        """The fastest write over what all of that stage could take."""
        return intervals.ratio(on_median_part(self.fastest, stage), self.capacity.of_all(stage))

    @cached_property
    def _first(self) -> str:
        """Which of targets and servers would fill first, as far as is shown."""
        servers = self.capacity.count("server")
        if not (servers and self._levelled("server") and "server" in self.stages.index):
            return "target"
        server = self.stages.loc["server"]
        # A write that fills every server and not the targets decides what one server left open.
        short = {
            stage: self._over_all(stage).falls_short_of_one(self.practical_size)
            for stage in ("server", "target")
        }
        at_load = short == {"server": Verdict.NO, "target": Verdict.YES}
        at_load &= server["doubt"] != "sizes" and servers > 1
        return "server" if at_load or server["falls_short"] == Verdict.YES else "target"

    @cached_property
    def _reached(self) -> Estimate:
        return self._over_all(self._first)

    def _open_sweeps(self) -> Iterator[_Answer]:
        """What the saturation sweeps leave open."""
        if self._first == "server":
            return
        if not self._levelled("target"):
            yield _no_plateau("target", self.plateaus.loc["target_saturation"])
        if "server" not in self.stages.index:
            needs = "measure server_saturation, with the targets' servers known"
            yield _Answer("the target levels off, but its server may be the cause", needs)
        elif not self._levelled("server"):
            yield _no_plateau("server", self.plateaus.loc["server_saturation"])
        elif (server := self.stages.loc["server"])["doubt"] == "sizes":
            sentence = f"{_measure(server)}, but that may be the fixed cost of its smaller bursts"
            needs = "give each target as many bytes in server_saturation as in target_saturation"
            yield _Answer(sentence, needs)

    def _saturated(self) -> _Answer:
        count, stage = self.capacity.count(self._first), self._first
        if stage == "target" and self.capacity.most_on_a_server == 1:
            sentence = "targets or their servers limit writes, but each server has only one target"
            return _Answer(sentence, "time a target on its server, as obdfilter-survey does")
        sentence = (
            f"{_SUBJECTS[stage]} writes: {counted(self.fastest['clients'].max(), 'client')} get "
            f"{as_share(self._reached)} of what {counted(count, f'saturated {stage}')} take"
        )
        if stage == "server":
            sentence += f", and {_measure(self.stages.loc['server'])}"
        return _Answer(sentence, stage=stage)

    def _unsaturated(self) -> _Answer:
        """Why no stage was saturated as a whole, and the job that would saturate one."""
        stage, clients = self._first, self.fastest["clients"].max()
        if self.capacity.count("server") == 1 and self._stage("server", "doubt") == "network":
            sentence = "the only server or the way to it limits writes: the network was not tested"
            return _Answer(sentence, "time the network alone, as lnet_selftest or iperf does")
        sweeps = list(self._open_sweeps())
        short = self._reached.falls_short_of_one(self.practical_size)
        if not sweeps and self.capacity.was_loaded(self.fastest, stage):
            server = self.stages.loc["server"]
            suspect = stage == "target" and server["typical_ratio"] < 1 - self.practical_size
            if short == Verdict.UNKNOWN or suspect:
                share = f"{as_share(self._reached)} of what the {stage}s take"
                sentence = f"the fastest write gets {share}, and {_measure(server)}"
                return _Answer(sentence, more_runs(self._reached, _ALL_THREE))
        wanted, job = self.capacity.filling_job(stage, tried=self.fastest)
        if sweeps:
            return _Answer(sweeps[0].sentence, "; ".join([*(it.needs for it in sweeps), job]))
        total = intervals.geometric_mean(self.capacity.of_all(stage)).value
        did = "did not" if short == Verdict.YES else "were not shown to"
        sentence = (
            f"{counted(clients, 'client')} {did} saturate the {stage}s, which could take about "
            f"{format_rate(total)} if the network can"
        )
        if stage == "server":
            sentence += ", and would fill before their targets"
        return _Answer(sentence, job, clients=wanted if wanted > clients else 0)

    def at_full_load(self) -> _Answer:
        if self._reached.jobs < MIN_JOBS:
            _, job = self.capacity.filling_job(self._first)
            needs = more_runs(self._reached, _ALL_THREE)
            if not self.capacity.was_loaded(self.fastest, self._first):
                needs += f", and {job}"
            return _Answer("too few jobs count to name a stage", needs)
        if self._stage("network", "falls_short") == Verdict.YES:
            sentence = "the network, or another stage that the servers share, limits writes"
            return _Answer(f"{sentence}: {_measure(self.stages.loc['network'])}", stage="network")
        if self._stage("network", "doubt") == "nodes":
            sentence = (
                f"{_measure(self.stages.loc['network'])}, but each job had one part of the "
                "machine, whose own uplinks may be all that was full"
            )
            _, job = self.capacity.filling_job(self._first)
            return _Answer(sentence, f"take nodes from all over the machine, and {job}")
        full = self._reached.falls_short_of_one(self.practical_size) == Verdict.NO
        known = self._levelled(self._first) and self.capacity.most_on_a_server > 0
        return self._saturated() if full and known else self._unsaturated()

    def single_client(self) -> dict[str, str]:
        """What holds a single client back, each with its measure."""
        causes = {"pipeline": "its pipeline"}
        if self.plateaus["plateau"].get("fan_out") == Verdict.YES:
            causes["node"] = "the node"
        short = (stage for stage in causes if self._stage(stage, "falls_short") == Verdict.YES)
        return {causes[stage]: _measure(self.stages.loc[stage]) for stage in short}


def _peak_note(peaks: pd.DataFrame) -> str:
    for _, peak in peaks[peaks["direction"] == "write"].iterrows():
        rate = format_rate(peak["bytes_per_s"])
        if peak["source"] == "configured":
            return f"EB and EAB rest on a configured peak of {rate} a target."
        bound = "at least " if peak["lower_bound"] else ""
        interval = ""
        if pd.notna(peak["bytes_per_s_low"]):
            low, high = (format_rate(peak[f"bytes_per_s_{end}"]) for end in ("low", "high"))
            interval = f"; 95 % interval {low} to {high}"
        return (
            f"A target's peak is {bound}{rate} (percentile {peak['percentile']:g} of "
            f"{peak['instances']:,.0f} instances{interval})."
        )
    return ""


def _finding(result: _Answer, fastest: pd.DataFrame, *notes: str) -> Finding:
    """The answer with its bandwidth: the limit, or else a bound on it."""
    logs = by_job(fastest, TYPICAL if result.stage else PROVEN)
    rate = intervals.geometric_mean(
        on_median_part(fastest, "server") if result.stage == "server" else logs
    )
    if result.stage:
        finding = answer(Verdict.YES, result.sentence, "", *notes)
        headline = f"{_SUBJECTS[result.stage]} writes, at {format_rate(rate.value)}"
    else:
        headline = f"writes reach at least {format_rate(rate.value)}"
        sentence = f"{headline}, and their limit is open: {result.sentence}"
        finding = answer(Verdict.UNKNOWN, sentence, result.needs, *notes)
        if result.clients:
            headline += f"; {result.clients:,} clients would settle the limit"
        else:
            headline += "; what limits them is not settled"
    finding = finding.headed(headline).with_figure(rate.value, rate.low, rate.high, "bytes_per_s")
    return replace(finding, details={"stage": result.stage})


def judge(
    stages: pd.DataFrame,
    plateaus: pd.DataFrame,
    instances: pd.DataFrame,
    targets: pd.DataFrame,
    practical_size: float,
    *notes: str,
) -> Finding:
    """What binds when many clients write, and beside it what holds a single client back."""
    instances = with_rates(instances)
    saturation, writes = usable(instances, "target_saturation"), plain_writes(instances)
    if (saturation["targets"] == 0).any():
        sentence = "placement is unknown on this file system, so its stages cannot be told apart"
        needs = "use a back end that can place files on chosen targets"
        return answer(Verdict.UNKNOWN, sentence, needs)
    if emulated := stand_ins(instances[instances["counted"].astype(bool)]):
        sentence = f"the stages cannot be told apart, because {' and '.join(emulated)}"
        return answer(Verdict.UNKNOWN, sentence, "use separate nodes and targets", *notes)
    if saturation.empty or writes.empty:
        sentence = "there are no usable target_saturation writes"
        needs = "measure it, server_saturation and many_pairs on all targets, in at least 5 jobs"
        if writes.empty:
            return answer(Verdict.UNKNOWN, sentence, needs)
        return _finding(_Answer(sentence, needs), fastest_write(writes))

    plateaus = plateaus[plateaus["direction"] == "write"].set_index("experiment", drop=False)
    capacity, fastest = Capacity.of(instances, targets), fastest_write(writes)
    evidence = _Evidence(stages.set_index("stage"), plateaus, capacity, fastest, practical_size)
    result, held_back = evidence.at_full_load(), evidence.single_client()
    if held_back and result.stage:
        single = f"while a single client is held back by {listed(list(held_back))}"
        result = replace(result, sentence=f"{single}, at full load {result.sentence}")
    own = [f"A single client is held back by {by}: {how}." for by, how in held_back.items()]
    for _, network in stages.query("stage == 'network' and falls_short == 'no'").iterrows():
        own.append(f"The network kept up, as far as tested: {_measure(network)}.")
    return _finding(result, fastest, *own, *notes)


def run(
    pairs: Path,
    instances: Path,
    targets: Path,
    peak: Path,
    plateaus: Path,
    outliers: Path,
    distances: Path,
    table: Path,
    finding: Path,
    practical_size: float,
) -> None:
    rows = read_table(instances)
    stages = compare_stages(rows, Nodes.read(pairs), practical_size)
    write_table(table, stages)
    notes = [_peak_note(read_table(peak)), describe_trend(read_table(outliers), rows)]
    notes.append(describe_hops(read_table(distances)))
    tables = stages, read_table(plateaus), rows, read_table(targets)
    judge(*tables, practical_size, *notes).write(finding)
