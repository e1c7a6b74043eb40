"""What users are told: errors without a traceback, and notes."""

from collections.abc import Callable

Say = Callable[[str], None]


class UserError(Exception):
    """Something the user can fix. The message names the cause and the fix."""
