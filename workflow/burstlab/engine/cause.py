"""Why Snakemake failed, in one line from its log."""

import contextlib
import re
import signal
from pathlib import Path

from burstlab.base.commands import telling_line, without_colours

_EXCEPTION = re.compile(
    r"^[\w.]*(?:Error|Exception|Exit)\b(?! in (?:rule|group) \S+:$).*"
    r"(?:\n(?!Traceback|  File|\[).*\S.*){0,3}",
    re.MULTILINE,
)
_FAILED_RULE = re.compile(r"^Error in rule (\S+):\n((?: .*\n)*)", re.MULTILINE)
_ITS_LOG = re.compile(r"^ +log: (.+?) \(check", re.MULTILINE)
_EXIT_STATUS = re.compile(r"(?:returned non-zero exit status \d+|died with <Signals\.\w+)")


def _of_rule(study: Path, log: str, failed: re.Match[str]) -> str:
    words = ""
    if own := _ITS_LOG.search(failed[2]):
        with contextlib.suppress(OSError):
            words = (study / own[1]).read_text(errors="replace").strip()
    if words:
        return f"rule {failed[1]}: {telling_line(words.splitlines()[-1])}"
    # What a rule without a log prints comes just before Snakemake's own complaint.
    before = re.split(r"^RuleException|^\[.*\]\nError in rule", log, maxsplit=1, flags=re.M)[0]
    last = before.rstrip().rpartition("\n")[2]
    printed = "" if re.match(r" |\[|Select jobs|Execute \d|.*steps \(|Finished", last) else last
    status = _EXIT_STATUS.search(log)
    said = [printed[:300], status[0].replace("<Signals.", "") if status else ""]
    return f"rule {failed[1]}: {'; '.join(filter(None, said)) or _last_exception(log)}"


def _last_exception(log: str) -> str:
    raised = [text for text in _EXCEPTION.findall(log) if "At least one job did not" not in text]
    return " ".join(raised[-1].split())[:400] if raised else telling_line(log)


def cause_of(study: Path, log: str, code: int) -> str:
    if code < 0:
        memory = ", as a login node's limits may do" if code == -signal.SIGKILL else ""
        return f"it was ended by signal {-code} ({signal.strsignal(-code)}){memory}"
    log = without_colours(log)
    failed = _FAILED_RULE.search(log)
    return _of_rule(study, log, failed) if failed else _last_exception(log)
