"""Judge which stage limits writes."""

from burstlab.results.finding_files import write_finding
from burstlab.results.tables import read_table, write_table
from burstlab.topics.limits.bottleneck import finding
from burstlab.topics.limits.outliers import reading
from burstlab.topics.limits.stages import compare_stages


def run(practical_size: float) -> None:
    instances = read_table("instances")
    stages = compare_stages(instances, practical_size)
    write_table("bottleneck", stages)
    outlier_note = reading(read_table("outliers"), instances)
    found = finding(stages, read_table("plateaus"), read_table("peak"), instances, outlier_note)
    write_finding("bottleneck", vars(found))
