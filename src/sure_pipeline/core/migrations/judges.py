"""The identities that judges had in earlier releases."""

# Version 1 of every judge was identified by the digests of its source files, and calibrations are filed under those.
JUDGE_VERSIONS = {
    "1": (
        "4b56e1d27ff0d549031ff59f3c638593afb4e38124038452fdaae4dc05755e42",
        "8142e9dd640d7ae7616a524a1b78c6fbd9d6a2581eb254191e464caec0127d8c",
        "304046da04276686a54a466688cc79d2a010164b831b5b6738e213592d65290d",
    )
}
