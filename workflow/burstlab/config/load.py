"""Reading config.yaml. A mistake gives one message with the file, the line, the key and the fix."""

import difflib
import re
import typing
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails
from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap, CommentedSeq
from ruamel.yaml.constructor import RoundTripConstructor
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode
from ruamel.yaml.reader import ReaderError

from burstlab.base.errors import UserError
from burstlab.base.textfiles.text import SAVE_AS_UTF_8, UNREADABLE, read_text
from burstlab.base.units import MIB

Model = TypeVar("Model", bound=BaseModel)
Key = tuple[str, ...]

MOST_BYTES = MIB
MOST_DEPTH = 20
MOST_VALUES = 200_000
"""With each alias counted as all that it stands for."""
_TOO_DEEP = f"it is nested over {MOST_DEPTH} levels deep, or an alias stands inside itself"
_SPLIT_NUMBER = re.compile(r"[1-9]\d{0,2},(?:0\d\d|\d+ ?[KMGTP]i?B?)", re.IGNORECASE)


class _Refused(Exception):
    def __init__(self, node: Node, problem: str) -> None:
        super().__init__(f"line {node.start_mark.line + 1}: {problem}")


def _check_commas(items: list[Node]) -> None:
    """Refuse a comma inside a number: in brackets, 1,5GiB would be one byte and five GiB."""
    for one, other in pairwise(items):
        scalars = all(isinstance(node, ScalarNode) and not node.style for node in (one, other))
        touch = scalars and one.end_mark.index + 1 == other.start_mark.index
        if touch and _SPLIT_NUMBER.fullmatch(written := f"{one.value},{other.value}"):
            fix = "write one with a point or without the comma, and put a space between two"
            raise _Refused(one, f"{written} may be one value or two; {fix}")


def _check_nodes(root: Node) -> None:
    """Check the limits before aliases are followed: a few can stand for billions of values."""
    waiting, count = [(root, 0)], 0
    while waiting:
        node, depth = waiting.pop()
        inner: list[Node] = []
        if isinstance(node, MappingNode):
            inner = [part for pair in node.value for part in pair]
        elif isinstance(node, SequenceNode):
            _check_commas(inner := node.value)
        elif UNREADABLE in node.value:
            raise _Refused(node, SAVE_AS_UTF_8)
        if depth > MOST_DEPTH:
            raise _Refused(node, _TOO_DEEP)
        if (count := count + len(inner)) > MOST_VALUES:
            raise _Refused(node, f"with its aliases, the file has over {MOST_VALUES:,} values")
        waiting += [(child, depth + 1) for child in inner]


class _ScalarsAsText(RoundTripConstructor):
    """Leaves numbers and dates to the model, so that `campaign: 2026.10` keeps its zero."""

    def construct_document(self, node: Node) -> object:
        _check_nodes(node)
        return super().construct_document(node)


for _tag in ("int", "float", "timestamp"):
    _ScalarsAsText.add_constructor(f"tag:yaml.org,2002:{_tag}", lambda _, node: node.value)


def read_config(path: Path, model: type[Model], document: CommentedMap) -> Model:
    """Validate `document`, which `read_yaml` made of `path`."""
    try:
        return model.model_validate(_without_blanks(document, model))
    except ValidationError as invalid:
        raise invalid_section(path, (), invalid, model) from None


def invalid_section(
    path: Path, above: Key, invalid: ValidationError, model: type[BaseModel]
) -> UserError:
    """Return the message for a mistake in the section `above`, whose model is `model`."""
    # A misspelt key also makes the right one look missing, so it is the one to name.
    error = min(invalid.errors(), key=lambda error: error["type"] != "extra_forbidden")
    key = tuple(part for part in error["loc"] if isinstance(part, str) and part != "[key]")
    return UserError(
        f"{place_of(path, above + error['loc'])}: {_explain(error, above, key, model)}"
    )


