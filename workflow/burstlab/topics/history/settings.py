"""The config's `analysis.year`."""

from collections.abc import Callable
from datetime import date
from typing import Annotated, Self

from pydantic import BeforeValidator, Field, model_validator

from burstlab.base.units import format_size, some_of
from burstlab.config.fields import Count, Section, Size, Texts


def _day(value: object) -> date:
    try:
        return date.fromisoformat(str(value))
    except ValueError:
        raise ValueError(f"{value!r} is not a date; write it like 2026-03-01") from None


Day = Annotated[date, BeforeValidator(_day)]
Probability = Annotated[float, Field(gt=0, lt=1)]


class Rows(Section):
    """The observations that are analysed. The others stay in `measurements/`."""

    since: Day | None = None
    """The first day that is shown, in UTC. Peaks, shifts and outages still come from all days."""
    before: Day | None = None
    """The first day that is no longer shown."""
    complete_only: bool = False
    """Whether to leave out imported rows that had an empty cell in any column. They still help to
    date a shift."""
    above_processes: Count | None = None
    """Leave out runs of this many processes or fewer."""
    above_size: Size | None = None
    """Leave out runs that moved this much or less."""
    exclude_probes: Texts = Field(default=[])
    """Leave out these probes."""
    max_coverage: Annotated[float, Field(ge=1)] = 1.2
    """A bandwidth coverage factor above this means that the telemetry missed traffic. It becomes a
    missing value."""

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.since and self.before and self.since >= self.before:
            raise ValueError("`since` has to be earlier than `before`")
        return self

    def reasons(self, named: Callable[[list[str]], str] = some_of) -> dict[str, str]:
        """Say of each filter what is true of the rows that it leaves out."""
        return {
            "complete_only": "had an empty cell",
            "above_processes": f"had {self.above_processes or 0:,} processes or fewer",
            "above_size": f"moved {format_size(self.above_size or 0)} or less",
            "exclude_probes": f"were of {named(self.exclude_probes)}",
        }


class Trends(Section):
    """Divergence regions, and what goes with performance in them."""

    short_days: Count = 14
    """The width of the short moving average."""
    long_days: Count = 49
    """The width of the long one."""
    vary_days: Count = 7
    """Each width is also moved by this much either way, to see which results depend on it."""
    correlation_p: Probability = 1e-5
    """A correlation is significant below this p-value."""
    anomaly_p: Probability = 0.1
    """A test of an anomaly counts only if chance would flag it less often than this."""

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.short_days >= self.long_days:
            raise ValueError("`short_days` has to be less than `long_days`")
        return self


class Changes(Section):
    """Shifts in a probe's level, and the finding `regression`."""

    shortest_days: Annotated[Count, Field(ge=3)] = 7
    """The days with a result that a level needs."""
    penalty: Annotated[float, Field(gt=0, le=1000)] = 3.0
    """PELT's price of a shift, in units of s^2 ln n. More proposes fewer."""
    ruled_out_days: Annotated[Count, Field(ge=7)] = 28
    """The verdict `no` rules out falls that last for this many days with a result."""
    match_days: Annotated[int, Field(ge=0, le=365)] = 2
    """How far a change in provenance may lie from the dates on which a shift may have begun."""
    facts: Texts = Field(default=[])
    """Further columns of imported files that count as provenance, such as `firmware`."""


class Year(Section):
    """A history of daily probes or imported benchmark results."""

    rows: Rows = Rows()
    trends: Trends = Trends()
    changes: Changes = Changes()
