"""How the commands' arguments are read, where Typer's own way does not do."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, get_type_hints

from typer.core import TyperGroup

from burstlab.cli import supervisor


def _announced(consume: Callable[..., tuple[Any, Any]], *arguments: Any) -> tuple[Any, Any]:
    value, source = consume(*arguments)
    for path in value if isinstance(value, list | tuple) else [value]:
        if isinstance(path, str | Path):
            supervisor.needs(Path(path))
    return value, source


class Commands(TyperGroup):
    """Typer's help would put `<bool>` after each flag, as if the flag took a value. And the
    supervisor has to hear of each path before Typer looks at it."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        commands: list[Any] = [self]
        while commands:
            command = commands.pop()
            commands += getattr(command, "commands", {}).values()
            types = get_type_hints(command.callback) if command.callback else {}
            for parameter in command.get_params(ctx):
                if types.get(parameter.name) in (Path, Path | None, list[Path]):
                    parameter.consume_value = partial(_announced, parameter.consume_value)
                if getattr(parameter, "is_flag", False):
                    parameter.metavar = ""
        return super().parse_args(ctx, args)
