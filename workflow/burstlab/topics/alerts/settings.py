"""The config's `analysis.alerts`."""

from pydantic import Field

from burstlab.config.fields import Section


class Alerts(Section):
    """Outages: a probe or a part that is far outside its own history, or that fails."""

    below: float = Field(default=0.4, gt=0, le=0.6)
    """An outage is under this share of the usual bandwidth. Lower it to be told less."""
