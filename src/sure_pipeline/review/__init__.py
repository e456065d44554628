"""The report that people work in, and what becomes of their labels. Private."""
