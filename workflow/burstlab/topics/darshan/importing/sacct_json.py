"""`sacct --json`, from Slurm 21.08 on."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import pandas as pd
from pydantic import AfterValidator, BaseModel, BeforeValidator, Field, ValidationError

from burstlab.base.errors import UserError

_UNSET = 0xFFFFFFFE


def _plain(number: Any) -> Any:
    """From 23.02 on, a number that may be missing is an object. Before, it is a magic value."""
    if isinstance(number, dict):
        number = number.get("number") if number.get("set") else None
    return None if number in (_UNSET, _UNSET + 1) else number


_Count = Annotated[Annotated[int, Field(ge=0, lt=2**53)] | None, BeforeValidator(_plain)]
_Name = Annotated[str, Field(max_length=255)] | None


class _Time(BaseModel, frozen=True):
    start: _Count = None
    elapsed: _Count = None


class _Amount(BaseModel):
    type: str = ""
    count: int | None = None


class _Resources(BaseModel, frozen=True):
    allocated: list[_Amount] | None = None

    def count(self, kind: str) -> int | None:
        counts = (own.count or 0 for own in self.allocated or () if own.type == kind)
        return next((count for count in counts if 0 < count < _UNSET), None)


class _Counted(BaseModel, frozen=True):
    count: _Count = None


class _StepName(BaseModel, frozen=True):
    id: int | str | dict[str, Any] = ""


class _Step(BaseModel):
    step: _StepName = _StepName()
    nodes: _Counted = _Counted()
    tasks: _Counted = _Counted()
    time: _Time = _Time()

    @property
    def name(self) -> str:
        name = self.step.id
        return str(name.get("step_id") if isinstance(name, dict) else name).rpartition(".")[2]


class _Family(BaseModel, frozen=True):
    job_id: _Count = None
    job_offset: _Count = None
    task_id: _Count = None


class _Job(BaseModel):
    job_id: int = Field(ge=0)
    time: _Time
    account: _Name = None
    user: _Name = None
    allocation_nodes: _Count = None
    tres: _Resources = _Resources()
    het: _Family = _Family()
    array: _Family = _Family()
    steps: list[_Step] | None = None

    @property
    def shown_id(self) -> str:
        """As the column JobID has it."""
        if self.het.job_id:
            return f"{self.het.job_id}+{self.het.job_offset or 0}"
        if self.array.job_id and self.array.task_id is not None:
            return f"{self.array.job_id}_{self.array.task_id}"
        return str(self.job_id)


_TEXTS, _NUMBERS = ["job", "alias", "step", "account", "user"], ["nodes", "tasks", "cores"]


def _rows(job: _Job) -> Iterator[tuple[object, ...]]:
    ids, account = (str(job.job_id), job.shown_id), job.account or ""
    size = job.allocation_nodes or job.tres.count("node"), None, job.tres.count("cpu")
    yield *ids, "", account, job.user or "", *size, job.time.start, job.time.elapsed
    for step in filter(lambda step: step.name, job.steps or ()):
        own = step.nodes.count, step.tasks.count, None
        yield *ids, step.name, account, "", *own, step.time.start, step.time.elapsed


def _rows_if_started(job: _Job) -> list[tuple[object, ...]]:
    return list(_rows(job)) if job.time.start else []


class _Output(BaseModel):
    jobs: list[Annotated[_Job, AfterValidator(_rows_if_started)]]
    """Each becomes its rows as it is read, which take far less memory."""


def read_json(path: Path, text: str) -> pd.DataFrame:
    """Return the jobs that have started, and their steps."""
    try:
        jobs: list[Any] = _Output.model_validate_json(text).jobs
    except ValidationError as invalid:
        first = invalid.errors(include_input=False)[0]
        where = "".join(f"{key}: " for key in [".".join(map(str, first["loc"]))] if key)
        raise UserError(
            f"{path} is not as `sacct --json` writes it: {where}{first['msg']}"
        ) from None
    rows = (row for own in jobs for row in own)
    numbers = [*_NUMBERS, "start", "seconds"]
    table = pd.DataFrame(rows, columns=[*_TEXTS, *numbers])
    types = dict.fromkeys(_TEXTS, "str") | dict.fromkeys(numbers, "float")
    return table.astype(types).assign(zoned=True)
