"""Requests to stop: Ctrl-C, `kill` and a logout."""

import contextlib
import signal
from collections.abc import Callable, Iterator

STOPPING = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def heeded() -> list[signal.Signals]:
    """Return the signals to handle. One that is ignored, as under nohup, stays ignored."""
    return [number for number in STOPPING if signal.getsignal(number) != signal.SIG_IGN]


@contextlib.contextmanager
def noted(
    on_first: Callable[[signal.Signals], None] = lambda _: None,
) -> Iterator[list[signal.Signals]]:
    """Collect the signals that come during the block in a list, in place of exceptions."""
    received: list[signal.Signals] = []

    def note(number: int, frame: object) -> None:
        received.append(signal.Signals(number))
        if len(received) == 1:
            on_first(received[0])

    previous = {number: signal.signal(number, note) for number in heeded()}
    try:
        yield received
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
