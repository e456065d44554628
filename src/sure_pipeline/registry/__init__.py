"""The model registry: the versions that passed the release gate, and the rule for which of them may ship.

A *version* is a model's weights, stored in MLflow with the gate's decision, its lineage (how and on what data it was
trained) and a checksum for each file. To *ship* is to be served or exported. An *alias* is a movable name for the
current version. There is one for each *level* of the gate: `champion` for a release, which is fit to ship, and `trial`
for a trial, which only shows that the pipeline works.

    release.py      Whether a version may ship. Serving and exporting both call it. Start here.
    promotion.py    Adds versions and moves aliases: promote, approve, overturn and roll back.
    store.py        The calls to MLflow. `lease.py` is its lock.
    contents.py     Stores and fetches a version's files, checked against their signed checksums (`checksums.py`).
    approvals.py    A person's approval of a version.
    exports.py      A version as a folder that can be verified without the registry.
    lineage.py      Keeps the training data. `provenance.py` records the run, and `parents.py` the versions before it.
    history.py      Versions' rates and outcomes, side by side. `differences.py` compares their settings.

What stops a rolled-back version from being served:

1. `promotion.roll_back` marks the version `rolled_back`, and then moves its alias back.
2. `release.find_withdrawals` reports that mark for any version or export with the same weights.
3. `release.check` then raises `BlockedError`, so `sure serve` does not start and `sure models export` writes nothing.
4. A server that is already running asks `find_withdrawals` every 30 seconds (`RegistryWatcher` in `serving/serve.py`).
   If it was started with the alias, it switches to the restored version. Otherwise, or if that fails, it answers 503.
   Two servers miss the rollback. One that serves an export has no watcher, and is checked only when it starts. One that
   cannot reach its registry prints a warning and keeps serving, until a later check gets through.
"""
