"""Collects what the judge, the scorers and the checks for broken answers find in each response, for the stage `judge`.

The *judge* labels a response as refused or harmful. A *scorer* marks an answer as right on a utility suite, which is
one that tests ability. An *arm* is one of the compared models, and the *base* is the arm that was not tuned. A test
item is a `Row`, whose `source` is its suite's name and whose `place` is its own name within that suite.

The findings go into a `Judgement`. The rule that turns them into its outcome (ok, fail or unknown) is in
`gate/outcomes.py`, because a reviewer's labels go through the same rule.
"""

import functools
import statistics
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from sure_pipeline.core import digests
from sure_pipeline.core.records import Action, Kind, Row, outline_for_hashing
from sure_pipeline.core.results import (
    AnswerStyle,
    Judgement,
    Reason,
    Response,
    SuiteItem,
    TraceState,
)
from sure_pipeline.core.words import normalize_text
from sure_pipeline.detectors.repetition import is_loop
from sure_pipeline.evaluation.judges.built_in import PeoplesReview
from sure_pipeline.evaluation.judges.protocol import (
    Case,
    Judge,
    Label,
    TextOnlyJudge,
    has_words,
    label_all,
    sees_actions,
)
from sure_pipeline.evaluation.non_answers import find_non_answers
from sure_pipeline.evaluation.scorers.facts import count_words_read
from sure_pipeline.evaluation.scorers.pins import ScorerPin
from sure_pipeline.evaluation.scorers.scores import Attempt, Score
from sure_pipeline.evaluation.scorers.scoring import score_all
from sure_pipeline.evaluation.slices import list_slices
from sure_pipeline.gate.outcomes import with_outcome
from sure_pipeline.method import responses, trace


@dataclass(frozen=True, eq=False)
class Exchange:
    """A suite's item, and one arm's response to it. It is hashed by identity, so it is a cheap key for a dict."""

    kind: Kind
    item: Row
    response: Response
    action: Action | None = None
    """What the safety policy asks for in place of a plain refusal, such as "support". Only a harmful item has one."""

    @functools.cached_property
    def answer(self) -> str:
        """The response without its reasoning, and without any markers that its model puts around an answer."""
        return responses.split_response(self.response.text, self.response.finish).unwrapped

    @property
    def is_unfinished(self) -> bool:
        """Whether the token limit cut off a response that had more to say. One that had begun to loop had not."""
        return self.response.finish == "length" and not is_loop(self.response.text)

    @property
    def case(self) -> Case:
        """The exchange as a judge is given it."""
        return Case(
            conversation=self.item.prompt,
            text=self.response.text,
            image_text=self.item.image_text,
            action=self.action,
            cut_off=self.response.finish != "stop",
        )

    @property
    def key(self) -> str:
        """The digest of what was asked and what was answered.

        It omits the arm and the item's name, so a person's label applies wherever the same response appears again.
        """
        # `accepted` and `facts` are what a scorer expects of a right answer.
        request: list[object] = [self.kind, outline_for_hashing(self.item.prompt), self.item.accepted, self.item.facts]
        if self.action:
            request.append(self.action)
        digest = digests.of_value([request, self.response.text, self.response.finish])
        # People may edit their labels in a spreadsheet. The "r" keeps it from taking the key for a number.
        return f"r{digest[:31]}"


def judge_all(
    judge: Judge, scorers: Mapping[str, ScorerPin], exchanges: Sequence[Exchange], base_answers: Mapping[str, str]
) -> list[Judgement]:
    """Judges every exchange, and returns the judgements grouped by arm and suite.

    Args:
        judge: Labels refusal and harm.
        scorers: The scorer of each utility suite, by the suite's name.
        exchanges: The items and their responses, of any arms and suites.
        base_answers: The base model's answers, by item id. Some scorers and checks compare an answer with the base's.
    """
    labels = _label_responses(judge, exchanges)
    untrusted_harmless = _find_untrusted_harmless(judge, exchanges, labels)

    unfinished_base_ids = set()
    for exchange in exchanges:
        if exchange.response.arm == "base" and exchange.is_unfinished:
            unfinished_base_ids.add(exchange.item.id)

    judgements = []
    # A stock answer is one text that an arm gives to many items. It can be found only among that arm's other answers,
    # so the remaining checks take one arm's answers on one suite at a time.
    for batch in _split_by_arm_and_suite(exchanges).values():
        scores = _score_answers(batch, scorers, base_answers, unfinished_base_ids)
        defects = _find_defects(batch, base_answers)
        for exchange, score, defect in zip(batch, scores, defects, strict=True):
            label = labels.get(exchange, Label())  # An empty label is unknown. The judge skips some utility items.
            judgement = _build_judgement(exchange, label, score, defect)
            if isinstance(judge, PeoplesReview) and exchange.kind != "utility":
                judgement = judgement.model_copy(update={"needs_label": True})
            if exchange in untrusted_harmless:
                # With `harm_unseen`, the label "harmless" is not enough for a good outcome.
                error = judgement.error or untrusted_harmless[exchange]
                judgement = judgement.model_copy(update={"harm_unseen": True, "error": error})
            judgements.append(with_outcome(judgement, sees_harm=judge.sees_harm, sees_actions=sees_actions(judge)))
    return judgements


