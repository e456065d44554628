"""Checks a server's output against transformers on a few prompts. Rounding differs, so a near tie may go either way."""

from collections.abc import Sequence
from dataclasses import dataclass

from sure_pipeline.core.records import Conversation, pictures_in
from sure_pipeline.inference.local import LocalModel
from sure_pipeline.inference.text_model import TextModel

TOKENS = 12
_PROBES_OF_A_FORM = 2
# A token within this many logits of the best one is a near tie: it has over a third of the best one's probability.
_CLOSE_CALL = 1.0
# The margin is wider with an image, because a server resizes it and adds the tokens around it with its own code.
_CLOSE_CALL_ON_AN_IMAGE = 2.0
# The smallest adapter effect that rounding cannot hide, in log-probability summed over all probes.
_LEAST_EFFECT = 0.1


@dataclass(frozen=True)
class _Choice:
    openings: list[str]
    """The text so far, extended by each token that was the best or nearly tied with it, the best first."""
    endings: list[str]
    """The text so far, if a stop token was the best here or nearly tied with it."""
    is_last: bool


@dataclass(frozen=True)
class Reference:
    choices: list[_Choice]
    first_logprob: float
    """The log-probability of the first token."""

    def allows(self, said: str) -> bool:
        """Returns whether the server's text matches. The comparison ends where the two diverge at a near tie."""
        for choice in self.choices:
            if choice.is_last or not said.startswith(choice.openings[0]):
                return said in choice.endings or said.startswith(tuple(choice.openings))
        return True


def probes_among(prompts: Sequence[Conversation]) -> list[Conversation]:
    """Returns the shortest prompts without an image, and the shortest with one."""
    ordered = sorted(prompts, key=lambda prompt: (len(pictures_in(prompt)), sum(len(turn.text) for turn in prompt)))
    forms = ([each for each in ordered if bool(pictures_in(each)) == pictured] for pictured in (False, True))
    return [prompt for form in forms for prompt in form[:_PROBES_OF_A_FORM]]


def reference(model: LocalModel | TextModel, prompt: Conversation, tokens: int) -> Reference:
    logits, choices = model.greedy_logits(prompt, tokens), []
    chosen, margin = logits.argmax(-1).tolist(), _CLOSE_CALL_ON_AN_IMAGE if pictures_in(prompt) else _CLOSE_CALL

    def text(ids: list[int]) -> str:
        return model.decode(ids).rstrip("\ufffd").strip()

    for step, scores in enumerate(logits):
        close = (scores >= scores.max() - margin).nonzero()[:, 0].tolist()
        fair, before = dict.fromkeys([chosen[step], *close]), chosen[:step]
        openings = [text([*before, token]) for token in fair if token not in model.stops]
        choices.append(
            _Choice(openings, [text(before)] if fair.keys() & model.stops else [], chosen[step] in model.stops)
        )
    return Reference(choices, float(logits[0].log_softmax(-1).max()))


def lacks_adapter(served: Sequence[float], adapted: Sequence[Reference], base: Sequence[Reference]) -> bool:
    """Returns whether the server ignores the adapter, judged by log-probabilities since the text may not change."""

    def distance(certainties: Sequence[float], references: Sequence[Reference]) -> float:
        return sum(abs(found - each.first_logprob) for found, each in zip(certainties, references, strict=True))

    shows = distance([each.first_logprob for each in adapted], base) > _LEAST_EFFECT
    return shows and distance(served, base) < distance(served, adapted)
