"""Criteria and their figures in words. A contract is decimal, so these are too."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from burstlab.base.units import format_seconds
from burstlab.topics.acceptance.outcome import Criterion, Outcome, worst


def unit_of(criterion: Criterion) -> str:
    return "bytes/s" if criterion["bandwidth"] else "operations/s" if criterion["rate"] else "share"


def required_by(criterion: Criterion) -> float:
    return float(criterion["bandwidth"] or criterion["rate"] or criterion["targets_within"])


def name_of(criterion: Criterion) -> str:
    """Return such as `stream write bandwidth (transfer_size=1MiB)`."""
    what = {"bytes/s": "bandwidth", "operations/s": "rate", "share": "targets within"}
    name = " ".join(
        filter(None, (criterion["workload"], criterion["operation"], what[unit_of(criterion)]))
    )
    if criterion["targets_within"]:
        name += f" {100 * criterion['targets_within']:.6g} %"
    if criterion["lasting"]:
        name += f" for {criterion['lasting']:,.6g} s"
    setting = ", ".join(map("=".join, criterion["setting"].items()))
    return f"{name} ({setting})" if setting else name


def _digits(number: float) -> str:
    return f"{number:,.0f}" if number >= 1000 else f"{number:.4g}"


def figure(number: float | None, unit: str) -> str:
    if number is None or not math.isfinite(number):
        return ""
    if unit == "share":
        return f"{100 * number:.1f} %"
    if unit == "operations/s":
        return f"{_digits(number)}/s"
    power = min(max(int(math.log10(max(number, 1)) // 3), 0), 5)
    return f"{_digits(number / 1000**power)} {' kMGTP'[power].strip()}B/s"


def exactly(required: float, unit: str) -> str:
    """Return the requirement with all its digits."""
    if unit == "share":
        return f"at most {100 * required:.6g} %"
    if unit == "operations/s":
        return f"{required:,.12g}/s"
    return f"{figure(required, unit)} ({required:,.0f} bytes/s)"


def _range(low: str, high: str) -> str:
    """Give the unit once, if both ends have the same."""
    if not (low and high):
        return low and f"{low} or more"
    number = low.rstrip("kMGTPB/s% ")
    return f"{number if high.endswith(low.removeprefix(number)) else low} to {high}"


def in_words(row: Mapping[str, Any]) -> dict[str, str]:
    """Return a row of `acceptance.csv` for a reader. What is missing in it is None."""
    unit = row["unit"]
    low, high = figure(row["low"], unit), figure(row["high"], unit)
    return {
        "criterion": row["criterion"],
        "required": exactly(row["required"], unit),
        "measured": figure(row["measured"], unit) + (" (cached)" if row["cached"] else ""),
        "interval": _range(low, high),
        "jobs": str(int(row["jobs"])),
        "took": format_seconds(row["seconds"]) if row["seconds"] else "",
        "verdict": row["verdict"],
        "reason": row["reason"] or "",
        "setting": (row["setting"] or "").replace(";", ", "),
        "of": " ".join(filter(None, (row["workload"], row["operation"]))),
    }


def headline(verdicts: Sequence[str]) -> str:
    outcome, count = worst(verdicts), len(verdicts)
    if count == 1:
        return "The criterion " + {"pass": "passes", "fail": "fails"}.get(outcome, "is undecided")
    if outcome == Outcome.PASS:
        return f"All {count} criteria pass"
    alike = verdicts.count(outcome)
    one, several = (
        ("fails", "fail") if outcome == Outcome.FAIL else ("is undecided", "are undecided")
    )
    return f"{alike} of {count} criteria {one if alike == 1 else several}"
