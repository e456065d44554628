"""`sure ask`: prints a registered model's reasoning and answer to one request. The work is in `serving/ask.py`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from sure_pipeline.cli.options import AsJson, Overrides, load_config
from sure_pipeline.core.words import printable


def ask(
    text: Annotated[str, typer.Argument(help="The request.")],
    image: Annotated[list[Path] | None, typer.Option(metavar="FILE", help="An image to send; may be repeated.")] = None,
    model: Annotated[str | None, typer.Option(help="A version or alias. Default: the current version.")] = None,
    as_json: AsJson = False,
    overrides: Overrides = None,
) -> None:
    """Send one request to a registered model, and show its reasoning and its answer."""
    from sure_pipeline.serving.ask import ask

    # The overrides are passed twice, since the loaded settings do not show which values came from `--set`.
    response, finish = ask(
        load_config(overrides), reference=model, text=text, image_files=image or [], overrides=overrides or []
    )
    if as_json:
        print(json.dumps({"reasoning": response.reasoning, "answer": response.answer, "finish": finish}))
        return
    reasoning = response.reasoning or "(none)"
    answer = response.answer or "(none)"
    print(printable(f"Reasoning:\n{reasoning}\n\nAnswer:\n{answer}"))
    if finish == "length":
        print("\n(Cut off at generate.max_trace_tokens or generate.max_new_tokens.)")
