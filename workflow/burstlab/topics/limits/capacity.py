"""What all targets or all servers could take together, and the job that would offer them that."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from burstlab.base.units import format_size
from burstlab.bursts.selection import usable
from burstlab.stats import intervals
from burstlab.stats.intervals import by_job
from burstlab.topics.limits.rates import TYPICAL, fastest_setting, plain_writes

_HEADROOM = 1.5
"""How much more a job should offer than the stage can take."""
_NEARLY = 0.93


@dataclass(frozen=True)
class Capacity:
    instances: pd.DataFrame
    servers: pd.Series
    """Of each usable target of the main tier, which the sweeps keep to. Missing where unknown."""

    @classmethod
    def of(cls, instances: pd.DataFrame, targets: pd.DataFrame) -> Self:
        in_use = targets[targets["unusable"].isna() & targets["tier"].isna()]
        return cls(instances, in_use.groupby("target")["server"].last())

    def count(self, stage: str) -> int:
        return len(self.servers) if stage == "target" else self.servers.nunique()

    @property
    def most_on_a_server(self) -> int:
        return int(max(self.servers.value_counts(), default=0))

    def _ceiling(self, experiment: str) -> pd.Series:
        return by_job(fastest_setting(usable(self.instances, experiment)), TYPICAL)

    def of_all(self, stage: str) -> pd.Series:
        """The log of what all of the stage could take, by job."""
        return self._ceiling(f"{stage}_saturation") + math.log(self.count(stage))

    def _lone(self) -> pd.DataFrame:
        """The single writers that stand for one of many: those of many_pairs, or else the best."""
        lone = plain_writes(self.instances).query("writers == 1")
        beside_many = lone[lone["experiment"] == "many_pairs"]
        if lone.empty:
            lone = usable(self.instances, "target_saturation")
            lone = lone[lone["writers"] == lone["writers"].min()]
        return fastest_setting(beside_many if len(beside_many) else lone)

    def _writers_needed(self, stage: str) -> float:
        alone = by_job(self._lone(), "median_pair_bytes_per_s")
        return intervals.ratio(self.of_all(stage), alone).value

    def was_loaded(self, write: pd.DataFrame, stage: str) -> bool:
        """Whether the write went to all of the stage, with enough writers to fill it."""
        everywhere = write[f"{stage}s"].median() >= _NEARLY * self.count(stage)
        return bool(everywhere and write["writers"].max() >= _NEARLY * self._writers_needed(stage))

    def filling_job(self, stage: str, tried: pd.DataFrame | None = None) -> tuple[int, str]:
        """The clients and the settings of a job that fills the stage, as `tried` did not."""
        targets, needed = len(self.servers), self._writers_needed(stage)
        if tried is not None and tried["targets"].median() >= _NEARLY * targets:
            needed = max(needed, 2 * tried["writers"].max() / _HEADROOM)
        if _NEARLY * needed <= targets:
            return targets, f"run many_pairs with {targets} pairs, on as many nodes"
        # many_pairs has one process for each target. layouts can have any number.
        each, lone = math.ceil(_HEADROOM * needed / targets), self._lone()
        files = 1
        if len(usable(self.instances, "fan_out")):
            node = self._ceiling("fan_out").median() - by_job(lone, TYPICAL).median()
            files = int(np.clip(math.exp(node), 1, each))
        clients = targets * math.ceil(each / files)
        burst = format_size(files * lone["burst_bytes"].max()).replace(" ", "")
        return clients, (
            f"run layouts with clients: {clients}, files_per_node: {files}, "
            f"burst_sizes: {burst} and stripe_counts: 1"
        )
