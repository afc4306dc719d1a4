"""Errors that a user can correct."""


class UserError(Exception):
    """A mistake in the input. Its message names the file, the row and the remedy, and no traceback is shown."""


class DamagedError(UserError):
    """A stored file or folder is cut off, altered or incomplete."""
