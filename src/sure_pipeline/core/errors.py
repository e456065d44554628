"""Failures that a user can act on.

A `SureError` ends the command, with the exit code of its class. A `RowError` concerns only one row, and has no code.
"""

import contextlib
import re
from collections.abc import Iterator
from http import HTTPStatus

from sure_pipeline.core import installation
from sure_pipeline.core.credentials import redact

# A full disk, as the system, SQLite, Arrow, torch and safetensors each say it. They share no error type or code.
_DISK_FULL = re.compile(
    r"No space left|Disk quota exceeded|File too large|disk is full|disk I/O error|file write failed", re.IGNORECASE
)


class SureError(Exception):
    """A fault. The message names the cause and, where there is one, the remedy."""

    exit_code = 1

    def __init__(self, message: str, *, is_outage: bool = False) -> None:
        """Records the message, and whether the cause is a server that is down and may soon be back."""
        # The message may quote another library's error, which may quote a URL with a password in it.
        super().__init__(redact(message))
        self.is_outage = is_outage


class InputError(SureError):
    """Bad input or usage."""

    exit_code = 2


class BlockedError(SureError):
    """The model must not be released or used, as when it has failed a check of the release gate."""

    exit_code = 3


class InconclusiveError(SureError):
    """The release gate has too little evidence either to pass the model or to block it."""

    exit_code = 4


def error_for_exit_code(exit_code: int, message: str) -> SureError:
    """Returns the error that another process of ours ended with."""
    for error_type in (InputError, BlockedError, InconclusiveError):
        if error_type.exit_code == exit_code:
            return error_type(message)
    return SureError(message)


def is_outage_status(status: int | None) -> bool:
    """Returns whether an HTTP status says that the server is overloaded or failing, and not that the request is bad."""
    if status is None:
        return False
    return status in (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_MANY_REQUESTS) or status >= 500


class RowError(Exception):
    """One training row or test item cannot be used. Callers usually record why it was left out, and go on."""

    def __init__(self, reason: str, detail: str, *, is_transient: bool = False) -> None:
        """Records why the row cannot be used.

        Args:
            reason: The code under which the row is counted, such as `missing_image`.
            detail: What is wrong. It never quotes a request or a response.
            is_transient: Whether the next run may fare better, as after a failed download.
        """
        super().__init__(detail)
        self.reason = reason
        self.is_transient = is_transient


@contextlib.contextmanager
def explain_system_errors() -> Iterator[None]:
    """Turns a full disk, a lack of memory, a missing library or a permission error into a message with a remedy."""
    try:
        yield
    except BrokenPipeError:  # The reader of our output has gone, as `head` does. There is nothing to explain.
        raise
    except Exception as error:
        library = installation.find_missing_library(error)
        if library:
            raise InputError(f"This needs {library}, which sure-pipeline-skinny lacks. {installation.REMEDY}") from None
        disk_full = _DISK_FULL.search(_join_library_messages(error))
        if disk_full:
            raise SureError(
                f"A file could not be written ({disk_full[0]}). Free some disk, as with `sure prune`, and run again."
            ) from None
        # torch's error is known by its name, so that torch need not be imported.
        if isinstance(error, MemoryError) or type(error).__name__ == "OutOfMemoryError":
            raise SureError("Memory ran out. Lower the stage's batch_size, or split a large input file.") from None
        if isinstance(error, OSError) and error.filename:
            raise SureError(f"Cannot use {error.filename}: {error.strerror}. Check that path and its rights.") from None
        raise


def require_whole_package(what: str) -> None:
    """Raises `InputError` in the skinny distribution. `what` starts the message, and says what needs more."""
    if installation.is_skinny():
        raise InputError(f"{what} needs libraries that sure-pipeline-skinny lacks. {installation.REMEDY}")


def list_with_causes(error: BaseException) -> list[BaseException]:
    """Returns an error and each of its causes in turn, even one that `from None` hides."""
    errors = []
    cause: BaseException | None = error
    while cause is not None:
        errors.append(cause)
        cause = cause.__cause__ or cause.__context__
    return errors


def _join_library_messages(error: BaseException) -> str:
    """Joins the messages of an error and of its causes, leaving out our own.

    When a library cannot write its cache on a full disk, our code reports an unreadable input, and only the cause shows
    the real problem.
    """
    return " ".join(str(cause) for cause in list_with_causes(error) if not isinstance(cause, SureError))
