"""Flash and disk are never peers, and no file is wider than the limit."""

from pathlib import Path
from random import Random

import pandas as pd
import pytest

from burstlab.bursts.instances import add_effective_bandwidths, target_peak
from burstlab.design.base import Site
from burstlab.design.planner import rounds_of
from burstlab.design.registry import EXPERIMENTS, Config
from burstlab.design.study import Study
from burstlab.design.tiers import in_tiers, other_tiers
from burstlab.formats.plan import Instance, Layout, Target, Writer
from burstlab.probe.detour import avoiding

FLASH = [Target(f"f{n}", f"s{n % 2}", total_bytes=10, flash=True) for n in range(8)]
DISKS = [Target(f"d{n}", f"s{n % 2}", total_bytes=100) for n in range(6)]
SITE = Site(tuple(in_tiers(FLASH + DISKS)), 4, 2, most_stripes=3)
PROBES = sorted(EXPERIMENTS.keys() - {"lammps"})


def designs(**filesystem):
    config = {"filesystem": {"path": "/x", **filesystem}, "clients": {"nodes": 4}, "rounds": 2}
    config["experiments"] = {name: {} for name in PROBES}
    return Study(Path("study"), Config.model_validate(config)).designs


def test_every_experiment_keeps_to_one_tier_and_to_the_limit():
    for name, design in designs().items():
        instances = list(rounds_of(design, SITE, 1, Random(0)))
        kinds = {"".join({t[0] for file in one.files for t in file.targets}) for one in instances}
        assert kinds == {"d", "f"} if design.settings.EVERY_TIER else kinds - {""} <= {"d"}, name
        assert max(len(file.targets) for one in instances for file in one.files) <= 3, name
    assert other_tiers(SITE)[0].startswith("f0, f1, f2")


def test_the_limit_starts_new_measurements_only_where_no_setting_names_the_width():
    before, after = designs(), designs(max_stripes=450)
    assert [name for name in PROBES if before[name].hash != after[name].hash] == [
        "daily",
        "daily_targets",
    ]


def test_flash_gets_a_pool_of_its_own_for_the_analysis():
    assert {(t.name[0], t.pool) for t in SITE.targets} == {("f", "(flash)"), ("d", "")}
    assert {target.pool for target in in_tiers(FLASH)} == {""}


@pytest.mark.parametrize(("size", "tiers"), [(90, [0, 0]), (10, [0, 1]), (1000, [1, 0])])
def test_pools_are_tiers_if_their_targets_differ_in_size(size, tiers):
    targets = [Target("a", pool="a", total_bytes=100), Target("b", pool="b", total_bytes=size)]
    assert [target.tier for target in in_tiers(targets)] == tiers


def test_a_spare_is_of_the_same_tier():
    instance = Instance("", 1, (Layout(("d5",)),), (Writer(0, 0, 0, 1),))
    assert avoiding(instance, ["d5"], SITE.targets).files[0].targets == ("d0",)
    assert avoiding(instance, [disk.name for disk in DISKS], SITE.targets) is None


def test_each_kind_of_hardware_has_its_own_peak():
    saturation = [("disk", 100), ("disk", 100), ("project", 100), ("flash", 1000)]
    others = [("disk", 50), ("flash", 500), ("mixed", 50), ("unmeasured", 50)]
    rows = pd.DataFrame(saturation + others, columns=["pool", "aggregate_bytes_per_s"]).assign(
        experiment=["target_saturation"] * 4 + ["target_survey"] * 4,
        node_bytes_per_s_per_target=1,
        **{"direction": "write", "status": "ok", "counted": True, "cached": False},
        **{"targets": 1, "stripe_count": 1},
    )
    assert target_peak(rows, "write", 97.3, None) == 100
    eab = add_effective_bandwidths(rows, 97.3, None)["eab"]
    assert eab[4:].fillna(0).tolist() == [0.5, 0.5, 0, 0]
    alike = add_effective_bandwidths(rows[rows["pool"] != "flash"], 97.3, None)
    assert alike["eab"][6] == 0.5
