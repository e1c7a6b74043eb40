"""Reading a matplotlib style file as data.

Matplotlib's own reader is not used: a style can have it evaluate an expression, import a module or
start LaTeX, and a study may come from anyone. The Snakefile imports this, so it stays light.
"""

import ast
import hashlib
import os
import re
from dataclasses import dataclass
from pathlib import Path

from burstlab.base.errors import UserError
from burstlab.base.textfiles.text import read_text
from burstlab.base.units import MIB

CYCLE = "axes.prop_cycle"
_LOOKS = re.compile(
    r"(axes(?!\.formatter)|font|grid|hatch|legend|lines|markers|patch|scatter|[xy]tick)\.[\w.-]+"
    r"|text\.color|figure\.(facecolor|titlesize|titleweight)|savefig\.(facecolor|transparent)"
)
_BEFORE_COMMENT = re.compile(r"""(?:"[^"]*"|'[^']*'|[^#])*""")


@dataclass(frozen=True)
class Setting:
    line: int
    key: str
    written: str

    @property
    def is_about_looks(self) -> bool:
        """Whether it is applied. The others are about files, sizes, backends and LaTeX."""
        return bool(_LOOKS.fullmatch(self.key))

    @property
    def value(self) -> str:
        return re.sub(r"""^(["'])([^"']*)\1$""", r"\2", self.written)


def path_of(study: Path, name: str) -> Path:
    # Path.expanduser raises if there is no such user.
    return study / os.path.expanduser(name)  # noqa: PTH111


def is_file(path: Path) -> bool:
    return os.path.isfile(path)  # noqa: PTH113 (Path.is_file raises for a name that is too long)


def checksum(study: Path, name: str) -> str:
    """Hash the file for a recipe. It never fails, since a bad style must not stop a measurement."""
    try:
        settings = [(each.key, each.written) for each in read_style(path_of(study, name))]
    except UserError:
        return ""
    return hashlib.sha256(repr(settings).encode()).hexdigest()


def read_style(path: Path) -> list[Setting]:
    if not is_file(path):
        raise UserError(f"there is no style file {path}")
    settings = []
    for number, line in enumerate(read_text(path, MIB).split("\n"), 1):
        key, colon, value = _BEFORE_COMMENT.findall(line)[0].partition(":")
        if colon and re.fullmatch(r"[\w.-]{1,80}", key.strip()):
            settings.append(Setting(number, key.strip(), " ".join(value.split())))
        elif colon or key.strip():
            raise UserError(f"{path}, line {number}: expected a line such as `font.size: 9`")
    return settings


def colours_of(cycle: str) -> list[str]:
    """Pick the colours out of `cycler('color', [...])`, without evaluating it."""
    try:
        calls = [node for node in ast.walk(ast.parse(cycle[:4096])) if isinstance(node, ast.Call)]
        for call in calls:
            given = {keyword.arg: keyword.value for keyword in call.keywords}
            if len(call.args) == 2:
                given[ast.literal_eval(call.args[0])] = call.args[1]
            if colours := given.get("color") or given.get("c"):
                return [str(colour) for colour in ast.literal_eval(colours)]
    except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
        pass
    raise ValueError("write it as cycler('color', ['0072B2', 'E69F00'])")
