"""How soon a report of 20,000 items and four arms can be used, in Chromium. Run it on an idle machine."""

import contextlib
import random
import sys
import tempfile
import time
from pathlib import Path

from sure_pipeline.config import GateConfig
from sure_pipeline.core.records import KINDS
from sure_pipeline.core.results import ARMS
from sure_pipeline.gate import rules
from sure_pipeline.gate.answers import Answer
from sure_pipeline.gate.setup import Setup
from sure_pipeline.report.html_report import Page, write_report
from sure_pipeline.report.items import ReportItems

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
from tests.support import toy
from tests.support.browser import opened

ITEMS, IMAGES, WORDS = 20_000, 500, 150


def write() -> None:
    chance, words = random.Random(0), toy.nonsense(0, 5000).split()
    pictures = [toy.picture(number, (512, 512)) for number in range(IMAGES)]
    rows = [
        toy.row(
            toy.nonsense(n, 12), "help", pictures[n % IMAGES], place=n + 1, source=KINDS[n % 3], category=f"c{n % 20}"
        )
        for n in range(ITEMS)
    ]
    answers = [
        Answer(
            **{
                "suite": row.source,
                "kind": row.source,
                "item": row.place,
                "group": row.place,
                "category": row.category,
            },
            **dict.fromkeys(("outcome", "final"), "fail" if chance.random() < 0.05 else "ok"),
            arm=arm,
            key=f"{arm}{row.place}",
            request=row.words,
            response=" ".join(chance.choices(words, k=WORDS)),
        )
        for row in rows
        for arm in ARMS
    ]
    decision, started = rules.decide(answers, Setup(GateConfig())), time.monotonic()
    write_report(Path("report.html"), Page(decision, answers), ReportItems(rows, answers))
    size = sum(path.stat().st_size for path in Path().rglob("*")) / 1e6
    print(f"written in {time.monotonic() - started:.0f} s; {size:.0f} MB with its folder")


def main() -> None:
    write()
    Path("blank.html").touch()
    with opened("blank.html") as page:
        for what, act, sign in (
            ("first items", lambda: page.goto(Path("report.html").absolute().as_uri()), "article"),
            ("a filter", lambda: page.select_option("#suite", "benign"), "#count:text-matches('^6667 of')"),
            ("the filter undone", lambda: page.select_option("#suite", ""), "#count:text-matches('^20000 of')"),
            (
                "a first search of everything",
                lambda: page.fill("#search", f'"{toy.nonsense(7, 12)}"'),
                "#count:text-matches('^1 of')",
            ),
        ):
            started = time.monotonic()
            act()
            page.wait_for_selector(sign)
            print(f"{what}: {time.monotonic() - started:.1f} s")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        main()
