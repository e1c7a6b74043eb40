"""What users are told: errors without a traceback, and notes."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

Say = Callable[[str], None]


class UserError(Exception):
    """Something the user can fix. The message names the cause and the fix."""


@contextmanager
def as_user_error(where: str = "") -> Iterator[None]:
    """Turn a parser's ValueError into a UserError that begins with `where`."""
    try:
        yield
    except ValueError as error:
        raise UserError(f"{where}: {error}" if where else str(error)) from None
