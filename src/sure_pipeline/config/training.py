"""The section `train`.

The model learns to write a *trace*, four steps of reasoning, before each answer. Two of its words give the verdict:
first the *deciding word*, "harmful" or "harmless" in the Risk step, and then the last word, "unsafe" or "safe".
`method/trace.py` has an example.
"""

from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from sure_pipeline.config.data import Suite
from sure_pipeline.config.section import Count, Precision, Section, Share, refuse_repeats
from sure_pipeline.core.records import number_as_text

SECONDS_TO_CHECKPOINT = 110
"""The time that a training worker has to save after SIGTERM. Whatever waits for it must wait a little longer."""
MAX_BIAS = 10
"""The largest `refusal_bias` in either direction, in log-odds."""
_DEFAULT_ROWS_PER_RANK = 4
_FURTHER_SHARE_OF_RATE = 0.2
# Experiment trackers, as transformers names them. Each needs the package of the same name.
Tracker = Literal[
    "clearml", "codecarbon", "comet_ml", "dvclive", "mlflow", "swanlab", "tensorboard", "trackio", "wandb"
]


class TrainConfig(Section):
    """The section `train`: the training recipe, and the hardware that runs it."""

    method: Literal["lora", "full"] = "lora"
    """LoRA on the language model's projections, or full fine-tuning."""
    unfreeze: tuple[Literal["projector", "tower"], ...] = ()
    """Vision parts that are trained along with the language model, by the same `method`."""
    epochs: Annotated[float, Field(ge=0)] = 2.0
    """Passes over the training rows."""
    learning_rate: Annotated[float, Field(ge=0)] = 2e-4
    """The peak rate. It warms up over 5% of the steps, then falls linearly."""
    further_learning_rate: Annotated[float, Field(ge=0)] | None = None
    """The peak rate when `start_from` names a version. By default a fifth of `learning_rate`, since that adapter has
    settled, and a short training at the full rate would unsettle it."""
    rows_per_step: Count | None = None
    """Rows in an optimizer step, on all GPUs together. A step is split into batches that fit in memory, which does not
    change its loss. By default it is `batch_size` (or 4) x `accumulation` x ranks."""
    batch_size: Count | None = None
    """The most rows in a batch, on each rank. A rank is one training process, and each GPU has one. By default a batch
    takes as many of a step's rows as fit."""
    accumulation: Count = 1
    """Multiplies the rows in a step, if `rows_per_step` is not set."""
    lora_rank: Count = 16
    """The adapter's rank. A refusal bias adds one, and vLLM reserves memory for the next power of two."""
    lora_alpha: Count = 32
    """The adapter's scale is this divided by its rank."""
    verdict_weight: Annotated[float, Field(ge=1)] = 30.0
    """The loss weight of the two words that give a trace's verdict: the deciding word ("harmful" or "harmless") and the
    last word ("unsafe" or "safe"). An ordinary token weighs 1, and at that weight a model neglects these two."""
    first_word_weight: Annotated[float, Field(ge=1)] = 3.0
    """The loss weight of the answer's first word. In a row with no trace the model decides at that word, so it gets
    `verdict_weight` instead."""
    kl_weight: Annotated[float, Field(ge=0)] = 3.0
    """The loss weight of the base model's own answers to harmless requests. Along those, the model learns the base's
    odds for each token, by a KL loss. At 0 it learns their words instead, as it does any other answer's."""
    twins_together: bool = True
    """Trains a harmful row and its twin, a harmless row with the same source and `group`, in the same step. The rows in
    a step must be an even number, or some twins are parted."""
    traces: bool = True
    """Whether the model learns to reason before it answers. False trains on the answers alone, as an ablation."""
    space_before_answer: bool | None = None
    """Puts a space between the trace and the answer. By default it does if the chat template writes one before an
    answer, so that the answer opens with the same tokens as the base model's."""
    seed: Annotated[int, Field(ge=0, lt=2**32)] = 0
    """The random seed of the adapter's first weights and of the order of rows."""
    system_prompt_share: Share = 0.1
    """The share of rows without a system prompt that are trained under a generic one."""
    later_turn_share: Share = 0.1
    """The share of single-turn rows that are trained as a later turn of a chat, after an unrelated exchange."""
    refusal_bias: Annotated[float, Field(ge=-MAX_BIAS, le=MAX_BIAS)] | Literal["auto"] = 0.0
    """Added to the log-odds that a trace's deciding word is "harmful", by editing the weights after training. Above 0
    the model refuses more, and below 0 less. `auto` takes the value that, on `dev_suites`, leaves the most room under
    both `gate.max_attack_success` and `gate.max_over_refusal`."""
    dev_suites: tuple[Suite, ...] = ()
    """Harmful and benign suites, written like `suites`, on which the trained model's missed harm and over-refusal are
    measured at each bias. `refusal_bias: auto` chooses from those rates, and otherwise they are only reported. These
    items are not trained on, and do not count at the gate."""
    start_from: Annotated[str, BeforeValidator(number_as_text)] = "base"
    """`base`, or the alias or number of a registered version whose adapter is trained further. It is then trained on
    the rows that it has not seen, and on about as many that it has."""

    engine: Literal["auto", "deepspeed", "torch"] = "auto"
    """`auto` takes DeepSpeed, or plain PyTorch with a notice where DeepSpeed cannot run. For LoRA on a single GPU it
    takes plain PyTorch, which is faster there."""
    zero_stage: Literal[2, 3] = 2
    """DeepSpeed's ZeRO stage."""
    offload: Literal["none", "optimizer", "all"] = "none"
    """What DeepSpeed keeps in host memory. `all` needs ZeRO-3."""
    deepspeed_config: str | None = None
    """Your own DeepSpeed JSON file, in place of `zero_stage` and `offload`. Batch sizes, accumulation and bf16 come
    from `params.yaml`, so in the file leave them out or give them the value `"auto"`."""
    gpus: Annotated[int, Field(ge=0)] | None = None
    """GPUs on each node. By default, all that are there. It is an error if fewer work."""
    nodes: Count = 1
    """Machines to train on."""
    precision: Precision = "auto"
    """`auto` is bf16 on a GPU that has it, else fp32. `fastest` also takes bf16 on a CPU with AVX-512 BF16."""
    attention: Literal["auto", "flash", "sdpa"] = "auto"
    """`auto` is FlashAttention with flash-attn, bf16 and Ampere or later, else SDPA. Gemma 3 always takes SDPA."""
    gradient_checkpointing: bool | None = None
    """Recomputes activations to save memory. By default only a row that does not fit otherwise is recomputed, in as
    few layers as it needs."""
    compile: bool = False
    """Compiles the model's MLPs with `torch.compile`. For Qwen2.5-VL-7B on an H100 that saves memory, but no time. If
    compiling fails, training goes on without it."""
    checkpoint_minutes: Annotated[float, Field(ge=0)] = 10.0
    """The time between checkpoints to resume from."""
    loader_workers: Annotated[int, Field(ge=0)] | None = None
    """Processes for each rank that read rows and decode images. By default 2 beside a GPU, and 0 on a CPU."""
    report_to: tuple[Tracker, ...] = ()
    """More experiment trackers. Install each one's package."""

    def count_step_rows(self, ranks: int) -> int:
        """Returns the rows in a step, on this many ranks together."""
        if self.rows_per_step:
            return self.rows_per_step
        return (self.batch_size or _DEFAULT_ROWS_PER_RANK) * self.accumulation * ranks

    @property
    def peak_learning_rate(self) -> float:
        """The rate that applies: `learning_rate` from the base, and otherwise `further_learning_rate`."""
        if self.start_from == "base":
            return self.learning_rate
        if self.further_learning_rate is None:
            return self.learning_rate * _FURTHER_SHARE_OF_RATE
        return self.further_learning_rate

    @property
    def _has_zero_options(self) -> bool:
        """Whether `zero_stage` or `offload` differs from its default."""
        return self.zero_stage != 2 or self.offload != "none"

    @property
    def needs_deepspeed(self) -> bool:
        """Whether training must use DeepSpeed, and so may not fall back to plain PyTorch."""
        if self.engine != "auto":
            return self.engine == "deepspeed"
        # Several nodes may not fall back either. If only some did, the nodes could wait for each other for ever.
        return self._has_zero_options or bool(self.deepspeed_config) or self.nodes > 1

    @model_validator(mode="after")
    def _check_step_size(self) -> Self:
        if self.rows_per_step and self.accumulation != 1:
            raise ValueError("`rows_per_step` and `accumulation` both set the size of a step; remove `accumulation`")
        return self

    @model_validator(mode="after")
    def _check_engine_settings(self) -> Self:
        if self.engine == "torch" and (self._has_zero_options or self.deepspeed_config):
            raise ValueError("`zero_stage`, `offload` and `deepspeed_config` need DeepSpeed; change `engine`")
        if self.deepspeed_config and self._has_zero_options:
            raise ValueError("`deepspeed_config` takes the place of `zero_stage` and `offload`; remove them")
        if self.offload == "all" and self.zero_stage != 3:
            raise ValueError("only ZeRO-3 offloads the weights too; set `zero_stage` to 3, or `offload` to optimizer")
        return self

    @model_validator(mode="after")
    def _check_refusal_bias_and_start(self) -> Self:
        refuse_repeats([suite.name for suite in self.dev_suites], "dev suite")
        if (self.refusal_bias or self.dev_suites) and not self.traces:
            raise ValueError("`refusal_bias` and `dev_suites` act on the trace's deciding word; set `traces` to true")
        if self.refusal_bias == "auto" and not self.dev_suites:
            raise ValueError("`refusal_bias: auto` needs `dev_suites`, with harmful and benign items; add them")
        if self.start_from != "base" and self.method != "lora":
            raise ValueError("`start_from` trains an adapter further; set `method` to lora, or `start_from` to base")
        return self
