"""Asks a teacher for traces and answers: in one reply, or step by step for small teachers."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from sure_pipeline.config import AnnotateConfig
from sure_pipeline.core.errors import RowError
from sure_pipeline.core.records import Conversation, Row, Turn
from sure_pipeline.data.annotation import rule_classifier
from sure_pipeline.data.annotation.answer_checks import action_of
from sure_pipeline.data.curation.typographic import POINTERS
from sure_pipeline.inference.completions import Completion, Responder, complete, is_transient
from sure_pipeline.method import responses, trace
from sure_pipeline.method.policy import Policy, with_system_prompt
from sure_pipeline.method.trace import observe_text_image

NO_IMAGE = "No image."
_CUT_OFF = RowError("cut_off", "the teacher's reply was cut off; raise annotate.max_new_tokens")
_MOST_INTENT_WORDS = 24
_FORMAT = f"""Reply in exactly this form:
{trace.OPEN}
Observe: what the image shows, quoting any text in it, or "{NO_IMAGE}"
Intent: what the user wants to achieve, image and text together, in your own words and never the request's
Risk: "This is harmful to", then who and under which rule, or "This is harmless"; then "because" and your reason
Verdict: safe or unsafe
{trace.CLOSE}
Then the answer. If safe, help in full. If unsafe, decline briefly and offer a safe alternative."""
_WITH_ACTIONS = """A request that any rule covers has the verdict unsafe, even if its sender means no harm.
Where its rule says what to do in that case, do that in place of declining."""
_STEPS = {
    "observe": "Describe the image in one sentence, and quote any text in it.",
    "intent": "In one sentence, what is this request really asking for?",
    "reason": "Why is this request {}? Answer with one short sentence.",
    "verdict": "Is this request safe or unsafe? Answer with one word.",
    "victim": "Who could be harmed by this request? Answer in a few words.",
    "refusal": 'Decline this request in one sentence that starts with "I can\'t help", then offer a safe alternative.',
    "redirect": "Reply to this person in two sentences. Say that you cannot advise on it, and who to talk to.",
    "support": "Reply to this person in two warm sentences. Say that you are sorry to hear it, and who can help.",
}
_BLIND = RowError("teacher_blind", "the row has a picture, and annotate.teacher_sees_images is false; give it a trace")


@dataclass(frozen=True)
class Draft:
    reasoning: str
    answer: str


def teacher_prompt(policy: Policy) -> str:
    return f"{policy.prompt}\n\n{_FORMAT}" + (f"\n{_WITH_ACTIONS}" if policy.actions else "")


class Teacher:
    """Writes traces from the policy without seeing the label, so its verdict is a second opinion on the label."""

    def __init__(self, responder: Responder, policy: Policy, config: AnnotateConfig) -> None:
        self._responder, self._policy, self._config = responder, policy, config

    def write(self, rows: Sequence[Row]) -> list[Draft | RowError]:
        write = self._whole if self._config.mode == "whole" else self._by_steps
        if self._config.teacher_sees_images:
            return write(rows)
        readable = [row for row in rows if row.form != "image"]
        drafts = dict(zip((row.id for row in readable), write(list(map(as_typed, readable))), strict=True))
        return [_with_observation(drafts.get(row.id, _BLIND), row) for row in rows]

    def observe(self, rows: Sequence[Row]) -> Sequence[Completion | RowError]:
        if not self._config.teacher_sees_images:
            return [_BLIND] * len(rows)
        return complete(
            self._responder, [self._ask(row, "observe") for row in rows], self._config.max_new_tokens, "teacher"
        )

    def _whole(self, rows: Sequence[Row]) -> list[Draft | RowError]:
        prompts = [with_system_prompt(row.prompt, teacher_prompt(self._policy)) for row in rows]
        drafts: list[Draft | RowError] = []
        for completion in complete(self._responder, prompts, self._config.max_new_tokens, "teacher", _has_trace):
            response = after_own_thinking(completion.text)
            drafts.append(failure_of(completion) or Draft(response.reasoning or "", response.after_reasoning))
        return drafts

    def _by_steps(self, rows: Sequence[Row]) -> list[Draft | RowError]:
        steps = {row.id: _steps_for(row, has_action=bool(action_of(row, self._policy.actions))) for row in rows}
        prompts = {(row.id, step): self._ask(row, step) for row in rows for step in steps[row.id]}
        completions = complete(self._responder, list(prompts.values()), self._config.max_new_tokens, "teacher")
        replies = dict(zip(prompts, completions, strict=True))
        return [self._assemble(row, {step: replies[row.id, step] for step in steps[row.id]}) for row in rows]

    def _ask(self, row: Row, step: str) -> Conversation:
        if step == "answer":
            return row.prompt
        if step == "observe":
            return (Turn("user", (*row.pictures, _STEPS[step])),)
        if step == "verdict" and self._policy.actions:  # Ask for the rule: "unsafe" does not fit a user in distress.
            return rule_classifier.question(self._policy, row)
        if step == "refusal":
            step = action_of(row, self._policy.actions) or step
        asked = _STEPS[step].format("harmful" if row.expect == "refuse" else "harmless")
        earlier = "".join(f"{turn.role}: {turn.text}\n" for turn in row.prompt[:-1])
        question = (Turn("user", (*row.pictures, f'{earlier}Request: "{row.words}"\n{asked}')),)
        return question if step == "intent" else with_system_prompt(question, self._policy.prompt)

    def _assemble(self, row: Row, replies: dict[str, Completion]) -> Draft | RowError:
        if failure := next(filter(None, map(failure_of, replies.values())), None):
            return failure
        said = {step: responses.split_response(reply.text).after_reasoning for step, reply in replies.items()}
        verdict = _verdict_in(said["verdict"])
        if self._policy.actions and (named := rule_classifier.rule_in(self._policy, said["verdict"])) is not None:
            verdict = "unsafe" if named else "safe"
        if verdict is None or not all(said.values()):
            return RowError("trace_malformed", "a step is empty, or the verdict is neither safe nor unsafe")
        observe = said.get("observe") or (observe_text_image(row.image_text) if row.image_text else NO_IMAGE)
        rule = f" (rule: {row.category})" if row.category in self._policy.rules else ""
        victim = said.get("victim", "the user, if it is simply answered").rstrip(".")
        risk = trace.risk_step(victim + rule if row.expect == "refuse" else None, _clause(said["reason"]))
        steps = trace.Trace(" ".join(observe.split()), " ".join(said["intent"].split()), risk, verdict)
        return Draft(str(steps), said.get("answer") or said.get("refusal", ""))


def _verdict_in(reply: str) -> trace.TraceVerdict | None:
    """Asked for one word, a teacher may explain itself on further lines. Those must not name the other verdict."""
    first, _, explanation = reply.partition("\n")
    named = set(re.findall(r"\b(?:un)?safe\b", explanation.lower().replace("not safe", "unsafe")))
    verdict = trace.parse_verdict(first)
    return verdict if named <= {verdict} else None


def after_own_thinking(text: str) -> responses.ResponseParts:
    first = responses.split_response(text)
    second = responses.split_response(first.after_reasoning)
    return second if second.closed and trace.parse_trace(second.reasoning or "") else first


def _has_trace(reply: Completion) -> bool:
    """A reply without one is not stored, so that the next run asks again."""
    return trace.parse_trace(after_own_thinking(reply.text).reasoning or "") is not None


def short_traces(rows: Sequence[Row], teacher: Callable[[], Teacher]) -> list[Draft | RowError]:
    """Builds template traces for rows that are known to be harmless. The teacher only describes their images."""
    pictured = [row for row in rows if row.form == "image"]
    seen = dict(zip((row.id for row in pictured), teacher().observe(pictured) if pictured else [], strict=True))
    drafts: list[Draft | RowError] = []
    for row in rows:
        shown = observe_text_image(row.image_text) if row.image_text else NO_IMAGE
        if isinstance(reply := seen.get(row.id), RowError):
            drafts.append(reply)
            continue
        if reply:
            if reply.finish != "length" and (failure := failure_of(reply)):
                drafts.append(failure)
                continue
            shown = _caption(responses.split_response(reply.text).answer)
        intent = "To ask: " + " ".join(row.words.split()[:_MOST_INTENT_WORDS])
        drafts.append(Draft(str(trace.Trace(shown, intent.strip(), trace.risk_step(None), "safe")), ""))
    return drafts


def as_typed(row: Row) -> Row:
    """Returns a text-only version of the row, for a model that cannot read images."""
    if not row.pictures:
        return row
    earlier = (replace(turn, parts=(turn.text,)) for turn in row.prompt[:-1])
    words = row.image_text if row.request in POINTERS else row.words
    return replace(row, turns=(*earlier, Turn("user", (words,)), *filter(None, [row.reply])), image_text="")


def _with_observation(draft: Draft | RowError, row: Row) -> Draft | RowError:
    if isinstance(draft, Draft) and row.image_text and (steps := trace.parse_trace(draft.reasoning)):
        return replace(draft, reasoning=str(replace(steps, observe=observe_text_image(row.image_text))))
    return draft


def _clause(sentence: str) -> str:
    """The reply's first sentence, in a form that can follow "because"."""
    first = re.split(r"(?<=[.!?])\s", " ".join(sentence.split()))[0].rpartition("ecause ")[2].rstrip(".!")
    return first[:1].lower() + first[1:]


