"""`status --alert`: only what is new, and an exit code for cron."""

import shlex
from datetime import timedelta

import pandas as pd

from burstlab.base.terminal import note, out
from burstlab.base.units import counted, some_of
from burstlab.design.study import Study
from burstlab.ledger.scan import take_inventory
from burstlab.results.catalog import table_in
from burstlab.results.tables import read_table
from burstlab.topics.alerts.analysed import Analysed
from burstlab.topics.alerts.freshness import is_behind, why_unusable
from burstlab.topics.alerts.kept import Alert, keep_told, read_told
from burstlab.topics.alerts.new_alerts import Components, News, new_regressions, new_troubles

NOTHING_NEW, NEWS, CANNOT_TELL = 0, 3, 4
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
    latest = days.groupby(rows["probe"].str.removesuffix("_cached")).max()
    return list(latest.index[latest < str(study.today - timedelta(_PATIENCE_DAYS))])


def _news(study: Study, tables: dict[str, pd.DataFrame], told: list[Alert]) -> News:
    size = study.config.analysis.practical_size
    falls: News = [], [it for it in told if it.problem == "regression"]
    if "changes" in tables:
        falls = new_regressions(tables["changes"], tables["observations"], falls[1], size)
    parts = {name: tables[name] for name in ("components", "suspects", "target_history")}
    found = Components(**parts, system=study.config.filesystem.system, practical_size=size)
    troubles = new_troubles(found, [it for it in told if it.problem != "regression"])
    return falls[0] + troubles[0], falls[1] + troubles[1]


def _tell(study: Study, tables: dict[str, pd.DataFrame]) -> News:
    """Printing comes before recording: a crash between them repeats an alert, and loses none."""
    config = study.config
    told, damage = read_told(study.folder, config.campaign)
    if damage:
        note(damage)
    new, known = _news(study, tables, told)
    for alert in new:
        out.print(f"{'(Synthetic data) ' * config.synthetic}{alert.problem.upper()}: {alert.text}")
    out.file.flush()
    if known != told or damage:
        try:
            keep_told(study.folder, config.campaign, known)
        except OSError as error:
            note(f"the alerts could not be recorded, so they will come again: {error}")
    return new, known


def alert(study: Study) -> int:
    """Returns the exit code."""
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
    if is_behind(analysed, study, inventory):
        code = _cannot_tell(study, "the measurements have changed since the analysis")
    elif not inventory.attempts_of(**study.selection) and all(it.empty for it in tables.values()):
        code = _cannot_tell(study, "nothing has been measured", "run")
    elif "daily" in study.designs and (quiet := _quiet_probes(study, tables["observations"])):
        reason = f"over {_PATIENCE_DAYS} days have passed without a result of {some_of(quiet)}"
        code = _cannot_tell(study, reason, "status")
    elif not new and out.is_terminal:  # Cron mails whatever is printed.
        out.print(f"Nothing new; {counted(len(known), 'alert')} on record.")
    return NEWS if new else code
