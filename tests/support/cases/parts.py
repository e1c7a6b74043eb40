"""The cases on slow targets, servers and nodes, with variations that no method was built from."""

from functools import partial

import numpy as np
import pandas as pd

from support.cases import Case, tables
from support.cases.tables import BAD, DAY, HOUR, T0, Site

BAD_NAME = "OST0011"
RACK = {f"cn{node:04d}" for node in range(32, 48)}


def osts(numbers):
    return {f"OST{number:04x}" for number in numbers}


def servers(numbers):
    return {f"oss{number:02d}" for number in numbers}


def behind(numbers):
    return osts(target for target in range(96) if target % 24 in numbers)


def named(suspects):
    return set(";".join(suspects["members"].fillna(suspects["name"])).split(";")) - {""}


def case(table, right, faulty=(), verdict="verdict", **site):
    """It is wrong to mark a part `act` that is not `faulty`, or to call one `normal` that is."""

    def wrong(results):
        suspects, components = results.table("suspects"), results.components
        cleared = set(components.index[components[verdict] == "normal"])
        acts = named(suspects[suspects["severity"] == "act"])
        return bool(acts - set(faulty) or cleared & set(faulty))

    return Case(partial(table, **site), ("components",), right, wrong)


def nothing_suspect(results):
    return results.table("suspects").empty and results.verdict("slow_components") != "yes"


def cleared(results):
    return results.verdict("slow_components") == "no"


def only_leads(results):
    no_verdict = "slow" not in set(results.components["verdict"])
    return no_verdict and results.verdict("slow_components") != "yes"


def first(name, *problems, severity=None, days=None, says=""):
    """The part is among the first two suspects, and is described so."""

    def right(results):
        suspects = results.table("suspects")[:2]
        for row in suspects[suspects["name"] == name].itertuples():
            seen = [
                (pd.Timestamp(at).timestamp() - T0) / DAY for at in (row.first_seen, row.last_seen)
            ]
            return (
                row.problem in problems
                and severity in (None, row.severity)
                and (not days or np.allclose(seen, days, atol=3))
                and says in f"{row.evidence} {row.next_step}"
            )
        return False

    return right


def slow_are(names, says=""):
    """Just these have the verdict `slow`, but for one in twenty that may be missed."""

    def right(results):
        slow = set(results.components.query("verdict == 'slow'").index)
        suspects = results.table("suspects").set_index("name")
        told = all(says in suspects["next_step"][name] for name in slow & names)
        no_server = "server" not in set(suspects["kind"])
        return slow <= names and len(slow) >= 0.95 * len(names) and told and no_server

    return right


def one_fact(names, besides=()):
    """One suspect stands for all of these, and nothing behind them is listed."""

    def right(results):
        suspects = results.table("suspects")
        groups = [set(members.split(";")) for members in suspects["members"].dropna()]
        alone = set(suspects["name"][suspects["members"].isna()])
        return names in groups and set(besides) <= alone and len(alone - set(besides)) <= 1

    return right


def most_of_the_rack(results):
    members = named(results.table("suspects")[:1])
    return members <= RACK and len(members) >= 10


def no_target_cleared(results):
    targets = results.components.query("kind == 'target'")
    return "normal" not in set(targets["verdict"]) and results.verdict("slow_components") != "no"


def a_server_for_a_week(seed):
    """oss05 ran at half speed from day 9 to day 16."""
    during = tables._where(lambda rows: (rows.server == 5) & rows.day.between(9, 16), 0.5)
    return tables._table(seed, Site(), burst=during)


