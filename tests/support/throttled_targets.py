"""A real mount of sixteen throttled targets, for triage."""

import json

ONE_STREAM = 1 << 20
NAMES = [f"OST{number:04x}" for number in range(16)]
PLAINLY_SLOW, SLOW_UNDER_LOAD = "OST0003", "OST0009"
FAULTS = {PLAINLY_SLOW: 0.4, SLOW_UNDER_LOAD: 1.5}


def limits(names=NAMES, faults={}, **further):  # noqa: B006 (It is only read.)
    """A healthy target takes four streams' worth, and one of `faults` as many as that says."""
    rates = {name: faults.get(name, 4) * ONE_STREAM for name in names}
    return json.dumps(
        {
            name: {"write": rate, "read": rate, **further.get(name, {})}
            for name, rate in rates.items()
        }
    )


def write_config(study, names=NAMES, **filesystem):
    servers = {f"oss{number}": names[number::4] for number in range(4)}
    filesystem = {"path": "scratch", "directories": names, "servers": servers, **filesystem}
    study.mkdir(exist_ok=True)
    (study / "config.yaml").write_text(json.dumps({"filesystem": filesystem, "container": "never"}))
    return study
