"""`review`."""

import json
import os
from datetime import timedelta
from pathlib import Path

from burstlab.base.errors import UserError
from burstlab.base.terminal import out
from burstlab.base.units import capitalised
from burstlab.config.notes import parse_day
from burstlab.design.command_checks import check_output, parsed_option
from burstlab.design.study import Study
from burstlab.engine.phases import run_phase
from burstlab.launch.profiles import find_profile
from burstlab.ledger.inventory import Inventory
from burstlab.ledger.scan import take_inventory
from burstlab.overview.rows import has_newer_triage
from burstlab.pages.render import write_page
from burstlab.results.catalog import table_in
from burstlab.results.pseudonyms import Names
from burstlab.results.tables import read_table
from burstlab.review.answer import Answer
from burstlab.review.evidence import Evidence, gather, lacks_tables
from burstlab.review.page import review_page
from burstlab.review.period import Period
from burstlab.review.states import State, headline
from burstlab.topics.alerts.analysed import Analysed
from burstlab.topics.alerts.freshness import is_behind, why_unusable
from burstlab.topics.notes.systems_named import check_systems


def _period(study: Study, since: str, before: str) -> Period:
    first, after = (
        parsed_option("since", since, parse_day),
        parsed_option("before", before, parse_day),
    )
    if after <= first:
        fix = "swap them" if after < first else f"for that one day, give {after + timedelta(1)}"
        raise UserError(f"--before {after} has to be later than --since {first}; {fix}")
    return Period(first, after, study.timezone)


def _check_page(output: Path, study: Study) -> None:
    """Refuse before the analysis, which may take minutes."""
    check_output(output, [study], "review.html")
    if output.suffix.lower() not in (".html", ".htm"):
        raise UserError(
            f"--output is a web page; give it a name like {output.with_suffix('.html')}"
        )
    if not output.parent.is_dir():
        raise UserError(f"there is no folder {output.parent}; make it, or name another place")
    if not os.access(output.parent, os.W_OK):
        raise UserError(f"{output.parent} is read-only; name another place for the page")


def _names(study: Study) -> Names:
    """Earlier configs may have had other paths."""
    names, path = Names.of_study(study.folder), study.folder / "results/provenance.json"
    return names.knowing(json.loads(path.read_text())["configs"]) if path.exists() else names


def _why_behind(study: Study, analysed: Analysed, inventory: Inventory, period: Period) -> str:
    if is_behind(analysed, study, inventory) or has_newer_triage(study, inventory):
        return "the measurements have changed since the analysis"
    if "daily" in study.designs and not study.config.synthetic:
        days = read_table(table_in(study.folder, "daily"), ["day"])["day"]
        if len(days) and days.max() < str(min(period.last, study.today - timedelta(1))):
            return f"the analysis knows of no day after {days.max()}"
    return ""


def _answers(evidence: Evidence) -> list[Answer]:
    answers = [Answer(evidence, system) for system in evidence.systems]
    return sorted(answers, key=lambda answer: list(State).index(answer.state))


def review(study: Study, since: str, before: str, system: str | None, output: Path) -> bool:
    """Analyse first if the results are stale. Return False if that fails. Measures nothing."""
    period, caveats = _period(study, since, before), []
    _check_page(output, study)
    is_ours = os.access(study.folder, os.W_OK)
    check_systems(study, inventory := take_inventory(study.folder, read_only=True))
    inventory = inventory.named(study.joined_names)
    analysed = Analysed.load(study.folder)
    unusable = why_unusable(analysed, study) if analysed else "it has not been analysed"
    unusable = unusable or ("its analysis is not whole" if lacks_tables(study) else "")
    behind = _why_behind(study, analysed, inventory, period) if analysed and not unusable else ""
    if is_ours and (unusable or behind):
        if not run_phase(study, "analyse", find_profile("local"), []):
            return False
    elif unusable:
        raise UserError(f"{study.folder} is read-only, and {unusable}; review a copy")
    elif behind:
        caveats.append(f"{capitalised(behind)}, and the study is read-only: some may be lacking.")

    evidence = gather(study, inventory, period, system)
    if period.before > evidence.today:
        caveats.append(f"The period is not over: this is as of {evidence.today}.")
    if evidence.unsearched:
        caveats.append(f"{evidence.unsearched}; remove that limit from the config to see them.")
    config, answers = study.config, _answers(evidence)
    sent = evidence if config.report.names else evidence.hidden(_names(study))
    html = review_page(sent, _answers(sent), config.synthetic, config.report.names, caveats)
    try:
        write_page(output, html)
    except OSError as error:
        raise UserError(f"cannot write {output}: {error.strerror}; name another place") from None
    states = {answer.system: answer.state for answer in answers}
    label = "(Synthetic data) " if config.synthetic else ""
    out.print(f"{label}{period}, against {period.earlier}: {headline(states)}", style="bold")
    for answer in answers:
        out.print(f"\n{answer.system}: {answer.state.word.lower()}")
        out.print("\n".join(f"  {sentence}" for sentence in answer.sentences))
    out.print("", *caveats, f"Wrote {output}", sep="\n")
    return True
