"""The preflight's own small job."""

import shutil
from pathlib import Path

from burstlab.base.errors import Say, UserError
from burstlab.design.registry import Config
from burstlab.design.site import obstacles, storage_of, survey
from burstlab.design.study import Study
from burstlab.launch.batch import measure_in_batch
from burstlab.launch.measure import measure
from burstlab.ledger.jobs import CHECK_FOLDER, list_jobs
from burstlab.ledger.scan import take_inventory

MOST_NODES = 4
_POLL_S = 2


def trial_study(study: Study) -> Study:
    """The same site and launch with a tiny design, filed where no analysis will find it."""
    config, storage = study.config.model_dump(mode="json"), storage_of(study)
    config["filesystem"]["path"] = storage.path
    for section, key in ((config, "image"), (config["filesystem"], "server_map")):
        section[key] = section[key] and str(study.folder / Path(section[key]).expanduser())
    nodes = min(study.config.clients.nodes, MOST_NODES)
    processes = study.config.clients.processes_per_node
    config |= {"runs": 1, "rounds": 1, "budget": {}, "applications": {}}
    config["clients"]["nodes"] = nodes
    config["scheduler"] |= {"retries": 0, "spacing": "0s"}
    striped = {"stripe_counts": 4, "stripe_size": "64K", "other_stripe_sizes": []}
    config["experiments"] = {
        "target_saturation": {"clients": nodes, "burst_sizes": "64K"},
        "target_survey": {"clients": nodes, "burst_size": "64K"},
        "striping": {"processes": processes, "total_sizes": processes * 256 * 1024, **striped},
    }
    folder = study.folder / CHECK_FOLDER
    take_inventory(folder)  # Clears the probe files of an earlier check that was killed.
    if any(job.is_running() for job in list_jobs(folder / "measurements")):
        raise UserError("the job of an earlier check has not ended; wait for it, or cancel it")
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    return Study(folder, Config.model_validate(config))


def run_trial(trial: Study, scheduler: str, say: Say) -> None:
    skipped = obstacles(trial, survey(trial)[1])
    keys = [key for key in trial.wanted() if key.experiment not in skipped]
    if scheduler:
        measure_in_batch(trial, keys, scheduler, "check", _POLL_S, say)
    else:
        measure(trial, keys, say)
