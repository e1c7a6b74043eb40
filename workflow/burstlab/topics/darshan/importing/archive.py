"""Adding to `measurements/_darshan/`, anonymised or not."""

import contextlib
import hashlib
import json
import secrets
from collections.abc import Sequence
from pathlib import Path

from burstlab.base.errors import Say, UserError
from burstlab.base.publish import publish
from burstlab.design.creation import create_bare
from burstlab.design.study import Study
from burstlab.topics.darshan import format as schema
from burstlab.topics.darshan.format import Row
from burstlab.topics.darshan.kept import PROJECTS, keep, kept_files
from burstlab.topics.darshan.store import KEY_FILE, Pseudonyms


class Archive:
    """Nothing is written, and no study is created, before the first `add`."""

    def __init__(self, folder: Path, anonymise: bool, say: Say) -> None:
        self.folder, self.study = folder, Study.find(folder)
        if self.study and self.study.config.synthetic:
            raise UserError(f"{folder} is synthetic, and takes no real jobs; use another study")
        self.headers: list[Row] = []
        self._latest: dict[str, object] = {}
        """For each kind of table, the checksum of the rows that were imported last."""
        for name in kept_files(folder):
            try:
                self.headers.append(schema.read(folder / name, with_rows=False)[0])
                self._latest[name.rpartition("-")[2].partition(".")[0]] = self.headers[-1].get(
                    "rows_sha256"
                )
            except schema.UnreadableFile as error:
                say(f"{folder / name} is damaged ({error}); what it held can be imported again")
        self.hidden = self._pseudonyms(anonymise)

    def _pseudonyms(self, anonymise: bool) -> Pseudonyms:
        """A study is anonymised from its first import on, or not at all."""
        marks, found = {it["key"] for it in self.headers}, Pseudonyms.of_study(self.folder)
        if anonymise and "" in marks:
            raise UserError(
                f"{self.folder} has names in its measurements already; import into a new study, "
                "or set `analysis.darshan.anonymise` to keep them out of the results"
            )
        if marks - {""}:
            if found.mark not in marks:
                raise UserError(
                    f"{self.folder} is anonymised, and {self.folder / KEY_FILE} is missing, "
                    "unreadable or another study's; restore it, or import into a new study"
                )
            return found
        return Pseudonyms((found.key or secrets.token_hex(32).encode()) if anonymise else b"")

    def _keep_key(self) -> None:
        path = self.folder / KEY_FILE
        with contextlib.suppress(FileExistsError):
            if not path.exists():
                publish(path, self.hidden.key + b"\n", mode=0o400)
        if Pseudonyms.of_study(self.folder) != self.hidden:
            raise UserError(
                f"{path} is empty, or another import made it just now; remove it only if it is "
                "empty, and run it again"
            )

    def add(self, kind: str, rows: Sequence[Row], **header: object) -> None:
        self.study = self.study or create_bare(self.folder)
        if self.hidden.key:
            self._keep_key()
        keep(self.folder, kind, schema.encode(rows, self.hidden.mark, **header))

    def add_once(self, kind: str, rows: Sequence[Row]) -> bool:
        """False if it would change nothing. A map may go back to what an earlier one said."""
        mark = hashlib.sha256(json.dumps(rows).encode()).hexdigest()
        earlier = [it.get("rows_sha256") for it in self.headers]
        if mark in ([self._latest.get(kind)] if kind == PROJECTS else earlier):
            return False
        self.add(kind, rows, rows_sha256=mark)
        self._latest[kind] = mark
        self.headers.append({"key": self.hidden.mark, "rows_sha256": mark})
        return True
