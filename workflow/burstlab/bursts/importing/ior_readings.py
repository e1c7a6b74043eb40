"""Runs that an earlier release read from IOR's output, with less of what it says.

They lack the layout and the path, and may have the wrong syncing, nodes or bytes. The output itself
is not kept, so only importing it again can correct them.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

from burstlab.base.units import some_of

READING = "2"
"""In the provenance of a run. Raise it when the same output would give other rows."""


def outdated_source(provenance: Mapping[str, Any]) -> dict[str, str] | None:
    """Return the file that a run came from, if that would be read otherwise now."""
    for source in provenance.get("imported", [])[:1]:
        is_text_or_json = source.get("tool", "").startswith("IOR") and source.get("command")
        if is_text_or_json and source.get("reading") != READING:
            return dict(source)
    return None


def requests_to_import_again(runs: Iterable[Mapping[str, Any]]) -> dict[str, str]:
    """Return a request for each experiment with such runs. `runs` are as in provenance.json."""
    files: dict[str, dict[str, None]] = defaultdict(dict)
    for run in runs:
        if source := outdated_source(run):
            files[run["experiment"]][source["file"]] = None
    options = {name: "" if name == "ior" else f" --experiment {name}" for name in files}
    return {
        experiment: f"Give {some_of(list(names))} to `burstlab import ior{options[experiment]}` "
        "again, which replaces their runs: an earlier release left out their layout and path, and "
        "may have misread their syncing, nodes or bytes. If a file is refused now, as a dry run "
        "is, its runs are no measurements: take them out with `burstlab withdraw STUDY FILE`"
        for experiment, names in files.items()
    }
