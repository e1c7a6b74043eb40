"""SYNTHETIC studies in which a function of the instance gives the time of its bursts."""

import numpy as np

from support.pair_tables import Results
from support.synthetic import Model, fill, synthetic_study
from support.workflow import run_rules


def planted_study(
    folder, experiments, seconds, create_s=lambda instance: 1e-4, noise=0.05, seed=0, **changes
):
    """`seconds(instance)` is the typical time. Jobs, instances and bursts scatter around it."""
    random = np.random.default_rng(seed)

    def plant(plan, events):
        load = random.lognormal(0, 2 * noise)
        for event in (event for event in events if event["event"] == "instance"):
            instance = plan.runs[event["run"]].instances[event["instance"]]
            factor = load * random.lognormal(0, noise)
            for sample in event["samples"]:
                own = factor * random.lognormal(0, noise)
                sample["create_s"] = own * create_s(instance) * bool(instance.creates)
                sample["seconds"] = own * seconds(instance) + sample["create_s"]

    study = synthetic_study(folder, experiments=experiments, **{"runs": 10, "seed": seed} | changes)
    return fill(study, Model(), seed, plant)


def verified(study):
    run_rules(study.folder, "applications", "advice")
    return Results(study.folder)


def stripes(instance):
    """0 for the default."""
    return len(instance.files[0].targets)


def physical(instance, shared=0.5):
    """A fixed cost, and then the busiest target at 200 MiB/s."""
    used = len({name for file in instance.files for name in file.targets}) or 1
    return 0.005 + instance.bytes / used / (200 * 2**20) / (shared if instance.shared else 1)
