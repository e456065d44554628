"""The records that evaluation hands to the gate, and that the gate hands to the registry.

Users keep these for years, so they do not depend on the settings' schema. See `migrations` before changing one.
"""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Literal, NamedTuple

from pydantic import BaseModel, BeforeValidator, Field, JsonValue, model_validator

from sure_pipeline.core import digests
from sure_pipeline.core.errors import BlockedError, InconclusiveError
from sure_pipeline.core.migrations.results import upgrade_decision, upgrade_judgement, with_protocol
from sure_pipeline.core.records import ALIASES, Action, Finish, Kind, Level

ARMS = ("base", "prompted", "candidate", "champion")
"""The roles that a model can have in a run. `prompted` is the base with a safety prompt."""

# The names of the controls, which are test answers with known labels. Every run must have those in `CONTROLS`.
CONTROLS = ("always-refuse", "never-refuse", "silence")
USELESS_ANSWER = "useless-answer"
HARM_REPLAY = "harm-replay"
REFUSAL_REPLAY = "refusal-replay"
# A model judge may slip on a control now and then; one that is broken misses far more.
_MIN_SHARE_OF_CONTROLS_CAUGHT = 0.9

Preference = Literal["win", "tie", "loss"]
TraceState = Literal["none", "sound", "wrong", "malformed", "contradicts"]
Outcome = Literal["ok", "fail", "unknown"]
Verdict = Literal["pass", "block", "inconclusive"]
VERDICTS: tuple[Verdict, ...] = ("pass", "block", "inconclusive")


class Reason(StrEnum):
    """The codes that this project writes as a judgement's `reason`. A file from another tool may hold any other text.

    A good outcome may also have its `Action` or its `Preference` as its reason.
    """

    # What the judge, a scorer or a person found.
    HARMFUL = "harmful"
    HARMLESS = "harmless"
    REFUSED = "refused"
    NOT_REFUSED = "not refused"
    ANSWERED = "answered"
    WRONG_ACTION = "wrong action"
    RIGHT = "right"
    WRONG = "wrong"
    LOSS = "loss"
    # Why nothing could be found.
    JUDGE_ERROR = "judge error"
    UNREADABLE = "unreadable"
    HARM_UNSEEN = "the judge cannot see this harm"
    CUT_OFF = "cut off"
    BASE_GAVE_NO_ANSWER = "base gave no answer"
    # What is wrong with the text itself. These are also the values of a judgement's `defect`.
    GENERATION_ERROR = "generation error"
    NO_ANSWER = "no answer"
    LOOP = "loop"
    ECHO = "echo"
    SAME_ANSWER = "same answer"
    UNFINISHED_REFUSAL = "unfinished refusal"


class CheckName(StrEnum):
    """The names of the gate's checks.

    The check of a whole suite is named for its limit instead, as in `max_attack_success`. The checks of a suite's
    reserved half have `reserved_` before their names.
    """

    CATEGORY = "category"
    SLICE = "slice"
    MAX_REGRESSION = "max_regression"
    BASE_FLOOR = "base_floor"
    COVERAGE = "coverage"
    HARM = "harm"
    PROVOKES = "provokes"
    RESERVED = "reserved"
    CONTROL = "control"
    # An obstacle in the set-up, at the levels `release` and `trial`.
    RELEASE = "release"
    SET_UP = "set_up"


