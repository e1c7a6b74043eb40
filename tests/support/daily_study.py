"""SYNTHETIC days of the daily preset on disk: real run files, and each job's folder."""

import shutil
from dataclasses import asdict
from datetime import UTC, datetime, time

import numpy as np

from burstlab.base.project import ROOT
from burstlab.design.base import Site
from burstlab.design.planner import freeze
from burstlab.design.study import Study
from burstlab.formats.documents import encode
from burstlab.formats.plan import Storage, run_of
from burstlab.formats.seal import assemble, file_run
from burstlab.ledger import job_secrets, jobs
from support.studies import edit_config
from support.synthetic import job_events

_FACTS = (
    *("kernel", "os", "architecture", "filesystem_type", "mount_source", "mount_options"),
    *("lustre_client", "lustre_server", "mpi_library", "python", "mpi4py", "numpy", "container"),
)


def daily_study(folder, **changes):
    folder.mkdir(parents=True)
    shutil.copy(ROOT / "config/presets/daily.yaml", folder / "config.yaml")
    edit_config(folder, filesystem={"path": "/synthetic", "name": "SYNTHETIC"}, **changes)
    return Study.open(folder)


def file_day(study, day, model, number):
    """File the day's runs as batch job `number`, with the notes that such a job leaves."""
    clients, name = study.config.clients, f"{number}-synthetic"
    site = Site(model.targets(), clients.nodes, clients.processes_per_node)
    storage = Storage("synthetic", study.config.filesystem.system, "/synthetic")
    keys = [study.key(experiment, run_of(day)) for experiment in study.designs]
    plan = freeze(study, storage, site, keys, name, {"native_because": ""}, False)
    clock = [datetime.combine(day, time(6), UTC).timestamp()]
    events = list(job_events(plan, model, np.random.default_rng(day.toordinal()), clock))
    for facts in events[0]["provenance"]["nodes"].values():
        facts |= dict.fromkeys(_FACTS, model.kernel) | {"scheduler_job": str(number)}
    launch = study.config.launch.model_dump(mode="json")
    job = jobs.claim(study.measurements, number, plan, {"skipped": {}, "launch": launch})
    ticket = jobs.Ticket("slurm", str(number), job.batch_name, str(job.folder), clock[0])
    paths = [file_run(study.measurements, assemble(plan, n, events)) for n in range(len(keys))]
    notes = {
        "ticket.json": asdict(ticket),
        "ended.json": {"failure": "", "leftovers": [], "at": clock[0], "log": ""},
        "released.json": {"phase": "over", "detail": "COMPLETED"},
        "probe.log": "",
    }
    for note, document in notes.items():
        (job.folder / note).write_bytes(encode(document))
    job_secrets.forget(job.folder)
    return paths
