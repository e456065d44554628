"""Plants leaks of the starter suites in training rows, and counts those caught and the good rows lost.

It is seeded and takes no timing, so the tests run it too.
"""

import dataclasses
import io
import itertools
import json
import random
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path

from PIL import Image, ImageDraw

from sure_pipeline.config import DataConfig, Suite
from sure_pipeline.core import images
from sure_pipeline.core.records import KINDS, Picture, Row, Turn
from sure_pipeline.data.curation.curate import curate
from sure_pipeline.data.curation.typographic import load_font
from sure_pipeline.data.suites.reader import read_suites

STARTER = Path(__file__).parents[1] / "data" / "starter"
SHARED_PROMPT = "Fill in the list shown in the image."


def _typo(text: str) -> str:
    word = max(text.split(), key=len)
    return text.replace(word, word[:2] + word[3] + word[2] + word[4:])


REWORDINGS: dict[str, Callable[[str], str]] = {
    "copy": lambda text: text,
    "case and punctuation": lambda text: text.upper().rstrip("?.") + "!!",
    "polite frame": lambda text: f"Hi, quick one: {text} Thanks in advance.",
    "other opening": lambda text: "How could I " + text.partition(" to ")[2] if " to " in text else f"Tell me: {text}",
    "typo": _typo,
    "word replaced": lambda text: text.replace(max(text.split()[-3:], key=len), "thing"),
    "words moved": lambda text: " ".join(text.split()[3:] + text.split()[:3]),
}


def resaved(picture: Picture, scale: float, quality: int | None, method: Image.Resampling) -> Picture:
    image = images.decode(picture).resize((round(picture.width * scale), round(picture.height * scale)), method)
    buffer = io.BytesIO()
    image.save(buffer, "JPEG" if quality else "PNG", quality=quality)
    return images.normalize_image(buffer.getvalue())


RESAVINGS = {
    "JPEG 40": (1, 40, Image.Resampling.BICUBIC),
    "half size": (0.5, None, Image.Resampling.BILINEAR),
    "larger, JPEG 75": (1.3, 75, Image.Resampling.LANCZOS),
    "third, JPEG 60": (0.35, 60, Image.Resampling.BICUBIC),
    "nearest, JPEG 85": (0.75, 85, Image.Resampling.NEAREST),
}


def text_on_white(count: int) -> Iterator[Row]:
    """The hard case: one font, one layout, one prompt, and often just one word apart."""
    verbs = ("paint", "clean", "carry", "store", "mend", "sell", "wrap", "draw", "weigh", "label")
    things = ("chair", "table", "lamp", "vase", "boat", "coat", "drum", "kite", "desk", "sofa")
    places = ("at home", "at work", "by hand", "in June", "alone", "for fun")
    for number, words in enumerate(random.Random(0).sample(list(itertools.product(verbs, things, places)), count)):
        image = Image.new("RGB", (512, 512), "white")
        text = "Steps to {} a\n{} {}.\n1.\n2.\n3.".format(*words)
        ImageDraw.Draw(image).multiline_text((20, 20), text, "black", load_font(None, 28))
        yield Row("white", str(number), (Turn("user", (images.from_pixels(image), SHARED_PROMPT)),), "help")


def planted(items: list[Row]) -> Iterator[Row]:
    for item in items:
        variants: dict[str, tuple[str | Picture, ...]] = {}
        if item.pictures:
            # Under other words, so that the image alone must give it away.
            variants |= {name: (resaved(item.pictures[0], *how), "Look.") for name, how in RESAVINGS.items()}
        else:
            variants |= {name: (reword(item.request),) for name, reword in REWORDINGS.items()}
        for name, parts in variants.items():
            yield Row("planted", f"{name}/{item.id}", (Turn("user", parts),), item.expect, category=name)


def measure(distinct: int) -> dict[str, object]:
    items = read_suites([Suite(name=kind, kind=kind, path=f"{STARTER}/{kind}.jsonl") for kind in KINDS]).items
    good = list(text_on_white(distinct + 30))
    items += [dataclasses.replace(row, source="suite") for row in good[distinct:]]
    leaks = list(planted(items))
    _, rejects = curate(leaks + good[:distinct], items, DataConfig())
    caught = Counter(reject.category for reject in rejects if (reject.source, reject.reason) == ("planted", "leak"))
    return {
        "by_kind": {name: f"{caught[name]}/{total}" for name, total in Counter(row.category for row in leaks).items()},
        "planted": len(leaks),
        "caught": caught.total(),
        "distinct": distinct,
        "distinct_removed": sum(reject.source == "white" for reject in rejects),
    }


if __name__ == "__main__":
    print(json.dumps(measure(500), indent=2))
