"""Judge whether a shared file is slower."""

from burstlab.analysis.write_sharing import finding, sharing_costs
from burstlab.store.findings import write_finding
from burstlab.store.tables import read_table, write_table


def run(practical_size: float) -> None:
    instances = read_table("instances", experiments=["write_sharing"])
    table = sharing_costs(instances, practical_size)
    write_table("write_sharing", table)
    write_finding("write_sharing", vars(finding(table, instances, practical_size)))
