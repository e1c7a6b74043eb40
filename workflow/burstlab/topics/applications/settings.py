"""The config's `analysis.advice`."""

from burstlab.config.fields import Duration, Section, Size


class Advice(Section):
    """The application that the report's burst model is worked out for."""

    compute: Duration = 60.0
    """Its computing between two outputs."""
    buffer: Size | None = None
    """What a node can hold for writing later; by default a whole burst."""
