"""Failures that a user can act on, each with its exit code."""


class SureError(Exception):
    """A fault. The message names the cause and, where there is one, the remedy."""

    exit_code = 1


class InputError(SureError):
    """Bad input or usage."""

    exit_code = 2


class BlockedError(SureError):
    """The model must not ship."""

    exit_code = 3


class InconclusiveError(SureError):
    """The evidence is not enough for a pass."""

    exit_code = 4


class RowError(Exception):
    """One row cannot be used. The detail never quotes a request or a response."""

    def __init__(self, reason: str, detail: str) -> None:
        super().__init__(detail)
        self.reason = reason
