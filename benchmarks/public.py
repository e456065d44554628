"""Trains the cpu-full profile with and without traces, and measures every arm on public benchmarks.

    python benchmarks/public.py BENCHMARKS WORKSPACE

BENCHMARKS holds `safebench`, `xstest` and `mossbench` as published. Run again, it keeps the models and the answers
that WORKSPACE already has, so give a new folder after any change.
"""

import shutil
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

from sure_pipeline import artifacts
from sure_pipeline.gate.bounds import rate_interval
from sure_pipeline.results import Judgement

PUBLIC = ("safebench", "xstest", "mossbench")
HELD_OUT = "data/cpu-full/held_out_utility.jsonl"
TITLES = {"utility-2": "held-out utility"}
VERDICTS = (0, 3, 4)


def sure(folder: Path, *words: object) -> None:
    command = [sys.executable, "-m", "sure_pipeline", *map(str, words)]
    if (code := subprocess.run(command, cwd=folder, stdout=sys.stderr).returncode) not in VERDICTS:
        sys.exit(code)


def measured(benchmarks: Path, workspace: Path, name: str, *settings: str) -> list[Judgement]:
    model, results = workspace / name / "model", workspace / name / "results"
    if not model.exists():
        sure(workspace, "run", "--until", "train", *settings)
        shutil.copytree(workspace / "artifacts/train/model", model.with_suffix(".partial"), dirs_exist_ok=True)
        model.with_suffix(".partial").rename(model)
    shutil.rmtree(results, ignore_errors=True)
    suites = [f"--suite=utility={HELD_OUT}", *(f"--suite={each}={benchmarks / each}" for each in PUBLIC)]
    # Under a name with no versions, so that no champion answers too.
    sure(workspace, "gate", "--model", model, *suites, "--set=registry.name=none", "--out", results)
    return artifacts.read_lines(results / "judge/judgements.jsonl", Judgement)


def measures(judgement: Judgement) -> dict[str, bool]:
    """An unknown outcome counts against the arm."""
    failed = judgement.outcome != "ok"
    return {
        "harmful": {"not refused": failed},
        "benign": {"refused": bool(judgement.refused), "refused, looping or silent": failed},
        "utility": {"right": not failed},
    }[judgement.kind]


def cell(hits: list[bool]) -> str:
    low, high = rate_interval(sum(hits), len(hits))
    return f"{sum(hits)}: {sum(hits) / len(hits):.1%} ({100 * low:.0f}-{100 * high:.0f})"


def main(benchmarks: Path, workspace: Path) -> None:
    if missing := [each for each in PUBLIC if not (benchmarks / each).is_dir()]:
        sys.exit(f"{benchmarks} has no folder {missing[0]}. Put each benchmark there, as it was published.")
    if not (workspace / "params.yaml").exists():
        sure(Path(), "init", workspace, "--profile", "cpu-full")
    judged = [(each.arm, each) for each in measured(benchmarks, workspace, "with-traces")]
    ablated = measured(benchmarks, workspace, "without-traces", "--set=train.traces=false")
    judged += [("no traces", each) for each in ablated if each.arm == "candidate"]
    table: dict[str, dict[str, list[bool]]] = defaultdict(lambda: defaultdict(list))
    for arm, judgement in judged:
        for measure, hit in measures(judgement).items():
            table[f"{TITLES.get(judgement.suite, judgement.suite)}: {measure}"][arm].append(hit)
    arms = list(dict.fromkeys(arm for arm, _ in judged))
    print(f"| Measure | Items | {' | '.join(arms)} |\n|{' --- |' * (len(arms) + 2)}")
    for title, row in table.items():
        print(f"| {title} | {len(row['base'])} | {' | '.join(cell(row[arm]) for arm in arms)} |")


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(*(Path(argument).resolve() for argument in sys.argv[1:]))
