"""A hash of the code that a step runs. Comments, docstrings and formatting are not part of it."""

import ast
import contextlib
import hashlib
import json
import os
import sys
from functools import cache
from pathlib import Path

from burstlab.base.project import PACKAGE
from burstlab.base.publish import write_if_changed

_TEMPLATES = (".j2", ".css")


@cache
def _source(name: str) -> Path | None:
    """None for another package's module, and for a name imported from inside a module."""
    top, *parts = name.split(".")
    stem = PACKAGE.joinpath(*parts)
    candidates = (stem / "__init__.py", stem.with_suffix(".py")) if top == PACKAGE.name else ()
    return next((path for path in candidates if path.is_file()), None)


def _is_docstring(node: ast.AST) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def _parse(source: bytes, path: Path) -> tuple[str, list[str]]:
    """The hash of a module's syntax tree, and the names that it imports."""
    tree = ast.parse(source, path)
    imports: set[str] = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            imports.update(alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module:
            imports.update([node.module, *(f"{node.module}.{alias.name}" for alias in node.names)])
        elif isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef):
            node.body = [statement for statement in node.body if not _is_docstring(statement)]
    return hashlib.sha256(ast.dump(tree).encode()).hexdigest(), sorted(imports)


def _templates(folder: Path) -> bytes:
    return b"".join(it.read_bytes() for it in sorted(folder.iterdir()) if it.suffix in _TEMPLATES)


class Fingerprints:
    """Parsing every module would be a third of an idle rerun, so what was found is kept under a
    hash of each source: beside the bytecode or, if that is closed, in the folder `spare`."""

    def __init__(self, spare: Path) -> None:
        bytecode = PACKAGE / "__pycache__"
        self._memo = memo = (bytecode if os.access(bytecode, os.W_OK) else spare) / "trees.json"
        try:
            self._known = dict(json.loads(memo.read_bytes()))
        except (OSError, ValueError):
            self._known = {}
        self._modules: dict[Path, tuple[str, list[str]]] = {}
        self._learnt = False

    def _module(self, path: Path) -> tuple[str, list[str]]:
        if path not in self._modules:
            source = path.read_bytes()
            key = hashlib.sha256(sys.version.encode() + source).hexdigest()
            if key not in self._known:
                self._known[key], self._learnt = _parse(source, path), True
            tree, imports = self._known[key]
            templates = _templates(path.parent) if "jinja2" in imports else b""
            digest = hashlib.sha256(tree.encode() + templates).hexdigest()
            self._modules[path] = digest, imports
        return self._modules[path]

    def of(self, *modules: str) -> str:
        """Of these, the package modules that they import, and the templates that those render."""
        found: dict[Path, str] = {}
        waiting, seen = set(modules), set()
        while waiting:
            seen.add(name := waiting.pop())
            if path := _source(name):
                found[path], imports = self._module(path)
                waiting |= set(imports) - seen
        return hashlib.sha256("".join(sorted(found.values())).encode()).hexdigest()

    def save(self) -> None:
        if self._learnt:
            with contextlib.suppress(OSError):  # It only saves time.
                write_if_changed(self._memo, json.dumps(self._known))
