"""SYNTHETIC pair tables that owe nothing to the simulator. Each case's docstring has its answer.

A burst gets the least of what its client, target, server, uplink and the fabric leave it, each
shared max-min fairly. Other users take bandwidth from targets for minutes and for hours.
Every case takes a seed, and keywords for `Site`.
"""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

MIB, HOUR, DAY, T0 = 1 << 20, 3600, 86400, 1_704_067_200
BAD = 17
"""The faulty target, OST0011, where a case has just one."""


@dataclass(frozen=True)
class Site:
    """Rates are MiB/s. By default one process can fill a target, which is the easy case."""

    targets: int = 96
    per_server: int = 4
    nodes: int = 128  # In racks of 16.
    width: int = 8
    jobs: int = 20
    rounds: int = 1  # Of target_survey.
    spacing: float = 31 * HOUR
    process: float = 1500
    client: float = 10_000
    target: float = 1000
    server: float = 8000
    uplink: float = np.inf
    fabric: float = np.inf
    jitter: float = 0.08
    hiccups: float = 0.03
    busy: tuple = ((0.05, 120), (0.03, 4 * HOUR))  # Share of targets, and for how many seconds.
    packed: bool = False  # Whether a job gets consecutive nodes.
    sweeps: bool = False  # Whether the survey preset's saturation sweeps run too.
    full_width: bool = False  # many_pairs over all the job's nodes, in place of target_survey.


