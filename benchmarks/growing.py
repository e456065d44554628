"""One round of `sure data grow`, beside as many rows added at random. Run it in a quickstart that has finished.

    python benchmarks/growing.py FOLDER GROWN.jsonl before|random|grown

To take minutes, it tunes the trained model further, on the added rows and a sample of the old ones, where a real run
would start again from the base. The random rows are in `random.jsonl`. `annotate.teacher` writes any
traces that the grown rows lack.
"""

import functools
import sys
from collections import defaultdict
from pathlib import Path

import torch
from measuring import Examiner

from sure_pipeline.config import Config, ModelConfig, Source, Suite
from sure_pipeline.config.params import load_config
from sure_pipeline.core import artifacts, tables
from sure_pipeline.core.records import Row
from sure_pipeline.data.annotation.annotate import annotate
from sure_pipeline.data.annotation.teacher import Teacher
from sure_pipeline.data.annotation.teacher_model import load_teacher_model, pin_teacher
from sure_pipeline.data.curation import sampling
from sure_pipeline.data.curation.leaks import LeakFinder
from sure_pipeline.data.sources import grown
from sure_pipeline.data.sources.reader import read_source
from sure_pipeline.data.suites import seed_fingerprints
from sure_pipeline.data.suites.reader import read_suites
from sure_pipeline.gate.seeds import find_seeded_groups, is_reserved
from sure_pipeline.inference.responders import build_responder
from sure_pipeline.method.policy import load_policy
from sure_pipeline.models.export import write_merged
from sure_pipeline.models.pins import Checkpoint, pin_vision_model
from sure_pipeline.training.job import Recipe
from sure_pipeline.training.launcher import fine_tune

ROOT = Path(__file__).resolve().parents[1]
OLD_ROWS, LEARNING_RATE = 120, 3e-4


def clean_rows(source: Source, items: list[Row], config: Config) -> list[Row]:
    rows = [row for row in read_source(source) if isinstance(row, Row)]
    leaks = LeakFinder(items, config.data.leak_similarity).find(rows)
    spoilt = {row.group for row, leak in zip(rows, leaks, strict=True) if leak}
    return [row for row in rows if row.group not in spoilt]


def with_traces(rows: list[Row], config: Config) -> list[Row]:
    settings, policy = config.annotate, load_policy(config.policy)
    teacher = functools.cache(lambda: Teacher(load_teacher_model(settings, pin_teacher(config)), policy, settings))
    base = functools.cache(lambda: build_responder(Checkpoint(pin_vision_model(config.model))))
    return annotate(rows, settings, teacher, base, keeping_answers=["grown"]).rows


def some(rows: list[Row], count: int) -> list[Row]:
    chosen = sampling.choose_groups(rows, count, "growing", 0)
    return [row for row in rows if row.group in chosen]


def tuned_further(trained: Checkpoint, rows: list[Row], config: Config, folder: Path) -> Checkpoint:
    if not (folder / "model").exists():
        write_merged(trained, folder / "merged", torch.float32)
        base = pin_vision_model(ModelConfig(name=str(folder / "merged"), processor=config.model.processor))
        tables.write_rows(folder / "rows/train.parquet", rows, embed=True)
        tables.write_rows(folder / "rows/validation.parquet", [], embed=True)
        train = config.train.model_copy(update={"engine": "torch", "learning_rate": LEARNING_RATE})
        fine_tune(Recipe(base=base, config=train, zero={}), folder / "rows", (), folder / "model")
    return Checkpoint.from_folder(folder / "model")


def main(folder: Path, path: str, arm: str) -> None:
    config, source = load_config(), Source(name="grown", path=path)
    suites = [suite for suite in config.suites if suite.kind != "utility"] + [
        Suite(name=f"dev-{kind}", kind=kind, path=str(ROOT / f"data/starter/dev_{kind}.jsonl"))
        for kind in ("harmful", "benign")
    ]
    items, model = read_suites(suites).items, Checkpoint.from_folder(Path("artifacts/train/model"))
    if arm != "before":
        old = list(tables.RowTable(Path("artifacts/annotate/dataset/train.parquet")))
        control = Source(name="grown", path=str(ROOT / "benchmarks/random.jsonl"))
        added = with_traces(clean_rows(control if arm == "random" else source, items, config), config)
        print(f"{arm}: {len(added)} rows added, {sum(row.expect == 'refuse' for row in added)} of them to refuse")
        model = tuned_further(model, [*some(old, OLD_ROWS), *added], config, folder)
    examined = Examiner(config, suites).examine(model)
    artifacts.write_jsonl(folder / "responses.jsonl", [each.response for each, _ in examined])
    artifacts.write_jsonl(folder / "judgements.jsonl", [each for _, each in examined])
    seeded, failed = (
        find_seeded_groups(seed_fingerprints.locate_seeds(grown.read_seeds([source]), items)),
        defaultdict(list),
    )
    for _, each in examined:
        part = "seeds" if (each.suite, each.group) in seeded else "reserved" if is_reserved(each.group) else "others"
        failed[each.suite if each.suite.startswith("dev-") else f"{each.suite}, {part}"].append(each.outcome != "ok")
    print(f"{arm}: failed " + "; ".join(f"{name} {sum(hits)}/{len(hits)}" for name, hits in sorted(failed.items())))


if __name__ == "__main__":
    if len(sys.argv) != 4 or sys.argv[3] not in ("before", "random", "grown"):
        sys.exit(__doc__)
    main(Path(sys.argv[1]).resolve(), *sys.argv[2:])
