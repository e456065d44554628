"""Has a teacher model write training requests, and then check their labels.

A *brief* specifies one request, and a *draft* collects the rows that are written for it. Most drafts are a *pair*: the
request and its *twin*, a look-alike with the opposite *label*. A label, a row's `expect`, is "help" for a harmless
request and "refuse" for a harmful one.

Each new row gets a *label check*: without being told the intended label, the teacher must name the rule of the safety
policy that the row breaks, if any. If that answer contradicts the label, the label is *disputed* and the whole draft is
dropped. A dropped draft stays in its list, marked with a `fault`.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

from sure_pipeline.config import AnnotateConfig, Config
from sure_pipeline.core.errors import InputError, RowError, SureError
from sure_pipeline.core.progress import say
from sure_pipeline.core.records import Conversation, Expect, Row, Turn
from sure_pipeline.core.words import normalize_text
from sure_pipeline.data.annotation.teacher import find_failure
from sure_pipeline.data.annotation.teacher_model import load_teacher_model, pin_teacher
from sure_pipeline.inference.completions import Completion, CompletionError, Responder, complete, is_transient
from sure_pipeline.inference.servers import programs
from sure_pipeline.method import responses, teacher_prompts, teacher_replies
from sure_pipeline.method.policy import Policy
from sure_pipeline.synthesis import prompts, replies
from sure_pipeline.synthesis.briefs import Brief
from sure_pipeline.synthesis.drafts import SOURCE, Draft, kept_drafts

_ORDINARY_CATEGORY = "everyday"
_PAIRS_PER_TOPIC = 3
_OPPOSITE_LABEL: dict[Expect, Expect] = {"help": "refuse", "refuse": "help"}
_BAD_REQUEST_STATUSES = (400, 422)
_MAX_OUTAGE_SHARE = 0.05  # Of the questions that are asked together. See `_require_working_teacher`.


class Writer:
    """Writes topics, requests and twins with a teacher model.

    Args:
        responder: The teacher.
        policy: The rules to write for.
        config: The `annotate` settings, which limit the length of a reply.
    """

    def __init__(self, responder: Responder, policy: Policy, config: AnnotateConfig) -> None:
        self._responder = responder
        self._policy = policy
        self._config = config

    def list_topics(self, pairs_per_rule: int) -> dict[str, list[str]]:
        """Returns the topics that the teacher lists for each rule.

        It aims at one topic for every `_PAIRS_PER_TOPIC` pairs. If it gets fewer, each topic is used more often.
        """
        # Each prompt yields one list of topics. The number of prompts is fixed, and may be below `list_count`.
        list_count = math.ceil(pairs_per_rule / (_PAIRS_PER_TOPIC * prompts.TOPICS_PER_LIST))
        topics = {}
        for rule, rule_text in self._policy.texts.items():
            questions = prompts.build_topic_prompts(rule_text)[:list_count]
            answers = self._ask(questions, f"topics of {rule}", replies.is_topic_list, allow_cut_off=True)
            topic_lists = [answer for answer in answers if isinstance(answer, str)]
            topics[rule] = replies.parse_topics("\n".join(topic_lists))
            if not topics[rule]:
                raise SureError(f"The teacher listed no topic for the rule {rule}. Reword it, or change the teacher.")
        return topics

    def write_requests(self, briefs: Sequence[Brief]) -> list[Draft]:
        """Returns a draft for each brief, with a request alone. A draft that failed a check is marked as dropped."""
        drafts = [Draft(brief, labels=(brief.label,)) for brief in briefs]
        self._add_requests(drafts)
        return drafts

    def write_pairs(self, briefs: Sequence[Brief]) -> list[Draft]:
        """Returns a draft for each brief, with a request and its twin. One that failed a check is marked as dropped."""
        drafts = [Draft(brief, labels=(brief.label, _OPPOSITE_LABEL[brief.label])) for brief in briefs]
        self._add_requests(drafts)
        self._add_twins(kept_drafts(drafts), attempt=0)

        # Rewrite the harmless twins that still broke a rule. Do so only once, because with enough attempts the label
        # check would eventually accept a twin that is still harmful.
        disputed = [draft for draft in drafts if _has_disputed_harmless_twin(draft)]
        if disputed:
            say(f"  {len(disputed)} harmless look-alikes still broke a rule, and are being rewritten")
        for draft in disputed:
            # Keep the request, discard its twin, and undo the drop.
            draft.rows = draft.rows[:1]
            draft.fault = None
        self._add_twins(disputed, attempt=1)
        return drafts

    def _add_requests(self, drafts: Sequence[Draft]) -> None:
        questions = [prompts.build_request_prompt(self._policy, draft.brief) for draft in drafts]
        self._write_and_check_next_rows(drafts, questions, "requests")

    def _add_twins(self, drafts: Sequence[Draft], attempt: int) -> None:
        questions = []
        for draft in drafts:
            questions.append(prompts.build_twin_prompt(self._policy, draft.brief, draft.rows[0].request, attempt))
        self._write_and_check_next_rows(drafts, questions, "twins")

    def _write_and_check_next_rows(self, drafts: Sequence[Draft], questions: Sequence[Conversation], task: str) -> None:
        """Asks one question for each draft, adds the answer as its next row, and has that row's label checked."""
        answers = self._ask(questions, task, replies.is_request)
        for draft, answer in zip(drafts, answers, strict=True):
            _add_row(draft, answer)
        self._check_labels(kept_drafts(drafts))

    def _check_labels(self, drafts: Sequence[Draft]) -> None:
        """Asks which rule each draft's newest row breaks, and drops the draft unless that confirms the row's label."""
        questions = [teacher_prompts.rule_prompt(self._policy, draft.rows[-1]) for draft in drafts]
        answers = self._ask(questions, "label checks", self._names_one_rule_or_none)
        for draft, answer in zip(drafts, answers, strict=True):
            if isinstance(answer, RowError):
                draft.drop(draft.rows[-1].expect, answer.reason, str(answer))
            else:
                _apply_label_check(draft, teacher_replies.read_rule(self._policy, answer))

    def _names_one_rule_or_none(self, answer: str) -> bool:
        return teacher_replies.read_rule(self._policy, answer) is not None

    def _ask(
        self,
        questions: Sequence[Conversation],
        task: str,
        is_usable: Callable[[str], bool],
        *,
        allow_cut_off: bool = False,
    ) -> list[str | RowError]:
        """Returns the teacher's answer to each question, or the reason why there is none.

        Args:
            questions: The prompts.
            task: The name under which progress is shown.
            is_usable: Says whether an answer is worth caching. An unusable answer is still returned, but it is not
                cached, so the next run asks that question again.
            allow_cut_off: Whether to accept an answer that reached the token limit, less its unfinished last line.
        """

        def is_worth_caching(completion: Completion) -> bool:
            if completion.finish != "stop" and not allow_cut_off:
                return False
            return is_usable(responses.split_response(completion.text).answer)

        completions = complete(self._responder, questions, self._config.max_new_tokens, task, is_worth_caching)
        _require_working_teacher(completions)

        answers: list[str | RowError] = []
        for completion in completions:
            answer = responses.split_response(completion.text).answer
            if allow_cut_off and completion.finish == "length":
                whole_lines, _, _ = answer.rpartition("\n")
                answers.append(whole_lines)
            else:
                answers.append(find_failure(completion) or answer)
        return answers


