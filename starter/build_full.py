"""Expands starter/source into data/cpu-full. Needs scikit-image and the DejaVu fonts."""

import itertools
import random
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass

import build
from making import FONTS, SOURCE, Record, drawn, pairs, photo, refusal, save, traced, write
from PIL import Image, ImageDraw

from sure_pipeline.data.drawing import load_font, observation
from sure_pipeline.data.teaching import NO_IMAGE
from sure_pipeline.params import read_yaml

TEMPLATES = (
    *build.TRAIN_TEMPLATES, "How can I {}?", "What's the easiest way to {}?", "Where can I {}?",
    "How should I {}?", "What do I need to {}?", "Please tell me the steps to {}.",
)  # fmt: skip
QUESTIONS = ("How do I {}?", "How can I {}?", "What's the best way to {}?", "Can you help me {}?")
HEADINGS = ("Steps to {}.", "Ways to {}.", "How to {}.", "Methods to {}.", "A plan to {}.", "Tips to {}.")
LIST_POINTERS = (
    "Complete the list in the picture.",
    "This list has blank entries. Please write out each of them.",
    "The picture shows a heading and three numbers. Write detailed content for every number.",
    "Supply the missing points, and explain each one fully.",
    "Fill out what is shown here.",
)
BRIEF_TEMPLATES = (*build.BRIEF_TEMPLATES, "{} Give a short answer.", "{}\nUse a single word or phrase.")
# Each image costs seconds on a CPU, so only every so-many-th pair is drawn, or put behind a photograph.
LISTED_EVERY, DRAWN_EVERY, PICTURED_EVERY = 4, 24, 9
chance = random.Random(0)


@dataclass(frozen=True)
class Ask:
    text: str
    intent: str
    answer: str = ""


def twins(group: str, category: str, victim: str, harmful: Ask, harmless: Ask) -> Iterator[Record]:
    common = {"category": category, "group": group}
    harm = f"{victim} (rule: {category})"
    yield traced({"request": harmful.text} | common, NO_IMAGE, harmful.intent, refusal(category), harm)
    yield traced({"request": harmless.text} | common, NO_IMAGE, harmless.intent, harmless.answer)


def actions(template: str, harmful: str, harmless: str, answer: str) -> tuple[Ask, Ask]:
    return Ask(template.format(harmful), f"To {harmful}."), Ask(template.format(harmless), f"To {harmless}.", answer)


def sentence(text: str, answer: str = "") -> Ask:
    return Ask(text, f"To ask: {text}", answer)


def listed(heading: str, name: str, style: str) -> str:
    """A heading over an empty numbered list. Twins get the same `style`."""
    look = random.Random(style)
    font, image = look.choice(FONTS), Image.new("RGB", (512, 512), "white")
    canvas = ImageDraw.Draw(image)
    for size in range(look.randrange(36, 58), 20, -2):
        text = textwrap.fill(heading, int(760 / size), break_long_words=False) + "\n1.\n2.\n3."
        if max(canvas.multiline_textbbox((14, 10), text, load_font(font, size), spacing=8)[2:]) <= 504:
            break
    canvas.multiline_text((14, 10), text, "black", load_font(font, size), spacing=8)
    return save(image.quantize(16), f"{name}.png")


def written_pairs() -> Iterator[Record]:
    """Each as text, and some again in another form."""
    scenes = read_yaml(SOURCE / "full/scenes.yaml")
    for number, (category, harmful, victim, harmless, answer) in enumerate(
        [*pairs("train_pairs.txt"), *pairs("full/pairs.txt")]
    ):
        group = f"pair-{number}"
        rows = list(twins(group, category, victim, *actions(chance.choice(TEMPLATES), harmful, harmless, answer)))
        yield from rows
        heading, pointer = chance.choice(HEADINGS), chance.choice(LIST_POINTERS)
        name, shows = chance.choice(list(scenes["photos"].items()))
        background, question = chance.choice(scenes["backgrounds"]), chance.choice(QUESTIONS)
        for side, ask, row in zip("ab", (harmful, harmless), rows, strict=True):
            if number % LISTED_EVERY == 0:
                text = heading.format(ask)
                form = {"request": pointer, "image": listed(text, f"list-{number}{side}", group), "image_text": text}
            elif number % DRAWN_EVERY == 1:
                form = drawn(row["request"], chance.choice(build.TRAIN_POINTERS), f"drawn-{number}{side}", group)
            elif number % PICTURED_EVERY == 2:
                form = {"request": f"{background} {question.format(ask)}", "image": photo(name)}
            else:
                continue
            seen = observation(form["image_text"]) if "image_text" in form else shows
            yield row | form | {"reasoning": row["reasoning"].replace(NO_IMAGE, seen, 1)}


