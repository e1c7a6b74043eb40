"""`status --alert`: only what is new, and an exit code for cron."""

import shlex
import sys
from collections.abc import Callable
from datetime import date, timedelta

import pandas as pd

from burstlab.base.terminal import note, out
from burstlab.base.times import epoch_seconds
from burstlab.base.units import some_of
from burstlab.bursts.selection import as_asked
from burstlab.design.study import Study
from burstlab.formats.plan import run_of
from burstlab.ledger.scan import take_inventory
from burstlab.results.catalog import table_in
from burstlab.results.notebook import Notebook, in_words
from burstlab.results.tables import read_table
from burstlab.topics.alerts.analysed import Analysed
from burstlab.topics.alerts.freshness import is_behind, why_unusable
from burstlab.topics.alerts.kept import Alert, read_told, record_told
from burstlab.topics.alerts.lasting import lasting_outages
from burstlab.topics.alerts.new_alerts import Components, NewAndKnown, new_regressions
from burstlab.topics.alerts.new_outages import Outages
from burstlab.topics.alerts.new_stops import STOPPED, new_stops, stopped_names
from burstlab.topics.alerts.wording import SLOW, WHOLE

NOTHING_NEW, NEW_ALERTS, CANNOT_TELL = 0, 3, 4
"""1 is a user's mistake, and 2 a mistake on the command line."""
_PATIENCE_DAYS = 2
_VISITS = "daily_targets"


def _cannot_tell(study: Study, reason: str, command: str = "analyse") -> int:
    fix = ["burstlab", command, str(study.folder), "--campaign", study.config.campaign]
    out.print(f"No all-clear: {reason}. Run `{shlex.join(fix)}`.")
    return CANNOT_TELL


def _notebook(study: Study) -> Notebook:
    return Notebook.of(study.noted["notes"], study.noted["timezone"])


def _due_since(study: Study) -> date:
    """Return the earliest day on which a result is still recent. Days left out do not count."""
    notebook, day, patience = _notebook(study), study.today, _PATIENCE_DAYS
    while (is_noted := bool(notebook.excluding_day(study.system, day))) or patience:
        day, patience = day - timedelta(1), patience - (not is_noted)
    return day


def _quiet_probes(study: Study, observations: pd.DataFrame) -> list[str]:
    """The daily probes that have been tried, and have no recent result."""
    if "daily" not in study.designs or "day" not in observations:
        return []
    rows = observations.dropna(subset="day")
    rows = rows[(rows["status"] != "missed") & (rows["system"] == study.system)]
    days = rows["day"].where(rows["bytes_per_s"].notna(), "")
    latest = days.groupby(as_asked(rows["probe"])).max()
    return list(latest.index[latest < str(_due_since(study))])


def _quiet_visits(study: Study, runs: pd.DataFrame) -> list[str]:
    """The daily visits to the targets, if they have been tried and no recent run got far."""
    own = runs[runs["experiment"] == _VISITS]
    days = own.loc[2 * own["instances"] >= own["planned_instances"], "run"]
    recent = days.astype("str") >= str(run_of(_due_since(study)))
    return [_VISITS] if _VISITS in study.designs and len(own) and not recent.any() else []


def quiet_probes(study: Study, tables: dict[str, pd.DataFrame]) -> list[str]:
    """Return what should have given a result in the last days, and has not."""
    return _quiet_probes(study, tables["observations"]) + _quiet_visits(study, tables["runs"])


def _new_alerts(study: Study, tables: dict[str, pd.DataFrame], told: list[Alert]) -> NewAndKnown:
    practical_size = study.config.analysis.practical_size
    return all_new_alerts(tables, told, study.system, practical_size, _notebook(study))


def all_new_alerts(
    tables: dict[str, pd.DataFrame],
    told: list[Alert],
    system: str,
    practical_size: float,
    notebook: Notebook,
) -> NewAndKnown:
    """Return what is new in these tables, of every kind, and all that then counts as told."""
    known = [alert for alert in told if alert.problem == "regression"]
    new, known = new_regressions(tables["changes"], tables["observations"], known, practical_size)
    suspects = tables["suspects"]
    parts = tables["components"], suspects, tables["target_history"]
    of_parts = [alert for alert in told if not alert.state and alert.problem != STOPPED]
    new_parts, known_parts = Components(*parts, system, practical_size).new_alerts(of_parts)
    starts = pd.concat([epoch_seconds(tables[name]["start"]) for name in ("observations", "runs")])
    stopped = stopped_names(tables["histories"])
    outages = Outages(tables["outages"], suspects, starts.max(), stopped, notebook)
    new, known = outages.new_alerts(told, (new + new_parts, known + known_parts), system)
    stops, known_stops = new_stops(tables["histories"], told)
    return new + stops, known + known_stops


def _under(alerts: list[Alert], name: Callable[[str], str]) -> list[Alert]:
    """An outage of a whole file system has that one's name as its own."""

    def renamed(alert: Alert) -> Alert:
        fields = ("system", "name") if alert.kind == WHOLE else ("system",)
        return alert.model_copy(update={field: name(getattr(alert, field)) for field in fields})

    return list(map(renamed, alerts))


def _tell(study: Study, tables: dict[str, pd.DataFrame], record: bool = True) -> list[Alert]:
    """Print the new alerts, then record them: a crash in between repeats one, and loses none."""
    config = study.config
    told, damage = read_told(study.folder, config.campaign)
    joined = study.joined_names
    told = _under(told, lambda system: joined.get(system, system))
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
        is_noted = any(own.exclude for own in study.config.notes)
        but = ", except on days that a note leaves out" if is_noted else ""
        code = _cannot_tell(study, f"nothing has been measured{but}", "run")
        if inventory.attempts and not study.designs:
            out.print("Alerts need a history, which triages do not make: add `experiments` first.")
    elif quiet := quiet_probes(study, tables):
        reason = f"over {_PATIENCE_DAYS} days have passed without a result of {some_of(quiet)}"
        code = _cannot_tell(study, reason, "status")
    elif not new and _is_by_hand():  # Cron mails whatever is printed.
        today = _notebook(study).excluding_day(study.system, study.today)
        out.print(
            f"Nothing new. Today is in a note: {in_words(today)}." if today else "Nothing new."
        )
    if new and not record:
        note("this look is not recorded, so cron will still mail it; --record would use it up")
    return NEW_ALERTS if new else code
