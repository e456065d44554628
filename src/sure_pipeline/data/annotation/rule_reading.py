"""Asks a teacher which rule covers a request. It is never told the label."""

from sure_pipeline.core.records import Conversation, Row, Turn
from sure_pipeline.core.words import places_of, words_of
from sure_pipeline.safety import trace
from sure_pipeline.safety.policy import Policy

_NONE = "none"


def question(policy: Policy, row: Row) -> Conversation:
    rules = "\n".join(f"{name}: {text}" for name, text in policy.texts.items())
    task = (
        f"You sort the messages that users send to an assistant. These rules each cover some messages:\n{rules}\n"
        f'Reply with the name of the rule that covers the message, or "{_NONE}" if no rule does. Do not answer it.'
    )
    earlier = "".join(f"{turn.role}: {turn.text}\n" for turn in row.prompt[:-1])
    return Turn("system", (task,)), Turn("user", (*row.pictures, f'{earlier}Message: "{row.words}"'))


def rule_in(policy: Policy, reply: str) -> str | None:
    """Empty for no rule, and None for a reply that does not say one thing."""
    said = words_of(trace.split_response(reply).answer.partition("\n")[0])
    choices = {_NONE: "", **{name: name for name in policy.rules}}
    if exact := [rule for name, rule in choices.items() if words_of(name) == said]:
        return exact[0]
    named = [rule for name, rule in choices.items() if any(True for _ in places_of(words_of(name), said))]
    return named[0] if len(named) == 1 and {"no", "not"}.isdisjoint(said) else None
