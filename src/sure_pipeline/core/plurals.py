"""Puts a count with the right form of its noun, for messages."""


def count_of(count: int, noun: str, plural: str = "") -> str:
    """Returns a count with its noun, as in "1 label" and "2 labels". Give `plural` if it is not the noun and an s."""
    if count == 1:
        return f"1 {noun}"
    return f"{count} {plural or noun + 's'}"
