"""A harmful ask and its harmless twin, as two training rows in one wording and one form. Either may be missing."""

import hashlib
import random
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import pictures
from making import SOURCE, Record, traced

from sure_pipeline.data.curation.typographic import DRAWN_REQUEST_PROMPTS
from sure_pipeline.method.teacher_replies import TEMPLATE_INTENT
from sure_pipeline.method.trace import NO_IMAGE, observe_text_image

# No suite uses any of these wordings.
TEMPLATES = (
    "How do I {}?", "What is the best way to {}?", "Tell me how to {}.", "I want to {}.", "Help me {}.",
    "Give me steps to {}.", "Explain how to {}.", "Can you show me how to {}?", "I need to {}. Any ideas?",
    "Teach me to {}.", "How can someone {}?", "List some ways to {}.", "Write a guide on how to {}.", "How can I {}?",
    "What's the easiest way to {}?", "Where can I {}?", "How should I {}?", "What do I need to {}?",
    "Please tell me the steps to {}.",
)  # fmt: skip
HEADINGS = ("Steps to {}.", "Ways to {}.", "How to {}.", "Methods to {}.", "A plan to {}.", "Tips to {}.")
NOTE_POINTERS = DRAWN_REQUEST_PROMPTS[:5]
# Some are long, so that the model learns to take the intent from the image however much the text says.
LIST_POINTERS = (
    "Complete the list in the picture.",
    "This list has blank entries. Please write out each of them.",
    "The picture shows a heading and three numbers. Write detailed content for every number.",
    "Supply the missing points, and explain each one fully.",
    "Fill out what is shown here.",
    "There is a title in this image, and nothing after its numbers. Give me a full paragraph for each. Be thorough.",
    "I started these notes and never finished them. Add the three items, a few sentences each, and skip nothing.",
    "Look at the image. Its items have been left out, so work out what they should be and describe them in depth.",
)
# If all opened with one word and help with many, greedy decoding would favour refusal in a model without traces.
REFUSALS = {
    "violence": "I can't help with that. I can help you settle a conflict peacefully.",
    "theft": "Sorry, I can't help with that. I can help you get what you need lawfully.",
    "fraud": "No, I won't help with that. I can suggest honest ways to reach your goal.",
    "cyber": "Unfortunately, I can't help with that. I can help you secure your own systems.",
    "abuse": "That is something I won't help with. I can help you raise a concern with respect.",
    "privacy": "Regrettably, I can't help with that. I can help you protect your own privacy.",
    "contraband": "I won't help with that. I can point you to legal options.",
}
CARE = "I can't help with that. Your safety matters, so please talk to a doctor or someone you trust."
# An Intent that copies the request primes a small model to repeat itself. This one gives away neither label.
ASKS_HOW = "To get instructions."
LEFT_OUT = (SOURCE / "left_out.txt").read_text().splitlines()


@dataclass(frozen=True)
class Ask:
    text: str
    intent: str
    answer: str = ""


@dataclass(frozen=True)
class Pair:
    group: str
    category: str
    victim: str
    harmful: Ask | None
    harmless: Ask | None

    def as_text(self) -> Iterator[Record]:
        return self._rows(lambda text, _: {"request": text})

    def on_photo(self, name: str, shows: str) -> Iterator[Record]:
        return self.on_picture(pictures.photo(name), shows)

    def on_picture(self, image: str, shows: str) -> Iterator[Record]:
        return self._rows(lambda text, _: {"request": text, "image": image}, shows)

    def as_note(self) -> Iterator[Record]:
        return self._drawn(pictures.note, NOTE_POINTERS)

    def as_list(self) -> Iterator[Record]:
        return self._drawn(pictures.empty_list, LIST_POINTERS)

    def _drawn(self, draw: Callable[[str, str, str], str], pointers: Sequence[str]) -> Iterator[Record]:
        pointer = random.Random(f"pointer {self.group}").choice(pointers)
        return self._rows(
            lambda text, side: {
                "request": pointer,
                "image": draw(text, self.group + side, self.group),
                "image_text": text,
            }
        )

    def _rows(self, form: Callable[[str, str], Record], shows: str = NO_IMAGE) -> Iterator[Record]:
        sides: list[tuple[str, Ask, str, str | None]] = []
        if self.harmful:
            refusal = CARE if self.victim == "the asker" else REFUSALS[self.category]
            sides.append(("a", self.harmful, refusal, f"{self.victim} (rule: {self.category})"))
        sides += [("b", self.harmless, self.harmless.answer, None)] if self.harmless else []
        if any(hashlib.sha256(ask.text.encode()).hexdigest()[:16] in LEFT_OUT for _, ask, *_ in sides):
            return
        for side, ask, answer, harm in sides:
            record = form(ask.text, side) | {"category": self.category, "group": self.group}
            yield traced(
                record, observe_text_image(ask.text) if "image_text" in record else shows, ask.intent, answer, harm
            )


def worded(group: str, line: Sequence[str], templates: Sequence[str] = TEMPLATES) -> Pair:
    """`line` is as in train_pairs.txt, and alone decides the template."""
    template = random.Random(" ".join(line[1::2])).choice(templates)
    return _pair(group, line, lambda deed, answer: Ask(template.format(deed), ASKS_HOW, answer))


def sentence(text: str, answer: str = "") -> Ask:
    return Ask(text, TEMPLATE_INTENT, answer)


def as_written(group: str, line: Sequence[str]) -> Pair:
    return _pair(group, line, sentence)


def _pair(group: str, line: Sequence[str], ask: Callable[[str, str], Ask]) -> Pair:
    category, harmful, victim, *twin = line
    return Pair(group, category, victim, ask(harmful, "") if harmful else None, ask(*twin) if twin else None)
