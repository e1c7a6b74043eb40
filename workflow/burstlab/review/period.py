"""A review's days, and those that it is held against."""

from dataclasses import dataclass
from datetime import date, timedelta
from typing import Any

import pandas as pd

from burstlab.config.notes import start_of


@dataclass(frozen=True)
class Period:
    since: date
    before: date
    """No longer inside it."""
    timezone: str

    def __str__(self) -> str:
        return f"{self.since} to {self.last}" if self.days > 1 else str(self.since)

    @property
    def last(self) -> date:
        return self.before - timedelta(days=1)

    @property
    def days(self) -> int:
        return (self.before - self.since).days

    @property
    def span(self) -> tuple[float, float]:
        """In epoch seconds."""
        return start_of(self.since, self.timezone), start_of(self.before, self.timezone)

    @property
    def earlier(self) -> "Period":
        """The period before: as many calendar months if this is whole months, else as many days."""
        since, before = self.since, self.before
        if since.day == before.day == 1:
            first, after = (12 * day.year + day.month - 1 for day in (since, before))
            year, month = divmod(2 * first - after, 12)
            return Period(date(year, month + 1, 1), since, self.timezone)
        return Period(since - (before - since), since, self.timezone)

    @property
    def both(self) -> dict[str, "Period"]:
        """By their names in the tables' column `period`."""
        return {"before": self.earlier, "now": self}

    def day_of(self, iso_times: pd.Series) -> pd.Series:
        """Return the site's date at each time, as text."""
        moments = pd.to_datetime(iso_times, format="ISO8601", utc=True).dt.tz_convert(self.timezone)
        return (
            moments.dt.tz_localize(None)
            .dt.normalize()
            .astype("str")
            .str[:10]
            .where(moments.notna())
        )

    def holds(self, days: pd.Series) -> Any:
        return self.meets(days, days)

    def meets(self, first_days: pd.Series, last_days: pd.Series) -> Any:
        return (first_days < str(self.before)) & (last_days >= str(self.since))
