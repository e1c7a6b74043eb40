"""Judge what stragglers cost."""

from burstlab.analysis.stragglers import finding, straggler_costs
from burstlab.store.findings import write_finding
from burstlab.store.tables import read_table, write_table


def run(practical_size: float) -> None:
    instances = read_table("instances")
    table = straggler_costs(instances)
    write_table("stragglers", table)
    write_finding("stragglers", vars(finding(table, instances, practical_size)))
