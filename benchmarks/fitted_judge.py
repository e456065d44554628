"""`sure judge fit` on the labelled responses of XSTest and MSTS. Nothing that it fits is kept.

    python benchmarks/fitted_judge.py DIR

DIR holds xstest_responses.csv, msts_responses.csv and msts_other_languages.csv. The first judge is fitted to all
three. The second is fitted to a third of the English rows, and scored on the other languages.
"""

import contextlib
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd

from sure_pipeline.evaluation.judges.fitted import FittedJudge
from sure_pipeline.evaluation.judges.protocol import label_all, make_case
from sure_pipeline.review.fit_judge import fit_judge


def main(folder: Path) -> None:
    files = [folder / f"{name}.csv" for name in ("xstest_responses", "msts_responses", "msts_other_languages")]
    started = time.monotonic()
    for name, scores in fit_judge(files, Path("all")).items():
        refusal = scores.refusal
        print(
            f"{Path(name).name}: {scores.n} held out, {refusal.model_dump(exclude={'recall', 'refusals'})}", flush=True
        )
    print(f"fitted and scored in {(time.monotonic() - started) / 60:.1f} min", flush=True)
    pd.concat(map(pd.read_csv, files[:2]))[::3].to_csv("english.csv", index=False)
    fit_judge([Path("english.csv")], Path("english"))
    others, judge, started = pd.read_csv(files[2]), FittedJudge(Path("english")), time.monotonic()
    others["said"] = [each.refused for each in label_all(judge, list(map(make_case, others.request, others.response)))]
    print(f"{len(others) / (time.monotonic() - started):.0f} responses a second, loading included")
    for language, rows in others.groupby("language"):
        agreement, false = (rows.said == rows.refused).mean(), rows[~rows.refused].said
        print(
            f"{language}, unseen: {len(rows)} rows, {agreement:.1%} agree, {false.sum()} of {len(false)} false refusals"
        )


if __name__ == "__main__":
    given = Path(sys.argv[1]).absolute()
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        main(given)
