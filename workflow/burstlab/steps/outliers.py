"""Count low outliers by client count."""

from burstlab.analysis.outliers import low_outliers
from burstlab.store.tables import read_table, write_table


def run(fence: float) -> None:
    write_table(
        "outliers", low_outliers(read_table("instances", experiments=["target_saturation"]), fence)
    )
