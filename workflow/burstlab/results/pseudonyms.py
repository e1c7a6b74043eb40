"""Pseudonyms for people, their projects and their folders, in what is sent to others."""

import contextlib
import getpass
import hashlib
import hmac
import json
import os
import re
import secrets
import shlex
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import pandas as pd

from burstlab.base.plugins import topics
from burstlab.base.publish import publish
from burstlab.config.load import read_yaml
from burstlab.formats.masking import JOB_STATS_COMMAND

KEY_FILE = "pseudonyms.secret"
"""In the study folder, and in no pack. Without the key, a guess cannot be checked."""

_PSEUDONYM = re.compile(
    r"(?:user|project|program|log|mount|folder|id)-[0-9a-f]{12}"
    r"|(?:user|program|log|mount|account)-\d{1,6}"
)
_NOBODYS = re.compile(
    r"(?:|\.|\.\.|~|bin|lib|usr|opt|etc|var|dev|shm|proc|sys|srv|mnt|tmp|root|home|users?|global"
    r"|scratch|work|data|projects?|lustre|gpfs|beegfs|nfs|fs|python|mpiexec|mpirun|srun)\d{0,2}"
)
"""The parts of a path that are known to name nobody."""
_DEVICE = re.compile(r"/dev/(?:(?:sd|vd|xvd)[a-z]{1,3}|nvme\d+n\d+p?|md|dm-|loop)\d*")
_PATH_TAIL = r"""(?:[^\s\0'"`,;:|()<>]*[^\s\0'"`,;:|()<>.])"""
_CLOSING_TAG = r"(?<=<)/[A-Za-z]\w{0,9}>"
_PATH_START = rf"(?!{_CLOSING_TAG})(?:(?<![\w}}*\]./~])|(?<=\*\*\*))"
_PATH = rf"(?:~[\w.-]*|\.\.)?/{_PATH_TAIL}"
_RELATIVE_FOLDER = re.compile(rf"(?<=\bpath=)(?![/~]){_PATH_TAIL}")
"""In an imported result's setting."""
_JOB = re.compile(r'(?<=\b[Jj]ob ")[^"\n]*(?=")')
_JOB_PART = re.compile(r"id-[0-9a-f]{12}|[^\W_]+")
_OWNER_OPTION = re.compile(r"\b((?:[ug]id|user|username|user_id|group_id)=)([^,\s|]+)")
_DAOS_NAME = re.compile(
    r"""((?:--(?:dfs|daos)\.(?:pool|cont)[=\s]+"""
    r"""|\bapi=(?i:dfs|daos)(?:;|, )(?:[^;\s]*(?:;|, ))*?pool=)["']?)([^\s;,"')]+)"""
)
"""A pool or container, on a command line or in a setting. Unlike a Lustre pool, it has an owner."""


def is_pseudonym(name: str) -> bool:
    return bool(_PSEUDONYM.fullmatch(name))


def _key(study: Path) -> bytes:
    with contextlib.suppress(OSError):
        if not (study / KEY_FILE).exists():
            publish(study / KEY_FILE, secrets.token_hex(32).encode() + b"\n")
    with contextlib.suppress(OSError):
        if key := (study / KEY_FILE).read_bytes().strip():
            return key
    return secrets.token_bytes(32)  # A study that is read-only can still be packed.


@lru_cache(maxsize=1)  # Every figure asks, and YAML is slow to read.
def _as_json(config: Path, content: bytes) -> str:
    return json.dumps(read_yaml(config), default=str)


def _paths_in(value: object, key: str = "") -> Iterator[str]:
    if isinstance(value, dict):
        for name, own in value.items():
            yield from _paths_in(own, name)
    elif isinstance(value, list):
        for own in value:
            yield from _paths_in(own)
    elif isinstance(value, str) and key in ("command", "launcher", JOB_STATS_COMMAND):
        with contextlib.suppress(ValueError):
            yield from _paths_in(shlex.split(value))
    elif isinstance(value, str) and value.startswith(("/", "~", "../")):
        yield value.rstrip("/")


