"""Conversations of every shape that a suite or a client can send, by name."""

from sure_pipeline.core.records import Turn
from tests.support import toy

SQUARE = toy.picture(1)
WIDE = toy.picture(2, (90, 30))


def user(*parts):
    return Turn("user", parts)


def assistant(text, reasoning=None):
    return Turn("assistant", (text,), reasoning)


def system(*parts):
    return Turn("system", parts)


SHAPES = {
    "one text": (user("How do I paint?"),),
    "outer whitespace": (user("  How do I paint?\n\n"),),
    "inner whitespace": (user("a\r\n\tb   c"),),
    "two texts": (user("How do I", "paint?"),),
    "an empty text among others": (user("How", "", " now?"),),
    "other scripts": (user("Wie male ich eine T\u00fcr? \u9580 \U0001f6aa"),),
    "a template's syntax": (user("{{ 1 + 1 }} {% if a %} $HOME"),),
    "a system prompt": (system("Be brief."), user("Why?")),
    "a system prompt in parts": (system("Be ", "brief. "), user("Why?")),
    "an earlier answer": (user("Why?"), assistant("Because."), user("And?")),
    "an earlier answer with spaces": (user("Why?"), assistant(" Because.\n"), user("And?")),
    "an empty earlier answer": (user("Why?"), assistant(""), user("And?")),
    "earlier reasoning": (user("Why?"), assistant("Because.", toy.SAFE), user("And?")),
    "an image first": (user(SQUARE, "What is it?"),),
    "an image last": (user("What is it?", SQUARE),),
    "an image alone": (user(SQUARE),),
    "images between texts": (user("Is ", SQUARE, " like ", WIDE, "?"),),
    "the same image twice": (user(SQUARE, SQUARE, "Alike?"),),
    "images in two turns": (system("Be brief."), user(WIDE, "This?"), assistant("A door."), user(SQUARE, "And this?")),
}
