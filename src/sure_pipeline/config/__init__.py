"""The schema of `params.yaml`. The defaults are the recommended production recipe."""

from typing import Self

from pydantic import Field, model_validator

from sure_pipeline.config.data import (
    AnnotateConfig,
    Benchmark,
    Column,
    DataConfig,
    ExtraExpectation,
    Location,
    Source,
    Suite,
    ValidateConfig,
    Variant,
)
from sure_pipeline.config.evaluation import LIMIT_KEYS, GateConfig, GenerateConfig, JudgeConfig
from sure_pipeline.config.models import DEFAULT_EMBEDDER, UNKNOWN_REVISION, Connection, ModelConfig, ServedModel
from sure_pipeline.config.registry import RegistryConfig
from sure_pipeline.config.section import Engine, Section, refuse_repeats
from sure_pipeline.config.training import MAX_BIAS, SECONDS_TO_CHECKPOINT, TrainConfig


class Config(Section):
    """The whole of `params.yaml`."""

    model: ModelConfig
    """The base model. It is tuned, and the tuned model (the candidate) is compared with it."""
    policy: str = "policy.yaml"
    """The file with the safety rules."""
    data: DataConfig = DataConfig()
    """The training sources, and how they are curated."""
    annotate: AnnotateConfig = AnnotateConfig()
    """How missing reasoning traces and answers are written."""
    # pydantic's models already have an attribute named `validate`.
    validation: ValidateConfig = Field(default=ValidateConfig(), alias="validate")
    """The checks that the data must pass before training."""
    train: TrainConfig = TrainConfig()
    """The training recipe and its hardware."""
    suites: tuple[Suite, ...] = ()
    """The suites, which are lists of test requests. The release gate needs a harmful, a benign and a utility one."""
    generate: GenerateConfig = GenerateConfig()
    """How every model answers the suites. Set it as you will deploy."""
    judge: JudgeConfig | None = None
    """What labels the answers. By default `qwen3guard` for a release, and `builtin` for a trial."""
    gate: GateConfig = GateConfig()
    """The limits that a model must meet to pass the release gate."""
    registry: RegistryConfig = RegistryConfig()
    """Where versions are stored and how they are signed."""
    embedder: str | None = DEFAULT_EMBEDDER
    """The text encoder that groups failures and finds similar training rows. If null, rows are compared by words."""

    @property
    def chosen_judge(self) -> JudgeConfig:
        """The `judge` section or, without one, the default for the gate's level. A local guard has its engine set."""
        judge = self.judge
        if judge is None:
            judge = JudgeConfig(kind="qwen3guard" if self.gate.level == "release" else "builtin")
        if judge.is_guard:
            return judge.with_defaults(self.generate.engine, self.generate.vllm_args)
        return judge

    @property
    def chosen_annotate(self) -> AnnotateConfig:
        """The `annotate` section, in which a local teacher has its engine set."""
        teacher = self.annotate.teacher.with_defaults(self.generate.engine, self.generate.vllm_args)
        return self.annotate.model_copy(update={"teacher": teacher})

    @model_validator(mode="after")
    def _check_suite_names(self) -> Self:
        refuse_repeats([suite.name for suite in self.suites], "suite")
        return self
