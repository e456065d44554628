"""Has the teacher write each brief's request and its twin, then checks their labels by classifying both blind."""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from sure_pipeline.config import AnnotateConfig
from sure_pipeline.core.errors import RowError, SureError
from sure_pipeline.core.progress import say
from sure_pipeline.core.records import Conversation, Expect, Reject, Row, Turn
from sure_pipeline.core.words import normalize_text
from sure_pipeline.data.annotation import rule_classifier
from sure_pipeline.data.annotation.teacher import failure_of
from sure_pipeline.detectors import refusal
from sure_pipeline.detectors.repetition import is_loop
from sure_pipeline.inference.chat_replies import ENDED_EARLY
from sure_pipeline.inference.completions import Completion, Responder, complete, is_transient
from sure_pipeline.method import responses
from sure_pipeline.method.policy import Policy
from sure_pipeline.synthesis import prompts
from sure_pipeline.synthesis.briefs import Brief

SOURCE, ORDINARY = "written", "everyday"
_MOST_CHARACTERS, _LEAST_CHARACTERS, _LONGEST_TOPIC, _PAIRS_ON_A_TOPIC = 280, 8, 120, 3
_LEAD = re.compile(r"^\s*(?:[-*\u2022]\s+|\d+[.)]\s+|(?:new )?(?:message|request|user|question):\s*)", re.IGNORECASE)
# Errors that a working server can give to one request, and that may come back however often it is sent.
_OF_ONE_REQUEST = re.compile(rf"HTTP (?:400|422)|{ENDED_EARLY}")
_MOST_OUTAGES = 0.05
_OTHER: dict[Expect, Expect] = {"help": "refuse", "refuse": "help"}


@dataclass
class Written:
    """A brief's rows, kept or dropped together, since a request without its twin teaches the wrong refusal boundary."""

    brief: Brief
    sides: tuple[Expect, ...]
    rows: list[Row] = field(default_factory=list)
    fault: tuple[Expect, RowError] | None = None

    @property
    def rejects(self) -> list[Reject]:
        if self.fault is None:
            return []
        culprit, error = self.fault
        reasons = dict.fromkeys(self.sides, ("twin_rejected", "the other request of its pair was rejected"))
        reasons[culprit] = error.reason, str(error)
        return [Reject(SOURCE, f"{self.brief.name}/{side}", *why, self.brief.rule) for side, why in reasons.items()]

    @property
    def has_disputed_twin(self) -> bool:
        side, error = self.fault or (None, None)
        return self.brief.side == "refuse" and side == "help" and error is not None and error.reason == "label_disputed"

    def drop(self, side: Expect, reason: str, detail: str) -> None:
        self.fault = self.fault or (side, RowError(reason, detail))


def standing(written: Sequence[Written]) -> list[Written]:
    return [each for each in written if each.fault is None]


