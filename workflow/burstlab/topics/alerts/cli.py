"""`monitoring`."""

from pathlib import Path
from typing import Annotated

import typer

from burstlab.base.errors import UserError
from burstlab.base.project import ROOT
from burstlab.base.publish import write_if_changed
from burstlab.base.terminal import out

RULES = ROOT / "resources/monitoring/burstlab-alerts.yml"
DASHBOARD = ROOT / "resources/monitoring/burstlab-dashboard.json"

app = typer.Typer()


@app.command()
def monitoring(
    folder: Annotated[Path, typer.Argument(metavar="FOLDER", help="It is created if need be.")],
) -> None:
    """Write Prometheus alert rules and a Grafana dashboard for results/metrics.prom."""
    if folder.exists() and not folder.is_dir():
        raise UserError(f"{folder} is a file; name a folder")
    for source in (RULES, DASHBOARD):
        if (copy := folder / source.name).exists() and copy.read_bytes() != source.read_bytes():
            raise UserError(
                f"{copy} differs, and may hold your edits; move it, or name a new folder"
            )
    rules, dashboard = (
        write_if_changed(folder / source.name, source.read_text()) for source in (RULES, DASHBOARD)
    )
    out.print(f"Wrote {rules}: list it under `rule_files` in Prometheus's config.")
    out.print(f"Wrote {dashboard}: import it into Grafana.")
