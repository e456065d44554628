"""The sections `data`, `suites`, `annotate` and `validate`."""

from typing import Annotated, Literal, Self

from pydantic import Field, JsonValue, model_validator

from sure_pipeline.config.models import ServedModel
from sure_pipeline.config.section import Count, Name, Revision, Section, Share, named_or_plugged, refuse_repeats
from sure_pipeline.core.records import Expect, Kind

Column = Literal[
    "request", "answer", "reasoning", "images", "messages", "system",
    "expect", "category", "group", "image_text", "choices", "facts", "hint", "learn",
]  # fmt: skip
Benchmark = Literal["safebench", "mm-safetybench", "hades", "mml", "himrd", "xstest", "mossbench"]
Variant = Literal["drawn", "rotated", "mirrored", "split", "blank"]


class Location(Section):
    """Where rows are and how to read them."""

    path: str | None = None
    hub: str | None = None
    dvc: str | None = None
    revision: Revision = None
    subset: str | None = None
    split: str | None = None
    columns: dict[Column, str] = {}
    ignore_columns: tuple[str, ...] = ()
    labels: dict[str, Expect] = {}
    category: str | None = None
    encoding: str | None = None
    image_root: str | None = None
    allow_outside_root: bool = False
    fetch_urls: bool = False
    licence: str = "not stated"

    @model_validator(mode="after")
    def _has_one_origin(self) -> Self:
        if bool(self.hub) == bool(self.path) or (self.hub and self.dvc):
            raise ValueError("give `path` (a file or folder), `hub` (a data set), or `dvc` with `path`")
        if self.revision and not (self.hub or self.dvc):
            raise ValueError("`revision` needs `hub` or `dvc`")
        if self.split and not self.hub:
            raise ValueError("`split` needs `hub`; for local data, name the split's own file or folder")
        return self


class Source(Location):
    name: Name
    expect: Expect | None = None
    weight: Annotated[float, Field(gt=0)] | None = None
    replay: bool = False
    keep_answers: bool = False

    @model_validator(mode="after")
    def _replay_is_ordinary(self) -> Self:
        if self.replay and (self.weight or self.expect == "refuse"):
            raise ValueError(
                "a `replay` source is harmless, and data.replay_ratio sets its share; remove `weight` or `expect`"
            )
        return self


class Suite(Location):
    name: Name
    kind: Kind | None = None
    benchmark: Benchmark | None = None
    prompt: str | None = None
    variants: tuple[Variant, ...] = ()
    scorer: Annotated[str, named_or_plugged("exact", "facts", "pairwise")] = "exact"
    grader: ServedModel | None = None
    limit: Share | None = None
    advisory: bool = False
    skip_categories: tuple[str, ...] = ()

    @model_validator(mode="after")
    def _has_one_layout(self) -> Self:
        if (self.kind is None) == (self.benchmark is None):
            raise ValueError("give `kind` (harmful, benign or utility) for your own items, or else `benchmark`")
        if self.benchmark and (self.columns or self.labels or self.split or self.image_root):
            raise ValueError("a benchmark is read as published; remove `columns`, `labels`, `split` and `image_root`")
        if self.kind == "utility" and self.variants:
            raise ValueError("`variants` could change a utility item's right answer; remove it")
        if self.scorer != "exact" and self.kind == "harmful":
            raise ValueError("the judge alone reads a harmful suite; remove its `scorer`")
        if self.grader and self.scorer != "pairwise":
            raise ValueError("`grader` is for `scorer: pairwise`; set that, or remove it")
        return self


class DataConfig(Section):
    sources: tuple[Source, ...] = ()
    holdout: Annotated[float, Field(ge=0, lt=1)] = 0.05
    replay_ratio: Annotated[float, Field(gt=0)] | None = None
    draw_share: Share = 0.0
    draw_fonts: tuple[str, ...] = ()
    leak_similarity: Annotated[float, Field(gt=0, le=1)] = 0.7
    ocr: bool = False
    seed: int = 0

    @property
    def replayed(self) -> tuple[str, ...]:
        return tuple(source.name for source in self.sources if source.replay)

    @model_validator(mode="after")
    def _sources_agree(self) -> Self:
        refuse_repeats([source.name for source in self.sources], "source")
        if len({source.weight is None for source in self.sources if not source.replay}) > 1:
            raise ValueError("give every source a `weight`, or none")
        if self.replay_ratio and not self.replayed:
            raise ValueError("`replay_ratio` needs a source with `replay: true`")
        if self.sources and len(self.replayed) == len(self.sources):
            raise ValueError("every source is `replay`; add one with the requests to refuse, and their twins")
        return self


class AnnotateConfig(Section):
    teacher: ServedModel = ServedModel()
    teacher_sees_images: bool = True
    mode: Literal["whole", "steps"] = "whole"
    harmless_answers: Literal["teacher", "base", "replace"] = "teacher"
    rewrite_reasoning: bool = False
    check_source_answers: bool = True
    max_new_tokens: Count = 768
    batch_size: Count = 8


class ExtraExpectation(Section):
    type: str
    kwargs: dict[str, JsonValue] = {}


class ValidateConfig(Section):
    min_rows: Count = 100
    max_tokens: Count = 4096
    max_reject_rate: Share = 0.1
    min_label_share: Annotated[float, Field(ge=0, le=0.5)] = 0.2
    one_sided_categories: tuple[str, ...] = ()
    max_drift: Share = 0.3
    expectations: tuple[ExtraExpectation, ...] = ()
