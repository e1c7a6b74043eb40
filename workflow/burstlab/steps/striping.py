"""Judge whether striping helps."""

from burstlab.analysis.striping import finding, striping_gains
from burstlab.store.findings import write_finding
from burstlab.store.tables import read_table, write_table


def run(practical_size: float) -> None:
    instances = read_table("instances", experiments=["striping", "fan_out"])
    table = striping_gains(instances, practical_size)
    write_table("striping", table)
    write_finding("striping", vars(finding(table, instances, practical_size)))
