"""Reading, curating, annotating and validating rows. Private."""
