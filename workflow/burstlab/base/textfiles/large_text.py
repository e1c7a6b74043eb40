"""A user's file as text, a piece at a time."""

import contextlib
import gzip
import hashlib
import io
import tempfile
from collections import deque
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO

import numpy as np
import webencodings

from burstlab.base.errors import UserError
from burstlab.base.textfiles.text import (
    GZIP,
    MOST_BYTES,
    check_rows,
    check_size,
    check_zeros,
    plain_lines,
    reading,
)
from burstlab.base.units import MIB, format_size

PIECE_BYTES = 8 * MIB


class LargeText:
    """It can be read several times. `large_text` makes one."""

    def __init__(
        self,
        path: Path,
        file: IO[bytes],
        most_bytes: int,
        tell: Callable[[int], None],
    ) -> None:
        self.path, self._file, self._tell = path, file, tell
        self._most_bytes = most_bytes
        self._most_rows = self._width = self._lines = 0
        self.checksum = ""
        """The SHA-256 of the unpacked content, once that has been read to its end."""

    def _blocks(self) -> Iterator[bytes]:
        with reading(self.path):
            self._file.seek(0)
            is_packed, size = self._file.read(len(GZIP)) == GZIP, 0
            self._file.seek(0)
            content = gzip.GzipFile(fileobj=self._file, mode="rb") if is_packed else self._file
            while block := content.read(PIECE_BYTES):
                size += len(block)
                check_size(self.path, size, self._most_bytes, " when unpacked" * is_packed)
                yield block

    def _whole_lines(self, blocks: Iterator[bytes]) -> Iterator[str]:
        decoder, rest = webencodings.IncrementalDecoder("utf-8"), ""
        for block in blocks:
            text = decoder.decode(block)
            # A return at the very end may be half of Windows' line end.
            if end := text.rfind("\n") + 1 or text.rfind("\r", 0, -1) + 1:
                yield rest + text[:end]
            if len(rest := text[end:] if end else rest + text) > MOST_BYTES:
                problem = f"has a line of more than {format_size(MOST_BYTES)}"
                raise UserError(f"{self.path} {problem}; check that it is the right file")
        yield rest + decoder.decode(b"", final=True)

    def _counted(self, blocks: Iterator[bytes]) -> Iterator[tuple[bytes, int]]:
        """Yield each piece with the count of lines so far."""
        lines = 0
        for text in map(plain_lines, self._whole_lines(blocks)):
            check_zeros(self.path, text, lines + 1)
            piece = text.encode()
            lines += int(np.count_nonzero(np.frombuffer(piece, np.uint8) == ord("\n")))
            if self._width:
                check_rows(self.path, lines, self._most_rows, self._width)
            yield piece, lines

    def limit_rows(self, most: int, width: int) -> None:
        """If the lines so far foretell too many, count them all before any is parsed."""
        self._most_rows, self._width, place = most, width, self._file.tell()
        if self._lines * self._file.seek(0, io.SEEK_END) > most * place:
            deque(self._counted(self._blocks()), maxlen=0)
        self._file.seek(place)

    def pieces(self) -> Iterator[bytes]:
        """Yield the text that `decode` would return, in UTF-8 and cut after line ends."""
        digest = hashlib.sha256()

        def blocks() -> Iterator[bytes]:
            for block in self._blocks():
                digest.update(block)
                yield block

        for piece, lines in self._counted(blocks()):
            self._lines = lines
            if piece:
                yield piece
            self._tell(self._file.tell())
        self.checksum = digest.hexdigest()


@contextlib.contextmanager
def large_text(path: Path, most_bytes: int, tell: Callable[[int], None]) -> Iterator[LargeText]:
    """Open the file. `tell` is told how many of its bytes have been dealt with."""
    with contextlib.ExitStack() as stack:
        with reading(path):
            check_size(path, path.stat().st_size, most_bytes)
            file: IO[bytes] = stack.enter_context(path.open("rb"))
        if not file.seekable():  # A pipe can be read only once.
            pipe, file = file, stack.enter_context(tempfile.TemporaryFile())
            while block := pipe.read(MIB):
                check_size(path, file.tell() + len(block), most_bytes)
                file.write(block)
        yield LargeText(path, file, most_bytes, tell)
