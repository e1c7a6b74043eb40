"""Adding to `measurements/_darshan/`, anonymised or not."""

import contextlib
import hashlib
import json
import secrets
from collections.abc import Sequence
from pathlib import Path

from burstlab.base.errors import UserError
from burstlab.base.publish import publish
from burstlab.base.terminal import note, out
from burstlab.design.creation import create_bare
from burstlab.design.study import Study
from burstlab.ledger.kept import DamagedFile, next_number
from burstlab.topics.darshan import format as schema
from burstlab.topics.darshan.format import Row
from burstlab.topics.darshan.kept import FOLDER, PROJECTS, kept_files, kind_of
from burstlab.topics.darshan.store import KEY_FILE, Pseudonyms


class Archive:
    """Nothing is written, and no study is created, before the first `add`."""

    def __init__(self, folder: Path, anonymise: bool) -> None:
        self.folder, self.study = folder, Study.find(folder)
        if self.study and self.study.config.synthetic:
            raise UserError(f"{folder} is synthetic, and takes no real jobs; use another study")
        self.headers: list[Row] = []
        """Of the readable files, oldest first, each with its `kind`."""
        self._marks: set[str] = set()
        """Of the keys that anonymised any file. A withdrawn one is still in the study."""
        for name in FOLDER.withdrawn(folder):
            with contextlib.suppress(DamagedFile, FileNotFoundError):
                self._marks.add(schema.read(folder / name, with_rows=False)[0]["key"])
        for name in kept_files(folder):
            try:
                header, _ = schema.read(folder / name, with_rows=False)
                self.headers.append(header | {"kind": kind_of(name)})
                self._marks.add(header["key"])
            except DamagedFile as error:
                note(f"{folder / name} is damaged ({error}); what it held can be imported again")
        self.hidden = self._pseudonyms(anonymise)

    def _pseudonyms(self, anonymise: bool) -> Pseudonyms:
        """Return the study's pseudonyms. It has them from its first import on, or not at all."""
        marks, stored = self._marks, Pseudonyms.of_study(self.folder)
        if anonymise and "" in marks:
            raise UserError(
                f"{self.folder} has names in its measurements already; import into a new study, "
                "or set `analysis.darshan.anonymise` to keep them out of the results"
            )
        if marks - {""}:
            if stored.mark not in marks:
                raise UserError(
                    f"{self.folder} is anonymised, and {self.folder / KEY_FILE} is missing, "
                    "unreadable or another study's; restore it, or import into a new study"
                )
            return stored
        return Pseudonyms((stored.key or secrets.token_hex(32).encode()) if anonymise else b"")

    def _save_key(self) -> None:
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
            self._save_key()
        # Two imports at once may both add a log. Readers count it once.
        number = next_number([*kept_files(self.folder), *FOLDER.withdrawn(self.folder)])
        name = f"{number:08d}-{secrets.token_hex(4)}-{kind}.jsonl.gz"
        header["reading"] = schema.READING
        FOLDER.add(self.folder, name, schema.encode(rows, self.hidden.mark, **header))
        self.headers.append({"kind": kind, **header})

    def add_table(self, kind: str, rows: Sequence[Row], description: str) -> None:
        """Add rows unless they change nothing. A map may go back to what an earlier one said."""
        checksum = hashlib.sha256(json.dumps(rows).encode()).hexdigest()
        earlier = [header.get("rows_sha256") for header in self.headers if header["kind"] == kind]
        if is_new := checksum not in (earlier[-1:] if kind == PROJECTS else earlier):
            self.add(kind, rows, rows_sha256=checksum)
        out.print(f"{'Imported' if is_new else 'Already there:'} {description}.")
