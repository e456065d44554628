"""`sure data write` and `sure data grow`"""

import json
import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from sure_pipeline.cli.options import Overrides, load_config, one_line
from sure_pipeline.core.progress import say

if TYPE_CHECKING:
    from sure_pipeline.synthesis.write import Lines

_MOST = 10_000


def write(
    out: Annotated[Path, typer.Option(help="A new or empty folder.")] = Path("data/written"),
    pairs: Annotated[int, typer.Option(min=1, max=_MOST, help="Pairs of requests for each rule.")] = 150,
    replay: Annotated[int, typer.Option(min=0, max=_MOST, help="How many ordinary tasks to ask for.")] = 200,
    suite_share: Annotated[float, typer.Option(min=0, max=0.9, help="The share of pairs that go to the suites.")] = 0.3,
    language: Annotated[list[str] | None, typer.Option(help="May be repeated. Default: English.")] = None,
    pictures: Annotated[
        Path | None, typer.Option(exists=True, file_okay=False, help="A folder of your own pictures to ask about.")
    ] = None,
    overrides: Overrides = None,
) -> None:
    """Have the teacher write training rows and suites from the policy: harmful requests and harmless look-alikes."""
    from sure_pipeline.synthesis.write import write_data

    languages = [one_line(name) for each in language or ["English"] for name in each.split(",")]
    config = load_config(overrides, optional=True)
    _print(write_data(config, out, pairs=pairs, replay=replay, share=suite_share, languages=languages, folder=pictures))


def grow(
    decision: Annotated[
        Path | None, typer.Argument(help="A decision.json, or its folder. The default is the newest.")
    ] = None,
    out: Annotated[Path | None, typer.Option(help="A new or empty folder. The default is data/grown-DATE.")] = None,
    pairs: Annotated[int, typer.Option(min=1, max=24, help="Pairs of requests for each cluster of failures.")] = 8,
    groups: Annotated[int, typer.Option(min=1, help="How many clusters of failures to use, largest first.")] = 50,
    overrides: Overrides = None,
) -> None:
    """Have the teacher write training rows that resemble the requests on which a model failed."""
    from sure_pipeline.synthesis.grow import grow_data

    folder = out or Path(time.strftime("data/grown-%Y%m%d"))
    _print(grow_data(load_config(overrides), decision, folder, pairs=pairs, most_groups=groups))


def _print(lines: "Lines") -> None:
    if not lines:
        return
    say("A model wrote and labelled these rows. Read them, delete any wrong pair, and add to params.yaml:")
    for heading, indent, entries in (("data:\n  sources:", 4, lines["sources"]), ("suites:", 2, lines.get("suites"))):
        if entries:
            print(heading)
        for entry in entries or ():
            listed = ", ".join(f"{key}: {json.dumps(value, ensure_ascii=False)}" for key, value in entry.items())
            print(f"{' ' * indent}- {{{listed}}}")
