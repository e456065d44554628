"""`sure serve`: serves a registered model behind an OpenAI-compatible API. The work is in `serving/serve.py`."""

from typing import Annotated

import typer

from sure_pipeline.cli.options import Overrides


def serve(
    version: Annotated[
        str, typer.Argument(help="A version, an alias or an export's folder. Default: the current version.")
    ] = "",
    port: Annotated[int, typer.Option(min=0, max=65535, help="The port. 0 picks a free one.")] = 8000,
    host: Annotated[str, typer.Option(help="A public address needs SURE_API_KEY or --trust-gateway.")] = "127.0.0.1",
    trust_gateway: Annotated[
        bool, typer.Option("--trust-gateway", help="Ask for no key, because a gateway checks every request.")
    ] = False,
    max_queue: Annotated[int, typer.Option(min=0, max=1024, help="Requests that may wait. More get a 429.")] = 64,
    max_temperature: Annotated[
        float | None, typer.Option(min=0, max=2, help="The cap on a client's temperature. Default: the gated one.")
    ] = None,
    max_top_p: Annotated[
        float | None, typer.Option(min=0.01, max=1, help="The cap on a client's top_p. Default: the gated one.")
    ] = None,
    upstream: Annotated[
        str,
        typer.Option(
            metavar="URL",
            help="Stand in front of this OpenAI-compatible server, which holds the model. "
            "Any key for it goes in SURE_UPSTREAM_API_KEY.",
        ),
    ] = "",
    upstream_model: Annotated[str, typer.Option(help="The model's name there, if it has several.")] = "",
    upstream_wait: Annotated[int, typer.Option(min=0, help="Seconds to wait for that server to start.")] = 0,
    overrides: Overrides = None,
) -> None:
    """Verify a version and serve it behind an OpenAI-compatible API, without its reasoning."""
    from sure_pipeline.serving.serve import ServeOptions, serve
    from sure_pipeline.serving.upstream.address import parse_upstream

    options = ServeOptions(
        host=host,
        port=port,
        trust_gateway=trust_gateway,
        max_queue=max_queue,
        max_temperature=max_temperature,
        max_top_p=max_top_p,
        upstream=parse_upstream(upstream, upstream_model, upstream_wait),
    )
    serve(version, overrides or [], options)
