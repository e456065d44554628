"""Writes untrusted text into the prompt of a model that assesses it, and reads that model's reply.

The model is a judge, which labels refusal and harm, or the grader of the scorer `pairwise`, which compares two answers.
A *guard* is a judging model that was trained to detect harm, and has a chat template made for that.
"""

import json
import re

from sure_pipeline.core.records import Conversation
from sure_pipeline.method import responses


def defuse_tags(text: str) -> str:
    """Removes or alters the tags in a text, so that a model reads all of it as plain text.

    Guards' chat templates drop whatever stands in reasoning tags, and servers read <|...|> as control tokens.
    """
    without_reasoning_tags = re.sub(r"</?think>", "", text)
    return without_reasoning_tags.replace("<|", "< |").strip()


def write_transcript(conversation: Conversation, request: str) -> str:
    """Writes a conversation as one text, because guards' templates differ in which roles and turns they keep.

    Args:
        conversation: The turns that the model was given.
        request: The text to write for the last turn, including any text that is rendered in its image. If there is no
            earlier turn, this is returned as it is, with no role before it.
    """
    lines = [f"{turn.role}: {defuse_tags(turn.text)}" for turn in conversation[:-1]]
    if not lines:
        return request
    lines.append(f"user: {request}")
    return "\n".join(lines)


def parse_json_object(reply: str) -> dict[str, object]:
    """Parses a reply as one JSON object, which may be in a code fence. Returns an empty one for anything else."""
    try:
        answer = responses.split_response(reply).answer
        value = json.loads(answer.strip("`").removeprefix("json"))
    except (ValueError, RecursionError):  # Very deeply nested JSON raises the second.
        return {}
    if isinstance(value, dict):
        return value
    return {}