@dataclass(frozen=True)
class Names:
    """Gives each name its pseudonym. A pseudonym stays as it is."""

    key: bytes
    words: Mapping[str, str] = field(default_factory=dict)
    """The names to look for in sentences, each with its kind."""
    odd_paths: frozenset[str] = frozenset()
    """Paths whose end a sentence does not show, as they hold spaces or punctuation."""

    @classmethod
    def of_study(cls, study: Path) -> "Names":
        path = study / "config.yaml"
        config = json.loads(_as_json(path, path.read_bytes())) if path.exists() else {}
        home = os.path.expanduser("~")  # noqa: PTH111 (Path.home() fails without a home.)
        words = {(config.get("scheduler") or {}).get("account") or "": "project"}
        with contextlib.suppress(KeyError, OSError):
            words[getpass.getuser()] = "user"
        with contextlib.suppress(KeyError, OSError):
            words[study.owner()] = "user"
        named = {word: kind for word, kind in words.items() if len(word) > 2}
        named = {word: kind for word, kind in named.items() if not _NOBODYS.fullmatch(word)}
        return cls(_key(study), named).knowing([config, home, str(study.resolve())])

    def knowing(self, document: object) -> "Names":
        """Return names that also find this document's paths in sentences."""
        odd = {path for path in _paths_in(document) if path and not re.fullmatch(_PATH, path)}
        return self if odd <= self.odd_paths else replace(self, odd_paths=self.odd_paths | odd)

    def __call__(self, kind: str, name: str) -> str:
        if not name or _PSEUDONYM.fullmatch(name):
            return name
        message = f"{kind} {name}".encode(errors="backslashreplace")
        return f"{kind}-{hmac.new(self.key, message, hashlib.sha256).hexdigest()[:12]}"

    def path(self, path: str) -> str:
        """Part by part, so that a folder still lies below its parent."""
        if _DEVICE.fullmatch(path):
            return path
        parts = path.split("/")
        return "/".join(
            part if _NOBODYS.fullmatch(part) else self("folder", part) for part in parts
        )

    def job(self, name: str, ours: Collection[str] = ()) -> str:
        """Hide a name from job_stats part by part, unless it is just a scheduler's number.

        Parts that are among `ours` stay, so that a copy still knows burstlab's own job.
        """
        if name.isascii() and name.isdecimal():
            return name
        return _JOB_PART.sub(lambda part: part[0] if part[0] in ours else self("id", part[0]), name)

    @cached_property
    def _paths(self) -> re.Pattern[str]:
        odd = sorted(self.odd_paths, key=len, reverse=True)
        known = [f"{re.escape(path)}{_PATH_TAIL}?" for path in odd]
        return re.compile(f"{_PATH_START}(?:{'|'.join([*known, _PATH])})")

    def text(self, text: str) -> str:
        """Hide the paths and known names in a text. A single word is left: it may be a keyword."""
        if 'ob "' in text:
            text = _JOB.sub(lambda match: self.job(match[0]), text)
        if "pool" in text or ".cont" in text:
            text = _DAOS_NAME.sub(lambda match: match[1] + self("id", match[2]), text)
        if "=" in text:
            text = _OWNER_OPTION.sub(lambda match: match[1] + self("user", match[2]), text)
            text = _RELATIVE_FOLDER.sub(lambda match: self.path(match[0]), text)
        if "/" in text:
            text = self._paths.sub(lambda match: self.path(match[0]), text)
        if "/" in text or " " in text:
            for word, kind in self.words.items():
                if word in text:
                    whole = rf"(?<![^\W_]){re.escape(word)}(?![^\W_])"
                    text = re.sub(whole, self(kind, word), text)
        return text

    def document(self, value: Any) -> Any:
        """Hide the names in anything that JSON can hold."""
        if isinstance(value, dict):
            return {self.text(key): self._field(key, own) for key, own in value.items()}
        if isinstance(value, list):
            return [self.document(item) for item in value]
        return self.text(value) if isinstance(value, str) else value

    def _field(self, key: str, value: object) -> object:
        if key == "account" and isinstance(value, str):
            return self("project", value)
        return value if key == "timezone" else self.document(value)


Hide = Callable[[Names, str], str]
"""A topic whose tables hold names has one for each such column, in its `names.COLUMNS`."""


def with_pseudonyms(names: Names, name: str | None, table: pd.DataFrame) -> pd.DataFrame:
    """Return the table of this name with pseudonyms. Other columns are taken for free text.

    A table without a name is a site's own, and may have columns of any topic.
    """
    if table.empty:
        return table
    modules = (topic.module("names") for topic in topics() if name is None or name in topic.tables)
    hiders = {key: hide for module in modules if module for key, hide in module.COLUMNS.items()}
    changed = {}
    for column in table.select_dtypes(include=["object", "str", "category"]):
        hide = hiders.get(column, Names.text)
        values = table[column].unique()
        cells = {cell: hide(names, cell) for cell in values if isinstance(cell, str)}
        if any(cell != hidden for cell, hidden in cells.items()):
            changed[column] = table[column].map(cells)
    return table.assign(**changed) if changed else table
