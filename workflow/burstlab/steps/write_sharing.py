"""Judge whether a shared file is slower."""

from burstlab.results.finding_files import write_finding
from burstlab.results.tables import read_table, write_table
from burstlab.topics.limits.write_sharing import finding, sharing_costs


def run(practical_size: float) -> None:
    instances = read_table("instances", experiments=["write_sharing"])
    table = sharing_costs(instances, practical_size)
    write_table("write_sharing", table)
    write_finding("write_sharing", vars(finding(table, instances, practical_size)))
