"""Running the site's `filesystem.job_stats_command`, and keeping what it prints."""

import contextlib
import os
import shlex
import signal
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from burstlab.base.commands import telling_line
from burstlab.base.errors import UserError, as_user_error
from burstlab.base.textfiles.text import MOST_BYTES, decode
from burstlab.base.units import KIB, format_size
from burstlab.config.filesystem import check_command
from burstlab.design.study import Study
from burstlab.formats.masking import JOB_STATS_COMMAND, MASK, Secrets
from burstlab.machine.filesystems.mounts import mount_above
from burstlab.telemetry.job_archive import JobArchive
from burstlab.telemetry.job_rates import SLACK_S
from burstlab.telemetry.readers import job_stats
from burstlab.telemetry.readers.reading import Reading
from burstlab.telemetry.snapshots import Snapshots

TIME_LIMIT_S = 30.0
_KEY = f"`filesystem.{JOB_STATS_COMMAND}`"
_MOST_PRINTED_BYTES = 8 * MOST_BYTES
_POLL_S = 0.2


@dataclass(frozen=True)
class _Printed:
    content: bytes
    failure: str
    cut_off: bool
    """Whether it was stopped while it was still printing."""


def _wait(process: subprocess.Popen[bytes], output: IO[bytes], limit_s: float) -> str:
    """Return why the command had to be stopped, if it had."""
    deadline = time.monotonic() + limit_s
    try:
        while (left_s := deadline - time.monotonic()) > 0:
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(min(left_s, _POLL_S))
                return ""
            if os.fstat(output.fileno()).st_size > _MOST_PRINTED_BYTES:
                return f"printed more than {format_size(_MOST_PRINTED_BYTES)}"
        return f"did not finish in {limit_s:g} s"
    finally:
        if process.poll() is None:  # With the ssh that it started for each server.
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(1)


def _run(words: list[str], folder: Path, limit_s: float) -> _Printed:
    # Into files: a pipe would stay open for as long as any process that the command left behind.
    with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
        process = subprocess.Popen(
            words,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=errors,
            cwd=folder,
            start_new_session=True,
        )
        failure = _wait(process, output, limit_s)
        quiet_s = time.time() - os.fstat(output.fileno()).st_mtime
        cut_off = bool(failure) and quiet_s < min(limit_s / 2, SLACK_S)
        output.seek(0)
        content = b"".join(job_stats.without_zeros(output))
        if not failure and process.returncode:
            errors.seek(0)
            said = errors.read(64 * KIB).decode(errors="replace")
            failure = f"ended with status {process.returncode}: {telling_line(said)}"
    return _Printed(content, failure, cut_off)


def _of_study(study: Study, every: list[Snapshots], kept_name: str) -> Snapshots:
    """Choose the study's file system: by its mount, or else as it was before."""
    settings = study.config.filesystem
    path = Path(os.path.normpath(study.folder / Path(settings.path or "").expanduser()))
    _, mount = mount_above(path)  # Unresolved, since the file system may be hung.
    mounted = mount.source.rpartition(":/")[2].split("/")[0] if mount.type == "lustre" else ""
    by_name = {snapshots.filesystem: snapshots for snapshots in every}
    wanted = kept_name or (mounted if settings.path else "")
    if chosen := by_name.get(
        wanted or (every[0].filesystem if len(every) == 1 else settings.system)
    ):
        return chosen
    which = f"and none of {wanted}" if wanted else "and the study's is not known"
    fix = f"ask for `obdfilter.{wanted or 'NAME'}-*.job_stats`"
    raise UserError(f"{_KEY} prints job_stats of {', '.join(by_name)}, {which}; {fix}")


def snapshot(study: Path, command: str, time_limit_s: float = TIME_LIMIT_S) -> None:
    """Run the command in the study's folder, and keep its job_stats as imported telemetry.

    Raises UserError if it fails. What the other servers gave is kept even then: one that hangs is
    why someone is asking. Analysis must never call this.
    """
    opened = Study.open(study)
    with as_user_error(_KEY):
        program, *arguments = shlex.split(check_command(command))
    if MASK in command:
        raise UserError(f"{_KEY} has {MASK}, as in a packed config; write the real words there")
    begun, notes = time.time(), list[str]()
    try:
        printed = _run([os.path.expanduser(program), *arguments], study, time_limit_s)  # noqa: PTH111
        reading = Reading(Path(f"the output of {_KEY}"), None, None, notes.append)
        text = f"BEGIN {begun:.3f}\n{decode(reading.path, printed.content)}"
        every = job_stats.read(reading, text, time.time() - begun + SLACK_S, printed.cut_off)
        if every:
            system = opened.config.filesystem.system
            archive = JobArchive(study, opened.filed(system), notes.append, opened.joined_names)
            archive.add(_of_study(opened, every, archive.filesystem))
    except OSError as error:
        raise UserError(f"{_KEY}: {error.filename or program}: {error.strerror}") from None
    if printed.failure:
        failure = Secrets.of({JOB_STATS_COMMAND: command}).text(printed.failure)
        kept = "; the job_stats that it printed are kept" if every else ""
        raise UserError(f"{_KEY} {failure}{kept}")
    if not every:
        fix = "it should run `lctl get_param obdfilter.*.job_stats` on the servers, without -n"
        raise UserError(f"{_KEY} printed no job_stats that name a target; {fix}")
