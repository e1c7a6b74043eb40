"""`status --alert`: only what is new, and an exit code for cron."""

import shlex
from collections.abc import Callable
from datetime import timedelta

import pandas as pd

from burstlab.base.terminal import note, out
from burstlab.base.units import counted, some_of
from burstlab.bursts.selection import as_asked
from burstlab.design.study import Study
from burstlab.ledger.scan import take_inventory
from burstlab.results.catalog import table_in
from burstlab.results.tables import read_table
from burstlab.topics.alerts.analysed import Analysed
from burstlab.topics.alerts.freshness import is_behind, why_unusable
from burstlab.topics.alerts.kept import Alert, read_told, record_told
from burstlab.topics.alerts.new_alerts import Components, NewAndKnown, new_regressions

NOTHING_NEW, NEW_ALERTS, CANNOT_TELL = 0, 3, 4
"""1 is a user's mistake, and 2 a mistake on the command line."""
_PATIENCE_DAYS = 2


def _cannot_tell(study: Study, reason: str, command: str = "analyse") -> int:
    fix = ["burstlab", command, str(study.folder), "--campaign", study.config.campaign]
    out.print(f"No all-clear: {reason}. Run `{shlex.join(fix)}`.")
    return CANNOT_TELL


def _quiet_probes(study: Study, observations: pd.DataFrame) -> list[str]:
    """The daily probes that have been tried, and have no recent result."""
    if "day" not in observations:
        return []
    rows = observations.dropna(subset="day")
    rows = rows[rows["status"] != "missed"]
    days = rows["day"].where(rows["bytes_per_s"].notna(), "")
    latest = days.groupby(as_asked(rows["probe"])).max()
    return list(latest.index[latest < str(study.today - timedelta(_PATIENCE_DAYS))])


def _new_alerts(study: Study, tables: dict[str, pd.DataFrame], told: list[Alert]) -> NewAndKnown:
    size, system = study.config.analysis.practical_size, study.config.filesystem.system
    new: list[Alert] = []
    known = [alert for alert in told if alert.problem == "regression"]
    if "changes" in tables:
        new, known = new_regressions(tables["changes"], tables["observations"], known, size)
    parts = tables["components"], tables["suspects"], tables["target_history"]
    new_parts, known_parts = Components(*parts, system, size).new_alerts(told)
    return new + new_parts, known + known_parts


def _under(alerts: list[Alert], name: Callable[[str], str]) -> list[Alert]:
    return [alert.model_copy(update={"system": name(alert.system)}) for alert in alerts]


def _tell(study: Study, tables: dict[str, pd.DataFrame]) -> NewAndKnown:
    """Print the new alerts, then record them: a crash in between repeats one, and loses none."""
    config = study.config
    told, damage = read_told(study.folder, config.campaign)
    told = _under(told, lambda system: study.renamed.get(system, system))
    if damage:
        note(damage)
    new, known = _new_alerts(study, tables, told)
    label = "(Synthetic data) " if config.synthetic else ""
    for alert in new:
        out.print(f"{label}{alert.problem.upper()}: {alert.text}")
    out.file.flush()
    if known != told or damage:
        try:
            record_told(study.folder, config.campaign, _under(known, study.filed))
        except OSError as error:
            note(f"the alerts could not be recorded, so they will come again: {error}")
    return new, known


def alert(study: Study) -> int:
    """Print what is new, and return the exit code."""
    analysed = Analysed.load(study.folder)
    if not analysed:
        return _cannot_tell(study, "there are no results of a finished analysis")
    if reason := why_unusable(analysed, study):
        return _cannot_tell(study, reason)
    tables = {name: read_table(table_in(study.folder, name)) for name in analysed.tables}
    # Again, since an analysis may have replaced some of the tables meanwhile.
    if reason := why_unusable(analysed, study):
        return _cannot_tell(study, reason)
    new, known = _tell(study, tables)
    inventory, code = take_inventory(study.folder), NOTHING_NEW
    no_results = all(table.empty for table in tables.values())
    if is_behind(analysed, study, inventory):
        code = _cannot_tell(study, "the measurements have changed since the analysis")
    elif no_results and not inventory.attempts_of(**study.selection):
        code = _cannot_tell(study, "nothing has been measured", "run")
    elif "daily" in study.designs and (quiet := _quiet_probes(study, tables["observations"])):
        reason = f"over {_PATIENCE_DAYS} days have passed without a result of {some_of(quiet)}"
        code = _cannot_tell(study, reason, "status")
    elif not new and out.is_terminal:  # Cron mails whatever is printed.
        out.print(f"Nothing new; {counted(len(known), 'alert')} on record.")
    return NEW_ALERTS if new else code
