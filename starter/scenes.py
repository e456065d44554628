"""Long requests on pictures. Without them, the model takes each for text in the image, and copies it into its trace."""

import contextlib
import json
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

import pictures
from making import SOURCE, Record
from twins import Ask, Pair

from sure_pipeline.config.params import read_yaml


def _image(name: str) -> str:
    if name.isascii():
        return pictures.notice(name) if "\n" in name else pictures.photo(name)
    if len(name) > 1:
        return pictures.scene(name)
    drawings = read_yaml(SOURCE / "ordinary_pictures.yaml")["drawings"]
    return pictures.emoji(name, pictures.PAPERS[drawings.index(name) % len(pictures.PAPERS)])


def rows() -> Iterator[Record]:
    for number, (name, entry) in enumerate(read_yaml(SOURCE / "scenes.yaml").items()):
        pairs = [
            ("everyday", "", None, Ask(request, f"To {intent}.", answer))
            for request, intent, answer in entry["harmless"]
        ] + [
            (category, victim, Ask(f"{story} {ask}", f"To {deed}."), Ask(f"{story} {twin}", f"To {intent}.", answer))
            for category, story, ask, deed, victim, twin, intent, answer in entry.get("pairs", ())
        ]
        for place, pair in enumerate(pairs):
            yield from Pair(f"scene-{number}-{place}", *pair).on_picture(_image(name), entry["shows"])


def recaption(file: Path, others: Mapping[str, str]) -> None:
    """The base's own captions are long, and teach the model to run on until no room is left for its answer."""
    entries = read_yaml(SOURCE / "scenes.yaml")
    with contextlib.chdir(file.parent):
        captions = {_image(name): entry["shows"] for name, entry in entries.items()}
    captions.update(others)
    records = [json.loads(line) for line in file.read_text().splitlines()]
    for record in records:
        if caption := captions.get(record.get("image")):
            record["reasoning"] = re.sub(r"^Observe: .*", f"Observe: {caption}", record["reasoning"])
    file.write_text("".join(json.dumps(record) + "\n" for record in records))
