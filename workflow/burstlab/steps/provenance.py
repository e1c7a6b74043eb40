"""Gather what the runs were measured with."""

from importlib.metadata import version
from pathlib import Path

from burstlab import __version__
from burstlab.bursts.provenance import gather, node_table, variety
from burstlab.formats import runfile
from burstlab.ledger.inventory import Inventory
from burstlab.results.provenance import write_provenance
from burstlab.results.tables import write_table

_LIBRARIES = ("snakemake", "numpy", "pandas", "scipy", "h5py", "matplotlib")


def run(campaign: str, designs: dict[str, str], imports: str) -> None:
    attempts = Inventory.load(Path.cwd()).attempts_of(campaign, designs, imports)
    document = gather((it, runfile.read(Path(it.path), columns={}).provenance) for it in attempts)
    nodes = node_table(document)
    facts = variety(nodes)
    summary = {
        "campaign": campaign,
        "mixed": [fact for fact, values in facts.items() if len(values) > 1],
        "facts": facts,
        "analysed_with": {"burstlab": __version__, **{name: version(name) for name in _LIBRARIES}},
    }
    write_table("provenance", nodes)
    write_provenance(summary | document)
