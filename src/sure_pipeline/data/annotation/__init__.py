"""Adds the teacher's traces and answers to training rows."""
