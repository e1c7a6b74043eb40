"""A custom experiment's file, read as text and never run."""

import ast
import contextlib
import hashlib
import sys
import traceback
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from burstlab.base.errors import UserError
from burstlab.base.textfiles.text import read_text
from burstlab.base.units import MIB


def _outline(node: object) -> object:
    """Return a syntax tree without docstrings, and without the empty fields that Pythons add."""
    if isinstance(node, list):
        return [_outline(item) for item in node if not _is_docstring(item)]
    if not isinstance(node, ast.AST):
        return node
    fields = [(name, _outline(value)) for name, value in sorted(ast.iter_fields(node))]
    return type(node).__name__, [field for field in fields if field[1] not in (None, [])]


def _is_docstring(node: object) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


@dataclass(frozen=True)
class Source:
    path: str
    text: str

    @classmethod
    def read(cls, path: Path) -> "Source":
        return cls(str(path), read_text(path, most=MIB))

    @cached_property
    def tree(self) -> ast.Module:
        with self.blamed():
            return ast.parse(self.text, self.path)

    @cached_property
    def code(self) -> str:
        """A hash of the code. Comments, docstrings and layout are not part of it."""
        with self.blamed():
            return hashlib.sha256(ascii(_outline(self.tree)).encode()).hexdigest()[:16]

    def _line_of(self, name: str) -> int:
        classes = [node for node in self.tree.body if getattr(node, "name", "") == "Settings"]
        for node in ast.walk(classes[-1]) if classes else ():
            match node:
                case ast.FunctionDef(name=own) | ast.Name(id=own, ctx=ast.Store()) if own == name:
                    return node.lineno
        return classes[-1].lineno if classes else 1

    def mistake(self, place: int | str, problem: str) -> UserError:
        """Return the message. `place` is a line, or the class `Settings`, or a name inside it."""
        line = self._line_of(place) if isinstance(place, str) else place
        return UserError(f"{self.path}, line {line}: {problem}")

    @contextlib.contextmanager
    def blamed(self, place: int | str = 1) -> Iterator[None]:
        """Turn what the block raises into a message on the file's innermost line, or `place`."""
        try:
            # Snakemake takes the standard output of its status command for the job's state.
            with contextlib.redirect_stdout(sys.stderr):
                yield
        except UserError:
            raise
        except (Exception, SystemExit) as error:
            for frame, number in traceback.walk_tb(error.__traceback__):
                if frame.f_code.co_filename == self.path:
                    place = number
            detail = str(error)
            if isinstance(error, SyntaxError) and error.filename == self.path:
                place, detail = error.lineno or place, error.msg
            problem = f"{type(error).__name__}: {' '.join(detail.split())}".removesuffix(": ")
            if isinstance(error, SystemExit):
                problem = f"the file calls exit({error.code!r}); to skip a site, use `obstacle`"
            raise self.mistake(place, problem) from None
