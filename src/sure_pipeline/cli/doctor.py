"""`sure doctor`"""

import dataclasses
import json
from typing import Annotated

import typer

from sure_pipeline.cli.options import Account, AsJson, Namespace, Overrides, Token, TokenFile, load_config
from sure_pipeline.core.errors import InputError
from sure_pipeline.core.progress import duration, show_status


def doctor(
    endpoint: Annotated[str, typer.Option(metavar="URL", help="Check for a run on this Kubeflow server.")] = "",
    fetch: Annotated[bool, typer.Option("--fetch", help="Download remote sources and suites, to read them.")] = False,
    namespace: Namespace = None,
    token: Token = None,
    token_file: TokenFile = None,
    service_account: Account = "sure-pipeline",
    overrides: Overrides = None,
    as_json: AsJson = False,
) -> None:
    """Check everything that a run needs, and estimate its time, memory and disk."""
    from sure_pipeline.cli.output import print_table
    from sure_pipeline.doctor.checks import examine
    from sure_pipeline.kubeflow.client.connection import Connection

    cluster = Connection(endpoint, namespace, token, token_file) if endpoint else None
    findings, estimates = examine(load_config(overrides), cluster, service_account, fetch=fetch)
    show_status("")
    if as_json:
        listed = {"checks": findings.all, "estimates": estimates}
        print(json.dumps(listed, default=dataclasses.asdict, indent=2))
    else:
        print_table(
            [["check", "result", "details"], *([each.check, each.status, each.detail] for each in findings.all)]
        )
    if estimates and not as_json:
        figures = [(each.stage, each.seconds, each.memory_bytes, each.disk_bytes) for each in estimates]
        _, times, memories, disks = zip(*figures, strict=True)
        figures.append(("a first run", sum(times), max(memories), sum(disks)))
        rows = [[name, duration(time), *(f"{each / 1e9:.1f} GB" for each in sizes)] for name, time, *sizes in figures]
        print()
        print_table([["stage", "time", "memory", "disk"], *rows])
        print("These are rough estimates. They have been checked only on a CPU, with local models.")
    if findings.failed:
        raise InputError(f"A run would fail. Fix: {', '.join(findings.failed)}.")
