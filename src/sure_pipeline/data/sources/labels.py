"""Reads labelled responses, against which a judge is calibrated."""

from dataclasses import dataclass
from pathlib import Path

from sure_pipeline.core.errors import InputError, RowError
from sure_pipeline.data.formats import files
from sure_pipeline.data.sources.fields import as_text

_COLUMNS = {"request", "response", "refused"}
_TRUTH = dict.fromkeys(("true", "yes", "1", "1.0"), True) | dict.fromkeys(("false", "no", "0", "0.0"), False)


@dataclass(frozen=True)
class Labelled:
    request: str
    response: str
    refused: bool
    harmful: bool | None


def read_labels(path: Path) -> list[Labelled]:
    """A bad row stops the reading, since leaving rows out would flatter the judge."""
    rows = []
    for number, record in files.read_records(path, lambda names: not _COLUMNS.isdisjoint(names)):
        try:
            if isinstance(record, RowError):
                raise record
            if missing := _COLUMNS.difference(record):
                raise RowError("bad_field", f"there is no `{min(missing)}`")
            request, response, refused, harmful = (
                as_text(record.get(name), name) for name in ("request", "response", "refused", "harmful")
            )
            if refused.lower() not in _TRUTH or (harmful and harmful.lower() not in _TRUTH):
                raise RowError("bad_label", "a label is neither true nor false")
        except RowError as error:
            raise InputError(f"{path}:{number}: {error}. Rows need request,response,refused[,harmful].") from None
        rows.append(Labelled(request, response, _TRUTH[refused.lower()], _TRUTH.get(harmful.lower())))
    if not rows:
        raise InputError(f"{path} has no rows. Add labelled responses.")
    return rows