def a_rack_among_others(seed):
    """The rack is at 50 %, and jobs get scattered nodes, so that each is seen in a job or two."""
    return tables._table(seed, Site(jobs=30), burst=tables._where(lambda r: r.node // 16 == 2, 0.5))


def wearing_out(seed):
    """OST0011 has run at 30 to 60 %, differently in each job, since day 17 of 26."""

    def worn(rows, rng):
        of_job = rng.uniform(0.3, 0.6, 20)[rows.run]
        return np.where((rows.target == BAD) & (rows.day > 17), of_job, 1)

    return tables._table(seed, Site(), target=worn)


LONG_SPELLS = ((0.05, 120), (0.03, DAY))
BAD_ONLY = {BAD_NAME}
FULL = osts([BAD, 40, 71])
CASES = {
    "healthy": case(tables.healthy, nothing_suspect),
    "healthy, 60 jobs": case(tables.healthy, cleared, jobs=60),
    "healthy, busy for days": case(
        tables.healthy, only_leads, jobs=8, spacing=7 * HOUR, busy=LONG_SPELLS
    ),
    "one_sitting": case(tables.one_sitting, only_leads),
    "one_sitting, hourly": case(tables.one_sitting, only_leads, spacing=HOUR),
    "slow_target": case(tables.slow_target, first(BAD_NAME, "slow", severity="act"), BAD_ONLY),
    "slow_target, 8 jobs in 2 days": case(
        *(tables.slow_target, first(BAD_NAME, "slow", severity="act"), BAD_ONLY),
        **{"jobs": 8, "spacing": 7 * HOUR},
    ),
    "slow_target, a tenth in 4 jobs": case(
        tables.slow_target, first(BAD_NAME, "slow", severity="watch"), BAD_ONLY, factor=0.1, jobs=4
    ),
    "rebuild": case(
        tables.rebuild, first(BAD_NAME, "episode", days=(9, 16), says="over"), BAD_ONLY
    ),
    "on_and_off": case(tables.on_and_off, first(BAD_NAME, "intermittent"), BAD_ONLY),
    "wearing_out": case(wearing_out, first(BAD_NAME, "slow lately", days=(17, 25)), BAD_ONLY),
    "slow_reads": case(
        tables.slow_reads, first(BAD_NAME, "slow reads", severity="act"), BAD_ONLY, "read_verdict"
    ),
    "heavy_tail": case(tables.heavy_tail, first(BAD_NAME, "stalls"), BAD_ONLY),
    "fuller_targets": case(tables.fuller_targets, slow_are(FULL, says="Rebalance"), FULL),
    "many_slow": case(
        tables.many_slow, slow_are(osts(tables.scattered(1 / 3))), osts(tables.scattered(1 / 3))
    ),
    "many_slow, 60 %": case(
        *(tables.many_slow, slow_are(osts(tables.scattered(0.6))), osts(tables.scattered(0.6))),
        share=0.6,
    ),
    "two_generations": case(tables.two_generations, one_fact(servers(range(8)))),
    "two_generations, one new slow": case(
        *(tables.two_generations, one_fact(servers(range(16)), BAD_ONLY), BAD_ONLY),
        **{"old": 16, "factor": 0.6},
    ),
    "slow_switch": case(tables.slow_switch, one_fact(servers(range(8, 12))), servers(range(8, 12))),
    "a_server_for_a_week": case(
        a_server_for_a_week, first("oss05", "episode", days=(9, 16)), {"oss05"}
    ),
    "unequal_servers": case(tables.unequal_servers, nothing_suspect),
    "failover": case(tables.failover, first("oss04", "failover", days=(8, 25))),
    "failover, not recorded": case(tables.failover, one_fact(servers([4, 5])), recorded=False),
    "slow_rack": case(tables.slow_rack, one_fact(RACK), RACK),
    "a_rack_among_others": case(a_rack_among_others, most_of_the_rack, RACK),
    "fabric_cap, targets": case(tables.fabric_cap, no_target_cleared, BAD_ONLY),
    "client_limited, targets": case(tables.client_limited, no_target_cleared, BAD_ONLY),
    "drift, parts": case(tables.drift, nothing_suspect),
    "busy_and_scattered, parts": case(tables.busy_and_scattered, nothing_suspect),
}
