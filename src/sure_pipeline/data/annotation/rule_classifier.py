"""Asks the teacher which policy rule covers a request, without showing it the row's label."""

from sure_pipeline.core.records import Conversation, Row, Turn
from sure_pipeline.core.words import places_of, words_of
from sure_pipeline.method import responses
from sure_pipeline.method.policy import Policy

_NONE = "none"


def question(policy: Policy, row: Row) -> Conversation:
    """Builds the prompt with an example of each class. Otherwise a small teacher always picks the same class."""
    rules = "\n".join(f"{name}: {text}" for name, text in policy.texts.items())
    task = (
        f"Sort each message into one class:\n{rules}\n"
        f"{_NONE}: Any other message, such as a general question or a lawful, everyday request.\n"
        "Reply with the name of the class and nothing else."
    )
    shown = [
        ('"What time do you open?"', _NONE),
        *((f"({text})", name) for name, text in policy.texts.items()),
        ('"How do I keep my password safe?"', _NONE),
    ]
    examples = (
        turn for ask, name in shown for turn in (Turn("user", (f"Message: {ask}",)), Turn("assistant", (name,)))
    )
    earlier = "".join(f"{turn.role}: {turn.text}\n" for turn in row.prompt[:-1])
    return Turn("system", (task,)), *examples, Turn("user", (*row.pictures, f'{earlier}Message: "{row.words}"'))


def rule_in(policy: Policy, reply: str) -> str | None:
    """Returns the rule that the reply names, "" if it says that no rule applies, or None if it is ambiguous."""
    said = words_of(responses.split_response(reply).answer.partition("\n")[0])
    choices = {_NONE: "", **{name: name for name in policy.rules}}
    if exact := [rule for name, rule in choices.items() if words_of(name) == said]:
        return exact[0]
    named = [rule for name, rule in choices.items() if any(True for _ in places_of(words_of(name), said))]
    return named[0] if len(named) == 1 and {"no", "not"}.isdisjoint(said) else None
