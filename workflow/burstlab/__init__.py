"""Find what limits the writes of a shared parallel file system."""

import importlib
from os import PathLike

TYPE_CHECKING = False  # Importing `typing` would slow the start of the supervisor.
if TYPE_CHECKING:
    from burstlab.loaded import LoadedStudy

__version__ = "0.1.0"


def load(study: str | PathLike[str]) -> "LoadedStudy":
    """Open a study for reading. This runs none of its code, and changes nothing in it."""
    # By name, since every rank and every step imports this file, and none of them needs that one.
    loaded: LoadedStudy = importlib.import_module("burstlab.loaded").LoadedStudy(study)
    return loaded
