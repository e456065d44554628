"""The model registry: the versions that passed the release gate, and the rule for which of them may ship.

A *version* is a model's weights, stored in MLflow with the gate's decision, its lineage (how and on what data it was
trained) and a checksum for each file. To *ship* is to be served or exported. An *alias* is a movable name for the
current version. There is one for each *level* of the gate: `champion` for a release, which is fit to ship, and `trial`
for a trial, which only shows that the pipeline works.

    release.py      Whether a version may ship. Serving and exporting both call it. Start here.
    standing/       The rules on the records: what withdraws a version, and what stands against a new pass.
    promotion.py    Adds a version, and gives it its alias (`aliases.py`) unless it needs an approval.
    approve.py      Gives the alias once a person approves. `approvals.py` stores the approval.
    roll_back.py    Moves an alias back, and withdraws the version that had it.
    store.py        The calls to MLflow. `event_log.py` is its log of events, and `lease.py` its lock.
    upgrade.py      Adds the records that the versions of earlier releases lack.
    bases.py        Keeps a base model that is a local folder.
    contents.py     Stores and fetches a version's files, checked against their signed checksums (`checksums.py`).
    exports.py      A version as a folder that can be verified without the registry.
    lineage.py      Keeps the training data. `provenance.py` records the run, and `parents.py` the versions before it.
    history.py      Versions' rates and outcomes, side by side. `differences.py` compares their settings.

Three records in `core` hold its state. A `Deployment` says what passed, `Terms` what it had to pass, and each `Event`
what has happened to it.

What stops a rolled-back version from being served:

1. `roll_back.py` adds a `RolledBack` event, and then moves the alias back.
2. `standing.withdrawals.find_withdrawals` reports it for any version or export with the same weights.
3. `release.check` then raises `BlockedError`, so `sure serve` does not start and `sure models export` writes nothing.
4. A server that is already running asks `find_withdrawals` every 30 seconds (`RegistryWatcher` in `serving/`).
   If it was started with the alias, it switches to the restored version. Otherwise, or if that fails, it answers 503.
   One that cannot reach its registry prints a warning and keeps serving, until a later check gets through.
"""
