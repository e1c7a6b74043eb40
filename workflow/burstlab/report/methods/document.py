"""The step that writes `methods.md`. It opens no run file."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from burstlab.base.publish import replacing
from burstlab.base.units import counted, listed
from burstlab.bursts.facts import FACTS
from burstlab.formats.plan import SYNTHETIC
from burstlab.report.methods import imported, measured
from burstlab.report.methods.analysed import analysis
from burstlab.report.methods.evidence import Evidence, markdown_table
from burstlab.report.methods.excluded import exclusions
from burstlab.report.methods.references import TRUONG, cited_in
from burstlab.results.pseudonyms import Names

_DATA = (
    *(measured.own_runs, measured.imported_runs, measured.workloads, measured.triages),
    *(imported.observations, imported.telemetry, imported.darshan, imported.iostat),
    imported.censuses,
)
_NOT_FOR_A_PAPER = {"mount_source", "mount_options", "seed"}
_UNKNOWN = {"", "unknown", "not Lustre", SYNTHETIC}
_MOST_VALUES, _COMMIT_DIGITS = 5, 12
_LIBRARIES = {
    "numpy": "NumPy",
    "scipy": "SciPy",
    "matplotlib": "Matplotlib",
    "snakemake": "Snakemake",
}
_SYNTHETIC = (
    "**SYNTHETIC DATA. What follows describes data that was made up, wholly or in part. It is no "
    "measurement of any file system.**"
)


def _facts(study: Evidence) -> Iterator[list[str]]:
    for fact, values in study.provenance["facts"].items():
        if fact in _NOT_FOR_A_PAPER or {own["value"] for own in values} <= _UNKNOWN:
            continue
        cells = [
            study.plain(own["value"][: _COMMIT_DIGITS if fact == "commit" else None] or "none")
            + (f" ({counted(own['jobs'], 'job')})" if len(values) > 1 else "")
            for own in values[:_MOST_VALUES]
        ]
        more = [f"and {len(values) - _MOST_VALUES:,} more"] if len(values) > _MOST_VALUES else []
        yield [FACTS[fact], "; ".join([*cells, *more])]


def _software(study: Evidence, libraries: dict[str, str]) -> Iterator[str]:
    if rows := list(_facts(study)):
        yield "Each job recorded what its nodes were running:"
        yield markdown_table(["Measured with", "Version or value"], rows)
    versions = study.provenance["analysed_with"] | libraries
    own, commit = versions.pop("burstlab"), versions.pop("commit")[:_COMMIT_DIGITS]
    others = [f"{_LIBRARIES.get(name, name)} {version}" for name, version in versions.items()]
    of_commit = f" (commit {commit})" if commit not in _UNKNOWN else ""
    yield f"The analysis used burstlab {own}{of_commit}, with {listed(others)}."


def _is_made_up(study: Evidence) -> bool:
    """A study that is not marked as synthetic may still hold such runs."""
    names = study.table("histories", "system")["system"].astype("str")
    made_up = (study.instances["backend"] == SYNTHETIC).any()
    return bool(made_up or names.str.startswith("SYNTHETIC").any())


def methods_text(study: Evidence, synthetic: bool, ruptures: str) -> str:
    data = [paragraph for write in _DATA for paragraph in write(study)]
    methods = list(filter(None, analysis(study)))
    left_out = "\n".join(f"- {line}" for line in exclusions(study))
    uses_ruptures = any(TRUONG in paragraph for paragraph in methods)
    sections = {
        "Data": data or ["No data was analysed."],
        "Analysis": methods,
        "Exclusions": [left_out or "No data was left out."],
        "Software": list(_software(study, {"ruptures": ruptures} if uses_ruptures else {})),
        "References": ["\n".join(cited_in(" ".join([*data, *methods])))],
    }
    parts = ["# Methods", _SYNTHETIC if synthetic or _is_made_up(study) else ""]
    for title, paragraphs in sections.items():
        parts += [f"## {title}", *paragraphs] if any(paragraphs) else []
    return "\n\n".join(filter(None, parts)) + "\n"


def run(
    study: Path,
    provenance: Path,
    tables: list[Path],
    document: Path,
    analysis: dict[str, Any],
    joined_names: dict[str, str],
    folder_name: str,
    synthetic: bool,
    ruptures: str,
) -> None:
    """`ruptures` is that library's version. Names are hidden whatever `report.names` says."""
    recorded, paths = json.loads(provenance.read_text()), {path.stem: path for path in tables}
    names = Names.of_study(study).knowing(recorded["configs"])
    text = methods_text(
        Evidence(paths, recorded, analysis, joined_names, names, folder_name), synthetic, ruptures
    )
    with replacing(document) as draft:
        draft.write_text(text, encoding="utf-8")
