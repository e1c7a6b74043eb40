"""A review as one page."""

import io
from collections.abc import Iterator
from typing import Any

from burstlab.base.units import format_rate
from burstlab.pages.render import records, render
from burstlab.report.attachments import AttachedTable, attach_table
from burstlab.results.rates import format_operations
from burstlab.results.tables import to_csv
from burstlab.review.answer import Answer
from burstlab.review.chart import Chart
from burstlab.review.evidence import ABOUT, Evidence
from burstlab.review.medians import FEWEST_DAYS
from burstlab.review.states import headline

_MOST_ROWS = 30
"""Of one table of one file system. The attached tables have the rest."""


def _probes(answer: Answer, chart: Chart) -> Iterator[dict[str, Any]]:
    results = answer.rows("results")
    for row in records(answer.rows("levels").head(_MOST_ROWS)):
        rows = results[results["probe"] == row["probe"]]
        of_metadata = row["median_ops_per_s"] or row["median_ops_per_s_before"]
        unit, show = ("ops", format_operations) if of_metadata else ("bytes", format_rate)
        before, now = (row[f"median_{unit}_per_s{when}"] for when in ("_before", ""))
        falls = (
            own for own in answer.changes if own["probe"] == row["probe"] and own["regression"]
        )
        days = str(chart.period.earlier.since), str(chart.period.last)
        yield row | {
            "before": show(before) if before else "none",
            "now": show(now) if now else "none",
            "processes": int(rows["processes"].astype(float).fillna(0).max()) if len(rows) else 0,
            "paths": chart.paths(rows, before, now),
            "falls": [
                chart.x(day) for own in falls if days[0] <= (day := own["start_day"]) <= days[1]
            ],
        }


def _attachments(evidence: Evidence) -> Iterator[AttachedTable]:
    for name, about in ABOUT.items():
        to_csv(rows := evidence.tables[name], file := io.StringIO())
        yield attach_table(f"{name}.csv", about, rows, file.getvalue().encode())


def review_page(
    evidence: Evidence, answers: list[Answer], synthetic: bool, real_names: bool, caveats: list[str]
) -> str:
    chart = Chart(evidence.period)
    return render(
        "review/page.html.j2",
        f"review of {evidence.period}",
        synthetic=synthetic,
        styles=["review/page.css"],
        evidence=evidence,
        period=evidence.period,
        headline=headline({answer.system: answer.state for answer in answers}),
        answers=answers,
        probes={answer.system: list(_probes(answer, chart)) for answer in answers},
        chart=chart,
        attachments=list(_attachments(evidence)),
        caveats=caveats,
        real_names=real_names,
        most=_MOST_ROWS,
        fewest_days=FEWEST_DAYS,
    )
