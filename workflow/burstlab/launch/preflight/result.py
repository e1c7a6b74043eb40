"""One line of the preflight."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Result:
    subject: str
    status: str
    """`ok`, `warning`, `failed` or `not checked`."""
    detail: str
    """Of a failure or a warning, with its fix."""
