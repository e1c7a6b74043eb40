"""Measure one job's runs on this machine, and leave a receipt."""

from pathlib import Path
from typing import Any

from burstlab.base.messages import say
from burstlab.base.publish import write_if_changed
from burstlab.design.study import Study
from burstlab.formats.plan import RunKey
from burstlab.launch.measure import measure
from burstlab.ledger.inventory import take_inventory


def read_request(config: dict[str, Any], runs: list[dict[str, Any]]) -> tuple[Study, list[RunKey]]:
    """`config` is as it was when the command started, whatever config.yaml says by now."""
    return Study.from_snapshot(Path.cwd(), config), [RunKey(**run) for run in runs]


def leave_receipt(study: Study, receipt: str, analysis_follows: bool) -> None:
    if analysis_follows:
        take_inventory(study.folder).save(study.folder)
    write_if_changed(Path(receipt), "The measurements are in measurements/. This file can go.\n")


def run(
    config: dict[str, Any], runs: list[dict[str, Any]], receipt: str, analysis_follows: bool
) -> None:
    study, keys = read_request(config, runs)
    measure(study, keys, say)
    leave_receipt(study, receipt, analysis_follows)