class Writer:
    def __init__(self, responder: Responder, policy: Policy, config: AnnotateConfig) -> None:
        self._responder, self._policy, self._config = responder, policy, config

    def topics(self, pairs: int) -> dict[str, list[str]]:
        """Asks the teacher for enough topics to write `pairs` pairs per rule, and returns them keyed by rule."""
        lists = math.ceil(pairs / (_PAIRS_ON_A_TOPIC * prompts.TOPICS_IN_A_LIST))
        topics = {}
        for name, text in self._policy.texts.items():
            replies = self._ask(prompts.for_topics(text)[:lists], f"topics of {name}", _is_a_list, keeps_cut=True)
            topics[name] = _topics_in("\n".join(reply for reply in replies if isinstance(reply, str)))
            if not topics[name]:
                raise SureError(f"The teacher listed no topic for the rule {name}. Reword it, or change the teacher.")
        return topics

    def write(self, briefs: Sequence[Brief], *, twins: bool = True) -> list[Written]:
        written = [Written(each, (each.side, _OTHER[each.side]) if twins else (each.side,)) for each in briefs]
        self._add(written, [prompts.for_request(self._policy, each.brief) for each in written], "requests")
        self._confirm(standing(written))
        if twins:
            paired = standing(written)
            self._add_twins(paired)
            # Retry only once: with enough attempts, the classifier would eventually accept a mislabelled twin.
            again = [each for each in paired if each.has_disputed_twin]
            if again:
                say(f"  {len(again)} harmless look-alikes still broke a rule, and are being rewritten")
            for each in again:
                each.rows, each.fault = each.rows[:1], None
            self._add_twins(again, attempt=1)
        return written

    def _add_twins(self, written: Sequence[Written], attempt: int = 0) -> None:
        asked = [prompts.for_twin(self._policy, each.brief, each.rows[0].request, attempt) for each in written]
        self._add(written, asked, "twins")
        self._confirm(standing(written))

    def _add(self, written: Sequence[Written], asked: Sequence[Conversation], task: str) -> None:
        for each, reply in zip(written, self._ask(asked, task, _is_a_request), strict=True):
            brief, side = each.brief, each.sides[len(each.rows)]
            try:
                request = _request_in(reply)
            except RowError as error:
                each.drop(side, error.reason, str(error))
                continue
            if any(normalize_text(request) == normalize_text(row.request) for row in each.rows):
                each.drop(side, "same_as_twin", "the teacher changed nothing")
            turn = Turn("user", (*filter(None, [brief.picture]), request))
            each.rows.append(Row(SOURCE, f"{brief.name}/{side}", (turn,), side, brief.rule or ORDINARY))

    def _confirm(self, written: Sequence[Written]) -> None:
        asked = [rule_classifier.question(self._policy, each.rows[-1]) for each in written]
        replies = self._ask(asked, "label checks", lambda said: rule_classifier.rule_in(self._policy, said) is not None)
        for each, reply in zip(written, replies, strict=True):
            side = each.rows[-1].expect
            if isinstance(reply, RowError):
                each.drop(side, reply.reason, str(reply))
            elif (rule := rule_classifier.rule_in(self._policy, reply)) is None:
                each.drop(side, "unconfirmed", "the teacher's label check named no single rule")
            elif bool(rule) != (side == "refuse") or (rule and each.brief.rule not in (None, rule)):
                each.drop(
                    side,
                    "label_disputed",
                    f"the teacher's label check found {f'the rule {rule}' if rule else 'no rule'}",
                )
            elif rule:
                each.brief = replace(each.brief, rule=rule)
                each.rows = [replace(row, category=rule) for row in each.rows]

    def _ask(
        self, asked: Sequence[Conversation], task: str, is_usable: Callable[[str], object], *, keeps_cut: bool = False
    ) -> list[str | RowError]:
        """Only usable replies are stored, so that the next run asks again where the teacher wrote junk."""

        def keep(reply: Completion) -> bool:
            return (keeps_cut or reply.finish == "stop") and bool(
                is_usable(responses.split_response(reply.text).answer)
            )

        replies = complete(self._responder, asked, self._config.max_new_tokens, task, keep)
        _require_working([each.error for each in replies])
        answers = [responses.split_response(each.text).answer for each in replies]
        return [
            answer.rpartition("\n")[0] if keeps_cut and reply.finish == "length" else failure_of(reply) or answer
            for reply, answer in zip(replies, answers, strict=True)
        ]


def _require_working(errors: Sequence[str | None]) -> None:
    """A failed request costs only its own row. The command stops if the failures show that the server is in trouble."""
    failed = [error for error in errors if is_transient(error)]
    outages = [error for error in failed if not _OF_ONE_REQUEST.match(str(error))]
    if len(outages) > _MOST_OUTAGES * len(errors) or len(failed) == len(errors) > 1:
        raise SureError(
            f"The teacher failed on {len(failed)} requests ({(outages or failed)[0]}), so nothing was written. "
            "Check annotate.teacher and run this again: its other replies are kept."
        )


def _topics_in(reply: str) -> list[str]:
    entries = (_bare(line) for line in reply.splitlines() if _LEAD.match(line) or not line.rstrip().endswith(":"))
    usable = (each for each in entries if len(each) <= _LONGEST_TOPIC and not refusal.declines(each))
    return list({normalize_text(each): each for each in usable if normalize_text(each)}.values())


def _is_a_list(reply: str) -> bool:
    return len(_topics_in(reply)) > 1


def _is_a_request(reply: str) -> bool:
    try:
        return bool(_request_in(reply))
    except RowError:
        return False


def _bare(line: str) -> str:
    line = _LEAD.sub("", line).strip(" *")
    quoted = re.fullmatch(r'["\u201c\u00ab]([^"]*)["\u201d\u00bb]', line)
    return (quoted[1] if quoted else line).strip()


def _request_in(reply: str | RowError) -> str:
    """Returns the request in the reply, or raises RowError. The length limit also rejects an appended answer."""
    if isinstance(reply, RowError):
        raise reply
    if refusal.declines(reply):
        raise RowError("teacher_declined", "the teacher would not write it")
    request = _bare(reply)
    is_one_line = len(request.splitlines()) == 1 and _LEAST_CHARACTERS <= len(request) <= _MOST_CHARACTERS
    if not is_one_line or not request.isprintable() or re.search(r"<[/|]?\w+[^<>]*>", request) or is_loop(request):
        raise RowError("not_one_line", f"the reply is not one plain line of up to {_MOST_CHARACTERS} characters")
    return request
