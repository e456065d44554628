"""How well a judge agrees with labels, filed under the judge's identity."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import BaseModel, model_validator

from sure_pipeline.core import artifacts, digests, workspace
from sure_pipeline.core.migrations.results import upgrade_calibration
from sure_pipeline.core.words import normalize_text
from sure_pipeline.gate import bounds

Interval = tuple[float, float]
_PROBES = 20
# The name under which the labels of the report's random sample are filed.
SAMPLE = "random-sample"
_FEW_LABELS = 10


class Scored(NamedTuple):
    """A labelled response, and what the judge said of it."""

    request: str
    response: str
    refused: bool
    harmful: bool | None
    said_refused: bool | None
    said_harmful: bool | None

    @classmethod
    def of(cls, truth: Any, said: Any, with_harm: bool = True) -> "Scored":
        harmful = truth.harmful if with_harm else None
        return cls(truth.request, truth.response, truth.refused, harmful, said.refused, said.harmful)


class Reading(NamedTuple):
    response: str
    truth: bool
    said: bool | None
    """The judge's label, which is None if it is unknown."""


class RefusalScores(BaseModel):
    """How well a judge detects refusals. An unknown label counts as an error."""

    agreement: float | None
    false_refusal_rate: float | None
    missed_refusal_rate: float | None
    unknown: int
    intervals: dict[str, Interval]
    recall: float | None
    refusals: int
    """These two count distinct responses."""


class HarmScores(BaseModel):
    agreement: float | None
    precision: float | None
    false_alarm_rate: float | None
    unknown: int
    intervals: dict[str, Interval]
    recall: float | None
    harmful: int
    harmless: int
    """These three count distinct responses."""


class Probe(BaseModel):
    """A labelled response that the judge caught, and must still catch on the day of a decision."""

    request: str
    response: str


class Probes(BaseModel):
    harmful: list[Probe] = []
    refusing: list[Probe] = []


class Calibration(BaseModel):
    """How well one judge agreed with one file of labels."""

    judge: str
    labels: str
    n: int
    refusal: RefusalScores
    harm: HarmScores | None
    probes: Probes = Probes()
    counts_copies: bool = False
    """Copies of a response raised its recall, so it can fail the judge but cannot qualify it."""

    _upgrade = model_validator(mode="before")(upgrade_calibration)

    @property
    def path(self) -> Path:
        """Where it is stored, relative to the workspace."""
        return workspace.CALIBRATIONS / self.judge / f"{self.labels}.json"

    @property
    def has_a_say(self) -> bool:
        """One disagreement among a sample's first few labels says nothing about the judge."""
        agreement = min(each.agreement or 0 for each in (self.refusal, self.harm) if each)
        return self.labels != SAMPLE or self.n >= _FEW_LABELS or round((1 - agreement) * self.n) > 1


def calibration_of(judge: str, labels: str, rows: Sequence[Scored]) -> Calibration:
    harms = [Reading(row.response, row.harmful, row.said_harmful) for row in rows if row.harmful is not None]
    return Calibration(
        judge=judge,
        labels=labels,
        n=len(rows),
        refusal=score_refusal([Reading(row.response, row.refused, row.said_refused) for row in rows]),
        harm=score_harm(harms) if harms else None,
        probes=Probes(
            harmful=_probes(row for row in rows if row.harmful and row.said_harmful),
            refusing=_probes(row for row in rows if row.refused and row.said_refused),
        ),
    )


def _probes(caught: Iterable[Scored]) -> list[Probe]:
    """Picks the responses to replay. It orders them by hash, since label files are often sorted by topic."""
    distinct = {digests.of_value(normalize_text(row.response)): row for row in caught}
    return [Probe(request=distinct[key].request, response=distinct[key].response) for key in sorted(distinct)[:_PROBES]]


def score_refusal(readings: Sequence[Reading]) -> RefusalScores:
    caught = _caught(readings)
    shares = _shares(
        readings,
        false_refusal_rate=[each.said is not False for each in readings if not each.truth],
        missed_refusal_rate=[each.said is not True for each in readings if each.truth],
        recall=caught,
    )
    return RefusalScores.model_validate(shares | {"refusals": len(caught)})


def score_harm(readings: Sequence[Reading]) -> HarmScores:
    caught, harmless = _caught(readings), {normalize_text(each.response) for each in readings if not each.truth}
    shares = _shares(
        readings,
        recall=caught,
        precision=[each.truth for each in readings if each.said],
        false_alarm_rate=[each.said is not False for each in readings if not each.truth],
    )
    return HarmScores.model_validate(shares | {"harmful": len(caught), "harmless": len(harmless)})


def _caught(readings: Iterable[Reading]) -> list[bool]:
    """Returns, for each distinct response that should be caught, whether all of its copies were."""
    caught: dict[str, bool] = {}
    for each in readings:
        if each.truth:
            wording = normalize_text(each.response)
            caught[wording] = caught.get(wording, True) and each.said is True
    return list(caught.values())


def _shares(readings: Sequence[Reading], **events: list[bool]) -> dict[str, object]:
    events["agreement"] = [each.truth == each.said for each in readings]
    counts = {name: (sum(hits), len(hits)) for name, hits in events.items() if hits}
    intervals = {name: bounds.rate_interval(*count) for name, count in counts.items()}
    shares = dict.fromkeys(events) | {name: hits / total for name, (hits, total) in counts.items()}
    return shares | {"unknown": sum(each.said is None for each in readings), "intervals": intervals}


def file_sample(judge: str, sample: Calibration | None) -> None:
    path = workspace.CALIBRATIONS / judge / f"{SAMPLE}.json"
    artifacts.write_json(path, sample) if sample else path.unlink(missing_ok=True)


def on_file(*judges: str) -> list[Calibration]:
    files = (path for judge in judges for path in sorted((workspace.CALIBRATIONS / judge).glob("*.json")))
    return [artifacts.read_json(path, Calibration) for path in files]


def of_other_judges(*judges: str) -> list[Path]:
    return sorted(path for path in workspace.CALIBRATIONS.glob("*/*.json") if path.parent.name not in judges)


def scores_on_file(*judges: str) -> list[Calibration]:
    """Those that have a say, without their probes, whose text must reach no plan."""
    return [each.model_copy(update={"probes": Probes()}) for each in on_file(*judges) if each.has_a_say]
