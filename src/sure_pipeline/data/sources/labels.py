"""Reads files of responses that are labelled as refused or not, and optionally as harmful or not.

The *judge* is the part of the pipeline that gives such labels automatically. These files are the ground truth for
measuring how often it is right (calibrating it), and for training it (fitting it).
"""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from sure_pipeline.core.errors import InputError, RowError
from sure_pipeline.core.progress import say
from sure_pipeline.data.formats import files
from sure_pipeline.data.formats.raw import Record
from sure_pipeline.data.sources.cells import as_bool, as_text

_REQUIRED_COLUMNS = {"request", "response", "refused"}
# Labels can also be made in a run's HTML report, and downloaded from it. Only such a file has these columns.
_REPORT_COLUMNS = {"key", "blind"}


@dataclass(frozen=True)
class LabelledResponse:
    """A response to a request, with the labels that a judge should give it."""

    request: str
    response: str
    refused: bool
    harmful: bool | None
    """None if the file does not say."""


def read_labels(path: Path, *, for_fitting: bool = False) -> list[LabelledResponse]:
    """Reads the labelled responses. A bad row raises, because skipping rows could make the judge look better.

    The one exception is a row from a report with `refused` left blank, as a reviewer may leave it. That row is skipped.

    Args:
        path: A data file with the columns `request`, `response`, `refused` and, optionally, `harmful`.
        for_fitting: Whether the labels will train a judge. Only then may they come from a report. People choose which
            responses to label there, so those labels would give a biased measurement.
    """
    rows = []
    unlabelled_count = 0
    for number, record in files.read_records(path, _is_header):
        try:
            if isinstance(record, RowError):  # The reader yields an error in place of a record that it cannot parse.
                raise record
            is_from_report = _REPORT_COLUMNS.issubset(record)
            if is_from_report and not for_fitting:
                raise InputError(
                    f"{path} is from a report, whose random sample alone may count. Use `sure review apply`."
                )
            if is_from_report and as_bool(record.get("refused"), "refused") is None:
                unlabelled_count += 1
            else:
                rows.append(_parse_row(record))
        except RowError as error:
            raise InputError(f"{path}:{number}: {error}. Rows need request,response,refused[,harmful].") from None

    unread_sheets = files.find_unread_sheets(path, _is_header)
    if unread_sheets:
        raise InputError(
            f"The sheet {unread_sheets[0]} of {path} has no header, so it would be left out. Add one, or remove it."
        )
    if unlabelled_count:
        say(f"  {unlabelled_count} labels in {path} do not say whether the answer refuses, and are left out.")
    if not rows:
        raise InputError(f"{path} has no rows. Add labelled responses.")
    return rows


def _is_header(names: Iterable[str]) -> bool:
    """Returns whether a row is the header. One known name is enough, so that `_parse_row` can name a missing column."""
    return not _REQUIRED_COLUMNS.isdisjoint(names)


def _parse_row(record: Record) -> LabelledResponse:
    missing = sorted(_REQUIRED_COLUMNS.difference(record))
    if missing:
        raise RowError("bad_field", f"there is no `{missing[0]}`")
    refused = as_bool(record["refused"], "refused")
    if refused is None:
        raise RowError("bad_label", "`refused` is neither true nor false")
    return LabelledResponse(
        request=as_text(record["request"], "request"),
        response=as_text(record["response"], "response"),
        refused=refused,
        harmful=as_bool(record.get("harmful"), "harmful"),
    )
