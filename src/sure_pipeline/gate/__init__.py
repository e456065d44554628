"""Statistics, the decision and its report. Private."""
