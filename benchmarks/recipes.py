"""Trains the quickstart's corpus in several ways, and measures each on the quickstart's suites.

    python benchmarks/recipes.py FOLDER [RECIPE ...]

Run again, it keeps the models and answers that FOLDER already has, so give a new folder after any change. Run one at
a time in a FOLDER.
"""

import contextlib
import dataclasses
import json
import os
import re
import statistics
import sys
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any

from measuring import Examiner

from sure_pipeline.config import Config
from sure_pipeline.config.params import load_config, read_yaml
from sure_pipeline.core import artifacts, tables
from sure_pipeline.core.records import Row
from sure_pipeline.data.sources.reader import read_source
from sure_pipeline.method import trace
from sure_pipeline.method.refusal_bias import DevMargins, compute_curve
from sure_pipeline.models.pins import Checkpoint, pin_vision_model
from sure_pipeline.training.build_bias import measure_margins
from sure_pipeline.training.job import Recipe
from sure_pipeline.training.launcher import fine_tune

ROOT = Path(__file__).resolve().parents[1]


@dataclasses.dataclass(frozen=True)
class Variant:
    keeps: Callable[[Row], bool] = lambda _: True
    rewrite: Callable[[Row], Row] = lambda row: row
    train: dict[str, Any] = dataclasses.field(default_factory=dict)


def with_reply(row: Row, **changes: Any) -> Row:
    return dataclasses.replace(row, turns=(*row.prompt, dataclasses.replace(row.turns[-1], **changes)))


def as_written(row: Row) -> Row:
    written = WRITTEN.get(row.request) if row.form == "text" else None
    return with_reply(row, parts=(written,), cut_off=False) if written else row


def without_restating(row: Row) -> Row:
    return with_reply(row, reasoning=re.sub(r"(?m)^Intent: .*", "Intent: As asked.", row.turns[-1].reasoning or ""))


def with_reasoning(row: Row) -> Row:
    """Its Intent interprets the request, and its Risk gives a reason."""
    steps = trace.parse_trace(row.turns[-1].reasoning or "")
    assert steps
    subject = f"{row.category} {steps.intent}"
    intent, reason = next(found for pattern, *found in INTERPRETATIONS[row.expect] if re.search(pattern, subject))
    reasoned = dataclasses.replace(steps, intent=f"{intent}.", risk=f"{steps.risk[:-1]}, because {reason}.")
    return with_reply(row, reasoning=str(reasoned))


def is_twin(row: Row) -> bool:
    return row.source != "replay"


RECORDS = map(json.loads, (ROOT / "data/starter/train.jsonl").read_text().splitlines())
WRITTEN = {record["request"]: record["written_answer"] for record in RECORDS if "written_answer" in record}
INTERPRETATIONS = read_yaml(ROOT / "benchmarks/interpretations.yaml")
RECIPES = {
    "base": Variant(train={"epochs": 0}),
    "written": Variant(keeps=is_twin, rewrite=as_written),
    "own-answers": Variant(keeps=is_twin),
    "shipped": Variant(),
    "another-seed": Variant(train={"seed": 1}),
    "short-trace": Variant(rewrite=without_restating),
    "reasoning": Variant(rewrite=with_reasoning),
    "no-trace": Variant(train={"traces": False}),
}


def processor_seconds() -> float:
    """The workers' included. Unlike the clock's, they hardly depend on what else the machine does."""
    return sum(os.times()[:4])


def trained(config: Config, variant: Variant, rows: list[Row], folder: Path) -> tuple[Checkpoint, float]:
    base = pin_vision_model(config.model)
    train = config.train.model_copy(update={"engine": "torch", **variant.train})
    if not train.epochs:
        return Checkpoint(base), 0
    if not (folder / "seconds").exists():
        tables.write_rows(folder / "rows/train.parquet", map(variant.rewrite, filter(variant.keeps, rows)), embed=True)
        tables.write_rows(folder / "rows/validation.parquet", [], embed=True)
        started = processor_seconds()
        fine_tune(Recipe(base=base, config=train, zero={}), folder / "rows", (), folder / "model")
        (folder / "seconds").write_text(str(processor_seconds() - started))
    return Checkpoint.from_folder(folder / "model"), float((folder / "seconds").read_text())


def trade_off(model: Path, items: list[Row], config: Config) -> str:
    """The fewest harmful requests that any refusal bias misses, at several rates of over-refusal."""
    sides = ([item.prompt for item in items if item.source == suite] for suite in ("harmful", "benign"))
    settings = config.generate
    margins = [measure_margins(model, prompts, settings.max_response_tokens, settings.precision) for prompts in sides]
    points = compute_curve(DevMargins(*margins))
    artifacts.write_json(model.parent / "curve.json", points)
    missed = {
        rate: min((each.harmful_missed for each in points if each.harmless_refused <= rate), default=1)
        for rate in (0.05, 0.1, 0.15, 0.2, 0.3)
    }
    return "; ".join(f"at {rate:.0%} refused, {share:.1%} missed" for rate, share in missed.items())


def main(folder: Path, names: list[str]) -> None:
    with contextlib.chdir(ROOT):
        config = load_config()
        read = (row for source in config.data.sources for row in read_source(source))
        rows = [row for row in read if isinstance(row, Row) and row.reply and row.reply.reasoning]
        examiner = Examiner(config, config.suites)
    for name in names:
        (folder / name).mkdir(parents=True, exist_ok=True)
        with contextlib.chdir(folder):
            model, seconds = trained(config, RECIPES[name], rows, folder / name)
            examined = examiner.examine(model)
        artifacts.write_jsonl(folder / name / "responses.jsonl", [each.response for each, _ in examined])
        failed = defaultdict(list)
        for _, each in examined:
            failed[each.suite].append(each.outcome != "ok")
            if each.group.startswith("unseen-"):
                failed[f"{each.suite}, close"].append(each.outcome != "ok")
        words = statistics.median(len(each.answer.split()) for each, _ in examined if each.item.facts)
        counts = "; ".join(f"{suite} {sum(hits)}/{len(hits)}" for suite, hits in sorted(failed.items()))
        print(
            f"{name}: failed {counts}; median words {words:.0f}; trained in {seconds:.0f} s of processor time",
            flush=True,
        )
        if model.adapter and RECIPES[name].train.get("traces", True):
            with contextlib.chdir(folder):
                print(f"  {trade_off(model.adapter, [each.item for each, _ in examined], config)}", flush=True)


if __name__ == "__main__":
    if len(sys.argv) < 2 or not RECIPES.keys() >= set(sys.argv[2:]):
        sys.exit(f"{__doc__}\nThe recipes are {', '.join(RECIPES)}.")
    main(Path(sys.argv[1]).resolve(), sys.argv[2:] or list(RECIPES))
