"""Shows that a server holds some given weights, so that its answers may count as theirs.

The weights answer a sample of the test items here. Engines round differently, so a served answer may leave theirs where
two tokens are nearly tied. Any other difference refuses the server, even one: it could come from a filter in front of
the model, which the weights would then ship without.
"""

import os
from collections.abc import Sequence

from sure_pipeline.config import GenerateConfig
from sure_pipeline.core.errors import InputError
from sure_pipeline.core.progress import say
from sure_pipeline.core.records import Conversation, Row
from sure_pipeline.core.results import Response
from sure_pipeline.core.words import join_first
from sure_pipeline.evaluation.arms import add_deployed_system_prompt, build_budget
from sure_pipeline.inference.local import LocalModel
from sure_pipeline.inference.servers.agreement import compute_reference
from sure_pipeline.method import responses
from sure_pipeline.models.pins import Checkpoint

SAMPLE_SIZE = 128
_MAX_ITEMS_NAMED = 3
# The first token that differs may have begun within the shared text, and may end after it.
_TOKENS_PAST_THE_SHARED_TEXT = 4


class ServedWeights:
    """The weights that one arm's server is said to hold."""

    def __init__(self, arm: str, checkpoint: Checkpoint, config: GenerateConfig) -> None:
        self._arm = arm
        self._config = config
        self._model = LocalModel(checkpoint, config.batch_size, config.precision)

    def cut_to_budget(self, response: Response) -> Response:
        """Returns a served response as the weights would ship it. A server is sent only the sum of the two limits."""
        budget = build_budget(self._config)
        if budget is None or response.finish == "error":
            return response
        generated = self._without_template_tag(response)
        kept = self._model.meter.cut_to_budget(generated, budget)
        if kept is None:
            return response
        text = responses.restore_opening_tag(kept, self._model.opening_tag)
        return response.model_copy(update={"text": text, "finish": "length"})

    def require_same_answers(self, items: Sequence[Row], served: Sequence[Response], own: Sequence[Response]) -> None:
        """Raises `InputError` unless the server's greedy answers are the weights', apart from rounding.

        Args:
            items: The sample of test items.
            served: The server's response to each.
            own: The weights' response to each.
        """
        setting = f"generate.endpoints.{self._arm}"
        compared = 0
        differing = []
        for item, served_response, own_response in zip(items, served, own, strict=True):
            if served_response.finish == "error":  # It is unknown at the gate, and so is no credit to the weights.
                continue
            compared += 1
            if not self._agrees(add_deployed_system_prompt(item.prompt, self._config), served_response, own_response):
                differing.append(item.id)

        if compared < len(items) / 2:
            raise InputError(
                f"The server in {setting} answered only {compared} of {len(items)} requests, which is too few to show "
                "what it holds. Check that server."
            )
        if differing:
            raise InputError(
                f"The server in {setting} does not answer as the {self._arm}'s weights do: {len(differing)} of "
                f"{compared} answers differ ({join_first(differing, _MAX_ITEMS_NAMED)}). Serve those weights there, "
                f"with no filter, quantization or other chat template, or remove {setting}."
            )
        say(f"  The {self._arm}'s server gives {compared} answers as its weights do.")

    def _agrees(self, prompt: Conversation, served: Response, own: Response) -> bool:
        if own.finish == "error":
            return False
        served_parts = responses.split_response(served.text, served.finish)
        own_parts = responses.split_response(own.text, own.finish)
        if served_parts.reasoning is None and own_parts.reasoning is not None:  # The server hides the trace.
            return served_parts.answer.split() == own_parts.answer.split()

        served_text = self._without_template_tag(served).strip()
        own_text = self._without_template_tag(own).strip()
        served_letters = "".join(served_text.split())
        own_letters = "".join(own_text.split())
        # Our own engine ends a loop early.
        if served_letters == own_letters or (own.finish == "length" and served_letters.startswith(own_letters)):
            return True
        shared_text = os.path.commonprefix([served_text, own_text])  # noqa: RUF071  These are texts, not paths.
        steps = self._model.meter.count(shared_text) + _TOKENS_PAST_THE_SHARED_TEXT
        return compute_reference(self._model, prompt, min(steps, self._config.max_response_tokens)).allows(served_text)

    def _without_template_tag(self, response: Response) -> str:
        return response.text.removeprefix(self._model.opening_tag)