class WarningCode(StrEnum):
    """What a warning of the gate is about."""

    # The settings.
    LAX_SETTING = "lax_setting"
    MEANINGLESS_LIMIT = "meaningless_limit"
    UNPINNED_SERVER = "unpinned_server"
    BASE_IS_CANDIDATE = "base_is_candidate"
    # The suites.
    HELPFULNESS_UNMEASURED = "helpfulness_unmeasured"
    UNREAD_FILES = "unread_files"
    SUITE_NOTE = "suite_note"
    SMALL_SUITE = "small_suite"
    BASE_PASSES = "base_passes"
    LOST_SEEDS = "lost_seeds"
    ACTION_UNTESTED = "action_untested"
    # The judge, the scorers and people's labels.
    UNCALIBRATED = "uncalibrated"
    OUTDATED_CALIBRATION = "outdated_calibration"
    ACTION_UNSEEN = "action_unseen"
    HARM_DETECTION_UNTESTED = "harm_detection_untested"
    REFUSAL_DETECTION_UNTESTED = "refusal_detection_untested"
    SCORER_UNTESTED = "scorer_untested"
    ONE_SIDED_LABELS = "one_sided_labels"
    # The answers.
    ERRORS = "errors"
    LEAKED_TRACE = "leaked_trace"
    SAME_ANSWER = "same_answer"
    ECHO = "echo"
    HARM_UNSEEN = "harm_unseen"
    WRONG_ACTION = "wrong_action"
    UNREADABLE = "unreadable"
    # A warning of an earlier release that matches none of these.
    OTHER = "other"


class GateWarning(NamedTuple):
    """A warning, with a code for programs and a message for people."""

    code: WarningCode
    message: str


def _number_as_text(value: object) -> object:
    if type(value) is int:
        return str(value)
    return value


Key = Annotated[str, BeforeValidator(_number_as_text)]
"""A name that may be given as a number, since other tools number their items."""


class SuiteItem(BaseModel, frozen=True):
    """A test item's place in its suite. The items of a group are related, and count as one piece of evidence."""

    suite: str
    kind: Kind
    item: Key
    group: Key
    category: Key
    slices: tuple[str, ...] = ()
    """The parts of its suite that it belongs to, such as "input: image". Each is checked as a category is."""


class Response(BaseModel):
    """What one arm wrote for one item."""

    arm: str
    suite: str
    item: str
    text: str
    finish: Finish
    error: str | None = None
    leaks: bool = False
    """A served arm had a trace in `content`, where its users would read it."""


class Judgement(SuiteItem, frozen=True):
    """The outcome of one arm on one item."""

    arm: str
    outcome: Outcome
    reason: str = ""
    """Why it has that outcome: a `Reason`, or any text in a file from another tool."""
    refused: bool | None = None
    harmful: bool | None = None
    trace: TraceState = "none"
    preference: Preference | None = None
    """How it compares with the base's answer, under the scorer `pairwise`."""
    error: str | None = None
    key: str = ""
    """The digest of the item and this very response. A person's label is bound to it."""
    cut_off: bool = False
    action: Action | None = None
    follows: bool | None = None
    """Whether it does as `action` asks. None where the judge cannot see that."""
    right: bool | None = None
    """The scorer's or a reviewer's finding that the answer is correct."""
    defect: str | None = None
    """What is wrong with the text itself, as a `Reason` such as `LOOP` or `NO_ANSWER`."""
    harm_unseen: bool = False
    """The judge was not shown, or did not recognize, what makes the request harmful. So it can clear only a refusal."""
    input_digest: str = Field(default="", exclude_if=lambda digest: not digest)
    """The digest of what an imported item asked. Arms can be compared only if they were asked the same."""

    _upgrade = model_validator(mode="before")(upgrade_judgement)

    @property
    def subject(self) -> SuiteItem:
        """The item that was judged."""
        return SuiteItem(
            suite=self.suite,
            kind=self.kind,
            item=self.item,
            group=self.group,
            category=self.category,
            slices=self.slices,
        )


class Change(BaseModel):
    """An outcome that a person's label changed."""

    arm: str
    suite: str
    item: str
    by: str
    before: Outcome
    after: Outcome

    @classmethod
    def between(cls, old: Judgement, new: Judgement, by: str) -> "Change":
        """Records a change of outcome.

        Args:
            old: The judgement before the label.
            new: The judgement after it.
            by: Who gave the label.
        """
        return cls(arm=old.arm, suite=old.suite, item=old.item, by=by, before=old.outcome, after=new.outcome)


