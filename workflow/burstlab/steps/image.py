"""Find or build the probe's image, and settle whether a container can run."""

from pathlib import Path

from burstlab.cluster.runtime import choose_runtime
from burstlab.steps.messages import say


def run(container: str, image: str | None, command: str) -> None:
    """`command` differs each time, so this reruns: the machine may have changed meanwhile."""
    path = Path(image).expanduser().absolute() if image else None
    choose_runtime(container, path, say).save(Path.cwd())
