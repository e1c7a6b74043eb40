"""The code that a step runs: a hash of our modules, and the versions of the libraries.

Comments, docstrings and formatting are not part of it.
"""

import ast
import contextlib
import hashlib
import json
import sys
from collections.abc import Iterable, Iterator
from functools import cache
from importlib import metadata
from importlib.util import resolve_name
from pathlib import Path

from burstlab.base import derived
from burstlab.base.project import PACKAGE
from burstlab.base.publish import write_if_changed

_TEMPLATES = (".j2", ".css", ".js")
_DISTRIBUTIONS = {
    "ruamel": ("ruamel.yaml",),
    "zoneinfo": ("tzdata",),
    "pandas": ("pandas", "numpy"),
    "scipy": ("scipy", "numpy"),
    "matplotlib": ("matplotlib", "numpy", "pillow"),
}
"""What decides the results of an import, where that is not just the distribution of its name."""


@cache
def _source(name: str) -> Path | None:
    """The file of one of our modules. None for a library, and for a name inside a module."""
    top, *parts = name.split(".")
    stem = PACKAGE.joinpath(*parts)
    candidates = (stem / "__init__.py", stem.with_suffix(".py")) if top == PACKAGE.name else ()
    return next((path for path in candidates if path.is_file()), None)


@cache
def library_version(distribution: str) -> str:
    try:
        return metadata.version(distribution)
    except metadata.PackageNotFoundError:
        return ""


def _has_no_effect(statement: ast.stmt) -> bool:
    if isinstance(statement, ast.If):
        return ast.unparse(statement.test) == "TYPE_CHECKING" and not statement.orelse
    return isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)


def _parse(source: bytes, path: Path) -> tuple[str, list[str]]:
    """The hash of a module's syntax tree, and the full names of what it imports."""
    tree = ast.parse(source, path)
    package = ".".join(path.parent.relative_to(PACKAGE.parent).parts)
    for node in list(ast.walk(tree)):
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef):
            node.body = [statement for statement in node.body if not _has_no_effect(statement)]
    imports: set[str] = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            imports.update(alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            imports.update(f"{module}.{alias.name}" for alias in node.names)
    return hashlib.sha256(ast.dump(tree).encode()).hexdigest(), sorted(imports)


def _files_run_by(name: str, declarations: frozenset[str]) -> Iterator[Path]:
    """The files that importing `name` runs.

    Importing a module runs its topic's declaration too, but does not use it: otherwise a new
    caption would rerun the whole topic. A package that is imported as such stands for all its
    modules, since they are then loaded by name.
    """
    if not (path := _source(name)):
        name = name.rpartition(".")[0]
        path = _source(name)
    elif path.name == "__init__.py":
        yield from path.parent.glob("*.py")
    if path:
        yield path
    while (name := name.rpartition(".")[0]) not in ("", PACKAGE.name):
        if name not in declarations and (parent := _source(name)):
            yield parent


@cache
def _files_of_import(name: str, declarations: frozenset[str]) -> frozenset[Path]:
    return frozenset(_files_run_by(name, declarations))


class Fingerprints:
    """Parsing every module would be a third of an idle rerun, so the results are cached by the
    hash of each source."""

    def __init__(self, declarations: Iterable[str]) -> None:
        """`declarations` are the packages that declare a topic."""
        self._declarations = frozenset(declarations)
        self._cache_file = derived.folder() / "syntax-trees.json"
        try:
            self._parsed = dict(json.loads(self._cache_file.read_bytes()))
        except (OSError, ValueError):
            self._parsed = {}
        self._cached = len(self._parsed)
        self._parser = sys.version.encode() + Path(__file__).read_bytes()
        self._modules: dict[Path, tuple[str, set[Path], set[str]]] = {}

    def _files_of_imports(self, names: Iterable[str]) -> set[Path]:
        return {file for name in names for file in _files_of_import(name, self._declarations)}

    def _module(self, path: Path) -> tuple[str, set[Path], set[str]]:
        """A module's hash, and the files and distributions that it imports."""
        if path not in self._modules:
            source = path.read_bytes()
            key = hashlib.sha256(
                self._parser + bytes(path.relative_to(PACKAGE)) + source
            ).hexdigest()
            if key not in self._parsed:
                self._parsed[key] = _parse(source, path)
            digest, imports = self._parsed[key]
            files = self._files_of_imports(imports)
            tops = {name.partition(".")[0] for name in imports}
            libraries = tops - sys.stdlib_module_names - {PACKAGE.name} | tops & {"zoneinfo"}
            distributions = {name for top in libraries for name in _DISTRIBUTIONS.get(top, [top])}
            self._modules[path] = digest, files, distributions
        return self._modules[path]

    def files_of(self, modules: Iterable[str]) -> set[Path]:
        """Return the files of these modules, and of all of ours that they import."""
        waiting = self._files_of_imports(modules)
        files: set[Path] = set()
        while waiting:
            files.add(path := waiting.pop())
            waiting |= self._module(path)[1] - files
        return files

    def of(self, modules: Iterable[str]) -> dict[str, str]:
        """Return the hash of those files, and the version of each library that they import."""
        digests, _, libraries = zip(*map(self._module, self.files_of(modules)), strict=True)
        return {
            "burstlab": hashlib.sha256("".join(sorted(digests)).encode()).hexdigest(),
            "python": "{}.{}".format(*sys.version_info),
            **{name: library_version(name) for name in sorted(set().union(*libraries))},
        }

    def save(self) -> None:
        if len(self._parsed) > self._cached:
            with contextlib.suppress(OSError):  # It only saves time.
                write_if_changed(self._cache_file, json.dumps(self._parsed))


def templates_in(packages: Iterable[str]) -> str:
    """A hash of these packages' templates, style sheets and scripts."""
    folders = (PACKAGE.parent.joinpath(*package.split(".")) for package in packages)
    files = [path for folder in folders for path in sorted(folder.iterdir())]
    content = b"".join(path.read_bytes() for path in files if path.suffix in _TEMPLATES)
    return hashlib.sha256(content).hexdigest()
