"""A comparison on the terminal."""

import math
from collections.abc import Sequence
from pathlib import Path

import pandas as pd
from rich.table import Table
from rich.text import Text

from burstlab.base.terminal import out
from burstlab.base.units import counted, format_time, percent, some_of
from burstlab.topics.compare.comparison import WHOLE
from burstlab.topics.compare.differences import known_on_both
from burstlab.topics.compare.load import Side
from burstlab.topics.compare.targets import VERDICTS, leads
from burstlab.topics.compare.wording import (
    experiment_name,
    interval,
    jobs_and_dates,
    rate_of,
    setting_name,
    setting_names,
    target_notes,
    whole_name,
)

_STYLES = {"slower": "bold red", "faster": "bold green", "same": "", "unknown": "dim"}
_MOST_SETTINGS = 12


def show_side(name: str, folder: Path, side: Side) -> None:
    label = "SYNTHETIC " if side.study.config.synthetic else ""
    jobs = jobs_and_dates(side.instances, lambda start: format_time(start)[:16])
    zone = "" if jobs.endswith("undated") else " UTC"
    out.print(f"{name}: {label}{folder}, {side.name}: {jobs}{zone}")


def _print_rows(heading: str, names: Sequence[str], rows: pd.DataFrame) -> None:
    table = Table(box=None, pad_edge=False)
    table.add_column(heading, overflow="fold")
    table.add_column("Verdict", no_wrap=True)
    sides = "ab" if out.width >= 110 else ""
    for title in ("Change", "Interval", "Jobs", *sides.upper()):
        table.add_column(title, justify="right", no_wrap=True)
    for name, (_, row) in zip(names, rows.iterrows(), strict=True):
        table.add_row(
            Text(name),
            Text(row["verdict"], _STYLES[row["verdict"]]),
            percent(row["ratio"] - 1, "+"),
            interval(row["ratio_low"], row["ratio_high"]),
            f"{row['jobs_a']}, {row['jobs_b']}",
            *(rate_of(row, side) for side in sides),
        )
    out.print()
    out.print(table, soft_wrap=False)


def _show_settings(settings: pd.DataFrame, every: bool) -> None:
    both = settings[settings["ratio"].notna()]
    changed = both[both["verdict"].isin(["slower", "faster"])]
    largest = changed["ratio"].map(math.log).abs().nlargest(_MOST_SETTINGS).index
    shown = both if every else changed.loc[largest].sort_values("ratio")
    if len(shown):
        _print_rows("Setting", list(setting_names(settings)[shown.index]), shown)
    counts = both["verdict"].value_counts()
    tally = ", ".join(f"{counts[verdict]} {verdict}" for verdict in _STYLES if verdict in counts)
    more = " --all lists each." if len(shown) < len(both) else ""
    out.print(f"\nOf {counted(len(both), 'setting')} that both measured: {tally}.{more}")


def _show_lone(settings: pd.DataFrame, every: bool) -> None:
    lone = settings[settings["ratio"].isna()]
    if len(lone):
        out.print("\nNot compared")
    for (reason, *_), rows in lone.groupby(["reason", *WHOLE]):
        shown = rows if every else rows[:3]
        names = "; ".join(
            filter(None, (setting_name(row, settings) for _, row in shown.iterrows()))
        )
        rest = f" and {len(rows) - len(shown)} more" if len(shown) < len(rows) else ""
        out.print(f"  {experiment_name(rows.iloc[0])} {names}{rest}: {reason}")


def show_results(
    table: pd.DataFrame, practical_size: float, caveat: str, every_setting: bool
) -> None:
    experiments, settings = (table[table["level"] == level] for level in ("experiment", "setting"))
    if len(experiments):
        out.print(
            f"\nB against A, with 95 % intervals that hold together. "
            f"Practical size: {percent(practical_size)}."
        )
        names = [whole_name(row, settings) for _, row in experiments.iterrows()]
        _print_rows("Experiment", names, experiments)
        for reason, rows in experiments[experiments["reason"] != ""].groupby("reason"):
            out.print(f"Unknown ({reason}): {some_of(list(rows.apply(experiment_name, axis=1)))}")
            narrowest = rows.loc[(rows["ratio_high"] / rows["ratio_low"]).fillna(0).idxmin()]
            if narrowest["needs"]:
                out.print(f"  To settle {experiment_name(narrowest)}: {narrowest['needs']}.")
        if caveat:
            out.print(f"\n{caveat}", style="yellow")
        _show_settings(settings, every_setting)
    _show_lone(settings, every_setting)


def show_targets(targets: pd.DataFrame) -> None:
    """Print the parts that changed against their peers, the worst first."""
    own = targets[targets["kind"] == "target"]
    if own.empty:
        return
    changed = targets[targets["verdict"].isin(["slower", "behind", "faster", "ahead"])]
    changed = pd.concat([changed, leads(targets)])
    keys = ["direction", "verdict"]
    servers = changed[changed["kind"] == "server"].set_index(["name", *keys]).index
    every, changed = (
        len(changed),
        changed[~changed.set_index(["server", *keys]).index.isin(servers)],
    )
    if len(changed):
        table = Table(box=None, pad_edge=False)
        table.add_column("Part", overflow="fold")
        table.add_column("Verdict", no_wrap=True)
        for title in ("Against peers", "Interval", "Itself", "Jobs"):
            table.add_column(title, justify="right", no_wrap=True)
        for row in changed[:_MOST_SETTINGS].itertuples():
            table.add_row(
                Text(f"{row.kind} {row.name} ({row.direction})"),
                Text(row.verdict, _STYLES.get(row.verdict, "")),
                percent(row.relative - 1, "+"),
                interval(row.relative_low, row.relative_high),
                percent(row.ratio - 1, "+"),
                f"{row.jobs_a}, {row.jobs_b}",
            )
        out.print()
        out.print(table, soft_wrap=False)
    out.print()
    for direction, rows in own.groupby("direction"):
        counts = rows["verdict"].value_counts()
        tally = ", ".join(
            f"{counts[verdict]:,} {verdict}" for verdict in VERDICTS if verdict in counts
        )
        out.print(f"Of {counted(len(rows), 'target')}, {direction}s against their peers': {tally}.")
    if every > min(len(changed), _MOST_SETTINGS):
        out.print("--page or --targets lists each.")
    for line in target_notes(targets):
        out.print(line)


def show_differences(unlike: pd.DataFrame, recorded: Sequence[bool]) -> None:
    """Print what differs. `recorded` says whether each side's software and tunables are known."""
    unlike = known_on_both(unlike, recorded)
    out.print()
    if len(unlike):
        table = Table(box=None, pad_edge=False)
        for heading in ("What differs", "A", "B"):
            table.add_column(heading, overflow="fold")
        for row in unlike.itertuples():
            table.add_row(*map(Text, (row.what, row.a, row.b)))
        out.print(table, soft_wrap=False)
    elif all(recorded):
        out.print("Nothing that was recorded differs: software, tunables or design.")
    for name, known in zip("AB", recorded, strict=True):
        if not known:
            out.print(f"{name}'s runs came with no record of software or tunables.")
