"""The errors that a user can put right."""


class UserError(Exception):
    """A mistake in the input. The message names the file, the row and the cure; no traceback is shown."""


class DamagedError(UserError):
    """A stored file or folder is cut off, altered or incomplete."""
