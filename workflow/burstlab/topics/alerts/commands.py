"""`status --alert`: only what is new, and an exit code for cron."""

import shlex
import sys
from collections.abc import Callable
from datetime import timedelta

import pandas as pd

from burstlab.base.terminal import note, out
from burstlab.base.times import epoch_seconds
from burstlab.base.units import some_of
from burstlab.bursts.selection import as_asked
from burstlab.design.study import Study
from burstlab.formats.plan import run_of
from burstlab.ledger.scan import take_inventory
from burstlab.results.catalog import table_in
from burstlab.results.tables import read_table
from burstlab.topics.alerts.analysed import Analysed
from burstlab.topics.alerts.freshness import is_behind, why_unusable
from burstlab.topics.alerts.kept import Alert, read_told, record_told
from burstlab.topics.alerts.lasting import lasting_outages
from burstlab.topics.alerts.new_alerts import Components, NewAndKnown, new_regressions
from burstlab.topics.alerts.new_outages import Outages
from burstlab.topics.alerts.wording import SLOW

NOTHING_NEW, NEW_ALERTS, CANNOT_TELL = 0, 3, 4
"""1 is a user's mistake, and 2 a mistake on the command line."""
_PATIENCE_DAYS = 2
_VISITS = "daily_targets"


def _cannot_tell(study: Study, reason: str, command: str = "analyse") -> int:
    fix = ["burstlab", command, str(study.folder), "--campaign", study.config.campaign]
    out.print(f"No all-clear: {reason}. Run `{shlex.join(fix)}`.")
    return CANNOT_TELL


def _quiet_probes(study: Study, observations: pd.DataFrame) -> list[str]:
    """The daily probes that have been tried, and have no recent result."""
    if "daily" not in study.designs or "day" not in observations:
        return []
    rows = observations.dropna(subset="day")
    rows = rows[rows["status"] != "missed"]
    days = rows["day"].where(rows["bytes_per_s"].notna(), "")
    latest = days.groupby(as_asked(rows["probe"])).max()
    return list(latest.index[latest < str(study.today - timedelta(_PATIENCE_DAYS))])


def _quiet_visits(study: Study, runs: pd.DataFrame) -> list[str]:
    """The daily visits to the targets, if they have been tried and no recent run got far."""
    own = runs[runs["experiment"] == _VISITS]
    days = own.loc[2 * own["instances"] >= own["planned_instances"], "run"]
    recent = days.astype("str") >= str(run_of(study.today - timedelta(_PATIENCE_DAYS)))
    return [_VISITS] if _VISITS in study.designs and len(own) and not recent.any() else []


def quiet_probes(study: Study, tables: dict[str, pd.DataFrame]) -> list[str]:
    """Return what should have given a result in the last days, and has not."""
    return _quiet_probes(study, tables["observations"]) + _quiet_visits(study, tables["runs"])


def _new_alerts(study: Study, tables: dict[str, pd.DataFrame], told: list[Alert]) -> NewAndKnown:
    config = study.config
    return all_new_alerts(tables, told, config.filesystem.system, config.analysis.practical_size)


def all_new_alerts(
    tables: dict[str, pd.DataFrame], told: list[Alert], system: str, practical_size: float
) -> NewAndKnown:
    """Return what is new in these tables, of every kind, and all that then counts as told."""
    known = [alert for alert in told if alert.problem == "regression"]
    new, known = new_regressions(tables["changes"], tables["observations"], known, practical_size)
    parts = tables["components"], tables["suspects"], tables["target_history"]
    of_parts = [alert for alert in told if not alert.state]
    new_parts, known_parts = Components(*parts, system, practical_size).new_alerts(of_parts)
    starts = pd.concat([epoch_seconds(tables[name]["start"]) for name in ("observations", "runs")])
    outages = Outages(tables["outages"], tables["suspects"], starts.max())
    return outages.new_alerts(told, (new + new_parts, known + known_parts), system)


def _under(alerts: list[Alert], name: Callable[[str], str]) -> list[Alert]:
    return [alert.model_copy(update={"system": name(alert.system)}) for alert in alerts]


def _tell(study: Study, tables: dict[str, pd.DataFrame], record: bool = True) -> list[Alert]:
    """Print the new alerts, then record them: a crash in between repeats one, and loses none."""
    config = study.config
    told, damage = read_told(study.folder, config.campaign)
    told = _under(told, lambda system: study.renamed.get(system, system))
    if damage:
        note(damage)
    new, known = _new_alerts(study, tables, told)
    label = "(Synthetic data) " if config.synthetic else ""
    triage = shlex.join(["burstlab", "triage", str(study.folder)])
    step = f" Other users can cause that too; `{triage}` looks again." if config.measures else ""
    for alert in new:
        ending = step if alert.problem == SLOW else ""
        out.print(f"{label}{alert.problem.upper()}: {alert.text}{ending}")
    if not record:
        texts = {alert.text for alert in new}
        for summary in lasting_outages(study.folder):
            if summary not in texts:
                out.print(f"{label}STILL: {summary}")
    out.file.flush()
    if record and (known != told or damage):
        try:
            record_told(study.folder, config.campaign, _under(known, study.filed))
        except OSError as error:
            if new or damage:
                note(f"the alerts could not be recorded, so they will come again: {error}")
    return new


def _is_by_hand() -> bool:
    """Under `| less` only the output is a pipe. Cron and batch jobs have no terminal at all."""
    return any(stream and stream.isatty() for stream in (sys.stdin, sys.stdout, sys.stderr))


def alert(study: Study, record: bool | None = None) -> int:
    """Print what is new, and return the exit code. By default, a look by hand records nothing."""
    record = not _is_by_hand() if record is None else record
    analysed = Analysed.load(study.folder)
    if not analysed:
        return _cannot_tell(study, "there are no results of a finished analysis")
    if reason := why_unusable(analysed, study):
        return _cannot_tell(study, reason)
    tables = {name: read_table(table_in(study.folder, name)) for name in analysed.tables}
    # Again, since an analysis may have replaced some of the tables meanwhile.
    if reason := why_unusable(analysed, study):
        return _cannot_tell(study, reason)
    new = _tell(study, tables, record)
    inventory, code = take_inventory(study.folder), NOTHING_NEW
    no_results = all(table.empty for table in tables.values())
    if is_behind(analysed, study, inventory):
        code = _cannot_tell(study, "the measurements have changed since the analysis")
    elif no_results and not inventory.attempts_of(**study.selection):
        code = _cannot_tell(study, "nothing has been measured", "run")
        if inventory.attempts and not study.designs:
            out.print("Alerts need a history, which triages do not make: add `experiments` first.")
    elif quiet := quiet_probes(study, tables):
        reason = f"over {_PATIENCE_DAYS} days have passed without a result of {some_of(quiet)}"
        code = _cannot_tell(study, reason, "status")
    elif not new and _is_by_hand():  # Cron mails whatever is printed.
        out.print("Nothing new.")
    if new and not record:
        note("this look is not recorded, so cron will still mail it; --record would use it up")
    return NEW_ALERTS if new else code
