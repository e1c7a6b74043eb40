"""Find or build the probe's image, and settle whether a container can run."""

from pathlib import Path

from burstlab.base.messages import say
from burstlab.launch.runtime import choose_runtime, with_applications


def run(container: str, image: str | None, programs: list[str], command: str) -> None:
    """`command` differs each time, so this reruns: the machine may have changed meanwhile."""
    path = Path(image).expanduser().absolute() if image else None
    with_applications(choose_runtime(container, path, say), programs, say).save(Path.cwd())
