"""Hold kernels and applications against what the probes predict."""

import pandas as pd

from burstlab.results.finding_files import write_finding
from burstlab.results.provenance import read_provenance
from burstlab.results.tables import read_table, write_table
from burstlab.topics.applications.applications import INSTANCE_COLUMNS, cases_of, finding, verify
from burstlab.topics.applications.behaviours import carry_over


def _shares_in_calls() -> dict[str, float]:
    runs = read_provenance()["runs"]
    shares = [(it["experiment"], it["share_in_calls"]) for it in runs if "share_in_calls" in it]
    return dict(pd.DataFrame(shares, columns=["name", "share"]).groupby("name")["share"].median())


def run(practical_size: float) -> None:
    cases = cases_of(read_table("instances", INSTANCE_COLUMNS))
    table = verify(cases, practical_size)
    write_table("applications", table)
    placement = read_table("application_locality"), read_table("locality")
    write_table("behaviours", carry_over(cases, *placement, practical_size))
    write_finding("applications", vars(finding(table, _shares_in_calls() if cases else {})))
