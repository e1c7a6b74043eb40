"""What the adaptive survey finds and costs, on synthetic machines whose faults are known.

`adaptive.py [[FIRST:]END [NAME...]]`, by default seeds 0 to 199 of every scenario. The policy, the
layout and the analysis are burstlab's own. A job costs 5 s and 1.5 s an instance, on all 8 nodes.
"""

import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

import numpy as np
import pandas as pd

from support.cases.tables import BAD, DAY, HOUR
from support.surveys import machine_of, ost, slowed, surveyed

SHORT = (0.05, 120)
FIVE = [BAD, 40, 171, 222, 305]
THIRD = np.random.default_rng(1).permutation(400)[:133].tolist()


@dataclass(frozen=True)
class Scenario:
    machine: dict[str, Any] = field(default_factory=dict)
    slow: list[int] = field(default_factory=lambda: [BAD])
    factor: float = 0.8
    survey: dict[str, Any] = field(default_factory=dict)
    blame: str = ""
    """The part to name, if it is not the slow targets."""


def healthy(**machine: Any) -> Scenario:
    return Scenario(machine, [])


SCENARIOS = {
    "one slow": Scenario(),
    "healthy": healthy(),
    "healthy, hourly": healthy(spacing=HOUR),
    "one slow, hourly": Scenario({"spacing": HOUR}),
    "healthy, busy for a day": healthy(busy=(SHORT, (0.03, DAY))),
    "one slow, busy for a day": Scenario({"busy": (SHORT, (0.03, DAY))}),
    "healthy, busy for two days": healthy(busy=(SHORT, (0.03, 2 * DAY))),
    "healthy, busy for four days": healthy(busy=(SHORT, (0.03, 4 * DAY))),
    "healthy, open-ended spells": healthy(open_ended=(0.03, DAY)),
    "healthy, busy servers": healthy(busy_servers=(0.05, 12 * HOUR)),
    "slow server": Scenario(slow=[5, 105, 205, 305], blame="oss05"),
    "half speed": Scenario(factor=0.5),
    "five slow": Scenario(slow=FIVE),
    "a third slow": Scenario(slow=THIRD, factor=0.7),
    "one slow, noisier": Scenario({"instance_jitter": 0.15, "job_jitter": 0.04, "lasting": 0.03}),
    "one slow, a slow node": Scenario({"nodes": 8, "burst": slowed(0.5, "node == 3")}),
    "one slow of 24": Scenario({"targets": 24}),
    "24 healthy": healthy(targets=24),
    "24 healthy, busy for a day": healthy(targets=24, busy=(SHORT, (0.03, DAY))),
    "healthy, to clear": Scenario(slow=[], survey={"loss": 0.1, "least_runs": 5}),
    **{f"fixed, {n} jobs": Scenario(survey={"adaptive": False, "runs": n}) for n in (16, 24)},
}


def trial(scenario: Scenario, seed: int) -> dict[str, float]:
    fault = slowed(scenario.factor, f"target in {scenario.slow}") if scenario.slow else None
    machine = machine_of(seed, target=fault, **scenario.machine)
    study = surveyed(machine, **scenario.survey)
    slow = [ost(number) for number in scenario.slow]
    wanted = {scenario.blame} if scenario.blame else set(slow)
    guilty = wanted | set(slow) | ({"cn0003"} if machine.burst else set())
    speed = machine.speed * np.where(
        np.isin(range(len(machine.speed)), scenario.slow), scenario.factor, 1
    )
    # A burst's fixed 10 ms hide a little of each loss.
    truth = (0.01 + 0.256) / (0.01 + 0.256 / speed) - 1
    targets = study.components.loc[[ost(number) for number in range(len(speed))]]
    covered = (targets["effect_low"] <= truth) & (truth <= targets["effect_high"])
    followed = targets["jobs"] >= 3
    return {
        "found": len(wanted & study.named("act")) / len(wanted) if wanted else np.nan,
        "listed": len(wanted & set(study.suspects["name"])) / len(wanted) if wanted else np.nan,
        "false alarm": bool(study.blamed - guilty),
        "false lead": bool(study.named("watch") - guilty),
        "dropped": (targets["survey"][slow] == "passed").mean(),
        "covered": covered.mean(),
        "if slow": covered[slow].mean(),
        "if followed": covered[followed].mean(),
        "normal": (targets["verdict"] == "normal").mean(),
        "jobs": len(study.runs),
        "node-hours": study.node_hours,
    }


if __name__ == "__main__":
    seeds = range(*map(int, sys.argv[1].split(":"))) if sys.argv[1:] else range(200)
    for name in sys.argv[2:] or SCENARIOS:
        results = pd.DataFrame([trial(SCENARIOS[name], seed) for seed in seeds], dtype=float)
        shares, costs = results.iloc[:, :-2].mean().dropna(), results.iloc[:, -2:]
        print(f"{name}, {len(seeds)} studies")
        print("  " + ", ".join(f"{key} {share:.1%}" for key, share in shares.items()))
        means = (f"{key} {own.mean():.2f} (at most {own.max():.2f})" for key, own in costs.items())
        print("  " + ", ".join(means), flush=True)