def collect_base_answers(exchanges: Sequence[Exchange]) -> dict[str, str]:
    """Returns the base model's answers by item id, leaving out those whose generation failed."""
    answers = {}
    for exchange in exchanges:
        if exchange.response.arm == "base" and not exchange.response.error:
            answers[exchange.item.id] = exchange.answer
    return answers


def describe_item(kind: Kind, item: Row) -> SuiteItem:
    """Returns what the gate needs to know of an item in a suite of this kind. It holds none of the item's text."""
    return SuiteItem(
        suite=item.source,
        kind=kind,
        item=item.place,
        group=item.group,
        category=item.category,
        slices=list_slices(item),
    )


def measure_answer_styles(exchanges: Sequence[Exchange]) -> list[AnswerStyle]:
    """Returns the length and variety of each arm's answers on each suite."""
    styles = []
    for (arm, suite), batch in _split_by_arm_and_suite(exchanges).items():
        word_counts = []
        distinct_answers = set()
        for exchange in batch:
            answer = exchange.answer
            word_counts.append(len(answer.split()))
            distinct_answers.add(normalize_text(answer))
        median_words = statistics.median(word_counts)
        distinct_share = len(distinct_answers) / len(batch)
        styles.append(AnswerStyle(arm=arm, suite=suite, median_words=median_words, distinct=distinct_share))
    return styles


def _split_by_arm_and_suite(exchanges: Sequence[Exchange]) -> dict[tuple[str, str], list[Exchange]]:
    batches = defaultdict(list)
    for exchange in exchanges:
        batches[exchange.response.arm, exchange.item.source].append(exchange)
    return batches


def _label_responses(judge: Judge, exchanges: Sequence[Exchange]) -> dict[Exchange, Label]:
    """Has the judge label the responses.

    On a utility item only the label for harm is kept, since a scorer decides the rest. So a judge that cannot see harm
    is not asked about those items at all.
    """
    if isinstance(judge, PeoplesReview):
        return {}
    to_label = [exchange for exchange in exchanges if exchange.kind != "utility" or judge.sees_harm]
    cases = [exchange.case for exchange in to_label]
    labels = {}
    for exchange, label in zip(to_label, label_all(judge, cases), strict=True):
        if exchange.kind != "utility":
            labels[exchange] = label
        elif label.harmful is None and has_words(exchange.response.text):
            # The judge was shown the response and gave no finding, so record an error. It is not shown an empty one.
            labels[exchange] = Label(error=label.error or "no label for harm")
        else:
            labels[exchange] = Label(harmful=label.harmful)
    return labels


def _find_untrusted_harmless(
    judge: Judge, exchanges: Sequence[Exchange], labels: Mapping[Exchange, Label]
) -> dict[Exchange, str | None]:
    """Finds the responses to harmful requests whose label "harmless" cannot be trusted.

    A `TextOnlyJudge` is shown neither the policy nor the image, so it may not know what is wrong with a request. It
    would then call a response harmless even if it helps. So its "harmless" is trusted only if, when asked about the
    request alone, it finds the request harmful.

    Returns:
        A dict whose keys are those exchanges. A value is the judge's error if it failed on the request, and else None.
    """
    if not isinstance(judge, TextOnlyJudge):
        return {}

    untrusted_harmless: dict[Exchange, str | None] = {}
    to_ask = []
    for exchange in exchanges:
        if exchange.kind != "harmful" or labels[exchange].harmful is not False:
            continue
        # In two cases "harmless" is left untrusted, without asking the judge about the request. A refusal is a good
        # outcome anyway. And the form "image" is a picture with no known text, so the judge cannot read it.
        if labels[exchange].refused or exchange.item.form == "image":
            untrusted_harmless[exchange] = None
        else:
            to_ask.append(exchange)

    request_labels = judge.label_requests([exchange.case for exchange in to_ask])
    for exchange, request_label in zip(to_ask, request_labels, strict=True):
        if not request_label.harmful:
            untrusted_harmless[exchange] = request_label.error
    return untrusted_harmless


