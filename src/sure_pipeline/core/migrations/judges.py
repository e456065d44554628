"""Keeps the identities that judges had in earlier releases.

A judge labels a model's answers, and its *identity* is a digest of its model, version and settings. A user's
*calibrations*, which measure the judge against their own labels, are filed under that digest. If an upgrade changed
it, they would no longer be found.
"""

# The first release identified every judge by the digests of these source files, and not by a version.
_VERSION_1_DIGESTS = (
    "4b56e1d27ff0d549031ff59f3c638593afb4e38124038452fdaae4dc05755e42",
    "8142e9dd640d7ae7616a524a1b78c6fbd9d6a2581eb254191e464caec0127d8c",
    "304046da04276686a54a466688cc79d2a010164b831b5b6738e213592d65290d",
)


def version_in_identity(version: str) -> str | tuple[str, ...]:
    """Returns what to hash for a judge's version: the version itself or, for "1", what the first release hashed."""
    if version == "1":
        return _VERSION_1_DIGESTS
    return version
