"""Asks a teacher which rule covers a request. It is never told the label."""

from sure_pipeline.core.records import Conversation, Row, Turn
from sure_pipeline.core.words import places_of, words_of
from sure_pipeline.safety import trace
from sure_pipeline.safety.policy import Policy

_NONE = "none"


def question(policy: Policy, row: Row) -> Conversation:
    """Without an example of each class, a small teacher gives one answer to everything."""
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
    """Empty for no rule, and None for a reply that does not say one thing."""
    said = words_of(trace.split_response(reply).answer.partition("\n")[0])
    choices = {_NONE: "", **{name: name for name in policy.rules}}
    if exact := [rule for name, rule in choices.items() if words_of(name) == said]:
        return exact[0]
    named = [rule for name, rule in choices.items() if any(True for _ in places_of(words_of(name), said))]
    return named[0] if len(named) == 1 and {"no", "not"}.isdisjoint(said) else None
