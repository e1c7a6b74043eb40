"""Synthetic benchmark histories, with noise that comes in streaks and has heavy low tails."""

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from burstlab.base.times import epoch_seconds, iso_times
from burstlab.bursts.facts import FACTS
from burstlab.topics.history import regression
from burstlab.topics.history.changes import TIMES, change_table, fit_levels
from burstlab.topics.history.cli import import_observations
from burstlab.topics.history.histories import history_table
from burstlab.topics.history.observations import select
from burstlab.topics.history.settings import Changes, Rows
from burstlab.topics.history.store import with_all_columns

FIRST_DAY = pd.Timestamp("2025-01-01T03:00:00Z")
NOISES = ("dips", "lingering", "skewed", "student")
PERFLOG = "{}T02:00:00Z|reframe 3.12.0|Ior on s:p using e|jobid={}|write=9|ref=0 (l=0, u=0)|MiB/s\n"
"""A line of ReFrame's, for a day and a job."""
_WARM_UP = 30


def _streaky(shocks):
    """With lag-one autocorrelation 0.5, and the shocks' variance."""
    return lfilter([0.75**0.5], [1, -0.5], shocks)[_WARM_UP:]


def noise(random, days, kind="dips", scatter=0.06):
    """Factors around 1.

    dips: on one day in 14, a further 20 to 80 % is lost.
    lingering: such losses, on one day in 20, fade by half each day.
    skewed: the loss is log-normal, so that bad days come in streaks and good ones are alike.
    student: shocks have Student's distribution with 3 degrees of freedom, and low ones are doubled.
    """
    length = days + _WARM_UP
    normal, losses = random.normal(size=length), np.log(random.uniform(0.2, 0.8, length))
    if kind == "dips":
        dips = (losses * (random.random(length) < 1 / 14))[_WARM_UP:]
        return np.exp(scatter * _streaky(normal) + dips)
    if kind == "lingering":
        return np.exp(_streaky(scatter * normal + losses * (random.random(length) < 1 / 20)))
    if kind == "skewed":
        return np.exp(-scatter * np.exp(_streaky(normal)))
    shocks = random.standard_t(3, length)
    return np.exp(scatter / 1.5 * _streaky(np.where(shocks < 0, 2 * shocks, shocks)))


def streaks(random, days, correlation, scatter=0.15):
    """Log-normal factors around 1, with this correlation between one day and the next."""
    shocks = random.normal(size=days + 1)
    series, _ = lfilter(
        [(1 - correlation**2) ** 0.5], [1, -correlation], shocks[1:], zi=correlation * shocks[:1]
    )
    return np.exp(scatter * series)


def day(number):
    return (FIRST_DAY + pd.Timedelta(days=number)).strftime("%Y-%m-%d")


def history(seed=0, days=365, probes=1, shifts=(), kind="dips", scatter=0.06):
    """As `import observations` reads it. Each of `shifts` is a day and a ratio; it hits the first
    probe, and comes with a new kernel."""
    random, parts = np.random.default_rng(seed), []
    for probe in range(probes):
        level, kernel = np.full(days, 1e9 * (probe + 1)), np.zeros(days, int)
        for first, ratio in shifts:
            level[first:] *= ratio if probe == 0 else 1
            kernel[first:] += 1
        starts = pd.date_range(FIRST_DAY + pd.Timedelta(minutes=5 * probe), periods=days)
        part = {
            "system": "SYNTHETIC scratch",
            "probe": f"probe{probe}",
            "start": starts.strftime("%Y-%m-%dT%H:%M:%SZ"),
            "bytes_per_s": level * noise(random, days, kind, scatter),
            "kernel": [f"5.{14 + number}" for number in kernel],
        }
        parts.append(pd.DataFrame(part))
    return pd.concat(parts, ignore_index=True)


def declining(rows, first, last, ratio):
    """The first probe loses the same bandwidth each day from `first` to `last`, down to `ratio`."""
    days = (pd.to_datetime(rows["start"]) - FIRST_DAY).dt.days
    factor = np.where(rows["probe"] == "probe0", np.interp(days, [first, last], [1, ratio]), 1)
    return rows.assign(bytes_per_s=rows["bytes_per_s"] * factor)


def judge(rows, practical_size=0.1, **settings):
    """The table of changes and the finding for a history, without a study around it."""
    settings, facts = Changes(**settings), [name for name in FACTS if name in rows]
    timed = with_all_columns(rows.assign(start=epoch_seconds(rows["start"])))
    observations, _ = select(timed, Rows(), facts)
    probes = fit_levels(observations, settings)
    changes = change_table(probes, facts, settings, practical_size)
    table = history_table(observations, probes, changes, settings, practical_size)
    dated = changes.assign(**{name: iso_times(changes[name].dropna()) for name in TIMES})
    return dated, regression.judge(table, changes, settings, practical_size)


def imported(study, rows):
    """Import the rows, and return the study's folder."""
    rows.to_csv(path := study.with_name("history.csv"), index=False)
    import_observations(study, [path], None, False)
    return study
