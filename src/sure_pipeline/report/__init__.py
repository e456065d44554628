"""Presents a decision: the HTML report, the Markdown summary and the model card."""
