"""The config's `analysis.outliers`."""

from typing import Annotated

from pydantic import Field

from burstlab.config.fields import Section


class Outliers(Section):
    """Instances far below their equivalents."""

    fence: Annotated[float, Field(gt=0)] = 1.5
    """A low outlier lies this many interquartile ranges below the lower quartile."""
