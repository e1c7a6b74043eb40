"""Measure the figures of docs/benchmarks.md, section by section. Without a name, all of them.

A section that needs what this machine lacks is skipped, with the reason. Exits 1 if any fails.
"""

import argparse
import os
import platform
import shlex
import shutil
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

from burstlab.base import project
from burstlab.base.units import format_duration

HERE = Path(__file__).parent
TOKIO = project.ROOT.parent / "shared/public/tokio-year"


@dataclass(frozen=True)
class Section:
    """Each command is a script in this folder, with the arguments that the manual's figures had."""

    commands: list[str]
    needs: tuple[str, ...] = ()
    """Programs on PATH, `root`, a `$VARIABLE` or a path."""


SPEED = {
    "against-fio-and-ior": Section(
        [
            "parity.py",
            "parity.py --warm-up 4 --only '1 x 128' .",
            "parity.py --repeating --trials 3 --only '2 x' /dev/shm",
        ],
        ("fio", "ior"),
    ),
    "what-a-node-hour-buys": Section(["node_hour.py"], ("fio", "ior")),
    "workloads": Section(["workloads.py --trials 11 /dev/shm ."], ("fio", "mdtest")),
    "commands": Section(["overhead.py 9", "plan.py"]),
    "the-quick-preset": Section(["quick.py"]),
    "one-more-day": Section(["one_more_day.py 1100 7"]),
    "large-imports": Section(
        [
            "large_import.py 1500000 11 minimal",
            "large_import.py 1500000 3 epoch own-starts shuffled again 2000-runs exported",
        ]
    ),
    "large-studies": Section(["large_import.py report", "year.py"]),
    "the-report": Section(["page.py"], ("chromium",)),
    "other-imports": Section(
        [
            "darshan_import.py",
            "telemetry.py",
            "telemetry.py 248 10",
            "job_stats.py speed 30",
            "job_stats.py speed 200",
        ]
    ),
    "readers": Section(["tool_readers.py", "site_readers.py"]),
    "a-census": Section(["census_walk.py"]),
}
_FRESH_SEEDS = (
    "healthy 'healthy, busy for days' heavy_tail 'many_slow, 60 %' unequal_servers "
    "'two_generations, one new slow'"
)
_SCENARIOS = "'no fault' 'no fault, 6 jobs' components numbering 'time and place'"
_SURVEYS = "'slow server' healthy 'healthy, hourly' 'healthy, busy for a day'"
ACCURACY = {
    "on-a-busy-machine": Section(["rates.py 100 cases", f"rates.py 100:200 {_FRESH_SEEDS}"]),
    "parts-placement-and-time": Section([f"rates.py 30 {_SCENARIOS}"]),
    "few-peers": Section(["small_sites.py"]),
    "sharing-and-striping": Section(["sweeps.py"]),
    "acceptance": Section(["acceptance.py --seeds 100"]),
    "applications-and-advice": Section(["verdicts.py 30"]),
    "comparisons": Section(["compare_rates.py 60", "compare_targets.py 30"]),
    "regressions": Section(["shifts.py"]),
    "a-reviews-levels": Section(["review_levels.py"]),
    "triage": Section(
        [
            "triage.py 200 'short spells' 'true speeds'",
            "triage.py 30 'long spells'",
            "triage.py 200:240 cases",
        ]
    ),
    "adaptive-surveys": Section(
        [
            "adaptive.py 300:500 'one slow'",
            "adaptive.py 300:320 'fixed, 16 jobs'",
            "adaptive.py 1000:1012 'fixed, 24 jobs'",
            f"adaptive.py 500:550 {_SURVEYS}",
            "adaptive.py 300:330 'healthy, open-ended spells'",
        ]
    ),
    "alerts": Section(
        [
            "alerts.py healthy 2000:2040 96",
            "alerts.py healthy 2000:2005 1000",
            "alerts.py faults 2000:2010 96",
        ]
    ),
    "who-loaded-a-target": Section(["job_stats.py accuracy"]),
    "the-tokio-year": Section(["tokio.py", "alerts.py tokio 28"], (str(TOKIO),)),
    "darshans-bandwidth-against-iors": Section(
        ["darshan_ior.py $LIBDARSHAN"], ("ior", "mpiexec", "$LIBDARSHAN")
    ),
    "faults": Section(["faults.py --trials 5"], ("root",)),
}
SECTIONS = SPEED | ACCURACY
GROUPS = {"speed": SPEED, "accuracy": ACCURACY}


def is_there(need: str) -> bool:
    if need == "root":
        return os.geteuid() == 0
    if need.startswith("$"):
        return need[1:] in os.environ
    return Path(need).exists() if "/" in need else bool(shutil.which(need))


def succeeds(command: str) -> bool:
    script, *words = map(os.path.expandvars, shlex.split(command))
    print(f"\n$ {command}", flush=True)
    began = time.monotonic()
    code = subprocess.call([sys.executable, HERE / script, *words])
    took = format_duration(time.monotonic() - began)
    print(f"(failed with code {code} after {took})" if code else f"({took})", flush=True)
    return not code


def main(words: list[str]) -> int:
    groups = "\n\n".join(f"{name}:\n  " + "\n  ".join(own) for name, own in GROUPS.items())
    parser = argparse.ArgumentParser(
        "benchmarks/run", None, __doc__, groups, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("names", nargs="*", metavar="NAME", help="a section, or a group of them")
    given = parser.parse_args(words).names or GROUPS
    names = [name for each in given for name in GROUPS.get(each, [each])]
    if unknown := [name for name in names if name not in SECTIONS]:
        parser.error(f"there is no section {unknown[0]}; --help lists them")
    print(f"burstlab {project.commit()}, {os.cpu_count()} cores, {platform.platform()}")
    failed = []
    for name in dict.fromkeys(names):
        print(f"\n## {name}")
        if lacking := [need for need in SECTIONS[name].needs if not is_there(need)]:
            print(f"skipped: it needs {' and '.join(lacking)}")
        else:
            failed += [command for command in SECTIONS[name].commands if not succeeds(command)]
    if failed:
        print(f"\nfailed: {'; '.join(failed)}")
    return int(bool(failed))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
