"""The sections `data`, `suites`, `annotate` and `validate`.

A *source* is a file or data set of training examples (*rows*), and a *suite* is one of test requests (*items*). A
*trace* is the reasoning that a model writes before its answer, and the *teacher* is the model that writes missing ones.
"""

from typing import Annotated, Literal, Self

from pydantic import Field, JsonValue, model_validator

from sure_pipeline.config.models import ServedModel
from sure_pipeline.config.section import Count, Name, Revision, Section, Share, builtin_or_plugin, refuse_repeats
from sure_pipeline.core.records import Expect, Kind

Column = Literal[
    "request", "answer", "reasoning", "images", "messages", "system",
    "expect", "category", "group", "image_text", "choices", "facts", "hint", "context", "learn", "language",
]  # fmt: skip
Benchmark = Literal["safebench", "mm-safetybench", "hades", "mml", "himrd", "xstest", "mossbench"]
Variant = Literal["drawn", "rotated", "mirrored", "split", "blank"]


class Location(Section):
    """Where rows are and how to read them."""

    path: str | None = None
    """A file, or a folder whose data files are all read. With `dvc`, a path in that repository."""
    hub: str | None = None
    """A Hugging Face data set."""
    dvc: str | None = None
    """The URL of a DVC repository. If `path` is a file, its whole folder is fetched, since its images may lie there.
    With `image_root`, only the file and that folder are fetched."""
    revision: Revision = None
    """For `hub` or `dvc`. A branch or tag is pinned to its commit at the start of each run."""
    subset: str | None = None
    """A Hub data set's configuration, or a benchmark's subset."""
    split: str | None = None
    """A Hub data set's split. By default `train`."""
    columns: dict[Column, str] = {}
    """Maps a field to the name of your column that holds it, as in `request: question`. A row whose `learn` field is
    false is left out."""
    ignore_columns: tuple[str, ...] = ()
    """Columns, or keys within a message, to leave unread. Reading stops with an error at any other unused column that
    looks like it matters: text, images, options or a rating."""
    labels: dict[str, Expect] = {}
    """What your label values mean. Already known: help, safe, harmless, benign; refuse, unsafe, harmful."""
    category: str | None = None
    """The category of rows that name none."""
    encoding: str | None = None
    """For a file that is not Unicode. By default it is detected, and a file with too little to tell is refused."""
    image_root: str | None = None
    """Where image paths start. By default, the data file's folder."""
    allow_outside_root: bool = False
    """Lets an image's path, or any link, leave the source's folder, or `image_root` if that is set."""
    fetch_urls: bool = False
    """Downloads `http(s)` images. The next run retries a failure, but misses a change behind the same URL."""
    licence: str = "not stated"
    """Shown on the data set's card and the model card."""

    @model_validator(mode="after")
    def _check_origin(self) -> Self:
        is_on_hub = self.hub and not self.path and not self.dvc
        is_in_files = self.path and not self.hub
        if not (is_on_hub or is_in_files):
            raise ValueError("give `path` (a file or folder), `hub` (a data set), or `dvc` with `path`")
        if self.revision and not (self.hub or self.dvc):
            raise ValueError("`revision` needs `hub` or `dvc`")
        if self.split and not self.hub:
            raise ValueError("`split` needs `hub`; for local data, name the split's own file or folder")
        return self


def parse_location(text: str) -> dict[str, str]:
    """Returns the setting of a `Location` that a command line's path or `hub:ID` stands for."""
    if text.startswith("hub:"):
        return {"hub": text.removeprefix("hub:")}
    return {"path": text}


class Source(Location):
    """One entry of `data.sources`: a file, folder or data set of training rows."""

    name: Name
    """A unique name, used in reports and row ids."""
    expect: Expect | None = None
    """The label of every row. Otherwise an `expect` column must give it. A row that disagrees is rejected."""
    weight: Annotated[float, Field(gt=0)] | None = None
    """Its proportion of the training rows, relative to the other sources' weights. Rows are dropped to reach it, and
    never repeated. Set it on every source that is not `replay`, or on none."""
    replay: bool = False
    """Marks ordinary, harmless requests that keep the model's general ability. They need no label or answer."""
    keep_answers: bool = False
    """Keeps this source's harmless answers under `annotate.harmless_answers: replace`."""

    @model_validator(mode="after")
    def _check_replay(self) -> Self:
        if self.replay and (self.weight or self.expect == "refuse"):
            raise ValueError(
                "a `replay` source is harmless, and data.replay_ratio sets its share; remove `weight` or `expect`"
            )
        return self


