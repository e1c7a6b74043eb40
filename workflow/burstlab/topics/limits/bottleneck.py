"""Which stage of the write path limits writes (Xie et al. 2020, sections 4.1 to 4.5)."""

from pathlib import Path

import pandas as pd

from burstlab.base.units import format_rate
from burstlab.bursts.selection import stand_ins, usable
from burstlab.results.findings import Finding, Verdict, answer
from burstlab.results.tables import read_table, write_table
from burstlab.stats.intervals import MIN_JOBS
from burstlab.stats.wording import as_change, as_share, estimate_in, more_runs, not_measured
from burstlab.topics.limits.outliers import describe_trend
from burstlab.topics.limits.stages import compare_stages

Answer = tuple[Verdict, str, str]
"""A verdict, its sentence, and what would settle it."""


def _no_plateau(stage: str, plateau: pd.Series) -> Answer:
    experiment = plateau["experiment"]
    further = f"extend the {experiment} sweep to more clients"
    if pd.isna(plateau["against_writers"]):
        return Verdict.UNKNOWN, f"the {stage} sweep is too short to show a plateau", further
    gain = estimate_in(plateau)
    step = (
        f"going from {plateau['against_writers']:.0f} to {plateau['writers']} clients changes its "
        f"bandwidth by {as_change(gain)}"
    )
    if plateau["plateau"] == Verdict.NO:
        sentence = f"the {stage} was not saturated, so its peak is a lower bound: {step}"
        return Verdict.UNKNOWN, sentence, further
    sentence = f"no plateau is shown for the {stage}, so its peak is a lower bound: {step}"
    still_rising = gain.low > 1 and gain.jobs >= MIN_JOBS
    return Verdict.UNKNOWN, sentence, further if still_rising else more_runs(gain, experiment)


def _measure(row: pd.Series) -> str:
    return f"{row['comparison']} reaches {as_share(estimate_in(row))}"


def _at_full_load(stages: pd.DataFrame, plateaus: pd.DataFrame, lone_targets: bool) -> Answer:
    """Which stage binds, given a saturated target: the one furthest out that falls short."""
    if "server" not in stages.index:
        needs = "measure server_saturation, with the targets' servers known"
        return Verdict.UNKNOWN, "the target levels off, but its server may be the cause", needs
    if plateaus.loc["server_saturation", "plateau"] != Verdict.YES:
        return _no_plateau("server", plateaus.loc["server_saturation"])
    server = stages.loc["server"]
    if "network" not in stages.index:
        needs = "measure many_pairs across at least two servers"
        return Verdict.UNKNOWN, f"{_measure(server)}, but the network was not tested", needs
    network = stages.loc["network"]
    if network["falls_short"] == Verdict.YES:
        sentence = "the network, or another stage that the servers share, limits writes"
        return Verdict.YES, f"{sentence}: {_measure(network)}", ""
    for row, experiment in ((network, "many_pairs"), (server, "server_saturation")):
        if row["doubt"] == "sizes":
            sentence = f"{_measure(row)}, but that may be the fixed cost of its smaller bursts"
            needs = f"give each target as many bytes in {experiment} as in target_saturation"
            return Verdict.UNKNOWN, sentence, needs
        if row["doubt"] == "stragglers":
            typical = as_share(estimate_in(row, "typical_ratio"))
            sentence = (
                f"stragglers or unequal shares blur the {row.name}'s limit: {_measure(row)}, but "
                f"{typical} going by the median pair"
            )
            return Verdict.UNKNOWN, sentence, f"use larger sizes in {experiment}"
        if row["falls_short"] == Verdict.UNKNOWN:
            sentence = f"the {row.name} is neither shown nor ruled out as the limit"
            needs = more_runs(estimate_in(row), experiment)
            return Verdict.UNKNOWN, f"{sentence}: {_measure(row)}", needs
    if server["falls_short"] == Verdict.YES:
        return Verdict.YES, f"the servers limit writes: {_measure(server)}", ""
    if lone_targets:
        sentence = "the targets or their servers limit writes, but each server has only one target"
        needs = "measure a server with several"
        return Verdict.UNKNOWN, f"{sentence}, so {_measure(server)}", needs
    return Verdict.YES, f"the targets themselves limit writes: {_measure(server)}", ""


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


def judge(
    stages: pd.DataFrame,
    plateaus: pd.DataFrame,
    peaks: pd.DataFrame,
    instances: pd.DataFrame,
    outlier_note: str,
) -> Finding:
    """What binds when many clients write, and beside it what holds a single client back."""
    saturation = usable(instances, "target_saturation")
    if saturation.empty:
        return not_measured("target_saturation")
    stages = stages.set_index("stage")
    plateaus = plateaus[plateaus["direction"] == "write"].set_index("experiment", drop=False)
    notes = [_peak_note(peaks), outlier_note]
    if (saturation["targets"] == 0).any():
        sentence = "placement is unknown on this file system, so its stages cannot be told apart"
        needs = "use a back end that can place files on chosen targets"
        return answer(Verdict.UNKNOWN, sentence, needs)
    if emulated := stand_ins(instances[instances["counted"]]):
        sentence = f"the stages cannot be told apart, because {' and '.join(emulated)}"
        return answer(Verdict.UNKNOWN, sentence, "use separate nodes and targets", *notes)
    if plateaus.loc["target_saturation", "plateau"] != Verdict.YES:
        return answer(*_no_plateau("target", plateaus.loc["target_saturation"]), *notes)

    lone_targets = usable(instances, "server_saturation")["targets"].max() == 1
    verdict, sentence, needs = _at_full_load(stages, plateaus, lone_targets)
    short = stages["falls_short"].to_dict()
    if verdict == Verdict.YES and short["network"] == Verdict.NO:
        network = stages.loc["network"]
        notes.insert(0, f"The network kept up, as far as tested: {_measure(network)}.")
    held_back = {}
    if short.get("pipeline") == Verdict.YES:
        held_back["its pipeline"] = _measure(stages.loc["pipeline"])
    if short.get("node") == Verdict.YES and plateaus.loc["fan_out", "plateau"] == Verdict.YES:
        held_back["the node"] = _measure(stages.loc["node"])
    notes[:0] = [f"A single client is held back by {by}: {how}." for by, how in held_back.items()]
    if held_back and verdict == Verdict.YES:
        causes = " and ".join(held_back)
        sentence = f"while a single client is held back by {causes}, at full load {sentence}"
    return answer(verdict, sentence, needs, *notes)


def run(
    instances: Path,
    peak: Path,
    plateaus: Path,
    outliers: Path,
    table: Path,
    finding: Path,
    practical_size: float,
) -> None:
    rows = read_table(instances)
    stages = compare_stages(rows, practical_size)
    write_table(table, stages)
    outlier_note = describe_trend(read_table(outliers), rows)
    judge(stages, read_table(plateaus), read_table(peak), rows, outlier_note).write(finding)
