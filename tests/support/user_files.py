"""Small made-up files of each kind that users import, and a way to import them."""

from pathlib import Path

from typer.testing import CliRunner

from burstlab.cli.main import app
from support.machine import DATA

PATH = Path("file.csv")
PAIRS = "experiment,run,instance,node,target,bytes,start,seconds\ne,1,0,n,t,5,{},2\n"
GOOD = {
    "pairs": PAIRS.format("2026-03-01 12:00"),
    "ior": (DATA / "ior/fpp.txt").read_text(),
    "observations": "start,mib_per_s\n2026-03-01 12:00,5\n",
    "telemetry": "time,oss_cpu\n2026-03-01 12:00,5\n",
    "iostat": (DATA / "iostat/iostat-12.6-xk.txt").read_text(),
    "topology": "node,x\nn1,1\n",
    "sacct": "JobIDRaw|NNodes\n7|1\n",
    "projects": "user,project\nu,p\n",
}


def saved(folder, content, name="file.csv"):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder / name


def run_import(*words):
    result = CliRunner().invoke(app, ["import", *map(str, words)], catch_exceptions=False)
    assert result.exit_code == 0, result.output
