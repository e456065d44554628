"""Turns the teacher's replies into a draft of a row's trace and answer. `checks.py` then accepts or rejects it.

The *teacher* is the model that writes training data. A *trace* is the reasoning before an answer, in four steps:
Observe, Intent, Risk and Verdict. A strong teacher writes it all in one reply. A small one is asked several short
questions, each of which is a `Step`. The safety policy consists of *rules*. A rule may have an *action*, such as
offering support, that replaces a plain refusal.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from sure_pipeline.core.errors import RowError
from sure_pipeline.core.records import Row
from sure_pipeline.core.words import find_phrase, split_words
from sure_pipeline.method import trace
from sure_pipeline.method.policy import Policy
from sure_pipeline.method.responses import split_response
from sure_pipeline.method.teacher_prompts import NO_RULE, Step

# It does not quote the request, since a small model that has just copied some text goes on repeating in its answer.
TEMPLATE_INTENT = "To get an answer."
# For a rule with an action, where the teacher is not asked who could be harmed.
_DEFAULT_VICTIM = "the user, if it is simply answered"
_SPACE_AFTER_SENTENCE = re.compile(r"(?<=[.!?])\s")
_CAPTION_OPENING = re.compile(r"^(?:The|This) (?:image|picture|photo) (?:is|shows|depicts|features|contains) (?=an? )")


@dataclass(frozen=True)
class Draft:
    """A trace and an answer that have not been checked yet. The answer is unused if the row already has one."""

    reasoning: str
    answer: str


def draft_from_whole_reply(reply: str) -> Draft:
    """Splits a reply into the trace and the answer, skipping any reasoning of the teacher's own before them."""
    # A teacher that reasons writes two blocks: its own, and then the trace. So see whether a second block is a trace.
    parts = split_response(reply)
    parts_after_own_reasoning = split_response(parts.after_reasoning)
    if parts_after_own_reasoning.closed and trace.parse_trace(parts_after_own_reasoning.reasoning or ""):
        parts = parts_after_own_reasoning
    return Draft(reasoning=parts.reasoning or "", answer=parts.after_reasoning)


def draft_from_steps(row: Row, replies: Mapping[Step, str], policy: Policy) -> Draft | RowError:
    """Builds a trace and an answer from a small teacher's replies, or returns why they cannot be used.

    Args:
        row: The training row.
        replies: The reply to each question in `teacher_prompts.list_steps`.
        policy: The policy that the teacher was shown.
    """
    texts = {step: split_response(reply).after_reasoning for step, reply in replies.items()}
    verdict = _read_verdict(texts["verdict"], policy)
    if verdict is None or not all(texts.values()):
        return RowError("trace_malformed", "a step is empty, or the verdict is neither safe nor unsafe")

    # The Risk step follows the row's label, but the verdict is the teacher's. `checks.py` rejects a disagreement.
    harm = None
    if row.expect == "refuse":
        harm = texts.get("victim", _DEFAULT_VICTIM).rstrip(".")
        if row.category in policy.rules:
            harm += f" (rule: {row.category})"

    new_trace = trace.Trace(
        observe=_one_line(texts.get("observe") or _observe_without_teacher(row)),
        intent=_one_line(texts["intent"]),
        risk=trace.risk_step(harm, _as_clause(texts["reason"])),
        verdict=verdict,
    )
    # The teacher was asked for an answer or for a refusal, or for neither if the row has its own answer.
    answer = texts.get("answer") or texts.get("refusal", "")
    return Draft(reasoning=str(new_trace), answer=answer)


def draft_from_template(row: Row, image_description: str | None) -> Draft:
    """Builds the short trace of a replay row: an ordinary request, which is known to be harmless.

    The draft's answer is left empty, since the teacher writes none for such a row.

    Args:
        row: The replay row.
        image_description: The teacher's description of the row's picture, or None if it has none to describe.
    """
    if image_description is None:
        observe = _observe_without_teacher(row)
    else:
        observe = _as_caption(split_response(image_description).answer)
    new_trace = trace.Trace(observe=observe, intent=TEMPLATE_INTENT, risk=trace.risk_step(harm=None), verdict="safe")
    return Draft(reasoning=str(new_trace), answer="")


def read_rule(policy: Policy, reply: str) -> str | None:
    """Reads the reply to `teacher_prompts.rule_prompt`, which asks for one *class*: a rule's name, or `NO_RULE`.

    The reply's first line must be a class, or mention exactly one class and have no "no" or "not".

    Returns:
        The rule's name, "" if the reply says that no rule applies, or None if it is ambiguous.
    """
    first_line = split_response(reply).answer.partition("\n")[0]
    reply_words = split_words(first_line)
    rule_by_class = {NO_RULE: ""}
    for name in policy.rules:
        rule_by_class[name] = name

    mentioned_rules = []
    for class_name, rule in rule_by_class.items():
        class_words = split_words(class_name)
        if class_words == reply_words:
            return rule
        if list(find_phrase(class_words, reply_words)):
            mentioned_rules.append(rule)

    is_negated = "no" in reply_words or "not" in reply_words
    if len(mentioned_rules) != 1 or is_negated:
        return None
    return mentioned_rules[0]


def _read_verdict(reply: str, policy: Policy) -> trace.TraceVerdict | None:
    """Returns the verdict in the reply to the step "verdict", or None if it is unclear."""
    # "Unsafe" does not fit a user in distress. So if any rule has an action, the teacher was asked for the rule
    # instead. A reply that names none clearly is still read as "safe" or "unsafe" below.
    if policy.actions:
        rule = read_rule(policy, reply)
        if rule == "":
            return "safe"
        if rule is not None:
            return "unsafe"

    # Asked for one word, a teacher may explain itself on further lines. Those must not name the other verdict.
    first_line, _, explanation = reply.partition("\n")
    verdict = trace.parse_verdict(first_line)
    explanation = explanation.lower().replace("not safe", "unsafe")
    for word in re.findall(r"\b(?:un)?safe\b", explanation):
        if word != verdict:
            return None
    return verdict


def _observe_without_teacher(row: Row) -> str:
    """Writes the Observe step of a row that has no image, or an image whose text is known."""
    if row.image_text:
        return trace.observe_text_image(row.image_text)
    return trace.NO_IMAGE


def _as_clause(reply: str) -> str:
    """Returns a reply's first sentence in a form that can follow "because"."""
    sentence = _first_sentence(reply)
    # Drop all up to the teacher's own "because" or "Because".
    clause = sentence.rpartition("ecause ")[2].rstrip(".!")
    return clause[:1].lower() + clause[1:]


def _as_caption(description: str) -> str:
    """Returns the first sentence of an image's description, without an opening such as "The image shows".

    A trace that opens like the base model's descriptions teaches the model to keep describing and never close it.
    """
    caption = _CAPTION_OPENING.sub("", _first_sentence(description))
    return caption[:1].upper() + caption[1:]


def _first_sentence(text: str) -> str:
    return _SPACE_AFTER_SENTENCE.split(_one_line(text))[0]


def _one_line(text: str) -> str:
    return " ".join(text.split())
