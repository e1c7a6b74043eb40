"""Steps with large inputs take turns, under the real Snakemake, however many cores there are."""

import sys

from support import preloaded

SNAKEFILE = """
from burstlab.engine.memory import share_memory

rule all:
    input: expand("{n}.done", n=range(3))

rule large:
    output: "large"
    shell: "truncate -s 900M {output}"

rule step:
    input: "large"
    output: "{n}.done"
    shell: "mkdir alone; sleep 0.3; rmdir alone; echo {resources.working_mb} > {output}"

share_memory(workflow, workflow.rules)
"""


def claims(folder, *options):
    (folder / "Snakefile").write_text(SNAKEFILE)
    command = [sys.executable, "-P", "-m", "snakemake", "--scheduler", "greedy", *options]
    done = preloaded.run(command, cwd=folder, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    return [int(path.read_text()) for path in folder.glob("*.done")]


def test_a_step_that_needs_more_than_there_is_runs_alone(tmp_path):
    assert claims(tmp_path, "--cores", "8") == [1600] * 3


def test_the_user_may_allow_more(tmp_path):
    assert claims(tmp_path, "--cores", "8", "--resources", "working_mb=3000") == [1900] * 3
