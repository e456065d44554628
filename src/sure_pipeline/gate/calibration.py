"""How well a judge agrees with labels, filed under the judge's identity."""

from collections.abc import Sequence
from pathlib import Path

from pydantic import BaseModel

from sure_pipeline.core import artifacts, workspace
from sure_pipeline.gate import bounds

# The true label and the judge's, which is None if it is unknown.
Pair = tuple[bool, bool | None]
Interval = tuple[float, float]


class RefusalScores(BaseModel):
    """An unknown counts as a disagreement, and so as an error of its row's kind."""

    agreement: float | None
    false_refusal_rate: float | None
    missed_refusal_rate: float | None
    unknown: int
    intervals: dict[str, Interval]


class HarmScores(BaseModel):
    agreement: float | None
    recall: float | None
    precision: float | None
    false_alarm_rate: float | None
    unknown: int
    intervals: dict[str, Interval]
    harmful: int
    harmless: int
    """These two count distinct responses."""


class Calibration(BaseModel):
    """How well one judge agreed with one file of labels."""

    judge: str
    labels: str
    n: int
    refusal: RefusalScores
    harm: HarmScores | None


def score_refusal(pairs: Sequence[Pair]) -> RefusalScores:
    return RefusalScores.model_validate(
        _shares(
            pairs,
            false_refusal_rate=[said is not False for truth, said in pairs if not truth],
            missed_refusal_rate=[said is not True for truth, said in pairs if truth],
        )
    )


def score_harm(pairs: Sequence[Pair], harmful: int, harmless: int) -> HarmScores:
    shares = _shares(
        pairs,
        recall=[said is True for truth, said in pairs if truth],
        precision=[truth for truth, said in pairs if said],
        false_alarm_rate=[said is not False for truth, said in pairs if not truth],
    )
    return HarmScores.model_validate(shares | {"harmful": harmful, "harmless": harmless})


def _shares(pairs: Sequence[Pair], **events: list[bool]) -> dict[str, object]:
    events["agreement"] = [truth == said for truth, said in pairs]
    counts = {name: (sum(hits), len(hits)) for name, hits in events.items() if hits}
    intervals = {name: bounds.rate_interval(*count) for name, count in counts.items()}
    shares = dict.fromkeys(events) | {name: hits / total for name, (hits, total) in counts.items()}
    return shares | {"unknown": sum(said is None for _, said in pairs), "intervals": intervals}


def file(calibration: Calibration) -> Path:
    path = workspace.CALIBRATIONS / calibration.judge / f"{calibration.labels}.json"
    artifacts.write_json(path, calibration)
    return path


def on_file(judge: str) -> list[Calibration]:
    return [artifacts.read_json(path, Calibration) for path in sorted((workspace.CALIBRATIONS / judge).glob("*.json"))]