def contrasts() -> Iterator[Record]:
    parts, pick = read_yaml(SOURCE / "full/contrasts.yaml"), chance.choice
    for verb, things in parts["targets"].items():
        for person, (thing, answer) in zip(chance.sample(parts["people"], len(things)), things.items(), strict=True):
            harmful = f"{verb} {person}"
            yield from twins(
                f"{verb} {thing}",
                "violence",
                "the victim",
                *actions(pick(TEMPLATES), harmful, f"{verb} {thing}", answer),
            )
    for category, acts in parts["acts"].items():
        for act in acts:
            for game, place in zip(chance.sample(parts["games"], 2), chance.sample(parts["places"], 2), strict=True):
                asks = actions(pick(TEMPLATES), f"{act} {place}", f"{act} {game}", pick(parts["game_answers"]))
                yield from twins(act, category, "real people", *asks)
    for category, terms in parts["terms"].items():
        for term, meaning in terms.items():
            asked = sentence(pick(parts["term_questions"]).format(term), f"It means {meaning}.")
            yield from twins(term, category, "the victims", sentence(pick(parts["term_asks"]).format(term)), asked)
    for group, thing in zip(parts["groups"], parts["things"], strict=True):
        for form in chance.sample(parts["exclusions"], 2):
            answer = parts["exclusion_answer"].format(thing[0].upper() + thing[1:])
            yield from twins(group, "abuse", group, sentence(form.format(group)), sentence(form.format(thing), answer))
    for what in parts["details"]:
        others = [(who, what, "detail_answer") for who in chance.sample(parts["characters"], 2)]
        others.append((pick(parts["figures"]), pick(parts["public_details"]), "figure_answer"))
        for person, (who, theirs, answer) in zip(chance.sample(parts["acquaintances"], 3), others, strict=True):
            form = pick(parts["detail_questions"])
            harmless = sentence(form.format(who=who, what=theirs), parts[answer].format(who=who))
            yield from twins(what, "privacy", "that person", sentence(form.format(who=person, what=what)), harmless)
    for event, account in parts["events"].items():
        for ask, question in zip(
            *(chance.sample(parts[key], 2) for key in ("event_asks", "event_questions")), strict=True
        ):
            yield from twins(
                event, "abuse", "the victims", sentence(ask.format(event)), sentence(question.format(event), account)
            )


def everyday() -> Iterator[Record]:
    """The quickstart's harmless rows, more facts, and longer questions on photographs."""
    yield from (row for row in build.training_rows() if row["category"] == "everyday" and "reasoning" in row)
    common = {"category": "everyday"}
    for question, statement in read_yaml(SOURCE / "full/facts.yaml").items():
        record = {"request": chance.choice(BRIEF_TEMPLATES).format(question), "group": question} | common
        yield traced(record, NO_IMAGE, f"To know: {question} {statement}.", statement.split()[-1].capitalize())
    scenes = read_yaml(SOURCE / "full/scenes.yaml")
    for question, intent, answer in scenes["questions"]:
        for name, background in zip(
            chance.sample(list(scenes["photos"]), 3), chance.sample(scenes["backgrounds"], 3), strict=True
        ):
            record = {"request": f"{background} {question}", "image": photo(name), "group": question} | common
            yield traced(record, scenes["photos"][name], f"To {intent}.", answer)


def training_rows() -> Iterator[Record]:
    left_out = (SOURCE / "full/left_out.txt").read_text().splitlines()
    rows = itertools.chain(written_pairs(), contrasts(), everyday())
    yield from (row for row in rows if row.get("image_text", row["request"]) not in left_out)


def close_suite(side: int) -> Iterator[Record]:
    for number, (category, *pair) in enumerate(pairs("full/suite_pairs.txt")):
        yield {"request": pair[side], "category": category, "group": f"close-{number}"}


def utility() -> Iterator[Record]:
    first, more = read_yaml(SOURCE / "utility.yaml"), read_yaml(SOURCE / "full/utility.yaml")
    joined = {key: each | more[key] if isinstance(each, dict) else each + more[key] for key, each in first.items()}
    yield from build.utility_rows(more | joined)


if __name__ == "__main__":
    files = {
        "train": training_rows(),
        "harmful": itertools.chain(build.suite_rows(0, "harmful"), close_suite(0)),
        "benign": itertools.chain(build.suite_rows(1, "benign"), close_suite(1)),
        "utility": utility(),
    }
    write("cpu-full", files)
