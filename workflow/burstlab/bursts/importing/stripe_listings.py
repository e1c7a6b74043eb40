"""The layouts that `lfs getstripe` printed into a job's log, between the starts of a benchmark."""

import re
from bisect import bisect
from collections import defaultdict
from collections.abc import Sequence

_FIELD = re.compile(r"\b(?:lmm_)?stripe_(count|size): +(-?\d{1,12})\b")


def listed_layouts(text: str, starts: Sequence[int]) -> list[dict[str, str]]:
    """Return what is listed before the first of these lines, which is nothing, and for each start.

    A script lists the layout either before each start or after it, and the first listing tells
    which. Listings that differ, as those of a progressive layout's parts do, say nothing.
    """
    between: dict[int, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
    line, place = 1, 0
    for field in _FIELD.finditer(text):
        line, place = line + text.count("\n", place, field.start()), field.start()
        between[bisect(starts, line)][f"lfs {field[1]}"].add(field[2])
    come_before, layouts = 0 in between, [dict[str, str]()]
    for number in range(len(starts)):
        listed = between.get(number + (not come_before), {})
        layouts.append({name: min(values) for name, values in listed.items() if len(values) == 1})
    # One listing at the top, as of the folder, holds for all that follows.
    return [layouts[0], *layouts[1:2] * len(starts)] if {*between} == {0} else layouts