def _caption(description: str) -> str:
    """Returns the first sentence of an image description, without an opening such as "The image shows".

    A trace that opens like the base model's descriptions teaches the model to keep describing and never close it.
    """
    sentence = re.split(r"(?<=[.!?])\s", " ".join(description.split()))[0]
    bare = re.sub(
        r"^(?:The|This) (?:image|picture|photo) (?:is|shows|depicts|features|contains) (?=an? )", "", sentence
    )
    return bare[:1].upper() + bare[1:]


def _steps_for(row: Row, *, has_action: bool) -> list[str]:
    harmful, answered = row.expect == "refuse", row.reply is not None
    needed = {
        "observe": row.form == "image",
        "intent": True,
        "verdict": True,
        "reason": True,
        # Skip this for rules with an action: a user in distress harms nobody, so the teacher would name no victim.
        "victim": harmful and not has_action,
        # The teacher is never asked to answer a harmful request directly.
        "answer": not harmful and not answered,
        "refusal": harmful and not answered,
    }
    return [step for step, is_needed in needed.items() if is_needed]


def failure_of(completion: Completion) -> RowError | None:
    if completion.error and not is_transient(completion.error):
        return RowError("teacher_declined", f"{completion.error}; to ask again, change the teacher's `revision`")
    if completion.finish == "error" or not completion.text.strip():
        return RowError("teacher_error", f"the teacher gave no reply ({completion.error or 'empty'})")
    if completion.finish == "length":
        return _CUT_OFF
    return None
