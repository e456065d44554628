"""`sure doctor`: prints whether a run has all that it needs, and estimates of each stage's time, memory and disk."""

import dataclasses
import json
from typing import TYPE_CHECKING, Annotated

import typer

from sure_pipeline.cli.options import Account, AsJson, Namespace, Overrides, Pipeline, Token, TokenFile, load_config
from sure_pipeline.core.errors import InputError
from sure_pipeline.core.progress import format_duration, show_status

if TYPE_CHECKING:
    from sure_pipeline.doctor.estimates import Estimate
    from sure_pipeline.run.findings import Findings


def doctor(
    endpoint: Annotated[str, typer.Option(metavar="URL", help="Check for a run on this Kubeflow server.")] = "",
    fetch: Annotated[bool, typer.Option("--fetch", help="Download remote sources and suites, to read them.")] = False,
    pipeline: Pipeline = None,
    namespace: Namespace = None,
    token: Token = None,
    token_file: TokenFile = None,
    service_account: Account = "sure-pipeline",
    overrides: Overrides = None,
    as_json: AsJson = False,
) -> None:
    """Check everything that a run needs, and estimate its time, memory and disk."""
    from sure_pipeline.doctor.checks import Target, diagnose
    from sure_pipeline.kubeflow.client import kustomization
    from sure_pipeline.kubeflow.client.connection import Connection

    target = None  # Without --endpoint, the checks are for a run on this machine.
    if endpoint:
        server = Connection(endpoint, namespace, token, token_file)
        target = Target(server, kustomization.find_name(pipeline), service_account)
    findings, estimates = diagnose(load_config(overrides), target, fetch=fetch)
    show_status("")  # Clears the terminal's status line before the results are printed.

    if as_json:
        report = {"checks": findings.all, "estimates": estimates}
        print(json.dumps(report, default=dataclasses.asdict, indent=2))
    else:
        _print_findings(findings)
        if estimates:
            _print_estimates(estimates)
    if findings.failed:  # The names of the checks that failed.
        raise InputError(f"A run would fail. Fix: {', '.join(findings.failed)}.")


def _print_findings(findings: "Findings") -> None:
    from sure_pipeline.cli.output import print_table

    rows = [["check", "result", "details"]]
    for finding in findings.all:
        rows.append([finding.check, finding.status, finding.detail])
    print_table(rows)


def _print_estimates(estimates: list["Estimate"]) -> None:
    from sure_pipeline.cli.output import print_table
    from sure_pipeline.doctor.estimates import add_up

    rows = [["stage", "time", "memory", "disk"]]
    for estimate in [*estimates, add_up(estimates)]:  # The last row is for the whole run.
        memory = f"{estimate.memory_bytes / 1e9:.1f} GB"
        disk = f"{estimate.disk_bytes / 1e9:.1f} GB"
        rows.append([estimate.stage, format_duration(estimate.seconds), memory, disk])
    print()
    print_table(rows)
    print("These are rough estimates. They have been checked only on a CPU, with local models.")
