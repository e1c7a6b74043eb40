"""`run` and `analyse`."""

import json
from collections.abc import Sequence

from burstlab.cli.plan import cost_in_words
from burstlab.cli.snakemake import find_profile, run_phase
from burstlab.cli.terminal import note, out
from burstlab.cluster.measure import outlook
from burstlab.design.study import Study
from burstlab.errors import UserError
from burstlab.ledger.coverage import left_out, run_states
from burstlab.ledger.inventory import take_inventory
from burstlab.ledger.jobs import close_dead_jobs
from burstlab.units import counted

_LOOKING_ONLY = {
    *("-n", "--dry-run", "--dryrun", "--dag", "--rulegraph", "--filegraph", "--summary", "-S"),
    *("--detailed-summary", "-D", "--list", "-l", "--lint", "--delete-all-output", "--report"),
    *("--unlock", "--help", "-h", "--version"),
}


def _only_looks(arguments: Sequence[str]) -> bool:
    """Whether Snakemake has been asked for something other than running the workflow."""
    return any(word.partition("=")[0] in _LOOKING_ONLY for word in arguments)


def analyse(study: Study, arguments: Sequence[str]) -> bool:
    """Whether it succeeded."""
    inventory = take_inventory(study.folder)
    for path, reason in left_out(inventory, study.wanted()).items():
        note(f"not analysed: {path}: {reason}")
    if not run_phase(study, "analyse", find_profile("local"), arguments).succeeded:
        return False
    results = study.folder / "results"
    if not _only_looks(arguments) and (results / "report.html").exists():
        for key, finding in json.loads((results / "findings.json").read_text()).items():
            out.print(f"{key:<14} {finding['verdict']:<8} {finding['statement']}")
        out.print(f"\nReport: {results / 'report.html'}")
    return True


def run(study: Study, profile_name: str, arguments: Sequence[str]) -> bool:
    """Measure what is missing, and analyse whatever is then on disk. Whether all went well."""
    profile = find_profile(profile_name)
    ahead = outlook(study, take_inventory(study.folder))
    if ahead.refusals:
        raise UserError(f"nothing was started: {ahead.refusals[0]}")
    for experiment, reason in ahead.skipped.items():
        note(f"skipping {experiment}: {reason}")
    measured = True
    if ahead.schedule.jobs:
        note(f"to measure: {cost_in_words(ahead.schedule)}")
        try:
            measured = run_phase(study, "measure", profile, arguments).succeeded
        finally:
            close_dead_jobs(study.measurements)
    analysed = analyse(study, arguments)
    if _only_looks(arguments):
        return measured and analysed
    states = run_states(take_inventory(study.folder), study.wanted(), ahead.skipped)
    if missing := sum(run.state not in ("done", "skipped") for run in states):
        note(
            f"not measured: {missing} of {counted(len(states), 'run')}; `burstlab status` says "
            "why, and `burstlab run` tries them again"
        )
    return analysed and not missing
