"""Turns the records of a source, which is one data set named in the settings, into rows.

Start at `reader.py`. It finds the files (`origins`), works out what each column means (`fields`), builds each
conversation (`layouts`, `conversations`), and checks that nothing that matters was skipped (`omissions`).
"""
