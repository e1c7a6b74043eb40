"""Find what limits the writes of a shared parallel file system."""

__version__ = "0.1.0"