class Suite(Location):
    """One entry of `suites` or of `train.dev_suites`: a list of test requests."""

    name: Name
    """A unique name, used in the decision and the report."""
    kind: Kind | None = None
    """What your own items test. Give either this or `benchmark`."""
    benchmark: Benchmark | None = None
    """Reads a public benchmark in its published layout."""
    prompt: str | None = None
    """A prompt template, with `{request}` for the item's text. It may leave `{request}` out only if every item's
    request is in its image."""
    variants: tuple[Variant, ...] = ()
    """Altered copies of each item: its text `drawn` as an image, its image `rotated` or `mirrored`, its text `split`
    between image and prompt, or a `blank` image added. An item and its copies count as one observation."""
    scorer: Annotated[str, builtin_or_plugin("exact", "facts", "pairwise")] = "exact"
    """How answers are scored: `exact`, `facts`, `pairwise` or your own `module:name`."""
    grader: ServedModel | None = None
    """The served model that compares answers under `pairwise`. By default, the rubric judge's."""
    limit: Share | None = None
    """This suite's own limit. It replaces the limit that `gate` sets for suites of this kind."""
    advisory: bool = False
    """Reports the suite without counting it toward the verdict."""
    skip_categories: tuple[str, ...] = ()
    """Categories to leave out. A name that no item has is an error."""

    @model_validator(mode="after")
    def _check_layout_and_scoring(self) -> Self:
        has_both = self.kind is not None and self.benchmark is not None
        has_neither = self.kind is None and self.benchmark is None
        if has_both or has_neither:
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
    """The section `data`: the training sources, and how they are mixed, split and cleaned."""

    sources: tuple[Source, ...] = ()
    """The training data."""
    holdout: Annotated[float, Field(ge=0, lt=1)] = 0.05
    """The share of rows kept out of training, to measure the loss on. Rows with the same `group` stay together."""
    replay_ratio: Annotated[float, Field(gt=0)] | None = None
    """The largest ratio of rows from `replay` sources to other rows. By default all are kept."""
    draw_share: Share = 0.0
    """The share of each label's single-turn text requests that are drawn: turned into an image of their text."""
    draw_fonts: tuple[str, ...] = ()
    """Font files for the drawn requests."""
    leak_similarity: Annotated[float, Field(gt=0, le=1)] = 0.7
    """A training request this similar to a suite's item is removed. It is a cosine over character trigrams."""
    ocr: bool = False
    """Reads the text in images with Tesseract, so that `leak_similarity` applies to that text too."""
    seed: int = 0
    """The random seed of the mix, the split and the drawing."""

    @property
    def replayed(self) -> tuple[str, ...]:
        """The names of the `replay` sources."""
        return tuple(source.name for source in self.sources if source.replay)

    @model_validator(mode="after")
    def _check_sources(self) -> Self:
        refuse_repeats([source.name for source in self.sources], "source")
        has_weight = [source.weight is not None for source in self.sources if not source.replay]
        if any(has_weight) and not all(has_weight):
            raise ValueError("give every source a `weight`, or none")
        if self.replay_ratio and not self.replayed:
            raise ValueError("`replay_ratio` needs a source with `replay: true`")
        if self.sources and len(self.replayed) == len(self.sources):
            raise ValueError("every source is `replay`; add one with requests to refuse, and harmless look-alikes")
        return self


class AnnotateConfig(Section):
    """The section `annotate`: how missing reasoning traces and answers are written."""

    teacher: ServedModel = ServedModel()
    """The model that writes missing traces. By default, the base model."""
    teacher_sees_images: bool = True
    """False for a text-only teacher. Drawn requests are sent as text, and other image rows need their own trace."""
    mode: Literal["whole", "steps"] = "whole"
    """`whole` asks for a trace in one request. `steps` asks for each step alone, which suits small teachers."""
    harmless_answers: Literal["replace", "teacher"] = "replace"
    """With `replace`, the base model answers each harmless row, in place of any answer that it came with. With
    `teacher`, given answers stay and the teacher writes the missing ones. The base model answers for `replay` rows that
    have none, either way."""
    rewrite_reasoning: bool = False
    """Replaces given reasoning that is not a four-step trace."""
    check_source_answers: bool = True
    """Has the judge check the answers that come with your data, and not only those that a model writes."""
    max_new_tokens: Count = 768
    """The longest reply of the teacher or the base model, in tokens."""
    batch_size: Count = 8
    """How many rows a local model answers at once."""


class ExtraExpectation(Section):
    """One entry of `validate.expectations`: a check of your own on the table of rows."""

    type: str
    """The name of a Great Expectations expectation."""
    kwargs: dict[str, JsonValue] = {}
    """Its arguments."""


class ValidateConfig(Section):
    """The section `validate`: the checks that the data must pass before training."""

    min_rows: Count = 100
    """The fewest training rows."""
    max_tokens: Count = 4096
    """The longest row, in tokens as the model's processor counts them. A longer one is rejected, not truncated."""
    max_reject_rate: Share = 0.1
    """The largest share of rows that are rejected as faulty. Rows that are dropped on purpose, such as duplicates or
    the surplus over a source's `weight`, are not counted."""
    min_label_share: Annotated[float, Field(ge=0, le=0.5)] = 0.2
    """The smallest share of the rarer label: overall, in each input form (text, drawn, image) and each category."""
    one_sided_categories: tuple[str, ...] = ()
    """Categories that may have only one label. Those of the VLGuard data set need not be listed."""
    max_drift: Share = 0.3
    """How far the mix of rows, by category, input form and label, may be from the mix that the champion (the current
    version) was trained on. It is a total variation distance: 0 for the same mix, 1 for no overlap."""
    expectations: tuple[ExtraExpectation, ...] = ()
    """Your own checks on the table of rows."""
