"""The teacher's traces and answers. Private."""
