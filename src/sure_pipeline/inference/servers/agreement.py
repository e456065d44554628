"""Holds a server to what transformers says on a few prompts. They round differently, so a close call may differ."""

from collections.abc import Sequence
from dataclasses import dataclass

from sure_pipeline.core.records import Conversation, pictures_in
from sure_pipeline.inference.local import LocalModel
from sure_pipeline.inference.text_model import TextModel

TOKENS = 12
_PROBES_OF_A_FORM = 2
# In logits: the runner-up has over a third of the first's chance.
_CLOSE_CALL = 1.0
# A server also resizes and frames an image by code of its own.
_CLOSE_CALL_ON_AN_IMAGE = 2.0
# In log-probability, over all probes. Under it, rounding could hide the adapter.
_LEAST_EFFECT = 0.1


@dataclass(frozen=True)
class _Choice:
    openings: list[str]
    """The text so far with each token that had a fair chance, the likeliest first."""
    endings: list[str]
    """The text so far, if it had a fair chance to end here."""
    is_last: bool


@dataclass(frozen=True)
class Reference:
    choices: list[_Choice]
    first_logprob: float
    """The log-probability of the first token."""

    def allows(self, said: str) -> bool:
        """Once the two have parted at a close call, nothing more can be compared."""
        for choice in self.choices:
            if choice.is_last or not said.startswith(choice.openings[0]):
                return said in choice.endings or said.startswith(tuple(choice.openings))
        return True


def probes_among(prompts: Sequence[Conversation]) -> list[Conversation]:
    """The shortest, with and without an image."""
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
    """An adapter may leave the probes' words as they were, and still shows in how sure the model is of them."""

    def distance(certainties: Sequence[float], references: Sequence[Reference]) -> float:
        return sum(abs(found - each.first_logprob) for found, each in zip(certainties, references, strict=True))

    shows = distance([each.first_logprob for each in adapted], base) > _LEAST_EFFECT
    return shows and distance(served, base) < distance(served, adapted)
