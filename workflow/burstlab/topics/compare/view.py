"""A comparison on the terminal."""

import math
from collections.abc import Sequence
from pathlib import Path

import pandas as pd
from rich.table import Table
from rich.text import Text

from burstlab.base.terminal import out
from burstlab.base.units import counted, format_rate, format_size, format_time, percent, some_of
from burstlab.topics.compare.comparison import ALIKE, WHOLE
from burstlab.topics.compare.differences import UNRECORDED
from burstlab.topics.compare.load import Side

_STYLES = {"slower": "bold red", "faster": "bold green", "same": "", "unknown": "dim"}
_MOST_SETTINGS = 12
_NAMED = [*WHOLE, "setting"]


def show_side(name: str, folder: Path, side: Side) -> None:
    instances, config = side.instances, side.study.config
    first, last = (format_time(start)[:16] for start in instances["start"].agg(["min", "max"]))
    label = "SYNTHETIC " if config.synthetic else ""
    out.print(
        f"{name}: {label}{folder}, campaign {config.campaign}: "
        f"{counted(instances['job'].nunique(), 'job')}, {first} to {last} UTC"
    )


def _experiment(row: pd.Series) -> str:
    kind = ["cached"] if row["cached"] else []
    kind += [] if row["direction"] == "write" else [row["direction"]]
    return f"{row['experiment']} ({' '.join(kind)})" if kind else str(row["experiment"])


def _whole(row: pd.Series, settings: pd.DataFrame) -> str:
    there = (settings[WHOLE] == row[WHOLE]).all(axis=1).sum()
    part = f", {row['settings']} of {there} settings" if row["settings"] < there else ""
    return _experiment(row) + part


def _part(key: str, value: str) -> str:
    if key.endswith("_bytes") and value.isdecimal():
        return f"{key.removesuffix('_bytes')}={format_size(int(value)).replace(' ', '')}"
    return f"{key}={value}" if value else key


def _setting(row: pd.Series, settings: pd.DataFrame) -> str:
    """A setting's name, with whatever tells it from others of its name."""
    namesakes = settings[(settings[_NAMED] == row[_NAMED]).all(axis=1)]
    parts = [part.partition("=")[::2] for part in row["setting"].split(";") if part]
    parts += [(column, str(row[column])) for column in ALIKE if namesakes[column].nunique() > 1]
    return " ".join(_part(*part) for part in parts)


def _interval(row: pd.Series) -> str:
    low, high = row["ratio_low"], row["ratio_high"]
    if math.isnan(low):
        return "none"
    upper = percent(high - 1, "+") if high < 11 else "over +1,000 %"
    return f"{percent(low - 1, '+').removesuffix(' %')} to {upper}"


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
            _interval(row),
            f"{row['jobs_a']}, {row['jobs_b']}",
            *(format_rate(row[f"bytes_per_s_{side}"]) for side in sides),
        )
    out.print()
    out.print(table, soft_wrap=False)


def _show_settings(settings: pd.DataFrame, every: bool) -> None:
    both = settings[settings["ratio"].notna()]
    changed = both[both["verdict"].isin(["slower", "faster"])]
    largest = changed["ratio"].map(math.log).abs().nlargest(_MOST_SETTINGS).index
    shown = both if every else changed.loc[largest].sort_values("ratio")
    if len(shown):
        names = [f"{_experiment(row)} {_setting(row, settings)}" for _, row in shown.iterrows()]
        _print_rows("Setting", names, shown)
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
        names = "; ".join(filter(None, (_setting(row, settings) for _, row in shown.iterrows())))
        rest = f" and {len(rows) - len(shown)} more" if len(shown) < len(rows) else ""
        out.print(f"  {_experiment(rows.iloc[0])} {names}{rest}: {reason}")


def show_results(
    table: pd.DataFrame, practical_size: float, caveat: str, every_setting: bool
) -> None:
    experiments, settings = (table[table["level"] == level] for level in ("experiment", "setting"))
    if len(experiments):
        out.print(
            f"\nB against A, with 95 % intervals that hold together. "
            f"Practical size: {percent(practical_size)}."
        )
        names = [_whole(row, settings) for _, row in experiments.iterrows()]
        _print_rows("Experiment", names, experiments)
        for reason, rows in experiments[experiments["reason"] != ""].groupby("reason"):
            out.print(f"Unknown ({reason}): {some_of(list(rows.apply(_experiment, axis=1)))}")
            narrowest = rows.loc[(rows["ratio_high"] / rows["ratio_low"]).fillna(0).idxmin()]
            if narrowest["needs"]:
                out.print(f"  To settle {_experiment(narrowest)}: {narrowest['needs']}.")
        if caveat:
            out.print(f"\n{caveat}", style="yellow")
        _show_settings(settings, every_setting)
    _show_lone(settings, every_setting)


def show_differences(unlike: pd.DataFrame, recorded: Sequence[bool]) -> None:
    """Print what differs. `recorded` says whether each side's software and tunables are known."""
    if not all(recorded):
        unlike = unlike[(unlike[["a", "b"]] != UNRECORDED).all(axis=1)]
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
