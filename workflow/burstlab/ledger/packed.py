"""`pack.json`: where an unpacked study came from."""

from datetime import date
from pathlib import Path

from pydantic import BaseModel, ValidationError

from burstlab.base.errors import UserError
from burstlab.design.study import Study
from burstlab.formats.plan import run_of
from burstlab.ledger.jobs import list_jobs

NAME = "pack.json"
FORMAT_VERSION = 1


class Packed(BaseModel):
    format_version: int
    packed_at: str
    day: date
    """At the site."""
    host: str
    folder: str
    commit: str
    versions: dict[str, str]
    """Of burstlab, Python, and the libraries that decide a table's numbers."""
    last_job: int
    """The number of the latest job that had ended; 0 if none had."""
    unfinished_jobs: list[int]
    changed_keys: list[str]
    """Of the config, because they meant something only where the study was."""
    real_names: bool = True

    @classmethod
    def load(cls, study: Path) -> "Packed | None":
        try:
            return cls.model_validate_json((study / NAME).read_bytes())
        except FileNotFoundError:
            return None
        except ValidationError:
            fix = "restore it, or remove it"
            raise UserError(f"{study / NAME} is not as `burstlab pack` wrote it; {fix}") from None


def runs_due(study: Study, measuring: bool) -> dict[str, list[int]]:
    """Each experiment's run numbers. A copy has missed no day since it was packed, so its calendar
    stands still until it measures again."""
    runs = {name: list(study.run_numbers(name)) for name in study.designs}
    daily = [name for name, design in study.designs.items() if design.settings.ONCE_A_DAY]
    packed = Packed.load(study.folder) if daily and not measuring else None
    numbers = (job.number for job in list_jobs(study.measurements)) if packed else ()
    if packed and packed.last_job == max(numbers, default=0):
        runs |= {name: [run_of(packed.day)] for name in daily}
    return runs
