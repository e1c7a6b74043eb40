"""The many spellings of an OST and of a server's network id (NID)."""

import contextlib
import ipaddress
import re
from collections.abc import Iterable

_HEX_NAME = re.compile(r"(?:[\w.-]+-)?OST([0-9a-f]{4})(?:_UUID)?|0x([0-9a-f]{1,4})", re.IGNORECASE)
_DECIMAL = re.compile(r"\[?OST:(\d{1,5})\]?|(0|[1-9]\d{0,4})", re.IGNORECASE)


def mdt_name(index: int) -> str:
    return f"MDT{index:04x}"


def ost_name(index: int) -> str:
    return f"OST{index:04x}"


def ost_index(text: str) -> int:
    """`OST0010`, `fs-OST0010_UUID`, `0x10`, `[OST:16]` and `16` are all 16."""
    text = text.strip()
    if match := _HEX_NAME.fullmatch(text):
        return int(match[1] or match[2], 16)
    if match := _DECIMAL.fullmatch(text):
        return int(match[1] or match[2])
    # That includes `0010`, which could be hex or decimal.
    raise ValueError(f"{text!r} does not name an OST; write it like 16, 0x10 or OST0010")


def ost_indices(texts: Iterable[str]) -> set[int]:
    """Return the indices of OSTs and of ranges such as `0-47`."""
    indices: set[int] = set()
    for text in texts:
        first, dash, last = text.partition("-")
        with contextlib.suppress(ValueError):
            if dash and (span := range(ost_index(first), ost_index(last) + 1)):
                indices.update(span)
                continue
        indices.add(ost_index(text))
    return indices


def plain_nid(text: str) -> str:
    """One spelling for each NID: unquoted, `o2ib` for `o2ib0`, IPv6 at its shortest."""
    nid = text.strip().strip("\"'").removesuffix("_UUID")
    address, at, network = nid.rpartition("@")
    if not at:
        return "" if nid == "<none>" else nid
    with contextlib.suppress(ValueError):
        address = str(ipaddress.ip_address(address.strip("[]")))
    return f"{address}@{re.sub(r'(?<=[a-z])0$', '', network.lower())}"


def server_names(nids: Iterable[str], known: dict[str, str]) -> dict[str, str]:
    """The server of each NID: as `known` has it, and one for an address on several networks."""
    names = {nid.rpartition("@")[0]: name for nid, name in known.items() if "@" in nid}
    return {
        nid: known.get(nid) or names.setdefault(nid.rpartition("@")[0] or nid, nid)
        for nid in sorted(set(nids))
    }
