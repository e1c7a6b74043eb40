"""Judge whether striping helps."""

from burstlab.results.finding_files import write_finding
from burstlab.results.tables import read_table, write_table
from burstlab.topics.limits.striping import finding, striping_gains


def run(practical_size: float) -> None:
    instances = read_table("instances", experiments=["striping", "fan_out"])
    table = striping_gains(instances, practical_size)
    write_table("striping", table)
    write_finding("striping", vars(finding(table, instances, practical_size)))
