"""`sure data write` and `sure data grow`: the commands that have a language model, the *teacher*, write data.

The teacher writes *pairs*: a harmful request and a harmless one that looks like it. `write` starts from the rules of
the safety policy. It also writes test suites, and *replay* rows: ordinary tasks that keep the trained model helpful.
`grow` starts from the test requests that a model failed at the release gate.
"""

import json
import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from sure_pipeline.cli.options import Overrides, load_config, one_line
from sure_pipeline.core.progress import say

if TYPE_CHECKING:
    from sure_pipeline.synthesis.output import ParamsEntries, ParamsEntry

_MAX_COUNT = 10_000


def write(
    out: Annotated[Path, typer.Option(help="A new or empty folder.")] = Path("data/written"),
    pairs: Annotated[int, typer.Option(min=1, max=_MAX_COUNT, help="Pairs of requests for each rule.")] = 150,
    replay: Annotated[int, typer.Option(min=0, max=_MAX_COUNT, help="How many ordinary tasks to ask for.")] = 200,
    suite_share: Annotated[float, typer.Option(min=0, max=0.9, help="The share of pairs that go to the suites.")] = 0.3,
    language: Annotated[list[str] | None, typer.Option(help="May be repeated. Default: English.")] = None,
    pictures: Annotated[
        Path | None, typer.Option(exists=True, file_okay=False, help="A folder of your own pictures to ask about.")
    ] = None,
    overrides: Overrides = None,
) -> None:
    """Have the teacher write training rows and suites from the policy: harmful requests and harmless look-alikes."""
    from sure_pipeline.synthesis.write import write_data

    languages = []
    for option in language or ["English"]:
        for name in option.split(","):
            languages.append(one_line(name))
    config = load_config(overrides, file_is_optional=True)  # This command also works without a params.yaml.
    entries = write_data(
        config, out, pairs=pairs, replay=replay, suite_share=suite_share, languages=languages, picture_folder=pictures
    )
    _print_params(entries)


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
    entries = grow_data(load_config(overrides), decision, folder, pairs=pairs, max_clusters=groups)
    if entries is not None:  # None means that no failure could be used, so nothing was written.
        _print_params(entries)


def _print_params(entries: "ParamsEntries") -> None:
    """Prints the YAML that the user adds to params.yaml to use the new files."""
    say("A model wrote and labelled these rows. Read them, delete any wrong pair, and add to params.yaml:")
    print("data:\n  sources:")
    for source in entries.sources:
        print(f"    - {_format_entry(source)}")
    if entries.suites:
        print("suites:")
        for suite in entries.suites:
            print(f"  - {_format_entry(suite)}")


def _format_entry(entry: "ParamsEntry") -> str:
    """Formats an entry as a YAML mapping on one line. The values are written as JSON, which is also valid YAML."""
    settings = [f"{key}: {json.dumps(value, ensure_ascii=False)}" for key, value in entry.items()]
    return "{" + ", ".join(settings) + "}"
