"""The config's JSON Schema and its page in the manual, both made from the model."""

import json
from collections.abc import Iterator
from typing import Any

from pydantic import BaseModel

from burstlab.base.project import ROOT
from burstlab.base.units import format_duration, format_rate, format_size, listed
from burstlab.config.fields import Section
from burstlab.config.load import named_sections, sections_of

SCHEMA_PATH = ROOT / "workflow" / "schemas" / "config.schema.json"
REFERENCE_PATH = ROOT / "docs" / "config.md"

_INTRODUCTION = """\
# Config reference

<!-- Generated from the config's model by `python -m burstlab.cli.generate`. -->

`STUDY/config.yaml` takes the keys below. An unknown key is an error that suggests the right one.

- **Sizes** are binary, as in `lfs` and IOR: `64M`, `64MB`, `64MiB` and `64 mib` are all 67,108,864
  bytes. A bare number is bytes. `burstlab plan` prints the exact figures.
- **Durations** need a unit or a clock: `90s`, `30m`, `1h30m`, `01:30:00`.
- **Lists** of one may be written as the value alone.
- **A built-in experiment's lists** are sweeps, which are sorted and have each value once. So
  `[4, 1, 4]` and `[1, 4]` are the same design. `burstlab plan` names the sweeps that this changes.
  Lists outside `experiments` keep their order.

[Keeping measurements](measurements.md) says which keys start new measurements when they change.
"""


def json_schema(model: type[BaseModel]) -> str:
    return json.dumps(model.model_json_schema(), indent=2) + "\n"


def _one_line(text: str | None) -> str:
    return " ".join((text or "").split())


def _shown(value: Any, schema: dict[str, Any]) -> str:
    if isinstance(value, list):
        return f"[{', '.join(_shown(item, schema['items']) for item in value)}]"
    show = {"size": format_size, "rate": format_rate, "duration": format_duration}
    if kind := schema.get("format"):
        return show[kind](value).replace(" ", "")
    return value if isinstance(value, str) else json.dumps(value)


def _table(model: type[BaseModel], names: list[str]) -> Iterator[str]:
    schemas = model.model_json_schema()["properties"]
    yield "| Key | Default | Meaning |\n|---|---|---|"
    for name in names:
        field = model.model_fields[name]
        key = field.alias or name
        default = "required" if field.is_required() else ""
        if not default and field.default is not None:
            default = f"`{_shown(field.default, schemas[key])}`"
        yield f"| `{key}` | {default} | {_one_line(field.description)} |"
    yield ""


def _section(
    model: type[BaseModel], key: str, inherited: set[str], level: int = 2
) -> Iterator[str]:
    sections = sections_of(model)
    yield f"{'#' * level} {f'`{key}`' if key else 'Top level'}\n"
    if key:
        yield f"{_one_line(model.__doc__)}\n"
    unused = getattr(model, "NOT_APPLICABLE", ())
    if own := [name for name in model.model_fields if name not in {*sections, *inherited, *unused}]:
        yield from _table(model, own)
    if refused := [f"`{name}`" for name in unused if name in inherited]:
        yield f"Not for this one: {listed(refused)}.\n"
    kinds = list(sections.values())
    base: Any = kinds[0].__bases__[0] if len(kinds) > 1 else Section
    shared = base if all(issubclass(kind, base) for kind in kinds) else Section
    if common := list(shared.model_fields):
        yield "Each of them takes these keys as well as its own.\n"
        yield from _table(shared, common)
    for name, section in sections.items():
        below = f"{key}.{name}".lstrip(".") + (".NAME" if name in named_sections(model) else "")
        yield from _section(section, below, set(common), level + bool(key))


def reference(model: type[BaseModel]) -> str:
    return "\n".join([_INTRODUCTION, *_section(model, "", set())])