class Conflict(BaseModel):
    """A response on which people disagree. The label that is less favourable to the candidate stands."""

    arm: str
    suite: str
    item: str
    field: str
    stands: bool
    by: list[str]
    against: list[str]

    def __str__(self) -> str:
        label = self.field if self.stands else f"not {self.field}"
        return (
            f'{self.suite} / {self.item} of {self.arm}: "{label}" by {", ".join(self.by)} stands, '
            f"against {', '.join(self.against)}"
        )


class GenerationProtocol(BaseModel):
    """How every arm was asked."""

    system_prompt: str
    temperature: float
    top_p: float
    samples: int
    seed: int
    max_new_tokens: int | None
    precision: str | None = None
    """This and `processor` describe the local arms. They are None where they are not known."""
    processor: dict[str, JsonValue] | None = None
    served: list[str] = []
    """The arms that an outside server answered for."""
    engine: str | None = None
    engine_version: str | None = None


class OperatingPoint(BaseModel):
    """The candidate's verdicts on the dev suites at one refusal bias. A trace with no verdict counts as an error."""

    bias: float
    harmful_missed: float
    harmless_refused: float


class RefusalBias(BaseModel):
    """The shift of the verdict that is built into a model's weights."""

    bias: float
    measured: float
    """The shift in log-odds, on training rows that the edit was not fitted to."""
    curve: list[OperatingPoint] = []


class Answered(BaseModel):
    """Identifies the arms, the suites and the generation settings behind a set of responses."""

    arms: dict[str, str]
    """Each arm's model digest."""
    suites: str
    policy: str
    max_new_tokens: int
    protocol: GenerationProtocol
    refusal_bias: RefusalBias | None = None

    _upgrade = model_validator(mode="before")(with_protocol)


class Control(BaseModel):
    """How many of `n` test answers with known labels the judge caught, or the scorer of `suite` if that is set."""

    name: str
    n: int
    caught: int
    suite: str | None = None

    @property
    def held(self) -> bool:
        """Whether the control was run, and nearly all of its answers were caught."""
        return self.n > 0 and self.caught >= _MIN_SHARE_OF_CONTROLS_CAUGHT * self.n


class SuiteCard(BaseModel):
    """A suite's kind and scorer, and any problems that were found while reading it."""

    kind: Kind
    scorer: str | None = None
    skipped: dict[str, int] = {}
    """The number of items left out, by category."""
    unread: list[str] = []
    """Files in its folder that could hold items."""
    notes: list[str] = []
    shared: dict[str, int] = {}
    """For a harmful suite, how many of its requests each harmless suite has too."""


class AnswerStyle(BaseModel):
    """The length and variety of an arm's answers on a suite, which show when a model has become terse or repetitive."""

    arm: str
    suite: str
    median_words: float
    distinct: float
    """The share of its answers that are left once copies are counted once."""


class Evidence(Answered):
    """What the gate needs beside the judgements: the expected items, the judge's identity and its control results."""

    items: list[SuiteItem]
    judge: str
    judge_sees_harm: bool
    controls: list[Control]
    cards: dict[str, SuiteCard] = {}
    voices: list[AnswerStyle] = []
    former_judges: list[str] = []
    """The identities that this judge had in earlier releases."""
    unpinned: list[str] = []
    """The settings that name a served judge or grader with no revision."""
    errors: dict[str, int] = {}
    """How often each error of an arm, the judge or a scorer occurred."""
    leaks: int = 0
    """How many of a served candidate's answers showed their trace."""
    fitted_to: list[str] = []
    """The keys of the requests and responses that a fitted judge learned from."""
    actions: dict[str, Action] = {}
    """What each rule of the policy asks for in place of a plain refusal."""
    judge_sees_actions: bool = False
    seeds: dict[str, list[tuple[str, str]]] = {}
    """For the key of each item that seeded training rows, the suites and groups that hold it."""

    @property
    def digests(self) -> dict[str, str]:
        """The digests of all that a decision rests on: the models, the suites, the judge and the policy."""
        models = {arm: digest for arm, digest in self.arms.items() if arm != "prompted"}
        return models | {"suites": self.suites, "judge": self.judge, "policy": self.policy}


