"""From all sources' rows to clean splits. Private."""
