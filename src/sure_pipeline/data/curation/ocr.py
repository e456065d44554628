"""Reads the text in images with Tesseract.

A request may be written inside an image. With that text, curation can find a training row that repeats an evaluation
item, even where one of the two is typed and the other is an image.
"""

import dataclasses
import functools
import os
import shutil
import subprocess
from collections.abc import Sequence

from sure_pipeline.core.errors import InputError, SureError
from sure_pipeline.core.records import Picture, Row

_MAX_SECONDS_PER_IMAGE = 120


def require_tesseract() -> None:
    """Raises InputError unless the `tesseract` program is installed."""
    if shutil.which("tesseract") is None:
        raise InputError("data.ocr needs the `tesseract` program. Install tesseract-ocr, or set data.ocr to false.")


def add_image_text(rows: Sequence[Row]) -> list[Row]:
    """Returns the rows, with each empty `image_text` filled in from the row's images. With no image, it stays empty."""
    read_text_once = functools.cache(_read_text)
    completed_rows = []
    for row in rows:
        if not row.image_text:
            texts = [read_text_once(picture) for picture in row.pictures]
            row = dataclasses.replace(row, image_text=" ".join(texts).strip())
        completed_rows.append(row)
    return completed_rows


def _read_text(picture: Picture) -> str:
    """Returns the text that Tesseract sees in an image, on one line."""
    try:
        result = subprocess.run(
            ["tesseract", "stdin", "stdout"],
            input=picture.read(),
            capture_output=True,
            check=True,
            timeout=_MAX_SECONDS_PER_IMAGE,
            env=os.environ | {"OMP_THREAD_LIMIT": "1"},  # Threads slow Tesseract down on small images.
        )
    except subprocess.SubprocessError as error:
        raise SureError(f"Tesseract failed on the image {picture.sha256}: {error}") from None
    text = result.stdout.decode(errors="replace")
    return " ".join(text.split())
