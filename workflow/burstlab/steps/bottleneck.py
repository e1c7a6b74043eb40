"""Judge which stage limits writes."""

from burstlab.analysis.bottleneck import finding
from burstlab.analysis.outliers import reading
from burstlab.analysis.stages import compare_stages
from burstlab.store.findings import write_finding
from burstlab.store.tables import read_table, write_table


def run(practical_size: float) -> None:
    instances = read_table("instances")
    stages = compare_stages(instances, practical_size)
    write_table("bottleneck", stages)
    outlier_note = reading(read_table("outliers"), instances)
    found = finding(stages, read_table("plateaus"), read_table("peak"), instances, outlier_note)
    write_finding("bottleneck", vars(found))
