"""Options that several commands share."""

from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from sure_pipeline.core import env

if TYPE_CHECKING:
    from sure_pipeline.config import Config

_MAX_LINE_CHARACTERS = 2000


def load_config(overrides: list[str] | None, *, file_is_optional: bool = False) -> "Config":
    """Reads `params.yaml`.

    Args:
        overrides: The `--set` options, if any.
        file_is_optional: Whether the default settings may stand in for a missing file.
    """
    from sure_pipeline.config import params

    if file_is_optional:
        return params.load_config_or_defaults(overrides or [])
    return params.load_config(overrides or [])


def verbosity(verbose: bool) -> AbstractContextManager[None]:
    """Returns a context that puts `--verbose` in an environment variable, so that stages in other processes see it."""
    from sure_pipeline.core import processes

    value = "1" if verbose else "0"
    return processes.temporary_environment({env.VERBOSE: value})


def one_line(text: str) -> str:
    """Returns an option's text, stripped. Raises unless it is one printable line that is neither empty nor too long."""
    line = text.strip()
    if not line or len(line) > _MAX_LINE_CHARACTERS or not line.isprintable():
        raise typer.BadParameter(f"give one line of text, of at most {_MAX_LINE_CHARACTERS} characters")
    return line


def one_line_or_none(text: str | None) -> str | None:
    """Applies `one_line` to an option that may be left out."""
    if text is None:
        return None
    return one_line(text)


By = Annotated[str, typer.Option(metavar="NAME", callback=one_line, help="Your name. It is recorded, not checked.")]
Overrides = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="SECTION.KEY=VALUE", help="Override params.yaml. Index lists as in suites.0.path."),
]
Verbose = Annotated[
    bool, typer.Option("--verbose", "-v", envvar=env.VERBOSE, help="Show each stage's details, and every check.")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print only JSON on standard output.")]

Namespace = Annotated[str | None, typer.Option(help="Your Kubeflow namespace, on a multi-user server.")]
Pipeline = Annotated[
    str | None, typer.Option(metavar="NAME", help="The pipeline's name. Default: the one in kustomization.yaml.")
]
Token = Annotated[str | None, typer.Option(envvar=env.KFP_TOKEN, help="A bearer token.")]
TokenFile = Annotated[
    Path | None, typer.Option(envvar=env.KFP_TOKEN_FILE, help="A file with the token, read before each request.")
]
Account = Annotated[str, typer.Option(help="The pods' account. Use '' for the server's default (one node only).")]
