"""Keeping secrets out of what is stored and sent.

Of a command, a launcher or a scheduler's flags, only what is listed here as harmless is kept. Of
variables, only the names are, and of a job's set-up lines nothing.
"""

import re
import shlex
from collections.abc import Iterable, Iterator
from typing import Any

MASK = "***"
SECRETS_FILE = "secrets.json"
"""In a job's folder, and in each application's below it: the real words, until the job ends."""
JOB_STATS_COMMAND = "job_stats_command"

_PLACEHOLDER = r"\{(?:output|ranks|nodes|ranks_per_node|pbs_shell|cores|memory_mb)\}"
_COUNTED = (
    "-n|--?np|-N|-c|--?ppn|--ntasks|--nodes|--ntasks-per-node|--cpus-per-task|--depth|--gpus"
    "|--gpus-per-node|--threads-per-core|--switches"
)
_CHOSEN = (
    "--mpi|--map-by|--?bind-to|--cpu-bind|--distribution|--hint|-launcher|-launcher-exec|-C"
    "|--constraint|--partition|--qos|--time|--mem|--gres|--nodelist|--exclude"
)
_HARMLESS = re.compile(
    "--exclusive|--contiguous|--overlap|--oversubscribe|--allow-run-as-root|--label|--no-requeue"
    rf"|(?:{_COUNTED})(?:=(?:\d{{1,7}}|{_PLACEHOLDER}))?"
    rf"|(?:{_CHOSEN})(?:=(?!-)(?:[\w:,.&|+-]|{_PLACEHOLDER})+)?"
    rf"|-l(?:=?(?:ncpus|mem|place|walltime|filesystems)=(?:[\w:]|{_PLACEHOLDER})+)?"
)
"""The options of launchers and schedulers that are kept, alone or as `option=value`."""
_ASKING = re.compile(r"(?:(?:sudo|lctl|get_param|[\w.*-]+\.job_stats|-[wn])(?: +|$))+")
"""The words that are kept of a command that asks servers for job_stats."""
_BEFORE_HOSTS = {("ssh", "ssh"), ("clush", "-w"), ("pdsh", "-w")}
_MESSAGES = ("failure", "reason", "detail", "stopped_because")
_SHORTEST, _DISTINCT = 4, 8
"""A shorter value cannot be told from a text's own words. From the second length on, a value is
also found inside a longer word."""


def _options(words: list[str]) -> Iterator[str]:
    for before, word in zip(["", *words], words, strict=False):
        is_value = "=" not in before and _HARMLESS.fullmatch(f"{before}={word}")
        yield word if is_value or _HARMLESS.fullmatch(word) else MASK


def _asking(words: list[str]) -> Iterator[str]:
    """Hosts are kept too, or a server's name would be masked in every message."""
    names = [word.rpartition("/")[2] for word in words]
    program = next((name for name in names if name != "sudo"), "")
    for before, word in zip(names, words[1:], strict=False):
        is_hosts = (program, before) in _BEFORE_HOSTS and re.fullmatch(r"@?\w[\w.,\[\]-]*", word)
        yield word if is_hosts or _ASKING.fullmatch(word) else MASK


def _pieces(value: str) -> Iterator[str]:
    """Yield the parts of a hidden word that a program may print, but no long option's name."""
    # Half of a path, cut at a space, would be found in every path beside it.
    between = "[=,;]" if value.startswith("/") else r"""[\s=,;'"]"""
    parts = re.split(f"{between}+|{_PLACEHOLDER}", value)
    attached = [part[2:] for part in parts if re.match(r"-\w", part)]
    return (part for part in (value, *parts, *attached) if not re.fullmatch(r"--[a-z-]+", part))


