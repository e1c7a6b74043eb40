"""How hours are written, and names in a mail."""

import json
import re
from collections.abc import Callable

_NAMED = re.compile(r'\b(program|under) ("(?:[^"\\]|\\.)*")')
"""Names in a mail stand in quotes after one of these words, so that they can be found again."""


def hours(number: float) -> str:
    if 0 < number < 0.001:
        return "under 0.001"
    return f"{number:,.0f}" if number >= 100 else f"{number:.3g}"


def quoted(name: str) -> str:
    return json.dumps(name, ensure_ascii=False)


def with_names_replaced(text: str, replace: Callable[[str, str], str]) -> str:
    """`replace` gets the word, and the name of the program or of the mount point."""
    return _NAMED.sub(lambda own: f"{own[1]} {quoted(replace(own[1], json.loads(own[2])))}", text)