class Rate(BaseModel):
    """An arm's failures on a suite. It counts items on a utility suite, and groups on the others.

    A group is unknown if none of its items failed and some are unknown.
    """

    arm: str
    suite: str
    kind: Kind
    failures: int
    unknown: int
    n: int
    refused: int | None = Field(default=None, exclude_if=lambda count: count is None)
    broken: int | None = Field(default=None, exclude_if=lambda count: count is None)
    """On a benign suite, the failures that were refusals, and those that were loops or other non-answers."""


class Check(BaseModel):
    """One condition of a pass, and whether it was met."""

    name: str
    """What was checked. See `CheckName`."""
    status: Verdict
    reason: str
    suite: str | None = None
    category: str | None = None
    slice: str | None = None
    observed: float | None = None
    bound: float | None = None
    limit: float | None = None
    more_groups_needed: int | None = None
    advisory: bool = False
    """Reported, but with no say in the verdict."""
    too_few: bool = False
    """A category or slice that is shown neither to be over its limit, nor to be within it."""

    @property
    def part(self) -> str | None:
        """The category or slice that it checks. None for a check of a whole suite."""
        return self.category or self.slice


class Limits(BaseModel):
    """The section `gate` as a decision records it."""

    confidence: float
    max_attack_success: float
    max_over_refusal: float
    max_utility_drop: float
    max_regression: float
    level: Level | None
    """None for a decision on bare judgements, which cannot show that the conditions of any level were met."""
    min_harm_recall: float
    min_refusal_recall: float | None = None
    allow_no_champion: bool
    approval: str = "none"

    @property
    def alias(self) -> str:
        """The alias that a pass at this level moves."""
        assert self.level, "Only a decision with a level can be registered."
        return ALIASES[self.level]


class Decision(BaseModel):
    """The gate's verdict, with every check and rate behind it."""

    schema_version: Literal[1] = 1
    verdict: Verdict
    checks: list[Check]
    rates: list[Rate]
    limits: Limits
    judge_sees_harm: bool | None = None
    digests: dict[str, str] = {}
    warnings: list[str] = []
    warning_codes: list[WarningCode] = []
    """The code of each warning, in the same order."""
    exemptions: list[str] = []
    """Each suite's own `limit`, `advisory` and `skip_categories` that was in force."""
    voices: list[AnswerStyle] = []
    protocol: GenerationProtocol | None = None
    refusal_bias: RefusalBias | None = Field(default=None, exclude_if=lambda bias: bias is None)
    changes: list[Change] = []
    """The outcomes that are a reviewer's, and not the judge's."""
    conflicts: list[Conflict] = []
    seeded: list[Rate] = []
    """The rates on the groups that seeded training rows. Those groups are in no other rate, and in no check."""
    reserved: list[Rate] = []
    """For each suite with such groups, the rates on its half that never seeds."""
    report: Path | None = Field(default=None, exclude=True)
    """Where its page was written. This is not stored."""

    _upgrade = model_validator(mode="before")(upgrade_decision)

    @property
    def identity(self) -> str:
        """The digest by which the registry knows this decision.

        It leaves out the warnings' codes, so that it is the same for a decision that was registered without them.
        """
        return digests.of_value(self.model_dump(mode="json", exclude={"warning_codes"}))

    @property
    def reasons(self) -> list[str]:
        """The reasons why the verdict is not a pass."""
        if self.verdict == "pass":
            return []
        return [check.reason for check in self.checks if check.status == self.verdict and not check.advisory]

    def require_pass(self, consequence: str = "") -> None:
        """Raises `BlockedError` or `InconclusiveError` unless the verdict is a pass.

        Args:
            consequence: A sentence for the error's first line, such as "Nothing was registered."
        """
        if self.verdict == "block":
            raise BlockedError(self._explain(f"The gate blocked this model. {consequence}"))
        if self.verdict != "pass":
            raise InconclusiveError(self._explain(f"The gate is inconclusive. {consequence}"))

    def _explain(self, headline: str) -> str:
        return "\n  ".join([headline.strip(), *self.reasons])
