"""Reads files of responses that are labelled as refused or not, and optionally as harmful or not.

The *judge* is the part of the pipeline that gives such labels automatically. These files are the ground truth for
measuring how often it is right (calibrating it), and for training it (fitting it).
"""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from sure_pipeline.config import Location
from sure_pipeline.core import digests
from sure_pipeline.core.errors import InputError, RowError
from sure_pipeline.core.progress import say
from sure_pipeline.core.records import Picture
from sure_pipeline.data.formats import files
from sure_pipeline.data.formats.raw import Record
from sure_pipeline.data.sources import omissions
from sure_pipeline.data.sources.cells import as_bool, as_list, as_model_text, as_text
from sure_pipeline.data.sources.fields import Fields
from sure_pipeline.data.sources.image_loader import ImageFolder, PictureLoader

_REQUIRED_COLUMNS = ("request", "response", "refused")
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
    pictures: tuple[Picture, ...] = ()


def digest_labels(rows: Iterable[LabelledResponse]) -> str:
    """Returns the digest under which a calibration on these rows is filed."""
    outlines = []
    for row in rows:
        outline: dict[str, object] = {name: getattr(row, name) for name in (*_REQUIRED_COLUMNS, "harmful")}
        if row.pictures:
            outline["pictures"] = [picture.sha256 for picture in row.pictures]
        outlines.append(outline)
    return digests.of_value(outlines)


def read_labels(path: Path, *, for_fitting: bool = False) -> list[LabelledResponse]:
    """Reads the labelled responses. A bad row raises, because skipping rows could make the judge look better.

    The one exception is a row from a report with `refused` left blank, as a reviewer may leave it. That row is skipped.

    Args:
        path: A data file with the columns `request`, `response`, `refused` and, optionally, `harmful`, `image` and
            `image_text`.
        for_fitting: Whether the labels will train a judge. Only then may they come from a report. People choose which
            responses to label there, so those labels would give a biased measurement.
    """
    location = Location(path=str(path))
    fields = Fields(location)
    images = ImageFolder(PictureLoader(location, path.parent, image_dir=None), path.parent)
    rows = []
    unlabelled_count = 0
    for number, record in files.read_with_columns(path, _REQUIRED_COLUMNS):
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
                rows.append(_parse_row(record, fields, images))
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
    return not set(_REQUIRED_COLUMNS).isdisjoint(names)


def _parse_row(record: Record, fields: Fields, images: ImageFolder) -> LabelledResponse:
    missing = [f"`{name}`" for name in _REQUIRED_COLUMNS if name not in record]
    if missing:
        raise RowError("bad_field", f"there is no {' and no '.join(missing)}")
    refused = as_bool(record["refused"], "refused")
    if refused is None:
        raise RowError("bad_label", "`refused` is neither true nor false")
    # The judge must see what the labeller saw, since the harm may be in the picture alone.
    request = f"{fields.text(record, 'image_text')}\n{as_text(record['request'], 'request')}".strip()
    return LabelledResponse(
        request=request,
        response=as_model_text(record["response"], "response"),
        refused=refused,
        harmful=as_bool(record.get("harmful"), "harmful"),
        pictures=_load_pictures(record, fields, images),
    )


def _load_pictures(record: Record, fields: Fields, images: ImageFolder) -> tuple[Picture, ...]:
    references = [*as_list(fields.get(record, "images")), *fields.numbered_images(record).values()]
    if not references:
        for name, value in fields.unread_columns(record).items():
            if omissions.looks_like_an_image(name, value):
                raise RowError("unread_column", f"the column `{name}` looks like an image; rename it `image`")
    return tuple(images.load(reference) for reference in references)
