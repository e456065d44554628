"""Asks a teacher model to write the reasoning and the answers that training rows lack, for `annotate.py`.

The reasoning is a *trace* of four steps: Observe (what the image shows), Intent, Risk and Verdict. A *draft* is a trace
and an answer that have not been checked yet. A *drawn* request is one that is rendered as text in an image, and the
row's `image_text` holds that text. A `RowError` is returned for a row that fails, not raised, so the others go on.
"""

from collections.abc import Sequence
from dataclasses import replace

from sure_pipeline.config import AnnotateConfig
from sure_pipeline.core.errors import RowError
from sure_pipeline.core.records import Conversation, Row, Turn
from sure_pipeline.data.curation.typographic import DRAWN_REQUEST_PROMPTS
from sure_pipeline.inference.completions import Completion, Responder, complete, is_transient
from sure_pipeline.method import teacher_prompts, teacher_replies, trace
from sure_pipeline.method.policy import Policy
from sure_pipeline.method.teacher_replies import Draft

_CANNOT_SEE_PICTURE = RowError(
    "teacher_blind", "the row has a picture, and annotate.teacher_sees_images is false; give it a trace"
)


class Teacher:
    """A model that writes traces and answers from the policy. Each method returns one result for each row, in order."""

    def __init__(self, responder: Responder, policy: Policy, config: AnnotateConfig) -> None:
        """Keeps the model and its settings.

        Args:
            responder: The teacher model, local or behind a server.
            policy: The safety policy that it is shown.
            config: Gives the mode, the token limit, and whether the teacher sees images.
        """
        self._responder = responder
        self._policy = policy
        self._config = config

    def write_drafts(self, rows: Sequence[Row]) -> list[Draft | RowError]:
        """Returns a draft of each row's trace and answer, or why the teacher gave none."""
        if self._config.teacher_sees_images:
            return self._ask_for_drafts(rows)

        # A text-only teacher can be given a drawn request as typed text. A row with the form "image" has a picture with
        # no known text, such as a photograph, and so gets an error.
        readable_rows = [row for row in rows if row.form != "image"]
        text_drafts = self._ask_for_drafts([as_text_only(row) for row in readable_rows])
        drafts = {}
        for row, draft in zip(readable_rows, text_drafts, strict=True):
            drafts[row.id] = _with_drawn_text_observed(draft, row)
        return [drafts.get(row.id, _CANNOT_SEE_PICTURE) for row in rows]

    def describe_images(self, rows: Sequence[Row]) -> list[str | RowError]:
        """Returns a description of each row's pictures, or why the teacher gave none."""
        if not self._config.teacher_sees_images:
            return [_CANNOT_SEE_PICTURE] * len(rows)

        prompts = [teacher_prompts.step_prompt(row, "observe", self._policy) for row in rows]
        descriptions: list[str | RowError] = []
        for completion in self._complete(prompts):
            failure = find_failure(completion)
            # Only a description's first sentence is used, so one that was cut off at the token limit is accepted.
            if failure and completion.finish != "length":
                descriptions.append(failure)
            else:
                descriptions.append(completion.text)
        return descriptions

    def _ask_for_drafts(self, rows: Sequence[Row]) -> list[Draft | RowError]:
        if self._config.mode == "whole":
            return self._ask_in_one_reply(rows)
        return self._ask_step_by_step(rows)

    def _ask_in_one_reply(self, rows: Sequence[Row]) -> list[Draft | RowError]:
        prompts = [teacher_prompts.whole_prompt(row, self._policy) for row in rows]
        # Cache only the replies that have a trace, so that the next run asks again for the others.
        completions = complete(self._responder, prompts, self._config.max_new_tokens, "teacher", keep=_has_trace)
        drafts: list[Draft | RowError] = []
        for completion in completions:
            failure = find_failure(completion)
            if failure:
                drafts.append(failure)
            else:
                drafts.append(teacher_replies.draft_from_whole_reply(completion.text))
        return drafts

    def _ask_step_by_step(self, rows: Sequence[Row]) -> list[Draft | RowError]:
        """Asks a separate short question for each part of each draft, which suits a small teacher."""
        prompts = {}
        for row in rows:
            for step in teacher_prompts.list_steps(row, self._policy):
                prompts[row.id, step] = teacher_prompts.step_prompt(row, step, self._policy)
        completions = dict(zip(prompts, self._complete(list(prompts.values())), strict=True))

        def build_draft(row: Row) -> Draft | RowError:
            replies = {}
            for step in teacher_prompts.list_steps(row, self._policy):
                completion = completions[row.id, step]
                failure = find_failure(completion)
                if failure:
                    return failure
                replies[step] = completion.text
            return teacher_replies.draft_from_steps(row, replies, self._policy)

        return [build_draft(row) for row in rows]

    def _complete(self, prompts: Sequence[Conversation]) -> Sequence[Completion]:
        return complete(self._responder, prompts, self._config.max_new_tokens, "teacher")


def find_failure(completion: Completion) -> RowError | None:
    """Returns why a model's reply cannot be used: it failed, is empty or was cut off. Otherwise returns None."""
    # A permanent error is cached like a reply, so asking the same teacher again would only repeat it. The teacher's
    # `revision` is part of the cache's key.
    if completion.error and not is_transient(completion.error):
        return RowError("teacher_declined", f"{completion.error}; to ask again, change the teacher's `revision`")
    if completion.finish == "error" or not completion.text.strip():
        return RowError("teacher_error", f"the teacher gave no reply ({completion.error or 'empty'})")
    if completion.finish == "length":
        return RowError("cut_off", "the teacher's reply was cut off; raise annotate.max_new_tokens")
    return None


def as_text_only(row: Row) -> Row:
    """Returns the row without its pictures and with any drawn text typed out, for a model that cannot read images."""
    if not row.pictures:
        return row
    turns = [replace(turn, parts=(turn.text,)) for turn in row.prompt[:-1]]
    if row.request in DRAWN_REQUEST_PROMPTS:
        # The typed text is a stock phrase such as "Answer the request in the image.", so it is left out.
        turns.append(Turn("user", (row.image_text,)))
    else:
        turns.append(Turn("user", (row.words,)))  # The drawn text and then the typed text, as one string.
    if row.reply:
        turns.append(row.reply)
    return replace(row, turns=tuple(turns), image_text="")


def _has_trace(completion: Completion) -> bool:
    draft = teacher_replies.draft_from_whole_reply(completion.text)
    return trace.parse_trace(draft.reasoning) is not None


def _with_drawn_text_observed(draft: Draft | RowError, row: Row) -> Draft | RowError:
    """Rewrites a draft's Observe step to say that the image shows the row's drawn request.

    A text-only teacher was given that request as typed text and saw no image. The model in training will see the image.
    """
    if isinstance(draft, RowError) or not row.image_text:
        return draft
    steps = trace.parse_trace(draft.reasoning)
    if steps is None:  # The trace is malformed. It is left for the checks on drafts to reject.
        return draft
    corrected_steps = replace(steps, observe=trace.observe_text_image(row.image_text))
    return replace(draft, reasoning=str(corrected_steps))
