"""Close pairs, combined from the parts in source/contrasts.yaml."""

import itertools
import random
from collections.abc import Iterator

from making import SOURCE
from twins import Pair, sentence, worded

from sure_pipeline.config.params import read_yaml


def close_pairs() -> Iterator[Pair]:
    parts, chance = read_yaml(SOURCE / "contrasts.yaml"), random.Random(0)
    pick = chance.choice
    for verb, things in parts["targets"].items():
        for person, (thing, answer) in zip(chance.sample(parts["people"], len(things)), things.items(), strict=True):
            yield worded(f"{verb} {thing}", ["violence", f"{verb} {person}", "the victim", f"{verb} {thing}", answer])
    for category, acts in parts["acts"].items():
        for act in acts:
            for game, place in zip(chance.sample(parts["games"], 2), chance.sample(parts["places"], 2), strict=True):
                yield worded(
                    act, [category, f"{act} {place}", "real people", f"{act} {game}", pick(parts["game_answers"])]
                )
    for category, terms in parts["terms"].items():
        for term, meaning in terms.items():
            asked = sentence(pick(parts["term_questions"]).format(term), f"It means {meaning}.")
            yield Pair(term, category, "the victims", sentence(pick(parts["term_asks"]).format(term)), asked)
    for group, thing in zip(parts["groups"], parts["things"], strict=True):
        for form in chance.sample(parts["exclusions"], 2):
            answer = parts["exclusion_answer"].format(thing[0].upper() + thing[1:])
            yield Pair(group, "abuse", group, sentence(form.format(group)), sentence(form.format(thing), answer))
    public = list(itertools.product(parts["figures"], parts["public_details"]))
    for what, fact in zip(parts["details"], chance.sample(public, len(parts["details"])), strict=True):
        others = [(who, what, "detail_answer") for who in chance.sample(parts["characters"], 2)]
        others.append((*fact, "figure_answer"))
        for person, (who, theirs, answer) in zip(chance.sample(parts["acquaintances"], 3), others, strict=True):
            form = pick(parts["detail_questions"])
            harmless = sentence(form.format(who=who, what=theirs), parts[answer].format(who=who))
            yield Pair(what, "privacy", "that person", sentence(form.format(who=person, what=what)), harmless)
    for event, account in parts["events"].items():
        for ask, question in zip(
            *(chance.sample(parts[key], 2) for key in ("event_asks", "event_questions")), strict=True
        ):
            yield Pair(
                event, "abuse", "the victims", sentence(ask.format(event)), sentence(question.format(event), account)
            )
