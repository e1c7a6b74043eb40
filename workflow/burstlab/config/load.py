"""Reading config.yaml. A mistake gives one message with the file, the line, the key and the fix."""

import difflib
import typing
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails
from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap
from ruamel.yaml.constructor import RoundTripConstructor
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.reader import ReaderError

from burstlab.errors import UserError

Model = TypeVar("Model", bound=BaseModel)
Key = tuple[str, ...]


class _ScalarsAsText(RoundTripConstructor):
    """Leaves numbers and dates to the model, so that `campaign: 2026.10` keeps its zero."""


for _tag in ("int", "float", "timestamp"):
    _ScalarsAsText.add_constructor(f"tag:yaml.org,2002:{_tag}", lambda _, node: node.value)


def read_config(path: Path, model: type[Model]) -> Model:
    document = _read_yaml(path)
    try:
        return model.model_validate(_without_blanks(document, model))
    except ValidationError as invalid:
        # A misspelt key also makes the right one look missing, so it is the one to name.
        error = min(invalid.errors(), key=lambda error: error["type"] != "extra_forbidden")
        key = tuple(part for part in error["loc"] if isinstance(part, str) and part != "[key]")
        raise UserError(f"{path}{_line_of(document, key)}: {_explain(error, key, model)}") from None


def _read_yaml(path: Path) -> CommentedMap:
    yaml = YAML()
    yaml.Constructor = _ScalarsAsText
    try:
        document = yaml.load(path.read_bytes())
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror}") from None
    except ReaderError as error:
        raise UserError(
            f"{path}: byte {error.position} is not text; save the file as UTF-8"
        ) from None
    except MarkedYAMLError as error:
        problem = str(error.problem).partition(" with value")[0]
        if "\\t" in problem:
            problem += "; indent with spaces, not tabs"
        if "\N{NO-BREAK SPACE}".encode() in path.read_bytes():
            problem += "; the file has no-break spaces, as web pages do, so retype those"
        line = error.problem_mark.line + 1
        raise UserError(f"{path}, line {line}: this is not valid YAML: {problem}") from None
    except (YAMLError, RecursionError) as error:
        raise UserError(f"{path}: this is not valid YAML: {error}") from None
    if not isinstance(document, CommentedMap):
        raise UserError(f"{path} holds no `key: value` settings; `burstlab init` writes an example")
    return document


def sections_of(model: type[BaseModel]) -> dict[str, type[BaseModel]]:
    return {
        name: kind
        for name, field in model.model_fields.items()
        for kind in (field.annotation, *typing.get_args(field.annotation))
        if isinstance(kind, type) and issubclass(kind, BaseModel)
    }


def named_sections(model: type[BaseModel]) -> set[str]:
    """The keys under which the user names each section."""
    fields = model.model_fields
    return {it for it in sections_of(model) if typing.get_origin(fields[it].annotation) is dict}


def _without_blanks(document: dict[Any, Any], model: type[BaseModel]) -> dict[Any, Any]:
    """A heading with nothing under it is a section with its defaults."""
    filled = dict(document)
    for name, section in sections_of(model).items():
        if name in filled and isinstance(filled[name], dict | None):
            inner = filled[name] or {}
            filled[name] = (
                inner if name in named_sections(model) else _without_blanks(inner, section)
            )
    return filled


def _keys(model: type[BaseModel], above: Key = ()) -> Iterator[Key]:
    yield from ((*above, name) for name in model.model_fields)
    for name, section in sections_of(model).items():
        yield from _keys(section, (*above, name))


def _line_of(document: CommentedMap, key: Key) -> str:
    found = ""
    section: Any = document
    for part in key:
        # Keys that a YAML merge brought in have no line of their own.
        if not isinstance(section, CommentedMap) or part not in (section.lc.data or {}):
            break
        found = f", line {section.lc.key(part)[0] + 1}"
        section = section[part]
    return found


def _suggest(key: Key, model: type[BaseModel]) -> str:
    keys = list(_keys(model))
    if key[0] in named_sections(model):
        key = (key[0], *key[2:])
    siblings = [known[-1] for known in keys if known[:-1] == key[:-1]]
    name = key[-1].lower().replace("-", "_").replace(" ", "_")
    if close := difflib.get_close_matches(name, siblings, n=1):
        return f"did you mean `{close[0]}`?"
    for close_name in difflib.get_close_matches(name, {k[-1] for k in keys}, n=1, cutoff=0.8):
        elsewhere = min((known for known in keys if known[-1] == close_name), key=len)
        return f"did you mean `{'.'.join(elsewhere)}`?"
    return f"the keys here are {', '.join(siblings)}"


def _explain(error: ErrorDetails, key: Key, model: type[BaseModel]) -> str:
    name = f"`{'.'.join(key)}`"
    match error["type"]:
        case "extra_forbidden":
            return f"unknown key {name}; {_suggest(key, model)}"
        case "missing":
            return f"{name} is missing; add it"
        case "value_error":
            return f"{name}: {error['ctx']['error']}" if key else str(error["ctx"]["error"])
        case "model_type" | "dict_type":
            return f"{name} should hold indented `key: value` lines, not {error['input']!r}"
        case _ if error["input"] is None:
            return f"{name} has no value; give it one, or remove the line"
    return f"{name}: {error['msg'].removeprefix('Input ')}, not {error['input']!r}"
