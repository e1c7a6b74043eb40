"""The error that users see without a traceback."""


class UserError(Exception):
    """Something the user can fix. The message names the cause and the fix."""
