"""How often verification and advice are right, on SYNTHETIC studies with planted answers."""

import sys
import tempfile
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.planted import physical, planted_study, stripes, verified

SIZES = {"clients": 8, "burst_sizes": ["2M", "32M"]}
EXPERIMENTS = {
    "layouts": {**SIZES, "files_per_node": 1, "stripe_counts": [1, 4, 16]},
    "file_creation": {"clients": 8, "files_per_process": 1},
    "xgc_io": {"clients": 8, "burst_sizes": ["2M", "8M", "32M"]},
}
JOBS, NOISE = 10, 0.1


def outcomes(seed, slowdown, gain):
    """The kernel takes `slowdown` times as long, and four stripes are `gain` times as fast."""

    def seconds(instance):
        plain = physical(instance, shared=1) if instance.role == "kernel" else 0
        usual = 0.005 + instance.size_bytes / (200 * 2**20)
        return plain * slowdown or usual / (gain if stripes(instance) == 4 else 1)

    with tempfile.TemporaryDirectory() as folder:
        study = planted_study(Path(folder), EXPERIMENTS, seconds, noise=NOISE, seed=seed, runs=JOBS)
        results = verified(study)
        advice = results.table("advice").iloc[-1]
        changed = advice["outcome"] == "change"
        yield f"applications: {results.verdict('applications')}"
        layout = f" to {advice['stripe_count']} stripes" if changed else ""
        yield f"advice: {advice['outcome']}{layout}"
        if changed and advice["gain_low"] <= gain <= advice["gain_high"]:
            yield "advice: its interval holds the planted gain"


if __name__ == "__main__":
    seeds = range(int(sys.argv[1]) if sys.argv[1:] else 100)
    for slowdown, gain in ((1, 1), (1.25, 1.5)):
        print(f"Kernel {slowdown} times as slow, four stripes {gain} times as fast:")
        counts = Counter(outcome for seed in seeds for outcome in outcomes(seed, slowdown, gain))
        for outcome, count in sorted(counts.items()):
            print(f"  {outcome}: {count} of {len(seeds)}")
