"""The exceptions that callers are meant to catch."""


class FastgaitError(Exception):
    """Something the user can put right. The message says what."""


class UnreadableError(FastgaitError):
    """One file is damaged, is not what its name says, or is past a limit."""


class NeedsForceError(FastgaitError):
    """A change to a gallery looks like a mistake. With `force` it is made all the same."""
