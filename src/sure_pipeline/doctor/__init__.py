"""`sure doctor`: the checks before a run, and estimates of its time, memory and disk."""
