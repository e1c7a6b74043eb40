"""Names that look the same, or differ only in letter case, are one name."""

import re
import unicodedata
from collections.abc import Iterable

_INVISIBLE = re.compile("[\xad\u200b\u200e\u200f\u2060\ufeff]")
_ODD_SPACE = re.compile("[\xa0\u2000-\u200a\u202f\u205f\u3000]")


def tidy(name: str) -> str:
    """Return the name with plain spaces, composed accents and nothing invisible."""
    if name.isascii():
        return name
    return unicodedata.normalize("NFC", _ODD_SPACE.sub(" ", _INVISIBLE.sub("", name))).strip()


def _key(name: str) -> str:
    words = " ".join(tidy(name).split())
    return words if "/" in words else words.casefold()  # /Data and /data are two places.


def spelled_as(known: Iterable[str], names: Iterable[str]) -> dict[str, str]:
    """Return for each of `names` its first spelling: among `known`, or else among themselves."""
    known = list(known)
    exact, first = set(known), {_key(name): name for name in reversed(known)}
    return {
        name: name if name in exact else first.setdefault(_key(name), tidy(name))
        for name in dict.fromkeys(names)
    }
