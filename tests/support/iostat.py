"""SYNTHETIC iostat output, and the analysis of recordings without Snakemake."""

from datetime import UTC, datetime, timedelta

from burstlab.topics.iostat import TOPIC
from burstlab.topics.iostat.cli import import_iostat
from support.workflow import run_rules, table_of

START = datetime(2026, 3, 14, 12, tzinfo=UTC)
ISO = "%Y-%m-%dT%H:%M:%S%z"
SINCE_BOOT = (7777.0, 9999.0)


def recording(rates, host="oss1", start=START, interval=60, stamp=ISO, zone=UTC, times=None):
    """`iostat -dxkt`, cut to four columns. A rate is in KiB/s: what `sdb` wrote, or a mapping of
    devices to what they read and wrote. The report since boot comes first."""
    reports = [rate if isinstance(rate, dict) else {"sdb": (0, rate)} for rate in rates]
    lines = [f"Linux 5.14.0 ({host}) \t03/14/26 \t_x86_64_\t(8 CPU)", ""]
    for number, report in enumerate([dict.fromkeys(reports[0], SINCE_BOOT), *reports]):
        seconds = times[number] if times else number * interval
        lines += [(start + timedelta(seconds=seconds)).astimezone(zone).strftime(stamp)]
        lines += ["Device            r/s     rkB/s     w/s     wkB/s"]
        lines += [f"{name:<13} 1.00 {r:9.2f}    1.00 {w:9.2f}" for name, (r, w) in report.items()]
        lines += ["", ""]
    return "\n".join(lines) + "\n"


def add(study, *texts, **options):
    paths = [study.parent / f"iostat{number}.log" for number in range(len(texts))]
    for path, text in zip(paths, texts, strict=True):
        path.write_text(text)
    import_iostat(study, paths, **options)


def analysed(study, **settings):
    run_rules(study, "devices", devices=settings)
    return {name: table_of(study, name) for name in TOPIC.tables}
