"""`advise --darshan`: one job's log against the study's probes and its advice on layouts."""

import math
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from burstlab.base.terminal import out
from burstlab.base.units import counted, format_size
from burstlab.cli.advise_output import analysed_tables
from burstlab.design.study import Study
from burstlab.formats.aggregation import COLLECTIVE
from burstlab.results.catalog import table_in
from burstlab.results.tables import read_table
from burstlab.stats.intervals import MIN_JOBS
from burstlab.topics.applications import advice_text
from burstlab.topics.applications.advice import CHANGE, KEEP, TOO_FEW, Advice, Choice, advise
from burstlab.topics.darshan import one_job_text as text
from burstlab.topics.darshan.costs import Cost
from burstlab.topics.darshan.one_job import Files, Job, read_job
from burstlab.topics.darshan.one_job_gains import Change, Outcome, Site
from burstlab.topics.darshan.probed import of_another_type, of_system
from burstlab.topics.darshan.settings import Darshan

_SUBJECT = "the layout"


@dataclass(frozen=True)
class _Layouts:
    """Holds a job's own layout against the best that was measured for its output."""

    times: pd.DataFrame
    creation: pd.DataFrame
    site: Site
    practical_size: float
    reach: float

    def _advice(self, files: Files) -> Advice | None:
        group = files.group
        # The probes share one file among all nodes, with one writer on each.
        if group.shared and group.writers_per_file < group.writers / 2:
            return None
        wanted = 1 if files.collective else files.writers_per_node
        counts = [1] if group.shared else list(map(int, self.times["writers_per_node"].unique()))
        writers = min(counts, key=lambda count: abs(math.log(count / wanted)), default=wanted)
        if not 1 / self.reach <= writers / wanted <= self.reach:
            return None
        size = group.stripe_bytes if group.stripe_count > 1 else 0
        can_stripe = self.times["stripe_count"].any()
        striping = (group.stripe_count, size) if can_stripe else (0, 0)
        present = Choice(
            0 if group.shared else writers, COLLECTIVE if files.collective else "", *striping
        )
        output = files.nodes, round(files.node_bytes)
        advice = advise(self.times, self.creation, *output, self.practical_size, writers, present)
        # Processes of one host stand for no nodes, nor directories for the stripes of a Lustre.
        stand_ins = advice.emulated or (advice.backend == "directories" and group.stripe_count)
        return advice if advice.default and advice.outcome != TOO_FEW and not stand_ins else None

    def _unknown(self, files: Files) -> Change:
        group, each = files.group, 1 if files.group.shared else files.writers_per_node
        writing = "one node" if files.nodes == 1 else f"each of {counted(files.nodes, 'node')}"
        output = f"{format_size(files.node_bytes)} from {writing}"
        why = f"such a layout was not measured in {MIN_JOBS} jobs for {output}"
        if self.times["emulated"].any() or (self.times["backend"] == "directories").any():
            why += ", on real nodes and targets"
        sweep = {"clients": [files.nodes], "burst_sizes": [round(files.node_bytes)]}
        sweep |= {"files_per_node": [each], "stripe_counts": [1, 4, 16, group.stripe_count or 1]}
        creation = {"clients": [files.nodes], "files_per_process": [each]}
        wanted = {"layouts": sweep, "file_creation": creation}
        crowded = not files.collective and files.writers_per_node > self.reach
        if group.shared and (
            crowded or files.nodes == 1 or group.writers_per_file < group.writers / 2
        ):
            why = "the probes of layouts share one file among several nodes, with a writer on each"
            wanted = {}
        return Change(_SUBJECT, files, group.write_s, Cost(basis=why), to_measure=wanted)

    def change(self, files: Files) -> Change:
        if not (advice := self._advice(files)):
            return self._unknown(files)
        assert advice.default and advice.best
        group, best, gain = files.group, advice.best, advice.gain
        seconds = group.write_s + (group.meta_s if advice.creation_s else 0)
        own_s = advice.median_s * (gain.value if advice.outcome == CHANGE else 1)
        basis = f"{advice.source}, in {counted(gain.jobs + advice.chosen_on, 'job')}, where "
        basis += f"{advice_text.describe(advice.default)} stands for the job's"
        ratios = gain.value, gain.low, gain.high
        if advice.outcome == KEEP:
            ratios = 1, 1, 1 + 0.999 * self.practical_size
        elif advice.outcome != CHANGE:  # Another layout than the likeliest may be the one to gain.
            why = advice_text.statement(advice, self.practical_size).partition(". ")[2]
            why = why.removeprefix("Not settled: ").removesuffix(".")
            return Change(_SUBJECT, files, seconds, Cost(basis=why[0].lower() + why[1:]))
        share, low, high = (1 - 1 / ratio for ratio in ratios)
        remarks = {
            "The log has no striping, so the site's default is assumed.": not group.stripe_count
            and self.times["stripe_count"].any(),
            "The probes' times are interpolated.": advice.interpolated,
            "It needs an MPI-IO that aggregates by stripes.": best.aggregation == COLLECTIVE
            and advice.outcome == CHANGE,
        }
        change = Change(
            *(_SUBJECT, files, seconds, Cost(share, low, high, basis)),
            action=f"write {advice_text.describe(best)}",
            striping=(best.stripe_count, best.stripe_bytes) if best.stripe_count else None,
        )
        outputs = group.bytes / files.nodes / files.node_bytes
        change = self.site.weighed(change, seconds, [outputs * own_s], files.nodes)
        remark = [change.remark, *(remark for remark, holds in remarks.items() if holds)]
        return replace(change, remark=" ".join(filter(None, remark)))

    def command(self, change: Change, directory: str) -> str:
        if not change.striping:
            return ""
        pools = self.times["pool"].dropna().unique()
        pool = pools[0] if len(pools) == 1 and ";" not in pools[0] else ""
        advice = Advice(0, 0, CHANGE, best=Choice(0, "", *change.striping), pool=pool)
        return advice_text.command(advice, directory)