class Secrets:
    """Masks documents, and remembers the values that it hid so as to find them in free text."""

    def __init__(self, values: Iterable[str] = ()) -> None:
        self.values = set(values)

    def _hide(self, value: object) -> str:
        self.values.update(piece for piece in _pieces(str(value)) if len(piece) >= _SHORTEST)
        return MASK

    def _words(self, words: list[str], key: str) -> list[str]:
        first = int(key != "flags" and bool(words) and "=" not in words[0])
        # None of an application's options is known to be harmless.
        arguments = (word if word == "{output}" else MASK for word in words[first:])
        others = _asking(words) if key == JOB_STATS_COMMAND and first else _options(words[first:])
        kept = [*words[:first], *(arguments if key == "command" else others)]
        pairs = zip(words, kept, strict=True)
        return [own if own == new else self._hide(own) for own, new in pairs]

    def _line(self, line: str, key: str) -> str:
        try:
            words = shlex.split(line)
        except ValueError:
            return self._hide(line)
        if (kept := self._words(words, key)) == words:
            return line
        needs_quotes = re.compile(r"""[\s'"\\]""").search
        return " ".join(shlex.quote(word) if needs_quotes(word) else word for word in kept)

    def _setup_line(self, line: str) -> str:
        # A module's name, or a command's, would be found all over a log.
        if not re.fullmatch(r"(?:module|ml) [\w ./+-]+", line):
            self._hide(re.sub(r"^(?:export|source) ", "", line))
        return MASK

    def _scheduling(self, section: dict[str, Any]) -> dict[str, Any]:
        """Mask the config's `scheduler`, or one of its queues. One line may stand for a list."""
        kept = dict(section)
        hiders = {"flags": lambda line: self._line(line, "flags"), "setup": self._setup_line}
        for key, hide in hiders.items():
            if isinstance(lines := section.get(key), list):
                kept[key] = [hide(str(line)) for line in lines]
            elif lines:
                kept[key] = hide(str(lines))
        if isinstance(variables := section.get("environment"), dict):
            kept["environment"] = {name: self._hide(own) for name, own in variables.items()}
        if isinstance(queues := section.get("queues"), list):
            kept["queues"] = [self._scheduling(q) if isinstance(q, dict) else MASK for q in queues]
        return kept

    def _field(self, key: str, value: Any, section: dict[str, Any]) -> Any:
        if key == "command" and isinstance(value, list):
            return self._words(list(map(str, value)), key)
        # In a job's record, `command` is the mark of one `burstlab run`.
        is_line = key in ("launcher", JOB_STATS_COMMAND) or (
            key == "command" and "job" not in section
        )
        if is_line and isinstance(value, str):
            return self._line(value, key)
        # A node's facts have an `environment` too, of variables that are known to be harmless.
        if key == "environment" and isinstance(value, dict) and "kernel" not in section:
            if "watch" in value and "command" not in section:  # An application of that name.
                return self.document(value)
            return {name: self._hide(own) for name, own in value.items()}
        if key == "scheduler" and isinstance(value, dict):
            return self._scheduling(value)
        if key in _MESSAGES and isinstance(value, str):
            return self.text(value)
        return self.document(value)

    def document(self, value: Any) -> Any:
        """Mask a config, a plan, a run's provenance, or a note in a job's folder."""
        if isinstance(value, dict):
            return {key: self._field(key, own, value) for key, own in value.items()}
        return [self.document(item) for item in value] if isinstance(value, list) else value

    def text(self, text: str) -> str:
        """Mask the values seen so far in a message or a log."""
        for value in sorted(self.values, key=lambda value: (-len(value), value)):
            if len(value) >= _DISTINCT:
                text = text.replace(value, MASK)
            elif value in text:
                text = re.sub(rf"(?<![^\W_]){re.escape(value)}(?![^\W_])", MASK, text)
        return text

    @classmethod
    def of(cls, document: object) -> "Secrets":
        secrets = cls()
        secrets.document(document)
        return secrets


def masked(document: Any) -> Any:
    """Return a document without its secrets."""
    return Secrets().document(document)
