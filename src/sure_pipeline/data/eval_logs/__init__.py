"""Reads the logs of other evaluation tools as scored samples."""
