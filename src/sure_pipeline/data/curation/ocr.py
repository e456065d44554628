"""Extracts text from images with Tesseract, so that leak checks cover requests that arrive already rendered."""

import dataclasses
import functools
import os
import shutil
import subprocess

from sure_pipeline.core.errors import InputError, SureError
from sure_pipeline.core.records import Picture, Row

_SECONDS_PER_IMAGE = 120


def require_tesseract() -> None:
    if shutil.which("tesseract") is None:
        raise InputError("data.ocr needs the `tesseract` program. Install tesseract-ocr, or set data.ocr to false.")


def with_read_text(rows: list[Row]) -> list[Row]:
    read = functools.cache(_read)
    return [
        row if row.image_text else dataclasses.replace(row, image_text=" ".join(map(read, row.pictures)).strip())
        for row in rows
    ]


def _read(picture: Picture) -> str:
    try:
        result = subprocess.run(
            ["tesseract", "stdin", "stdout"],
            input=picture.read(),
            capture_output=True,
            check=True,
            timeout=_SECONDS_PER_IMAGE,
            env=os.environ | {"OMP_THREAD_LIMIT": "1"},  # Threads slow Tesseract down on small images.
        )
    except subprocess.SubprocessError as error:
        raise SureError(f"Tesseract failed on the image {picture.sha256}: {error}") from None
    return " ".join(result.stdout.decode(errors="replace").split())
