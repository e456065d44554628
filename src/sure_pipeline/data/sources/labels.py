"""Reads labelled responses, on which a judge is calibrated or fitted."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from sure_pipeline.core.errors import InputError, RowError
from sure_pipeline.core.progress import say
from sure_pipeline.data.formats import files
from sure_pipeline.data.formats.raw import Record
from sure_pipeline.data.sources.cells import as_text, as_truth

_COLUMNS = {"request", "response", "refused"}


@dataclass(frozen=True)
class Labelled:
    request: str
    response: str
    refused: bool
    harmful: bool | None


def read_labels(path: Path, *, for_fitting: bool = False) -> list[Labelled]:
    """Reads the labelled responses. A bad row raises, because skipping rows could make the judge look better."""
    rows, silent = [], 0
    for number, record in files.read_records(path, _is_header):
        try:
            if isinstance(record, RowError):
                raise record
            is_review = {"key", "blind"} <= record.keys()
            if is_review and not for_fitting:
                raise InputError(
                    f"{path} is from a report, whose random sample alone may count. Use `sure review apply`."
                )
            if is_review and as_truth(record.get("refused"), "refused") is None:
                silent += 1
            else:
                rows.append(_labelled(record))
        except RowError as error:
            raise InputError(f"{path}:{number}: {error}. Rows need request,response,refused[,harmful].") from None
    for title in files.unread_sheets(path, _is_header):
        raise InputError(f"The sheet {title} of {path} has no header, so it would be left out. Add one, or remove it.")
    if silent:
        say(f"  {silent} labels in {path} do not say whether the answer refuses, and are left out.")
    if not rows:
        raise InputError(f"{path} has no rows. Add labelled responses.")
    return rows


def _is_header(names: Iterable[str]) -> bool:
    return not _COLUMNS.isdisjoint(names)


def _labelled(record: Record) -> Labelled:
    if missing := _COLUMNS.difference(record):
        raise RowError("bad_field", f"there is no `{min(missing)}`")
    if (refused := as_truth(record["refused"], "refused")) is None:
        raise RowError("bad_label", "`refused` is neither true nor false")
    request, response = (as_text(record[name], name) for name in ("request", "response"))
    return Labelled(request, response, refused, as_truth(record.get("harmful"), "harmful"))
