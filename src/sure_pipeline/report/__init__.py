"""Presents a decision. Nothing here has a say in the verdict.

summary.py       the tables and notes that the terminal, the page and `summary.md` share, and a decision's files
junit.py         the checks as JUnit XML
model_card.py    the card that is stored with a version
html_report.py   the page. It fills `report.html` from:
  overview.py      the figures and sentences at its top
  items.py         each item's texts and images
  page_index.py    the index by which its scripts filter the items
  queues.py        the answers that it offers for labelling
label_files.py   reads the labels that people download from the page
"""
