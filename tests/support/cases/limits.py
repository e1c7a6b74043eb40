"""What limits writes, and what stragglers cost. The tables' docstrings have the answers."""

from functools import partial

from support.cases import Case, tables

MIB = tables.MIB
WIDE = {"full_width": True, "width": 96}
QUIET = {"hiccups": 0, "busy": ()}


def _in_turn(*variants):
    """Seeds go round the variants."""
    return lambda seed: variants[seed % len(variants)](seed)


def _stragglers(right, wrong, *variants):
    def says(verdict):
        return lambda results: results.verdict("stragglers") == verdict

    return Case(_in_turn(*variants), ("stragglers",), says(right), says(wrong))


def _named(stage, mib_per_s, *sites):
    """`stage` is named, with about the bandwidth that it allows."""

    def right(results):
        finding = results.finding("bottleneck")
        near = 0.8 < finding["value"] / (mib_per_s * MIB) < 1.15
        return finding["details"]["stage"] == stage and near

    def wrong(results):
        return results.finding("bottleneck")["details"]["stage"] not in (stage, None)

    variants = (partial(tables.stage_limit, **{"width": 96, **site}) for site in sites)
    return Case(_in_turn(*variants), ("bottleneck",), right, wrong)


def _bounded(results):
    finding = results.finding("bottleneck")
    asks = any(job in finding["needs"] for job in ("with 96 pairs", "clients: 96"))
    return finding["verdict"] == "unknown" and "at least" in finding["headline"] and asks


CASES = {
    "no stragglers": _stragglers(
        "no",
        "yes",
        tables.harmless_jitter,
        tables.fabric_cap,
        partial(tables.harmless_jitter, jitter=0.06, targets=1008, nodes=1008, width=1008),
        partial(tables.fabric_cap, jitter=0.3),
    ),
    "real stragglers": _stragglers(
        "yes",
        "no",
        tables.heavy_tail,
        partial(tables.slow_target, factor=0.7, **WIDE, **QUIET),
        partial(tables.heavy_tail, share=0.2, **QUIET),
    ),
    # Eight clients get the same from each of the first three, so no stage can be named.
    "limit out of reach": Case(
        _in_turn(
            *(partial(tables.stage_limit, stage=stage) for stage in ("fabric", "target", "server")),
            partial(tables.stage_limit, stage="uplink"),
            partial(tables.stage_limit, stage="uplink", width=96),
            tables.client_limited,
            partial(tables.client_limited, width=96),
        ),
        ("bottleneck",),
        _bounded,
        lambda results: results.verdict("bottleneck") != "unknown",
    ),
    "targets limit": _named("target", 96_000, {}, {"uplink": 4000, "nodes": 1024}),
    "servers limit": _named("server", 48_000, {"stage": "server"}, {"server": 2000, "width": 64}),
    "fabric limits": _named(
        "network", 20_000, {"stage": "fabric"}, {"fabric": 20_000, "width": 32}
    ),
}
