"""The error that a user can put right."""


class UserError(Exception):
    """A mistake in the input. The message names the file, the row and the cure; no traceback is shown."""
