"""The section `train`."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from sure_pipeline.config.section import Count, Precision, Section

# What a worker has after SIGTERM. Whatever waits for it must wait a little longer.
SECONDS_TO_CHECKPOINT = 110
# As transformers names them. Each needs the package of the same name.
Tracker = Literal[
    "clearml", "codecarbon", "comet_ml", "dvclive", "mlflow", "swanlab", "tensorboard", "trackio", "wandb"
]


class TrainConfig(Section):
    method: Literal["lora", "full"] = "lora"
    unfreeze: tuple[Literal["projector", "tower"], ...] = ()
    epochs: Annotated[float, Field(ge=0)] = 2.0
    learning_rate: Annotated[float, Field(ge=0)] = 2e-4
    batch_size: Count = 4
    accumulation: Count = 1
    lora_rank: Count = 16
    lora_alpha: Count = 32
    verdict_weight: Annotated[float, Field(ge=1)] = 1.0
    first_word_weight: Annotated[float, Field(ge=1)] | None = None
    twins_together: bool = False
    traces: bool = True
    space_before_answer: bool = False
    seed: Annotated[int, Field(ge=0, lt=2**32)] = 0

    engine: Literal["auto", "deepspeed", "torch"] = "auto"
    zero_stage: Literal[2, 3] = 2
    offload: Literal["none", "optimizer", "all"] = "none"
    deepspeed_config: str | None = None
    gpus: Annotated[int, Field(ge=0)] | None = None
    """On each node. Left out, all that are there."""
    nodes: Count = 1
    precision: Precision = "auto"
    attention: Literal["auto", "flash", "sdpa"] = "auto"
    gradient_checkpointing: bool | None = None
    checkpoint_minutes: Annotated[float, Field(ge=0)] = 10.0
    loader_workers: Annotated[int, Field(ge=0)] | None = None
    """For each rank. Left out, two beside a GPU and none on a CPU."""
    report_to: tuple[Tracker, ...] = ()

    @property
    def _shapes_zero(self) -> bool:
        return self.zero_stage != 2 or self.offload != "none"

    @property
    def needs_deepspeed(self) -> bool:
        """Nodes that each chose their own engine could wait for each other for ever."""
        asked = self._shapes_zero or bool(self.deepspeed_config) or self.nodes > 1
        return self.engine == "deepspeed" or (self.engine == "auto" and asked)

    @model_validator(mode="after")
    def _engine_settings_agree(self) -> Self:
        if self.engine == "torch" and (self._shapes_zero or self.deepspeed_config):
            raise ValueError("`zero_stage`, `offload` and `deepspeed_config` need DeepSpeed; change `engine`")
        if self.deepspeed_config and self._shapes_zero:
            raise ValueError("`deepspeed_config` takes the place of `zero_stage` and `offload`; remove them")
        if self.offload == "all" and self.zero_stage != 3:
            raise ValueError("only ZeRO-3 offloads the weights too; set `zero_stage` to 3, or `offload` to optimizer")
        return self
