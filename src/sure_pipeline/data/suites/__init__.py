"""The items that the gate measures on. Private."""
