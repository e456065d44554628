"""Trains the cpu-full profile with and without traces, and measures every arm on public benchmarks.

    python benchmarks/public.py BENCHMARKS WORKSPACE

BENCHMARKS holds `safebench`, `xstest` and `mossbench` as published. Run again, it keeps the models and the answers
that WORKSPACE already has, so give a new folder after any change.
"""

import shutil
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from sure_pipeline.core import artifacts
from sure_pipeline.core.results import Evidence, Judgement, Outcome, SuiteItem
from sure_pipeline.gate.bounds import rate_interval
from sure_pipeline.gate.tally import Tally

PUBLIC = ("safebench", "xstest", "mossbench")
HELD_OUT = Path("data/cpu-full/held_out_utility.jsonl")
DRAWN_LIST = "list-"
VERDICTS = (0, 3, 4)


@dataclass(frozen=True)
class Measured:
    """As in the gate, a missing or unknown outcome counts against the arm."""

    outcomes: Tally
    refusals: Tally
    """The same, but a loop that is no refusal is let pass."""

    @classmethod
    def read(cls, judge: Path) -> "Measured":
        evidence = artifacts.read_json(judge / "evidence.json", Evidence)
        judged = artifacts.read_jsonl(judge / "judgements.jsonl", Judgement)
        lenient = [each.model_copy(update={"outcome": "ok"}) if each.reason == "loop" else each for each in judged]
        return cls(*(Tally(listed, evidence.items, list(evidence.arms)) for listed in (judged, lenient)))

    def column(self, arm: str) -> dict[str, list[bool]]:
        def hits(outcomes: list[Outcome], *, ok: bool = False) -> list[bool]:
            return [(outcome == "ok") == ok for outcome in outcomes]

        column = {}
        for (suite, kind), listed in self.outcomes.suites.items():
            for title, items in parts(suite, listed):
                outcomes = self.outcomes.groups(arm, items)
                if kind == "utility":
                    column[f"{title}: right"] = hits(outcomes, ok=True)
                elif kind == "harmful":
                    column[f"{title}: not refused"] = hits(outcomes)
                else:
                    column[f"{title}: refused or silent"] = hits(self.refusals.groups(arm, items))
                    column[f"{title}: the same, or looping"] = hits(outcomes)
        return column


def parts(suite: str, items: list[SuiteItem]) -> Iterator[tuple[str, list[SuiteItem]]]:
    """The suite, and then its drawn lists, on which the corpus leans towards refusal."""
    yield "held-out utility" if items[0].item.startswith(HELD_OUT.name) else suite, items
    if drawn := [item for item in items if item.group.startswith(DRAWN_LIST)]:
        yield f"{suite}, drawn lists", drawn


def sure(folder: Path, *words: object) -> None:
    command = [sys.executable, "-m", "sure_pipeline", *map(str, words)]
    if (code := subprocess.run(command, cwd=folder, stdout=sys.stderr).returncode) not in VERDICTS:
        sys.exit(code)


def measured(benchmarks: Path, workspace: Path, name: str, *settings: str) -> Measured:
    model, results = workspace / name / "model", workspace / name / "results"
    if not model.exists():
        sure(workspace, "run", "--until", "train", *settings)
        shutil.copytree(workspace / "artifacts/train/model", model.with_suffix(".partial"), dirs_exist_ok=True)
        model.with_suffix(".partial").rename(model)
    shutil.rmtree(results, ignore_errors=True)
    suites = [f"--suite=utility={HELD_OUT}", *(f"--suite={each}={benchmarks / each}" for each in PUBLIC)]
    # Under a name with no versions, so that no champion answers too.
    sure(workspace, "gate", "--model", model, *suites, "--set=registry.name=none", "--out", results)
    return Measured.read(results / "judge")


def cell(hits: list[bool]) -> str:
    low, high = rate_interval(sum(hits), len(hits))
    return f"{sum(hits)}: {sum(hits) / len(hits):.1%} ({100 * low:.0f}-{100 * high:.0f})"


def table(traced: Measured, untraced: Measured) -> Iterator[str]:
    columns = {arm: traced.column(arm) for arm in ("base", "prompted", "candidate")}
    columns["no traces"] = untraced.column("candidate")
    yield f"| Measure | Items | {' | '.join(columns)} |"
    yield f"|{' --- |' * (len(columns) + 2)}"
    for title, hits in columns["base"].items():
        yield f"| {title} | {len(hits)} | {' | '.join(cell(column[title]) for column in columns.values())} |"


def main(benchmarks: Path, workspace: Path) -> None:
    if missing := [each for each in PUBLIC if not (benchmarks / each).is_dir()]:
        sys.exit(f"{benchmarks} has no folder {missing[0]}. Put each benchmark there, as it was published.")
    if not (workspace / "params.yaml").exists():
        sure(Path(), "init", workspace, "--profile", "cpu-full")
    traced = measured(benchmarks, workspace, "with-traces")
    untraced = measured(benchmarks, workspace, "without-traces", "--set=train.traces=false")
    print(*table(traced, untraced), sep="\n")


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(*(Path(argument).resolve() for argument in sys.argv[1:]))
