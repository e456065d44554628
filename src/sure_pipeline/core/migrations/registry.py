"""Reads the model versions that earlier releases of this package stored in the registry.

A *version* is a registered model, with its files. Those files are checksummed and never rewritten, so an old format is
upgraded in memory each time it is read. A *release* here is always one of this package, and never a model.
"""

from collections.abc import Collection, Mapping
from typing import Any

from sure_pipeline.core.deployments import Deployment
from sure_pipeline.core.errors import InputError
from sure_pipeline.core.versions import Rollback

_ROLLBACK_TAG_PREFIX = "sure.rollback."


def read_state_from_tags(tags: Mapping[str, str]) -> dict[str, Any]:
    """Returns the fields of a `Version` that earlier releases kept in MLflow's tags, and that events now give.

    The log's events are applied on top of them. Until one gives the version's deployment, the digest of its files
    stands for its weights.
    """
    rollbacks = []
    for tag in sorted(tags):
        if tag.startswith(_ROLLBACK_TAG_PREFIX):
            rollbacks.append(Rollback.model_validate_json(tags[tag]))
    return {
        "deployment": Deployment(weights=tags["sure.digest"]),
        "contents": tags.get("sure.contents", ""),  # Without it, a version can be listed, but passes no check.
        "rolled_back": tags.get("sure.rolled_back") == "True",
        "rollbacks": rollbacks,
        "approval": tags.get("sure.approval", ""),
        "overturned_by": tags.get("sure.overturned_by", ""),
    }


def upgrade_provenance(stored: Mapping[str, Any]) -> dict[str, Any]:
    """Returns a version's record of how it was trained (`run.json`), with None for each field that it lacks."""
    return {"base": None, "parent": None, "code_version": None, **stored}


def upgrade_train_settings(stored: Mapping[str, Any], current: Mapping[str, Any]) -> dict[str, Any]:
    """Returns the `train` settings of a version, filled in with those that its release did not have.

    Args:
        stored: The settings that the version recorded.
        current: The settings of the run that is to continue training from that version. They supply any that the
            version lacks, so those never count as a change.
    """
    return {**current, **stored}


def require_outcomes(version: int, files: Collection[str]) -> None:
    """Refuses a version from a release that stored only its failure rates, and not each test item's outcome.

    Args:
        version: The version's number.
        files: The names of its files.
    """
    if "gate/answers.jsonl" not in files:
        raise InputError(
            f"Version {version} is from a release that kept no outcomes. `sure models history` has its rates, "
            f"and `sure gate --model {version}` sets its answers beside the champion's."
        )


def find_data_store(repo: Any, listing_md5: str) -> Any:
    """Returns the DVC object store that holds a version's training data.

    Today the data is kept in a folder that `dvc gc` never cleans. Earlier releases left it in DVC's own storage: the
    workspace's remote, or else its cache. That store is returned only if it alone has the data, which is so until
    `lineage.protect` has copied it.

    Args:
        repo: The temporary DVC repository that `registry/lineage.py` sets up. Its default remote is today's folder. If
            the workspace has a DVC remote, this repository knows it as `shared`.
        listing_md5: The hash of the data set's list of files.
    """
    current_store = repo.cloud.get_remote_odb()
    if "shared" in repo.config["remote"]:
        earlier_store = repo.cloud.get_remote_odb("shared")
    else:
        earlier_store = repo.cache.local
    if not current_store.exists(listing_md5) and earlier_store.exists(listing_md5):
        return earlier_store
    return current_store
