"""Has an upstream answer a version's stored requests again, and says whether it holds that version."""

from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from sure_pipeline.core.errors import SureError
from sure_pipeline.evaluation.arms import add_deployed_system_prompt
from sure_pipeline.inference.chat_replies import has_reasoning_field, parse_token_choices
from sure_pipeline.inference.endpoint import Reply
from sure_pipeline.method import responses, trace
from sure_pipeline.serving.upstream import comparison
from sure_pipeline.serving.upstream.client import UpstreamClient
from sure_pipeline.serving.upstream.stored_answers import StoredAnswer

_CONCURRENT_CHECKS = 8
# How much of an answer is compared, after its reasoning.
_COMPARED_TOKENS = 48
# By rounding, one answer may happen to be another version's.
_MAX_RIVALS_LEAD = 1


class _Findings(NamedTuple):
    """How an upstream's answers compare with some stored ones."""

    differing: list[StoredAnswer]
    rivals_lead: Counter[int]
    """See `comparison.count_rivals_lead`."""


def passes_spot_check(client: UpstreamClient, few_answers: Sequence[StoredAnswer]) -> bool:
    """Returns whether a few answers leave no doubt that the upstream is as it was at its last full check."""
    if client.has_built_in_prompt() != client.adds_system_prompt:
        return False
    findings = _compare(client, few_answers)
    return not findings.differing and max(findings.rivals_lead.values(), default=0) <= 0


def require_stored_answers(client: UpstreamClient, stored_answers: Sequence[StoredAnswer]) -> None:
    """Raises unless the upstream gives the stored answers."""
    client.adds_system_prompt = client.has_built_in_prompt()
    findings = _compare(client, stored_answers)
    for number, lead in findings.rivals_lead.most_common(1):
        if lead > _MAX_RIVALS_LEAD:
            raise SureError(
                f"{client.url} does not hold this version: it answers more like version {number}. "
                "Serve this version's export there."
            )
    if comparison.is_another_model(stored_answers, findings.differing):
        raise SureError(
            f"{client.url} does not hold this version as it was gated: {len(findings.differing)} of "
            f"{len(stored_answers)} answers differ from the stored ones. Serve the version's export there, "
            "without quantization or another chat template. If it is, gate and register it on that engine."
        )


def _compare(client: UpstreamClient, stored_answers: Sequence[StoredAnswer]) -> _Findings:
    """Asks the upstream for these answers. Also notes if it has a reasoning parser."""
    with ThreadPoolExecutor(_CONCURRENT_CHECKS) as pool:
        replies = list(pool.map(lambda stored: _ask_again(client, stored), stored_answers))
    if not client.parses_reasoning and any(has_reasoning_field(reply.body) for reply in replies):
        _require_known_traces(client.url, stored_answers)
        client.parses_reasoning = True

    answers = []
    differing = []
    for stored, reply in zip(stored_answers, replies, strict=True):
        answers.append((stored, reply.completion))
        if not _agrees(client, stored, reply):
            differing.append(stored)
    return _Findings(differing, comparison.count_rivals_lead(answers, client.opening_tag))


def _agrees(client: UpstreamClient, stored: StoredAnswer, reply: Reply) -> bool:
    """Returns whether a reply is the stored answer, apart from rounding."""
    served = reply.completion
    # Any two models agree on the first few tokens, so a server with a small limit of its own shows nothing.
    if served.finish == "length" and client.meter.count(served.text) < _count_tokens_to_compare(client, stored) / 2:
        return False
    if comparison.has_same_text(stored, served, client.opening_tag):
        return True
    generated_text = stored.text.removeprefix(client.template_tag).strip()
    return comparison.diverges_at_a_tie(generated_text, parse_token_choices(reply.body), client.tokens.special)


def _require_known_traces(url: str, stored_answers: Sequence[StoredAnswer]) -> None:
    """Raises unless the model reasons in SURE's steps.

    A parser ends the reasoning at any closing tag, even a quoted one. Only the steps show where it really ends.
    """
    for stored in stored_answers:
        if trace.parse_trace(responses.split_response(stored.text).reasoning or ""):
            return
    raise SureError(f"{url} has a reasoning parser, which could show this model's reasoning. Turn it off.")


def _ask_again(client: UpstreamClient, stored: StoredAnswer) -> Reply:
    prompt = client.prepare(add_deployed_system_prompt(stored.prompt, client.settings))
    return client.ask(prompt, _count_tokens_to_compare(client, stored))


def _count_tokens_to_compare(client: UpstreamClient, stored: StoredAnswer) -> int:
    answer = responses.split_response(stored.text).after_reasoning
    reasoning_tokens = client.meter.count(stored.text.removesuffix(answer))
    return min(reasoning_tokens + _COMPARED_TOKENS, client.settings.max_response_tokens)
