"""The settings of the analysis of iostat recordings."""

from typing import Annotated

from pydantic import Field

from burstlab.config.fields import Duration, Rate, Section, Texts


class Devices(Section):
    """Throughput and idle periods, from `import iostat`."""

    include: Texts = Field(default=[])
    """The devices to add up, as patterns such as `dm-*` or `oss1:sd[b-k]`. By default the lowest
    layer that was recorded."""
    exclude: Texts = Field(default=[])
    """Devices to leave out, such as the system disk `sda`; `oss7:*` leaves out a server."""
    step_length: Duration | None = None
    """The time over which throughput is averaged. By default the longest of the servers' usual
    intervals."""
    peak: Rate | None = None
    """The throughput that idleness is judged against. By default the highest that was recorded."""
    idle_share: Annotated[float, Field(gt=0, lt=1)] = 0.05
    """Below this share of the peak, the devices are idle."""
    least_servers: Annotated[float, Field(gt=0, le=1)] = 1.0
    """The share of the servers that must have been recorded for a step to count. Below 1, the
    missing ones are taken to move nothing."""
