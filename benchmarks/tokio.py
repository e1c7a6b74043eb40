"""The CPU time of loading, correlation and transients on the TOKIO year, and the reference table.

`tokio.py [FOLDER]`, where FOLDER has the authors' three summary files.
"""

import json
import sys
import tempfile
import time
from pathlib import Path
from unittest import mock

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))

from trials import libraries_s

STAGES = {
    "history.observations": "Loading",
    "history.trends": "Correlation and transients, for five choices of windows",
    "history.shifts": "Change points",
}
DATA = Path(__file__).resolve().parents[2] / "shared" / "public" / "tokio-year"


def analyse(study: Path, data: Path) -> dict[str, float]:
    """Return the seconds of CPU that each stage takes, with its imports but without Snakemake."""
    began = time.process_time()
    from burstlab.topics.history.filing import import_histories
    from burstlab.topics.history.tokio import read_tokio, summary_files

    seconds = {"Importing the libraries": time.process_time() - began}
    began = time.process_time()
    sources = [read_tokio(path, print) for path in summary_files([data])]
    import_histories(study, sources, preset="tokio-year")
    seconds["Loading"] = time.process_time() - began
    from support import workflow

    def timed(arguments: list[str], call=workflow.call) -> None:
        began, recipe = time.process_time(), Path(arguments[1])
        call(arguments)
        if recipe.is_file() and (stage := STAGES.get(json.loads(recipe.read_text())["step"])):
            seconds[stage] = seconds.get(stage, 0) + time.process_time() - began

    with mock.patch.object(workflow, "call", timed):
        workflow.run_rules(study, "trends", "changes")
    return seconds


def reference_values(study: Path) -> dict[str, object]:
    """The rows of the table in docs/benchmarks.md, from a study's saved tables."""
    from burstlab.base.units import GIB
    from support.workflow import table_of

    names = "observations regions anomalies correlations correlations_overall changes events"
    observations, regions, anomalies, correlations, overall, changes, events = (
        table_of(study, name) for name in names.split()
    )
    per_probe, pooled = regions.query("probe != 'all'"), regions.query("probe == 'all'")
    flagged, significant = anomalies.dropna(subset="attributes"), correlations.query("significant")
    mira = "system == 'mira-fs1'"
    bandwidth = f"{mira} and attribute == 'coverage_bandwidth'"
    strong, year = significant.query(bandwidth), overall.query(bandwidth).iloc[0]
    november = strong[strong["start"].str.startswith("2017-11-09")].iloc[0]
    means = observations.query("system == 'cscratch'").groupby("probe")["bytes_per_s"].mean() / GIB
    hacc = ["hacc_io_write_fpp_write", "hacc_io_read_fpp_read"]
    cori = changes.query("system == 'cscratch'")
    edison = "system.str.startswith('scratch') and probe == 'ior_shared_read'"

    def counts(system: str) -> tuple[int, ...]:
        tables = (
            observations,
            pooled.query("observations >= 3"),
            significant.drop_duplicates(["system", "start"]),
        )
        return tuple(int((table["system"] == system).sum()) for table in tables)

    return {
        "observations": len(observations),
        "regions, anomalies, flagged": (len(per_probe), len(anomalies), len(flagged)),
        "Mira: observations, regions, significant": counts("mira-fs1"),
        "Mira: their R": f"{strong['r'].min():.5f} to {strong['r'].max():.5f}",
        "Mira, November": f"to {november.end[:10]}: {november.r:.5f}, {november.p_value:.3e}",
        "Mira, whole year": f"{year['r']:.5f}, {year['p_value']:.3e}, {year['n']}",
        "Mira: regions, anomalies, flagged": tuple(
            len(table.query(mira)) for table in (per_probe, anomalies, flagged)
        ),
        "Cori: observations, regions, significant": counts("cscratch"),
        "Cori HACC: mean write, read": tuple(round(float(means[probe]), 1) for probe in hacc),
        "Edison: IOR's shared reads fell": list(changes.query(edison)["start"].str[:10]),
        "shifts, events, the most in one": (len(changes), len(events), int(events["shifts"].max())),
        "Cori HACC: shifts of writes, reads": [
            list(cori.loc[cori["probe"] == probe, "start"].str[:10]) for probe in hacc
        ],
    }


if __name__ == "__main__":
    folder = Path(sys.argv[1]) if sys.argv[1:] else DATA
    if not folder.exists():
        sys.exit(f"there is no {folder}; name the folder that has the TOKIO year's summary files")
    with tempfile.TemporaryDirectory() as scratch:
        stages = analyse(Path(scratch), folder)
        for name, value in reference_values(Path(scratch)).items():
            print(f"{name}: {value}")
    unit_s = libraries_s()
    for stage, seconds in stages.items():
        print(
            f"{stage}: {seconds / unit_s:.2f} (one trial) times the libraries, or {seconds:.1f} s"
        )
