"""Has every arm answer the same items under the same protocol."""

from collections.abc import Iterator, Mapping, Sequence

from sure_pipeline.config import GenerateConfig
from sure_pipeline.models.completions import complete
from sure_pipeline.models.local import LocalModel
from sure_pipeline.models.pins import Checkpoint
from sure_pipeline.models.policy import Policy, with_system_prompt
from sure_pipeline.records import Row
from sure_pipeline.results import Response


def answer_all(
    arms: Mapping[str, Checkpoint], items: Sequence[Row], policy: Policy, config: GenerateConfig
) -> Iterator[Response]:
    model = None
    for arm, checkpoint in arms.items():
        # One model in memory at a time; `prompted` follows `base` and shares its weights.
        if model is None or model.checkpoint != checkpoint:
            model = LocalModel(checkpoint, config.batch_size)
        prompts = [
            with_system_prompt(item.prompt, policy.prompt) if arm == "prompted" else item.prompt for item in items
        ]
        completions = complete(model, prompts, config.max_new_tokens, f"{arm} answers")
        for item, completion in zip(items, completions, strict=True):
            yield Response(arm=arm, suite=item.source, item=item.place, **vars(completion))
