"""The errors that a user can act on. The command line prints them as one line."""


class ColocError(Exception):
    """Its message names the cause and the remedy."""


class Unreadable(ColocError):
    """One input cannot be read. Its message becomes the reason in `skipped.parquet`."""


class Unreachable(Unreadable):
    """An input cannot be got at just now. That says nothing of its content, so it is not cached."""


class Changed(Unreachable):
    """An input's bytes are no longer those that were hashed."""
