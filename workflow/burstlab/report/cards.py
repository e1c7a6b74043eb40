"""A finding's statement as it stands on a card of the first screen, which has two lines."""

import re

from burstlab.base.units import format_size
from burstlab.formats.setting_names import parts_of

_MOST_CHARACTERS = 175
_SETTING = re.compile(r"\b[a-z_0-9]+=[^\s;,()]+(?:;[a-z_0-9]+=[^\s;,()]+)*")
_CLAUSE_END = re.compile(r"(?:[.;,] )(?![^()]*\))")
"""Not inside brackets, where the intervals are."""
_BRACKETS = re.compile(r" \([^()]*\)")


def _in_words(key: str, value: str) -> str:
    if key.endswith("_bytes") and value.isdecimal():
        key, value = f"{key.removesuffix('_bytes')} size", format_size(int(value))
    return f"{key.replace('_', ' ')} {value}"


def _plain_setting(setting: re.Match[str]) -> str:
    return ", ".join(_in_words(*part) for part in parts_of(setting[0]).items())


def on_a_card(statement: str) -> str:
    """Put settings into words, and leave out what does not fit: whole clauses first, and then whole
    brackets from the last on. The card links to all of it."""
    text = _SETTING.sub(_plain_setting, statement)
    if len(text) <= _MOST_CHARACTERS:
        return text
    # What stands before the first interval may be only an opening, such as `at worst`.
    least = text.find(")", text.find("95 % interval")) if "95 % interval" in text else 0
    ends = [end for end in _CLAUSE_END.finditer(text, max(least, 0)) if _is_a_stop(text, end)]
    fitting = [end.start() for end in ends if end.start() <= _MOST_CHARACTERS]
    text = text[: max(fitting, default=ends[0].start() if ends else None)]
    for bracket in reversed(list(_BRACKETS.finditer(text))):
        if len(text) > _MOST_CHARACTERS:
            text = text[: bracket.start()] + text[bracket.end() :]
    return text


def _is_a_stop(text: str, end: re.Match[str]) -> bool:
    """A comma in a list is none."""
    return end[0] != ", " or text.startswith(("when ", "which ", "but ", "and has "), end.end())
