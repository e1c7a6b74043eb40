"""`accept`."""

from rich.table import Table
from rich.text import Text

from burstlab.base.errors import UserError
from burstlab.base.terminal import note, out
from burstlab.base.units import capitalised, counted
from burstlab.design.study import Study
from burstlab.design.workload_checks import check_criteria, check_workloads
from burstlab.engine.phases import run_phase
from burstlab.launch.profiles import Profile
from burstlab.ledger.scan import take_inventory
from burstlab.pages.render import records
from burstlab.results.catalog import table_in
from burstlab.results.tables import read_table
from burstlab.stats.workload_rates import NAMED
from burstlab.stats.workload_rates import counted as counted_results
from burstlab.topics.acceptance.left_out import left_out_by
from burstlab.topics.acceptance.limits import limits_of, results_behind
from burstlab.topics.acceptance.outcome import Outcome, worst
from burstlab.topics.acceptance.wording import headline, in_words

_EXIT_CODES = {Outcome.PASS: 0, Outcome.FAIL: 3, Outcome.UNDECIDED: 4}
_STYLES = {"pass": "green", "fail": "bold red", "undecided": "yellow"}


def _show(rows: list[dict[str, str]]) -> None:
    table = Table(box=None, pad_edge=False)
    table.add_column("Criterion", overflow="fold")
    table.add_column("Verdict", no_wrap=True)
    for heading in ("Required", "Measured"):
        table.add_column(heading, justify="right", no_wrap=True)
    for row in rows:
        verdict = Text(row["verdict"], _STYLES[row["verdict"]])
        figures = row["required"].partition(" (")[0], row["measured"]
        table.add_row(Text(row["criterion"]), verdict, *map(Text, figures))
    out.print(table, soft_wrap=False)
    for row in rows:
        out.print(
            f"\n{row['criterion']}: " + "; ".join(filter(None, (row["verdict"], row["reason"])))
        )
        out.print(f"  Required: {row['required']}")
        if row["measured"]:
            interval = f" over {row['took']}" if row["took"] else ""
            interval += f", 95 % interval {row['interval']}" if row["interval"] else ""
            out.print(
                f"  Measured: {row['measured']}{interval}, in {counted(int(row['jobs']), 'job')}"
            )
            out.print(f"  Setting:  {row['of']}, {row['setting']}")


def accept(study: Study, profile: Profile) -> int:
    """Bring the verdicts up to date, print them, and return the exit code. Measures nothing."""
    if not study.config.acceptance:
        raise UserError(
            f"{study.folder / 'config.yaml'} has no criteria; list them under `acceptance`, as in "
            "`burstlab init NEW_FOLDER --preset acceptance`"
        )
    check_workloads(study)
    inventory = take_inventory(study.folder)  # It also saves what killed jobs journalled.
    if not run_phase(study, "analyse", profile, (), targets=["results/acceptance.html"]):
        return 1
    results = read_table(table_in(study.folder, "workload_results")).fillna({"setting": ""})
    named = results[NAMED].drop_duplicates()
    check_criteria(study, list(named.itertuples(index=False, name=None)))
    table = read_table(table_in(study.folder, "acceptance"))
    _show(list(map(in_words, records(table))))
    for limit in limits_of(counted_results(results_behind(table, results))):
        out.print(f"\n{limit}", style="yellow")
    out.print(f"\n{capitalised(headline(list(table['verdict'])))}.")
    if study.spans_left_out and (
        sentence := left_out_by(read_table(table_in(study.folder, "notes")))
    ):
        out.print(sentence, style="yellow")
    out.print(f"For the vendor: {study.folder / 'results' / 'acceptance.html'}")
    missing = inventory.missing(study.wanted(), study.selection)
    if left := [key for key in missing if key.experiment in study.config.workloads]:
        note(f"{len(left):,} of the workloads' runs are missing; `burstlab run` measures them")
    return _EXIT_CODES[worst(table["verdict"])]
