"""Opening a study for a command, under the supervisor's watch."""

from pathlib import Path
from typing import TYPE_CHECKING

from burstlab.cli import supervisor

if TYPE_CHECKING:
    from burstlab.design.study import Study


def open_study(folder: Path, campaign: str | None = None) -> "Study":
    from burstlab.design.study import Study

    study = Study.open(folder, campaign)
    config = study.config
    named = [config.analysis.topology.file, *config.custom_rules, *config.custom_experiments]
    for file in filter(None, named):
        supervisor.needs(study.path_of(file))
    return study


def open_for_work(folder: Path, campaign: str | None = None) -> "Study":
    """Open a study for a command that starts Snakemake or a container."""
    from burstlab.engine.surroundings import settle

    settle((study := open_study(folder, campaign)).folder)
    return study
