"""`advise --burst`: the layout for an output, and what that output costs an application."""

import os
from collections.abc import Callable
from typing import TypeVar

import pandas as pd

from burstlab.base import units
from burstlab.base.errors import UserError
from burstlab.base.terminal import new_table, note, out
from burstlab.design.command_checks import parsed_option
from burstlab.design.study import Study
from burstlab.engine.phases import run_phase
from burstlab.launch.profiles import find_profile
from burstlab.results.catalog import table_in
from burstlab.results.tables import read_table
from burstlab.topics.alerts.analysed import Analysed
from burstlab.topics.alerts.freshness import why_unusable
from burstlab.topics.applications import advice_text
from burstlab.topics.applications.advice import TOO_FEW, Advice, advise
from burstlab.topics.applications.burst_model import WANTED_EFFICIENCY

T = TypeVar("T", int, float)


def _option(name: str, text: str, parse: Callable[[str], T], may_be_zero: bool = False) -> T:
    value = parsed_option(name, text, parse)
    if not (value or may_be_zero) or value >= 2**63:
        raise UserError(f"--{name} cannot be {text}")
    return value


def analysed_tables(study: Study) -> tuple[pd.DataFrame, pd.DataFrame] | None:
    """Return the tables, updated unless the study is somebody else's; None if that fails."""
    if not os.access(study.folder, os.W_OK):
        analysed = Analysed.load(study.folder)
        if reason := why_unusable(analysed, study) if analysed else "it has not been analysed":
            raise UserError(f"{study.folder} is read-only, and {reason}; advise from a copy")
        note(f"{study.folder} is read-only, so this is from its latest analysis")
    elif not run_phase(study, "analyse", find_profile("local"), []):
        return None
    times, creation = (table_in(study.folder, name) for name in ("layout_times", "creation_times"))
    return read_table(times), read_table(creation)


def _show_what_to_add(
    study: Study, times: pd.DataFrame, nodes: int, node_bytes: int, processes: int | None
) -> None:
    out.print(advice_text.out_of_range(times, nodes, node_bytes, processes))
    rows = times[times["experiment"] == "layouts"]
    clients = sorted({*map(int, rows["nodes"]), nodes})
    sizes = []
    for size in sorted({*map(int, rows["node_bytes"]), node_bytes}):
        short = units.format_size(size).replace(" ", "")
        sizes.append(short if units.parse_size(short) == size else str(size))
    room = f", set `clients.nodes` to {nodes}" if nodes > study.config.clients.nodes else ""
    files = per_process = ""
    if processes:
        counts = sorted({*map(int, rows["writers_per_node"]), processes})
        files, per_process = (f"\n    files_per_{each}: {counts}" for each in ("node", "process"))
        if processes > study.config.clients.processes_per_node:
            room += f", set `clients.processes_per_node` to {processes}"
    out.print(
        f"\nTo measure it, put this under `experiments` in the config{room}, and run the study:\n\n"
        f"  layouts:\n    clients: {clients}\n    burst_sizes: [{', '.join(sizes)}]{files}\n"
        f"  file_creation:\n    clients: {clients}{per_process}"
    )


def _show_model(advice: Advice, compute_s: float | None, buffer_bytes: int | None) -> None:
    held = "a whole burst" if buffer_bytes is None else units.format_size(buffer_bytes)
    busy = f"{units.format_seconds(compute_s)} of computing" if compute_s else "no --compute given"
    out.print(f"\nBurst model, with {busy} and a buffer of {held} on each node:\n")
    interval = f"Interval for {units.percent(WANTED_EFFICIENCY)}"
    table = new_table("Bandwidth a node", "Writes", "Stall", "Efficiency", interval)
    for row in advice_text.burst_model(advice, compute_s, buffer_bytes).itertuples():
        table.add_row(
            f"{units.format_rate(row.node_bytes_per_s)} ({row.day})",
            row.writes,
            "" if pd.isna(row.stall_s) else units.format_seconds(row.stall_s),
            "" if pd.isna(row.efficiency) else f"{100 * row.efficiency:.1f} %",
            units.format_seconds(row.shortest_interval_s),
        )
    meaning = "The interval is the least computing between two outputs that keeps that efficiency."
    out.print(table)
    out.print(f"\n{meaning}")


def show_advice(
    study: Study,
    nodes: int,
    burst: str,
    compute: str | None,
    buffer: str | None,
    directory: str,
    processes: int | None = None,
) -> bool:
    """Print the advice, and return whether the study could be analysed."""
    node_bytes = _option("burst", burst, units.parse_size)
    compute_s = None if compute is None else _option("compute", compute, units.parse_duration)
    buffer_bytes = None if buffer is None else _option("buffer", buffer, units.parse_size, True)
    if not (tables := analysed_tables(study)):
        return False
    practical_size = study.config.analysis.practical_size
    advice = advise(*tables, nodes, node_bytes, practical_size, processes)
    if study.config.synthetic:
        out.print("SYNTHETIC DATA: nothing here was measured.")
    if not advice.advised:
        _show_what_to_add(study, tables[0], nodes, node_bytes, processes)
        return True
    output = f"{units.format_size(node_bytes)} from each of {units.counted(nodes, 'node')}"
    out.print(f"For {output}, on {study.config.filesystem.system}:\n")
    out.print(advice_text.statement(advice, practical_size))
    if command := advice_text.command(advice, directory):
        out.print(f"\nMake a folder for this output, and write its files there:\n\n  {command}")
    if advice.outcome != TOO_FEW:
        out.print("", *(f"- {line}" for line in advice_text.notes(advice)), sep="\n")
        _show_model(advice, compute_s, buffer_bytes)
    return True