def _changes(job: Job, layouts: _Layouts) -> list[Change]:
    changes = []
    for files in job.written:
        own = [layouts.change(files)] if files.group.write_s > 0 else []
        # Layouts were measured as the job wrote, and the harms only near it.
        settled = any(change.outcome != Outcome.UNKNOWN for change in own)
        changes += [*own, *layouts.site.changes(job, files, with_layout=not settled)]
    return changes


def advice_lines(
    study: Study, job: Job, times: pd.DataFrame, creation: pd.DataFrame, directory: str
) -> list[str]:
    config, harms = study.config, _settings(study).harms
    instances = of_system(read_table(table_in(study.folder, "instances")), config.filesystem.system)
    if most := config.filesystem.max_stripes:
        instances = instances[~(instances["stripe_count"] > most)]
    site = Site(instances, harms, config.analysis.practical_size)
    layouts = _Layouts(times, creation, site, config.analysis.practical_size, harms.reach)
    least_s = job.least_s(harms)
    advice = text.grouped(_changes(job, layouts), least_s)
    notes = [f"- {note}" for note in text.notes(job, advice, site.writes, harms)]
    return [
        *(["SYNTHETIC DATA: nothing here was measured."] if config.synthetic else []),
        text.introduction(job),
        f"\n{text.answer(job, advice, config.filesystem.system, least_s)}",
        *text.sections(advice, job.row.run_s, lambda change: layouts.command(change, directory)),
        *text.to_measure(advice, config.clients),
        *(["\nNotes", *notes] if notes else []),
    ]


def _settings(study: Study) -> Darshan:
    return Darshan(**study.config.analysis.model_dump()["darshan"])


def show_job_advice(
    study: Study, log: Path, nodes: int | None, mount: str | None, directory: str
) -> bool:
    """Print the advice, and return whether the study could be analysed."""
    job = read_job(log, study, _settings(study), nodes, mount)
    if tables := analysed_tables(study):
        if not (mount or _settings(study).mounts):
            job = job.without(of_another_type(job.groups, study.work / "provenance.json"))
        out.print(*advice_lines(study, job, *tables, directory), sep="\n")
    return bool(tables)
