"""Commands that start with the libraries imported already, which is half the time of a small one.

A server imports them. Where it, or a command below it, would start `python -P -m burstlab...`, the
new process runs that module in place of a new interpreter. So the processes, their groups, streams
and exit codes are the usual ones. Batch jobs and ranks start afresh.
"""

import atexit
import functools
import gc
import importlib
import io
import os
import pickle
import re
import runpy
import shlex
import signal
import subprocess
import sys
import tempfile
import threading
import time
import traceback

LIBRARIES = (
    *("snakemake.cli", "snakemake.report.html_reporter", "snakemake.scheduling.milp"),
    *("snakemake.executors.local", "snakemake.executors.dryrun", "snakemake.executors.touch"),
    *("smart_open", "pydantic.main", "pydantic.types", "pydantic.plugin._loader", "jinja2", "ssl"),
    *("h5py", "pandas", "scipy.stats", "scipy.sparse.csgraph", "pandas.io.formats.csvs"),
    *("matplotlib.figure", "matplotlib.backends.backend_agg", "matplotlib.backends.backend_pdf"),
    *(
        "typer",
        "rich.console",
        "rich.progress",
        "rich.table",
        "ruamel.yaml",
        "ClusterShell.NodeSet",
    ),
)
OURS = ("burstlab.design.creation", "burstlab.ledger.scan", "burstlab.launch.probe")
"""The config's model and what else every command needs. None reads the environment on import."""
_unused = []
"""Copies of those modules that no code has run in: for a command, its Snakemake, and a step."""
READ_AT_START = ("PYTHON", "LD_", "LC_", "LANG", "HOME", "XDG_", "MPL", "OPENBLAS", "HDF5_")
"""Variables that the interpreter or a library reads only once. PYTHONPATH is looked after."""
BLANK_FIGURES = {"TESTS_BLANK_FIGURES": "1"}
"""In such an environment figures are drawn, but saved by a double that renders nothing."""
_PYTHON = [sys.executable, "-P", "-m"]
_COMMANDS = ("burstlab", "burstlab.engine.driver", "snakemake")
_MEASURING_STEP = re.compile(
    r"set -euo pipefail; +(.* burstlab.engine.step \S+ launch\..*) 2> (.*)"
)
"""A rule's shell line. It is only one command, so the shell would have become that."""
_left_behind = []


def _search_path(environment):
    return [folder for folder in environment.get("PYTHONPATH", "").split(os.pathsep) if folder]


def _take_ours():
    ours = [name for name in sys.modules if name.partition(".")[0] == "burstlab"]
    return {name: sys.modules.pop(name) for name in ours}


def _start_anew(environment, descriptors):
    """Undo what a new interpreter would not inherit."""
    gc.freeze()  # No object of the parent's may close a descriptor here.
    gc.enable()
    atexit._clear()
    signal.set_wakeup_fd(-1)
    for number in signal.valid_signals():
        if callable(signal.getsignal(number)):
            is_interrupt = number == signal.SIGINT
            signal.signal(number, signal.default_int_handler if is_interrupt else signal.SIG_DFL)
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_IGN)
    kept = sorted({2, *descriptors})
    for below, above in zip(kept, [*kept[1:], os.sysconf("SC_OPEN_MAX")], strict=True):
        os.closerange(below + 1, above)
    for number, name in enumerate(("stdin", "stdout", "stderr")):
        old, file = getattr(sys, name), io.FileIO(number, "w" if number else "r", closefd=False)
        buffer = io.BufferedWriter(file) if number else io.BufferedReader(file)
        at_once = old.line_buffering or old.write_through
        setattr(sys, name, io.TextIOWrapper(buffer, old.encoding, old.errors, None, at_once))
        _left_behind.append(old)

    sys.path[: len(_search_path(os.environ))] = _search_path(environment)
    os.environ.clear()
    os.environ.update(environment)
    time.tzset()
    tempfile.tempdir = None
    _left_behind.append(_take_ours())
    if _unused and not _search_path(environment):  # That may lead to another burstlab.
        sys.modules.update(_unused.pop())


def _save_blank(figure, png, pdf, *_):
    for path in (png, pdf):
        path.parent.mkdir(parents=True, exist_ok=True)
        type(figure)(figsize=(0.1, 0.1)).savefig(path)


