"""Presents the release gate's decision on a model: its verdict, and the checks and rates behind it.

Nothing here has a say in the verdict. The *page* is the HTML report, on which people can also label answers.

gate_folder.py   writes the decision, DVC's metrics and the judged answers to the folder of the stage `gate`
summary.py       the tables and notes that the terminal, the page and `summary.md` share, and a decision's files
junit.py         the checks as JUnit XML
model_card.py    the card that is stored with a registered model
html_report.py   the page. It fills `report.html` from:
  headline.py      what its first screen says: the decision, what changed, and the weakest spot
  overview.py      its tables and plots
  items.py         each item's texts and images
  nearest_rows.py  the training rows that are most like each failed item
  page_index.py    the index by which its scripts filter the items
  page_labels.py   the part of that index that is about people's labels
  queues.py        the answers that it offers for labelling
label_files.py   reads the labels that people download from the page
"""