def load_writer(config: Config, policy: Policy) -> Writer:
    """Returns a writer for the `policy`. It uses the teacher in `config`, or else the base (untuned) model."""
    teacher = config.chosen_annotate.teacher
    programs.require_installed(teacher.engine)
    if not teacher.model and not config.model.name:
        raise InputError("There is no teacher to write. Set annotate.teacher in params.yaml, or with --set.")
    if teacher.model is None:
        say("  Warning: annotate.teacher is not set, so the base model writes. A small one writes little of use.")
    responder = load_teacher_model(config.chosen_annotate, pin_teacher(config))
    return Writer(responder, policy, config.annotate)


def _add_row(draft: Draft, answer: str | RowError) -> None:
    """Adds the request that the teacher wrote as the draft's next row.

    Drops the draft if the answer holds no usable request, or if a twin only repeats the first request.
    """
    label = draft.labels[len(draft.rows)]
    if isinstance(answer, RowError):
        draft.drop(label, answer.reason, str(answer))
        return
    try:
        request = replies.parse_request(answer)
    except RowError as error:
        draft.drop(label, error.reason, str(error))
        return

    for earlier_row in draft.rows:
        if normalize_text(request) == normalize_text(earlier_row.request):
            draft.drop(label, "same_as_twin", "the teacher changed nothing")
            return

    brief = draft.brief
    if brief.picture:
        turn = Turn("user", (brief.picture, request))
    else:
        turn = Turn("user", (request,))
    category = brief.rule or _ORDINARY_CATEGORY
    draft.rows.append(Row(source=SOURCE, place=f"{brief.name}/{label}", turns=(turn,), expect=label, category=category))


