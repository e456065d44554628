"""Turns a source, which is one data set named in the settings, into rows.

A *record* is one entry of a data file, as a dict by column name. A *row* is the labelled conversation built from it.
Start at `reader.py`. It finds the files and their records (`origins`, `entries`), works out what each column means
(`fields`), builds each conversation (`layouts`, `conversations`, `assistant_turns`), and checks that nothing that
matters was skipped (`omissions`).
"""
