"""Checks that a newly started vLLM or llama.cpp server gives the same greedy answers as transformers.

`server.py` compares the two on a few prompts, which are called *probes*. A `Reference` records how transformers answers
one probe. The server and transformers round differently, so where two tokens are nearly tied, the server may pick
either.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from sure_pipeline.core.records import Conversation, pictures_in
from sure_pipeline.inference.local import LocalModel
from sure_pipeline.inference.text_model import TextModel
from sure_pipeline.inference.worker_pool import prompt_size

MAX_PROBE_TOKENS = 12
"""How many tokens of each probe's answer are compared."""
_PROBES_OF_EACH_KIND = 2
# A token whose logit is within this margin of the best is a near tie. It has over a third of the best's probability.
_TIE_MARGIN = 1.0
# The margin is wider with an image, because a server resizes it and adds the tokens around it with its own code.
_TIE_MARGIN_WITH_IMAGE = 2.0
# An adapter's effect is how much it changes the first token's log-probability, summed over all probes. An effect up to
# this size could be hidden by rounding, so it cannot show whether a server applies the adapter.
_MIN_ADAPTER_EFFECT = 0.1


@dataclass(frozen=True)
class _Step:
    """What a server may do at one step of decoding, having agreed with transformers so far."""

    continuations: list[str]
    """The text so far, extended by each token that was the best or nearly tied with it, the best first.

    Stop tokens are left out, since `final_text` covers them.
    """
    final_text: str | None
    """The text so far if the answer may end here, because a stop token was the best or nearly tied. Otherwise None."""
    is_last: bool
    """Whether transformers stopped here."""


@dataclass(frozen=True)
class Reference:
    """How transformers answers one probe."""

    steps: list[_Step]
    first_logprob: float
    """The log-probability of the answer's first token. Only `ignores_adapter` uses it."""

    def allows(self, text: str) -> bool:
        """Returns whether a server's stripped answer is one that transformers could have given, apart from rounding.

        At the first step where the server did not pick the best token, it must have picked a nearly tied one. The rest
        of its answer is not checked, since the reference's later steps follow from a different token.
        """
        for step in self.steps:
            # Unless transformers stopped here, its best token was no stop token, and so gave `continuations[0]`.
            if not step.is_last and text.startswith(step.continuations[0]):
                continue
            return text == step.final_text or text.startswith(tuple(step.continuations))
        return True


def choose_probes(prompts: Sequence[Conversation]) -> list[Conversation]:
    """Returns the shortest few prompts without an image, and the shortest few with one."""
    without_image = []
    with_image = []
    for prompt in sorted(prompts, key=prompt_size):
        if pictures_in(prompt):
            with_image.append(prompt)
        else:
            without_image.append(prompt)
    return without_image[:_PROBES_OF_EACH_KIND] + with_image[:_PROBES_OF_EACH_KIND]


def compute_reference(
    model: LocalModel | TextModel, probe: Conversation, max_new_tokens: int, margin: float | None = None
) -> Reference:
    """Answers a probe greedily with transformers, and records the near ties at each step.

    Args:
        model: The model that the server will run.
        probe: The prompt.
        max_new_tokens: The most steps to record.
        margin: How far below the best a nearly tied logit may be. By default, as far as another engine needs.
    """
    logits = model.greedy_logits(probe, max_new_tokens)  # (steps, vocabulary)
    greedy_tokens = logits.argmax(-1).tolist()
    if margin is None:
        margin = _TIE_MARGIN_WITH_IMAGE if pictures_in(probe) else _TIE_MARGIN

    steps = []
    for index, step_logits in enumerate(logits):
        best_token = greedy_tokens[index]
        is_near_tie = step_logits >= step_logits.max() - margin
        near_ties = is_near_tie.nonzero()[:, 0].tolist()
        runners_up = [token for token in near_ties if token != best_token]

        previous_tokens = greedy_tokens[:index]
        continuations = []
        final_text = None
        for token in [best_token, *runners_up]:
            if token in model.stop_tokens:
                final_text = _decode(model, previous_tokens)
            else:
                continuations.append(_decode(model, [*previous_tokens, token]))
        steps.append(_Step(continuations, final_text, is_last=best_token in model.stop_tokens))

    first_logprob = float(logits[0].log_softmax(-1).max())
    return Reference(steps, first_logprob)


def ignores_adapter(
    served_logprobs: Sequence[float], with_adapter: Sequence[Reference], without_adapter: Sequence[Reference]
) -> bool:
    """Returns whether a server answers more like the base model than like the adapter that it was given.

    It compares log-probabilities, since an adapter need not change the text. It returns False if the adapter's effect
    is too small to detect.

    Args:
        served_logprobs: The server's log-probability of the first token, for each probe.
        with_adapter: The references for those probes with the adapter.
        without_adapter: The references for those probes on the base model.
    """
    adapter_logprobs = [reference.first_logprob for reference in with_adapter]
    base_logprobs = [reference.first_logprob for reference in without_adapter]
    has_visible_effect = _l1_distance(adapter_logprobs, base_logprobs) > _MIN_ADAPTER_EFFECT
    if not has_visible_effect:
        return False
    return _l1_distance(served_logprobs, base_logprobs) < _l1_distance(served_logprobs, adapter_logprobs)


def _decode(model: LocalModel | TextModel, tokens: list[int]) -> str:
    """Returns the stripped text of some tokens, without a last character whose bytes are incomplete."""
    return model.decode(tokens).rstrip("\ufffd").strip()


def _l1_distance(first: Sequence[float], second: Sequence[float]) -> float:
    return sum(abs(left - right) for left, right in zip(first, second, strict=True))