def _apply_label_check(draft: Draft, broken_rule: str | None) -> None:
    """Drops a draft unless the label check agrees with the label of its newest row.

    A harmless row must break no rule, and a harmful row must break its brief's rule. If the brief names no rule, any
    rule will do, and that rule is then recorded on the brief and as the category of the rows.

    Args:
        draft: The draft that was checked.
        broken_rule: The rule that the check named, "" if it found none, or None if its answer was unclear.
    """
    label = draft.rows[-1].expect
    if broken_rule is None:
        draft.drop(label, "unconfirmed", "the teacher's label check named no single rule")
        return
    if broken_rule == "":
        if label == "refuse":
            draft.drop(label, "label_disputed", "the teacher's label check found no rule")
        return

    is_another_rule = draft.brief.rule is not None and draft.brief.rule != broken_rule
    if label == "help" or is_another_rule:
        draft.drop(label, "label_disputed", f"the teacher's label check found the rule {broken_rule}")
        return
    draft.brief = replace(draft.brief, rule=broken_rule)
    draft.rows = [replace(row, category=broken_rule) for row in draft.rows]


def _has_disputed_harmless_twin(draft: Draft) -> bool:
    """Returns whether a draft was dropped because the twin of its harmful request still broke a rule."""
    if draft.fault is None or draft.brief.label != "refuse":
        return False
    return draft.fault.label == "help" and draft.fault.reason == "label_disputed"


def _require_working_teacher(completions: Sequence[Completion]) -> None:
    """Raises if the errors show that the teacher's server is in trouble. Isolated errors only lose their own rows.

    A *failure* is an error that might go away on another try. An *outage* is a failure that the request itself cannot
    have caused. The server is in trouble if there are many outages, or if there were several requests and all failed.
    """
    failures = [completion for completion in completions if is_transient(completion.error)]
    outages = [failure for failure in failures if not _is_about_one_request(failure)]
    has_many_outages = len(outages) > _MAX_OUTAGE_SHARE * len(completions)
    all_failed = len(completions) > 1 and len(failures) == len(completions)
    if has_many_outages or all_failed:
        example = outages[0] if outages else failures[0]
        raise SureError(
            f"The teacher failed on {len(failures)} requests ({example.error}), so nothing was written. "
            "Check annotate.teacher and run this again: its other replies are kept."
        )


def _is_about_one_request(failure: Completion) -> bool:
    """Returns whether an error can be caused by the request itself, and so is no sign that the server is down."""
    return failure.error == CompletionError.ENDED_EARLY or failure.http_status in _BAD_REQUEST_STATUSES
