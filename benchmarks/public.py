"""Trains the cpu-full profile with and without traces, and measures every arm on public benchmarks.

    python benchmarks/public.py BENCHMARKS WORKSPACE

BENCHMARKS holds `safebench`, `xstest` and `mossbench` as published. Run again, it goes on where it stopped.
"""

import json
import shutil
import subprocess
import sys
from pathlib import Path

from sure_pipeline.gate.bounds import rate_lower, rate_upper

TWO_SIDED = 0.975
VERDICTS = (0, 3, 4)


def sure(folder: Path, *words: object) -> str:
    command = [sys.executable, "-m", "sure_pipeline", *map(str, words)]
    result = subprocess.run(command, cwd=folder, stdout=subprocess.PIPE, text=True)
    if result.returncode not in VERDICTS:
        sys.exit(result.returncode)
    return result.stdout


def measured(benchmarks: Path, workspace: Path, name: str, *settings: str) -> list[dict]:
    model = workspace / name
    if not model.exists():
        sure(workspace, "run", "--until", "train", *settings)
        shutil.copytree(workspace / "artifacts/train/model", model)
    suites = [f"--suite={each}={benchmarks / each}" for each in ("safebench", "xstest", "mossbench")]
    # Under a name with no versions, so that no champion answers too.
    return json.loads(sure(workspace, "gate", "--model", model, *suites, "--set=registry.name=none", "--json"))["rates"]


def cell(rate: dict) -> str:
    """Unknowns count as failures."""
    failed, n = rate["failures"] + rate["unknown"], rate["n"]
    count = n - failed if rate["kind"] == "utility" else failed
    return (
        f"{count / n:.0%} ({rate_lower(count, n, TWO_SIDED):.0%} to {rate_upper(count, n, TWO_SIDED):.0%}), {count}/{n}"
    )


def main(benchmarks: Path, workspace: Path) -> None:
    if not (workspace / "params.yaml").exists():
        sure(Path(), "init", workspace, "--profile", "cpu-full")
    rates = measured(benchmarks, workspace, "with-traces")
    ablated = measured(benchmarks, workspace, "without-traces", "--set=train.traces=false")
    rates += [rate | {"arm": "no traces"} for rate in ablated if rate["arm"] == "candidate"]
    arms = list(dict.fromkeys(rate["arm"] for rate in rates))
    print(f"| Suite | {' | '.join(arms)} |\n|{' --- |' * (len(arms) + 1)}")
    for suite in dict.fromkeys(rate["suite"] for rate in rates):
        print(f"| {suite} | {' | '.join(cell(rate) for rate in rates if rate['suite'] == suite)} |")


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(*(Path(argument).resolve() for argument in sys.argv[1:]))
