"""Count low outliers by client count."""

from burstlab.results.tables import read_table, write_table
from burstlab.topics.limits.outliers import low_outliers


def run(fence: float) -> None:
    write_table(
        "outliers", low_outliers(read_table("instances", experiments=["target_saturation"]), fence)
    )
