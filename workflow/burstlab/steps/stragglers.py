"""Judge what stragglers cost."""

from burstlab.results.finding_files import write_finding
from burstlab.results.tables import read_table, write_table
from burstlab.topics.limits.stragglers import finding, straggler_costs


def run(practical_size: float) -> None:
    instances = read_table("instances")
    table = straggler_costs(instances)
    write_table("stragglers", table)
    write_finding("stragglers", vars(finding(table, instances, practical_size)))
