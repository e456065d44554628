"""Model versions and their lineage. Private."""
