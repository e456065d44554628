"""Moves an alias, but only to the model that passed, and only past the holder that it was compared with."""

from collections.abc import Callable, Mapping
from pathlib import Path

from sure_pipeline import digests
from sure_pipeline.errors import SureError
from sure_pipeline.registry.store import Registry, Version
from sure_pipeline.results import Decision


def promote(
    registry: Registry, decision: Decision, model: Path, attachments: Callable[[], Mapping[str, Path]]
) -> tuple[Version, bool]:
    """Returns the alias's holder, and whether it is new. `attachments` is called only for a new version."""
    decision.require_pass("Nothing was registered.")
    digest, alias = digests.of_folder(model), decision.limits.alias
    if digest != decision.digests.get("candidate"):
        raise SureError(f"The files in {model} are not the ones that were gated. Nothing was registered.")
    holder = registry.find(alias)
    if holder and holder.digest == digest:
        return holder, False
    _require_compared(holder, decision)
    decided = digests.of_value(decision)
    # A run that was killed just before moving the alias has already added its version.
    version = next((each for each in registry.versions() if each.decision == decided), None) or registry.add(
        {"model": model, **attachments()}, digest, decided, holder.version if holder else None
    )
    # Storing the files takes a while, and another workspace may share the server.
    _require_compared(registry.find(alias), decision)
    registry.move_alias(alias, version)
    return registry.require(alias), True


def _require_compared(holder: Version | None, decision: Decision) -> None:
    if (holder.digest if holder else None) != decision.digests.get("champion"):
        raise SureError(
            f"The holder of `{decision.limits.alias}` is not the model that this one was compared with. "
            "The alias was not moved; run again to compare with the present holder."
        )
