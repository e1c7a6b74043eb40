"""Calls that run together, each in a thread that can be left behind."""

import threading
import time
from collections.abc import Callable, Hashable, Mapping
from concurrent.futures import Future, wait
from typing import TypeVar

from burstlab.probe.watch import Watch

K = TypeVar("K", bound=Hashable)

_POLL_S = 0.1


def _perform(task: Callable[[], object], future: "Future[None]") -> None:
    try:
        task()
        future.set_result(None)
    except BaseException as error:
        future.set_exception(error)


def start(tasks: Mapping[K, Callable[[], object]]) -> "dict[K, Future[None]]":
    futures: dict[K, Future[None]] = {key: Future() for key in tasks}
    for key, task in tasks.items():
        threading.Thread(target=_perform, args=(task, futures[key]), daemon=True).start()
    return futures


def finish(futures: "Mapping[K, Future[None]]", seconds: float, watch: Watch | None) -> None:
    """Wait until all have returned, the time is over, or the job has to stop."""
    deadline = time.monotonic() + seconds
    while wait(futures.values(), min(_POLL_S, seconds)).not_done and time.monotonic() < deadline:
        if watch and watch.reason_to_stop():
            return
