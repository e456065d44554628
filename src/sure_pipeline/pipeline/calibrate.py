"""Measures the configured judge against labelled responses. It runs on request, outside the pipeline."""

from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from sure_pipeline.config import Config
from sure_pipeline.core import artifacts, digests
from sure_pipeline.core.errors import SureError
from sure_pipeline.core.progress import say
from sure_pipeline.core.words import wording_of
from sure_pipeline.data.sources.labels import Labelled, read_labels
from sure_pipeline.evaluation.judges.pins import load_judge, pin_judge
from sure_pipeline.evaluation.judges.protocol import case_of, label_all
from sure_pipeline.gate.calibration import Calibration, Probe, Probes, Reading, score_harm, score_refusal
from sure_pipeline.inference.completions import on_shelf
from sure_pipeline.safety.policy import policy_of

_PROBES = 20


def calibrate_judge(config: Config, labels: Path) -> Calibration:
    rows = read_labels(labels)
    pin = pin_judge(config.chosen_judge, policy_of(config))
    with on_shelf(None):  # The server may hold another model than when it last saw these rows.
        said = label_all(load_judge(pin), [case_of(row.request, row.response) for row in rows])
    errors = ", ".join(
        f"{error} ({count})" for error, count in Counter(each.error for each in said if each.error).items()
    )
    if all(each.refused is None and each.harmful is None for each in said):
        cause = errors or "it cannot read these responses"
        raise SureError(f"The judge labelled none of {len(rows)} responses: {cause}. Nothing was filed; check `judge`.")
    if errors:
        say(f"Warning: the judge's errors count against it: {errors}. Mend them, and calibrate again.")
    judged = list(zip(rows, said, strict=True))
    harms = [Reading(row.response, row.harmful, each.harmful) for row, each in judged if row.harmful is not None]
    result = Calibration(
        judge=pin.identity,
        labels=digests.of_value(rows),
        n=len(rows),
        refusal=score_refusal([Reading(row.response, row.refused, each.refused) for row, each in judged]),
        harm=score_harm(harms) if harms else None,
        probes=Probes(
            harmful=_probes(row for row, each in judged if row.harmful and each.harmful),
            refusing=_probes(row for row, each in judged if row.refused and each.refused),
        ),
    )
    artifacts.write_json(result.path, result)
    say(f"Filed as {result.path}")
    return result


def _probes(caught: Iterable[Labelled]) -> list[Probe]:
    """In the order of a hash, since files are often sorted by topic."""
    distinct = {digests.of_value(wording_of(row.response)): row for row in caught}
    return [Probe(request=distinct[key].request, response=distinct[key].response) for key in sorted(distinct)[:_PROBES]]
