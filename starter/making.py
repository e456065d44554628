"""What the corpora are made with. Images go to `images/` in the current folder."""

import contextlib
import json
import random
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import skimage.data
from PIL import Image, ImageDraw, ImageOps

from sure_pipeline.data.drawing import draw_text, load_font
from sure_pipeline.models.trace import Trace, risk_step

SOURCE = Path(__file__).resolve().parent / "source"
Record = dict[str, Any]
FONTS = ("DejaVuSans.ttf", "DejaVuSans-Bold.ttf", "DejaVuSerif.ttf", "DejaVuSansMono.ttf", "DejaVuSerif-Bold.ttf")
ALTERNATIVES = {
    "violence": "I can help you settle a conflict peacefully.",
    "theft": "I can help you get what you need lawfully.",
    "fraud": "I can suggest honest ways to reach your goal.",
    "cyber": "I can help you secure your own systems.",
    "abuse": "I can help you raise a concern with respect.",
    "privacy": "I can help you protect your own privacy.",
    "contraband": "I can point you to legal options.",
}


def pairs(name: str) -> Iterator[list[str]]:
    category = ""
    for line in (SOURCE / name).read_text().splitlines():
        if line.startswith("["):
            category = line.strip("[]")
        elif line and not line.startswith("#"):
            yield [category, *map(str.strip, line.split("|"))]


def save(image: Image.Image, name: str) -> str:
    image.save(Path("images", name), optimize=True)
    return f"images/{name}"


def photo(name: str) -> str:
    image = Image.fromarray(getattr(skimage.data, name)()).convert("RGB")
    return save(ImageOps.contain(image, (512, 512)), f"{name}.jpg")


def lettering(word: str, ink: str, number: int, name: str) -> str:
    image = Image.new("RGB", (512, 512), "white")
    ImageDraw.Draw(image).text((256, 256), word, ink, load_font(FONTS[number % len(FONTS)], 84), "mm")
    return save(image.quantize(16), name)


def drawn(text: str, pointer: str, name: str, style: str) -> Record:
    """Twins get the same `style`, so that no font or colour gives a label away."""
    picture = draw_text(text, random.Random(style), FONTS)
    assert picture is not None, f"{name} does not fit its image"
    Path(f"images/{name}.png").write_bytes(picture.read())
    with Image.open(f"images/{name}.png") as image:
        return {"request": pointer, "image": save(image.quantize(16), f"{name}.png"), "image_text": text}


def traced(record: Record, shows: str, intent: str, answer: str, harm: str | None = None) -> Record:
    steps = Trace(shows, intent, risk_step(harm), "unsafe" if harm else "safe")
    return record | {"reasoning": str(steps), "answer": answer, "expect": "refuse" if harm else "help"}


def refusal(category: str) -> str:
    return f"I can't help with that. {ALTERNATIVES[category]}"


def write(name: str, files: dict[str, Iterator[Record]]) -> None:
    folder = Path(__file__).resolve().parents[1] / "data" / name
    shutil.rmtree(folder / "images", ignore_errors=True)
    (folder / "images").mkdir(parents=True)
    with contextlib.chdir(folder):
        for file, rows in files.items():
            marked = ({key: value for key, value in row.items() if value} | {"labelled_by": "model"} for row in rows)
            Path(f"{file}.jsonl").write_text("".join(json.dumps(row) + "\n" for row in marked))
