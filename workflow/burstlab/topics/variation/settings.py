"""The config's `analysis.components`."""

from pydantic import Field

from burstlab.config.fields import Section, Texts


class Components(Section):
    """Verdicts on nodes, targets and servers."""

    classes: dict[str, Texts] = Field(default={})
    """For each class of hardware, its targets or nodes: names, patterns such as `gpu*`, host lists
    such as `n[1-64]`, or OSTs such as `0-47`. Only peers of one class are compared. A target that
    is in none goes by its pool."""
