"""TEST DOUBLE of OpenPBS: `qsub`, `qstat`, `qdel` and `pbs_tmrsh`, answering as 23.06 was seen to.

Answers are the captured ones in data/pbs, with the job's id and name put in. Jobs really run, in
the background. `$PBS_DOUBLE` is the folder of its state, in which a file `no-history` turns job
history off, and a file `hold` keeps jobs queued.
"""

import getopt
import json
import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

DATA = Path(__file__).parents[1] / "data" / "pbs"
PROGRAMS = ("qsub", "qstat", "qdel", "pbs_tmrsh")
FINISHED = ("finished_ok", "failed", "walltime", "deleted_running", "deleted_queued")


def install(folder):
    """The variables under which the double is the PBS on PATH."""
    (folder / "bin").mkdir(parents=True)
    for name in PROGRAMS:
        (folder / "bin" / name).write_text(
            f'#!/bin/sh\nexec {sys.executable} {__file__} {name} "$@"\n'
        )
        (folder / "bin" / name).chmod(0o755)
    return {"PBS_DOUBLE": str(folder), "PATH": f"{folder / 'bin'}:{os.environ['PATH']}"}


def captured(case):
    """The exit code, output and errors of a captured command."""
    (code,) = re.findall(rf"^{re.escape(case)}\trc=(\d+)", (DATA / "INDEX.tsv").read_text(), re.M)
    paths = (DATA / f"{case}.out", DATA / f"{case}.err")
    return int(code), *(path.read_text() if path.exists() else "" for path in paths)


def _answer(case, job=None):
    code, output, errors = captured(case)
    if job:
        output = re.sub(r"Job Id: .*", f"Job Id: {job.name}", output)
        output = re.sub(r"Job_Name = .*", f"Job_Name = {_options(job)['-N']}", output)
        # The captured job was kept in the queue by asking for too much. Ours only wait.
        output = re.sub(r" *comment = Can Never Run.*\n", "", output)
    print(output, end="")
    print(errors, end="", file=sys.stderr)
    sys.exit(code)


def _folder():
    return Path(os.environ["PBS_DOUBLE"])


def _options(job):
    options, (script,) = getopt.getopt(json.loads((job / "words").read_text()), "N:Vr:j:o:A:q:a:l:")
    return dict(value.split("=", 1) if key == "-l" else (key, value) for key, value in options) | {
        "script": script
    }


def _set(job, state):
    (job / "next").write_text(state)
    (job / "next").replace(job / "state")


def qsub(*words):
    if "nope" in words:
        _answer("qsub_bad_queue")
    job = _folder() / f"{len(list(_folder().glob('*.pbshead'))) + 1}.pbshead"
    job.mkdir()
    (job / "words").write_text(json.dumps(words))
    _set(job, "queued")
    quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
    subprocess.Popen([sys.executable, __file__, "_execute", job], start_new_session=True, **quiet)
    print(job.name)


def _execute(job):
    job, options = Path(job), _options(Path(job))
    start = time.mktime(time.strptime(options["-a"], "%Y%m%d%H%M.%S")) if "-a" in options else 0
    while ((_folder() / "hold").exists() or time.time() < start) and not (job / "deleted").exists():
        time.sleep(0.1)
    if (job / "deleted").exists():
        return _set(job, "deleted_queued")
    nodes, ranks = re.match(r"(\d+):ncpus=\d+:mpiprocs=(\d+)", options["select"]).groups()
    (job / "nodes").write_text("".join(f"pbsn{n + 1}\n" * int(ranks) for n in range(int(nodes))))
    inside = {
        "PBS_JOBID": job.name,
        "PBS_NODEFILE": str(job / "nodes"),
        "PBS_O_PATH": os.environ["PATH"],
        "PATH": "/bin:/usr/bin",
    }
    script = Path(options["script"]).absolute()
    with Path(options["-o"]).open("w") as log:
        process = subprocess.Popen(
            [*script.read_text().splitlines()[0][2:].split(), script],
            env=(dict(os.environ) if "-V" in options else {"HOME": str(job)}) | inside,
            cwd="/",
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
    _set(job, "running")
    while process.poll() is None and not (job / "deleted").exists():
        time.sleep(0.1)
    if process.returncode is None:
        os.killpg(process.pid, signal.SIGTERM)
        process.wait()
        return _set(job, "deleted_running")
    return _set(job, "failed" if process.returncode else "finished_ok")


def qstat(*words):
    job, history = _folder() / words[-1], not (_folder() / "no-history").exists()
    if "-x" in words and not history:
        _answer("history_disabled.full")
    if not job.exists():
        _answer("unknown.full")
    state = (job / "state").read_text()
    if state in FINISHED and "-x" not in words:
        _answer("finished_no_x" if history else "history_disabled_no_x")
    _answer(f"{state}.full", job)


def qdel(job_id):
    job = _folder() / job_id
    if not job.exists():
        _answer("qdel_unknown")
    if (job / "state").read_text() in FINISHED:
        _answer("qdel_finished")
    (job / "deleted").touch()


def pbs_tmrsh(host, *command):
    """The "node" is a namespace with that host name."""
    rename = ["sh", "-c", 'hostname "$0" && exec "$@"', host]
    os.execvp("unshare", ["unshare", "--uts", *rename, *command])


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