def _run_module(words, environment, descriptors, log=None):
    code = 0
    try:
        if log:
            os.dup2(os.open(log, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o666), 2)
        _start_anew(environment, descriptors)
        if words[0].endswith("driver") and BLANK_FIGURES.items() <= environment.items():
            importlib.import_module("burstlab.plotting.canvas").save = _save_blank
        sys.argv = words
        runpy.run_module(words[0], run_name="__main__", alter_sys=True)
    except SystemExit as end:
        code = end.code or 0
        if not isinstance(code, int):
            print(code, file=sys.stderr)
            code = 1
    except BaseException:
        traceback.print_exc()
        code = 1
    try:
        atexit._run_exitfuncs()
        sys.stdout.flush()
        sys.stderr.flush()
    finally:
        os._exit(code)


class _Popen(subprocess.Popen):
    def __init__(self, args, *more, **options):
        words, log = args if isinstance(args, list) else [], []
        if step := isinstance(args, str) and _MEASURING_STEP.fullmatch(args):
            words, log = map(shlex.split, step.groups())
        if words[:3] == _PYTHON and (step or words[3] in _COMMANDS):
            sys.stdout.flush()
            environment = dict(options.get("env") or os.environ)
            descriptors = options.get("pass_fds", ())
            options["preexec_fn"] = lambda: _run_module(words[3:], environment, descriptors, *log)
        super().__init__(args, *more, **options)


def _run(command, log=None, **options):
    if not log:
        return subprocess.run(command, **options)
    with log.open("a") as file:
        return subprocess.run(command, stdout=file, stderr=file, **options)


def _serve(requests, answers):
    gc.disable()
    subprocess.Popen = _Popen
    for name in LIBRARIES:
        importlib.import_module(name)
    sys.modules["snakemake.cli"].get_argument_parser()  # It imports the plugins.
    for _ in range(3):
        for name in OURS:
            importlib.import_module(name)
        _unused.append(_take_ours())
    while requests.peek(1):
        command, options = pickle.load(requests)
        try:
            answer = _run(command, **options)
        except (OSError, subprocess.SubprocessError) as error:
            answer = error
        pickle.dump(answer, answers)
        answers.flush()


def _read_at_start(environment):
    names = (name for name in environment if name.startswith(READ_AT_START))
    return {name: environment[name] for name in names if name != "PYTHONPATH"}


_ENVIRONMENT = dict(os.environ)


class Server:
    def __init__(self, prefix=()):
        """`prefix` is the start of a command that runs another somewhere else."""
        self._prefix, self._in_use = list(prefix), threading.Lock()

    @functools.cached_property
    def _pipes(self):
        (their_requests, requests), (answers, their_answers) = os.pipe(), os.pipe()
        theirs = their_requests, their_answers
        command = [*self._prefix, sys.executable, "-P", __file__, *map(str, theirs)]
        options = {"cwd": "/", "env": _ENVIRONMENT, "stdin": subprocess.DEVNULL}
        process = subprocess.Popen(command, pass_fds=theirs, **options)
        for descriptor in theirs:
            os.close(descriptor)
        atexit.register(lambda: (process.terminate(), process.wait()))
        return os.fdopen(requests, "wb"), os.fdopen(answers, "rb")

    def run(self, command, **options):
        """Like `subprocess.run`, which it is wherever the server would make a difference. `log` is
        a file for both outputs."""
        environment = dict(options.get("env") or os.environ)
        if (
            options.keys() - {"capture_output", "text", "timeout", "cwd", "env", "input", "log"}
            or _read_at_start(environment) != _read_at_start(_ENVIRONMENT)
            or not self._in_use.acquire(blocking=False)
        ):
            return _run([*self._prefix, *command], **options)
        requests, answers = self._pipes
        folder = os.path.abspath(options.get("cwd") or ".")  # noqa: PTH100
        pickle.dump((command, options | {"env": environment, "cwd": folder}), requests)
        requests.flush()
        answer = pickle.load(answers)
        self._in_use.release()  # Not after an interruption, since that answer is still to come.
        if isinstance(answer, Exception):
            raise answer
        return answer


run = Server().run

if __name__ == "__main__":
    _serve(os.fdopen(int(sys.argv[1]), "rb"), os.fdopen(int(sys.argv[2]), "wb"))
