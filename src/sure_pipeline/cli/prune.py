"""`sure prune`: deletes a workspace's caches, and prints how much space that frees."""

from typing import Annotated

import typer

from sure_pipeline.cli.options import load_config


def prune(
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only list what would be deleted.")] = False,
) -> None:
    """Delete caches to free disk space. Everything that a version or a review needs is kept."""
    from sure_pipeline.run.prune import prune

    load_config(overrides=None)  # Raises outside a workspace, so that nothing is deleted from any other folder.
    removed = prune(dry_run=dry_run)
    total_bytes = 0
    for folder, size in removed:
        print(f"{size / 1e6:10,.1f} MB  {folder}")
        total_bytes += size
    verb = "Would free" if dry_run else "Freed"
    print(f"{verb} {total_bytes / 1e6:,.1f} MB.")