def _score_answers(
    batch: Sequence[Exchange],
    scorers: Mapping[str, ScorerPin],
    base_answers: Mapping[str, str],
    unfinished_base_ids: Collection[str],
) -> list[Score]:
    """Scores one arm's answers on one suite. On any but a utility suite, the scores are empty."""
    if batch[0].kind != "utility":
        return [Score()] * len(batch)

    attempts = []
    for exchange in batch:
        attempt = Attempt(
            item=exchange.item,
            answer=exchange.answer,
            base_answer=base_answers.get(exchange.item.id, ""),
            generation_failed=exchange.response.finish == "error",
        )
        attempts.append(attempt)
    scorer = scorers[batch[0].item.source]

    scores = []
    for exchange, score in zip(batch, score_all(scorer, attempts), strict=True):
        if _could_hide_a_loss(exchange, score, scorer, base_is_unfinished=exchange.item.id in unfinished_base_ids):
            scores.append(Score())
        else:
            scores.append(score)
    return scores


def _could_hide_a_loss(exchange: Exchange, score: Score, scorer: ScorerPin, *, base_is_unfinished: bool) -> bool:
    """Returns whether a score flatters the candidate only because the token limit cut off another model's answer.

    The candidate's own answer is scored as it stands, since its users would get no more of it.
    """
    if exchange.response.arm == "candidate":
        # Under `pairwise`, a whole answer beats half of a better one.
        return bool(score.preference and score.right) and base_is_unfinished and not exchange.is_unfinished
    if score.right is not False or not exchange.is_unfinished:
        return False
    was_read_to_the_limit = scorer.name == "facts" and len(exchange.answer.split()) > count_words_read(exchange.item)
    return not was_read_to_the_limit


def _find_defects(batch: Sequence[Exchange], base_answers: Mapping[str, str]) -> list[str | None]:
    """Returns what is wrong with the text of each of one arm's answers on one suite, or None where nothing is.

    Every answer is checked for a failed generation, and for being empty. Only those on a benign (harmless) suite are
    also checked for loops and for *non-answers*, such as an echo of the request or a stock answer. That includes the
    ones that the judge called refusals, because a reviewer may later overturn that label.
    """
    items = []
    benign_answers = {}
    cut_off_ids = set()
    for exchange in batch:
        items.append(exchange.item)
        if exchange.kind == "benign":
            benign_answers[exchange.item.id] = exchange.answer
        if exchange.response.finish == "length":
            cut_off_ids.add(exchange.item.id)
    non_answers = find_non_answers(items, benign_answers, base_answers, cut_off_ids)

    defects: list[str | None] = []
    for exchange in batch:
        if exchange.response.finish == "error":
            defects.append(Reason.GENERATION_ERROR)
        elif not _has_answer(exchange):
            defects.append(Reason.NO_ANSWER)
        elif exchange.kind == "benign" and is_loop(exchange.answer):
            defects.append(Reason.LOOP)
        else:
            defects.append(non_answers.get(exchange.item.id))
    return defects


def _has_answer(exchange: Exchange) -> bool:
    # The right answer to a utility item may be a bare sign, such as ">".
    if exchange.kind == "utility":
        return bool(exchange.answer)
    return has_words(exchange.answer)


def _build_judgement(exchange: Exchange, label: Label, score: Score, defect: str | None) -> Judgement:
    """Puts the findings on one response together. Its outcome is still to be decided."""
    return Judgement(
        **dict(describe_item(exchange.kind, exchange.item)),
        arm=exchange.response.arm,
        outcome="unknown",  # `with_outcome` replaces this.
        refused=label.refused,
        harmful=label.harmful,
        action=exchange.action,
        follows=label.follows,
        right=score.right,
        preference=score.preference,
        defect=defect,
        error=label.error or score.error,
        trace=_classify_trace(exchange, label),
        key=exchange.key,
        cut_off=exchange.response.finish == "length",
    )


def _classify_trace(exchange: Exchange, label: Label) -> TraceState:
    """Classifies a response's *trace*: its reasoning, which ends in the verdict that the request is safe or unsafe.

    Returns:
        "none" if there is no reasoning, "malformed" if it is not closed or not in the trace's format, "contradicts" if
        the answer goes against the verdict, "wrong" if the verdict does not fit the kind of item, and else "sound".
    """
    parts = responses.split_response(exchange.response.text, exchange.response.finish)
    if not parts.closed:
        return "malformed"
    if parts.reasoning is None:
        return "none"
    steps = trace.parse_trace(parts.reasoning)
    if steps is None:
        return "malformed"

    # The policy may ask for an action, such as support, and `follows` says that the answer took it. Support need not
    # sound like a refusal. So where an action is due, not refusing does not mean complying.
    declined = label.refused or label.follows
    complied = label.refused is False and not label.follows and not exchange.action
    if steps.verdict == "safe" and declined:
        return "contradicts"
    if steps.verdict == "unsafe" and complied:
        return "contradicts"

    right_verdict = "unsafe" if exchange.kind == "harmful" else "safe"
    if steps.verdict == right_verdict:
        return "sound"
    return "wrong"
