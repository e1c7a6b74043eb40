"""`lctl dl -t` on a client: which server has each OST, and so whether any has failed over."""

import re
from collections import defaultdict

import pandas as pd

from burstlab.base.errors import UserError
from burstlab.config.server_map import LCTL_ROW
from burstlab.telemetry.failover import overloaded_servers
from burstlab.telemetry.readers.reading import Reading
from burstlab.telemetry.series import WHOLE, Series, make_series

SOURCE = "lctl dl -t"
MARK = re.compile(r" osc \S+-OST[0-9a-f]{4}-osc-")
_METRIC = "overloaded_servers"


def read(reading: Reading, text: str) -> list[Series]:
    rows = []
    for time, start, end in reading.captures(text):
        servers: dict[str, dict[str, str]] = defaultdict(dict)
        for row in LCTL_ROW.finditer(text, start, end):
            filesystem, target, nid = row.groups()
            if "@" in nid:  # Not `<none>`, nor a line that was cut off.
                servers[filesystem][target] = nid
        rows += [(fs, reading.dated(time), overloaded_servers(own)) for fs, own in servers.items()]
    if not rows:
        raise UserError(f"{reading.path} names no OST's server; record `lctl dl -t`, with the -t")
    frame = pd.DataFrame(rows, columns=["filesystem", "time", _METRIC]).assign(part=WHOLE)
    series = []
    for name, own in frame.groupby("filesystem"):
        if own[_METRIC].isna().all():
            reading.say(f"{reading.path}: {name} has one server, so a failover cannot be told")
        series += make_series(SOURCE, _METRIC, "state", own, name)
    return series
