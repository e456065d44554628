"""The schema of `params.yaml`. Defaults are the production ones."""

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
from sure_pipeline.config.models import ENCODER, Connection, ModelConfig, ServedModel
from sure_pipeline.config.registry import RegistryConfig
from sure_pipeline.config.section import Engine, Section, refuse_repeats
from sure_pipeline.config.training import SECONDS_TO_CHECKPOINT, TrainConfig

__all__ = [
    "ENCODER",
    "LIMIT_KEYS",
    "SECONDS_TO_CHECKPOINT",
    "AnnotateConfig",
    "Benchmark",
    "Column",
    "Config",
    "Connection",
    "DataConfig",
    "Engine",
    "ExtraExpectation",
    "GateConfig",
    "GenerateConfig",
    "JudgeConfig",
    "Location",
    "ModelConfig",
    "RegistryConfig",
    "Section",
    "ServedModel",
    "Source",
    "Suite",
    "TrainConfig",
    "ValidateConfig",
    "Variant",
]


class Config(Section):
    model: ModelConfig
    policy: str = "policy.yaml"
    data: DataConfig = DataConfig()
    annotate: AnnotateConfig = AnnotateConfig()
    # pydantic's models already have an attribute named `validate`.
    validation: ValidateConfig = Field(default=ValidateConfig(), alias="validate")
    train: TrainConfig = TrainConfig()
    suites: tuple[Suite, ...] = ()
    generate: GenerateConfig = GenerateConfig()
    judge: JudgeConfig | None = None
    gate: GateConfig = GateConfig()
    registry: RegistryConfig = RegistryConfig()
    embedder: str | None = ENCODER

    @property
    def chosen_judge(self) -> JudgeConfig:
        return self.judge or JudgeConfig(kind="qwen3guard" if self.gate.level == "release" else "builtin")

    @model_validator(mode="after")
    def _suites_differ(self) -> Self:
        refuse_repeats([suite.name for suite in self.suites], "suite")
        return self