def _instances(rng, site):
    """One job: (experiment, total or burst MiB, MiB each, clients, targets), as in the presets."""
    servers, every = site.targets // site.per_server, np.arange(site.width)

    def spread():
        turns = rng.permuted(np.tile(np.arange(site.per_server), (servers, 1)), axis=1)
        return (turns * servers + np.arange(servers)[:, None])[rng.permutation(servers)].T.ravel()

    if site.full_width:
        yield from (("many_pairs", 256, 256, every, spread()[: site.width]) for _ in range(3))
    else:
        for _ in range(site.rounds):
            visits = np.resize(spread(), (-(-site.targets // site.width), site.width))
            yield from (("target_survey", 256, 256, every, it) for it in visits)
    if site.sweeps:
        counts = [n for n in 2 ** np.arange(10) if n <= site.width]
        one, behind, fan = spread()[:1], rng.integers(servers), spread()
        yield from (("single_pipeline", mib, mib, every[:1], one) for mib in (1, 16, 256, 1024))
        for one in spread()[:3]:
            yield from (("target_saturation", 128, 128, every[:n], [one] * n) for n in counts)
        for n in counts:
            own = behind + servers * (every[:n] % site.per_server)
            yield "server_saturation", 8192, 8192 // n, every[:n], own
        yield from (("fan_out", 2048, 2048 // n, [0] * n, fan[:n]) for n in (1, 2, 4, 8))
        for n in (1, site.width // 2, site.width) * 3:
            yield "many_pairs", 256, 256, every[:n], spread()[:n]


def _plan(rng, site):
    rows = []
    for job in range(site.jobs):
        begin = T0 + site.spacing * (job + rng.uniform(0, 0.3))
        held = rng.choice(site.nodes, site.width, replace=False)
        if site.packed:
            held = site.width * rng.integers(site.nodes // site.width) + np.arange(site.width)
        for number, (name, size, mib, clients, targets) in enumerate(_instances(rng, site)):
            nodes = rng.permutation(held)[clients]
            common = name, job, number, f"size={size};n={len(nodes)}", mib, begin + 1.5 * number
            rows += [(*common, *pair) for pair in zip(nodes, targets, strict=True)]
    names = ["experiment", "run", "instance", "setting", "mib", "start", "node", "target"]
    rows = pd.DataFrame(rows, columns=names)
    servers = site.targets // site.per_server
    return rows.assign(server=rows.target % servers, day=(rows.start - T0) / DAY)


def _shared(rows, rate, by, capacity):
    """Max-min fair shares of `capacity` among the bursts of an instance that agree in `by`."""
    group = rows.groupby([rows.run, rows.instance, by]).ngroup()
    ranked = pd.Series(rate).sort_values()
    groups = ranked.groupby(group)
    room = pd.Series(capacity, rows.index) - (groups.cumsum() - ranked)
    level = room / (groups.cumcount(ascending=False) + 1)
    return np.minimum(rate, level.groupby(group).transform("max"))


def _table(seed, site, *, rewire=None, target=None, server=None, node=None, burst=None):
    """Each fault maps (rows, rng) to a factor: on that stage's capacity, or on a burst's rate."""
    rng = np.random.default_rng(seed)
    rows = _plan(rng, site)
    rows = rewire(rows) if rewire else rows
    count = len(rows)

    def factor(fault):
        return fault(rows, rng) if fault else 1.0

    free = rng.lognormal(0, 0.02, site.targets)[rows.target]
    free *= rng.lognormal(0, 0.1, site.jobs)[rows.run]
    for share, seconds in site.busy:
        slot = (rows.start / seconds + rng.random(site.targets)[rows.target]).astype(int)
        spell = rows.groupby([rows.target, slot]).ngroup()
        free *= np.where(rng.random(count) < share, rng.uniform(0.3, 0.8, count), 1)[spell]
    rate = np.full(count, site.process) * factor(node)
    rate = _shared(rows, rate, rows.node, site.client)
    rate = _shared(rows, rate, rows.target, site.target * free * factor(target))
    rate = _shared(rows, rate, rows.server, site.server * factor(server))
    for by, capacity in ((rows.node // 16, site.uplink), (rows.run, site.fabric)):
        rate = _shared(rows, rate, by, capacity) if np.isfinite(capacity) else rate
    rate *= rng.lognormal(0, site.jitter, count) * factor(burst)
    stall = np.where(rng.random(count) < site.hiccups, rng.exponential(0.4, count), 0)
    return rows[["experiment", "run", "instance", "setting"]].assign(
        job=rows.run,
        node=rows.node.map("cn{:04d}".format),
        target=rows.target.map("OST{:04x}".format),
        server=rows.server.map("oss{:02d}".format),
        bytes=rows.mib * MIB,
        start=rows.start.round(3),
        seconds=(0.01 + rows.mib / rate + stall).round(6),
    )


def _where(chosen, factor):
    return lambda rows, rng: np.where(chosen(rows), factor, 1.0)


def _bad(factor):
    return _where(lambda rows: rows.target == BAD, factor)


def healthy(seed=0, **site):
    """Nothing is slow, and there is no pattern in numbering or time."""
    return _table(seed, Site(**site))


def slow_target(seed=0, factor=0.5, **site):
    """OST0011 is slow, at `factor` of its peers. Nothing else is."""
    return _table(seed, Site(**site), target=_bad(factor))


def rebuild(seed=0, **site):
    """OST0011 ran at 40 % from day 9 to day 16 of 26, and is well now. Name it, with the dates."""
    during = _where(lambda rows: (rows.target == BAD) & rows.day.between(9, 16), 0.4)
    return _table(seed, Site(**site), target=during)


def on_and_off(seed=0, **site):
    """OST0011 runs at 40 % in three jobs of ten. Name it as intermittent; it is not `normal`."""
    on = _where(lambda rows: (rows.target == BAD) & (rows.run % 10).isin([1, 4, 7]), 0.4)
    return _table(seed, Site(**site), target=on)


def slow_reads(seed=0, **site):
    """OST0011 reads at 30 %, as a degraded RAID set does, and writes normally. Name it."""
    writes, reads = healthy(seed, **site), slow_target(seed, 0.3, **site)
    reads = reads.assign(instance=reads.instance + 10_000, start=reads.start + 300)
    return pd.concat([writes.assign(direction="write"), reads.assign(direction="read")])


def heavy_tail(seed=0, share=0.08, **site):
    """OST0011's median is fine, but `share` of its bursts take ten times as long. At 8 % its mean
    time is 1.7 times its peers', and it stalls one wide output in twelve. It is not `normal`."""

    def stalls(rows, rng):
        return np.where((rows.target == BAD) & (rng.random(len(rows)) < share), 0.1, 1)

    return _table(seed, Site(**{"full_width": True, "width": 96, **site}), burst=stalls)


def fuller_targets(seed=0, **site):
    """OST0011, OST0028 and OST0047 are 88 % full, and so 30 % slow. The cure is to rebalance."""
    full = _where(lambda rows: rows.target.isin([BAD, 40, 71]), 0.7)
    table = _table(seed, Site(**site), target=full)
    is_full = table.target.isin(["OST0011", "OST0028", "OST0047"])
    return table.assign(fullness=np.where(is_full, 0.88, 0.6))


def two_generations(seed=0, old=8, factor=1.0, **site):
    """The first `old` of 24 servers have targets of 60 % the speed, and no pool says so. These are
    two classes, not faults. With `factor`, the new OST0011 is a fault within its class."""

    def speeds(rows, rng):
        return np.where(rows.server < old, 0.6, 1) * np.where(rows.target == BAD, factor, 1)

    return _table(seed, Site(**site), target=speeds)


def unequal_servers(seed=0, **site):
    """oss00 to oss03 have 8 targets and the others 4, behind equal links. Nothing is faulty."""
    site = Site(**{"full_width": True, "width": 96, "server": 4500, **site})
    return _table(seed, site, rewire=lambda rows: rows.assign(server=rows.server % 20))


def fabric_cap(seed=0, **site):
    """The fabric holds every pair to 400 MiB/s, which hides that OST0011 is at 50 %: targets cannot
    be cleared. The fabric is full throughout, so ending stragglers would gain nothing."""
    site = Site(**{"full_width": True, "width": 96, "fabric": 96 * 400, "hiccups": 0, **site})
    table = _table(seed, site, target=_bad(0.5))
    # Shares are unequal, but whatever an early finisher frees, the rest take up.
    share = (1 / table.seconds).sort_values()
    slower = share.groupby([table.run, table.instance])
    bursts_moved = slower.cumcount(ascending=False) + slower.cumsum() / share
    return table.assign(seconds=(bursts_moved * table.bytes / (site.fabric * MIB)).round(6))


def client_limited(seed=0, **site):
    """One process gets 1,500 MiB/s and a target could take 5,000, but OST0011 only 2,000. A lone
    pair cannot show that, so targets must not be cleared. The study's own sweeps show the gap."""
    site = Site(**{"target": 5000, "server": 25_000, "sweeps": True, **site})
    return _table(seed, site, target=_bad(0.4))


def slow_rack(seed=0, **site):
    """The rack cn0032 to cn0047 is at 50 %. Jobs get consecutive nodes, so it never shares one with
    another rack. Name the rack; its nodes are not `normal`."""
    rack = _where(lambda rows: rows.node // 16 == 2, 0.5)
    return _table(seed, Site(**{"packed": True, "nodes": 64, "jobs": 80, **site}), burst=rack)


def slow_switch(seed=0, **site):
    """oss08 to oss11 are behind one switch at 60 %. That is one fault, and no target's."""
    return _table(seed, Site(**site), burst=_where(lambda rows: rows.server // 4 == 2, 0.6))


def failover(seed=0, recorded=True, **site):
    """From day 8, oss05's targets are on oss04, and those eight share its link. No disk is slow,
    and oss04 is only overloaded. Unless `recorded`, the table keeps the old map."""
    site = Site(**{"full_width": True, "width": 96, "server": 4500, **site})

    def moved(rows):
        return rows.assign(server=rows.server.mask((rows.server == 5) & (rows.day > 8), 4))

    table = _table(seed, site, rewire=moved)
    return table if recorded else table.assign(server=healthy(seed, **vars(site)).server)


def many_slow(seed=0, share=1 / 3, **site):
    """A scattered `share` of the targets, those of `scattered(share)`, are 30 % slow."""
    slow = _where(lambda rows: rows.target.isin(scattered(share)), 0.7)
    return _table(seed, Site(**site), target=slow)


def scattered(share):
    return np.random.default_rng(1).permutation(96)[: round(96 * share)]


def drift(seed=0, **site):
    """Everything loses 40 % over 11 weeks. Say so. No part, hour or weekday is to blame."""
    site = Site(**{"jobs": 60, **site})
    return _table(seed, site, burst=lambda rows, rng: 1 - 0.4 * rows.day / rows.day.max())


def busy_and_scattered(seed=0, **site):
    """On busy days storage is 25 % slower, and jobs get scattered nodes. Placement has no effect of
    its own. The topology is a switch for each 16 nodes."""

    def scatter(rows):
        spread = (rows.node % 8) * 16 + rows.node // 8
        return rows.assign(node=spread.where(rows.run % 2 == 1, rows.node))

    site = Site(**{"packed": True, "jobs": 40, **site})
    return _table(seed, site, rewire=scatter, burst=_where(lambda rows: rows.run % 2 == 1, 0.75))


def one_sitting(seed=0, **site):
    """Six jobs within an hour, on 400 healthy targets, while other users keep some busy for four
    hours. Nothing is *persistently* slow. With `spacing=HOUR` this is the survey preset."""
    return _table(seed, Site(**{"targets": 400, "jobs": 6, "spacing": 600, **site}))


def harmless_jitter(seed=0, **site):
    """336 pairs that differ by 3 % at random, with no stall. There are no stragglers."""
    quiet = {"jitter": 0.03, "hiccups": 0, "busy": (), "full_width": True, "jobs": 6}
    return _table(seed, Site(**{"targets": 336, "nodes": 336, "width": 336, **quiet, **site}))


def stage_limit(seed=0, stage="target", **site):
    """With every target in use, `stage` limits writes: `target` (96,000 MiB/s), `server` (48,000)
    or `fabric` (20,000, which the preset's eight clients cannot reach). With `uplink` it is the
    targets again: one rack's uplink holds back a packed job, but there are 64 racks."""
    limits = {
        "target": {},
        "server": {"server": 2000},
        "fabric": {"fabric": 20_000},
        "uplink": {"uplink": 2500, "packed": True, "nodes": 1024},
    }
    return _table(seed, replace(Site(sweeps=True, **site), **limits[stage]))
