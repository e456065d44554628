"""Reads the logs of other evaluation tools as scored samples, for `sure import`. Start at `import_log.py`."""