def place_of(path: Path, key: tuple[str | int, ...]) -> str:
    """Return the file's name, with the line of `key` if it has one."""
    place, section = str(path), read_yaml(path)
    for part in key:
        if isinstance(section, CommentedSeq) and isinstance(part, int) and part < len(section):
            place, section = f"{path}, line {section.lc.item(part)[0] + 1}", section[part]
            continue
        # Keys that a YAML merge brought in have no line of their own.
        if not isinstance(section, CommentedMap) or part not in (section.lc.data or {}):
            break
        place, section = f"{path}, line {section.lc.key(part)[0] + 1}", section[part]
    return place


def read_yaml(path: Path, without: tuple[str, ...] = ()) -> CommentedMap:
    """Read the file. What stands under the top-level keys `without` need not even be YAML."""
    yaml = YAML()
    yaml.Constructor = _ScalarsAsText
    text = read_text(path, MOST_BYTES)
    for key in without:
        # Up to the next line that starts with another key, which a note's own keys are not.
        block = rf"^{key} *:.*(?:\n(?!(?!(?:from|to|text|systems|exclude)\b)\w+ *:).*)*"
        text = re.sub(block, lambda lines: "\n" * lines[0].count("\n"), text, flags=re.MULTILINE)
    try:
        document = yaml.load(text)
    except _Refused as error:
        raise UserError(f"{path}, {error}") from None
    except RecursionError:
        raise UserError(f"{path}: {_TOO_DEEP}") from None
    except ReaderError as error:
        line = text.count("\n", 0, error.position) + 1
        raise UserError(f"{path}, line {line}: there is a control character; remove it") from None
    except MarkedYAMLError as error:
        problem = str(error.problem).partition(" with value")[0]
        if "\\t" in problem:
            problem += "; indent with spaces, not tabs"
        if "\N{NO-BREAK SPACE}" in text:
            problem += "; the file has no-break spaces, as web pages do, so retype those"
        line = error.problem_mark.line + 1
        raise UserError(f"{path}, line {line}: this is not valid YAML: {problem}") from None
    except YAMLError as error:
        raise UserError(f"{path}: this is not valid YAML: {error}") from None
    if not isinstance(document, CommentedMap):
        raise UserError(f"{path} holds no `key: value` settings; `burstlab init` writes an example")
    for key in without:  # In quotes, or in braces.
        document.pop(key, None)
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
    return {key for key in sections_of(model) if typing.get_origin(fields[key].annotation) is dict}


def _is_a_list(model: type[BaseModel], key: str) -> bool:
    return typing.get_origin(model.model_fields[key].annotation) is list


def _without_blanks(document: dict[Any, Any], model: type[BaseModel]) -> dict[Any, Any]:
    """Turn each heading with nothing under it into a section with its defaults."""
    filled = dict(document)
    for name, section in sections_of(model).items():
        if name in filled and _is_a_list(model, name):
            one = filled[name]
            filled[name] = [one] if isinstance(one, dict) else [] if one is None else one
        elif name in filled and isinstance(filled[name], dict | None):
            inner, is_named = filled[name] or {}, name in named_sections(model)
            filled[name] = inner if is_named else _without_blanks(inner, section)
    return filled


def _keys(model: type[BaseModel], above: Key = ()) -> Iterator[Key]:
    yield from ((*above, field.alias or name) for name, field in model.model_fields.items())
    for name, section in sections_of(model).items():
        yield from _keys(section, (*above, name))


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


def _explain(error: ErrorDetails, above: Key, key: Key, model: type[BaseModel]) -> str:
    name = f"`{'.'.join(above + key)}`"
    match error["type"]:
        case "extra_forbidden":
            return f"unknown key {name}; {_suggest(key, model)}"
        case "missing":
            return f"{name} is missing; add it"
        case "value_error":
            problem = str(error["ctx"]["error"])
            return f"{name}: {problem}" if above or key else problem
        case "model_type" | "dict_type":
            return f"{name} should hold indented `key: value` lines, not {error['input']!r}"
        case _ if error["input"] is None:
            return f"{name} has no value; give it one, or remove the line"
    return f"{name}: {error['msg'].removeprefix('Input ')}, not {error['input']!r}"
