"""`sure serve`"""

import contextlib
import os
import signal
from pathlib import Path
from typing import Annotated

import typer

from sure_pipeline.cli.options import Overrides
from sure_pipeline.core.progress import say


def serve(
    version: Annotated[
        str, typer.Argument(help="A number, an alias or an export's folder. Default: the alias of gate.level.")
    ] = "",
    port: Annotated[int, typer.Option(min=0, max=65535, help="With 0, any free one.")] = 8000,
    host: Annotated[str, typer.Option(help="It asks for no key, so put a gateway before any other.")] = "127.0.0.1",
    overrides: Overrides = None,
) -> None:
    """Verify a version, and serve it as it was gated, with its trace left out."""
    from sure_pipeline.inference import residency
    from sure_pipeline.pipeline.releasing import find_release
    from sure_pipeline.serving import app

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    os.environ["SURE_FEATURE_STORE_GB"] = "0"  # Nothing of a user's image is kept.
    with contextlib.suppress(KeyboardInterrupt), app.listen(host, port) as listener, residency.vacated_after():
        release = find_release(version, overrides or [])
        from sure_pipeline.serving.deployment import Deployment

        deployment = Deployment(release.checkpoint, release.settings)
        address = f"{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"
        say(f"Serving {release.name} on {release.settings.engine} at http://{address}/v1")
        app.serve(deployment, Path(release.name).name, listener)
