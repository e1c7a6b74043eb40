"""A hash of the code that a step runs. Comments, docstrings and formatting are not part of it."""

import ast
import hashlib
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from burstlab.project import PACKAGE

_TEMPLATES = (".j2", ".css")


@dataclass(frozen=True)
class _Module:
    digest: bytes
    imports: frozenset[str]


def _source(name: str) -> Path | None:
    """None for another package's module, and for a name imported from inside a module."""
    top, *parts = name.split(".")
    stem = PACKAGE.joinpath(*parts)
    candidates = (stem / "__init__.py", stem.with_suffix(".py")) if top == PACKAGE.name else ()
    return next((path for path in candidates if path.is_file()), None)


def _is_docstring(node: ast.AST) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


@cache
def _parse(path: Path) -> _Module:
    tree = ast.parse(path.read_bytes(), path)
    imports: set[str] = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            imports.update(alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module:
            imports.update([node.module, *(f"{node.module}.{alias.name}" for alias in node.names)])
        elif isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef):
            node.body = [statement for statement in node.body if not _is_docstring(statement)]
    digest = hashlib.sha256(ast.dump(tree).encode())
    for template in sorted(p for p in path.parent.iterdir() if p.suffix in _TEMPLATES):
        digest.update(template.read_bytes())
    return _Module(digest.digest(), frozenset(imports))


def fingerprint(*modules: str) -> str:
    """Of these modules, the package modules that they import, and the templates beside them."""
    found: dict[Path, _Module] = {}
    waiting, seen = set(modules), set()
    while waiting:
        seen.add(name := waiting.pop())
        if path := _source(name):
            found[path] = _parse(path)
            waiting |= found[path].imports - seen
    return hashlib.sha256(b"".join(found[path].digest for path in sorted(found))).hexdigest()
