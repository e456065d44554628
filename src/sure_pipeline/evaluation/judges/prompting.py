"""Writes untrusted text into the prompt of a model that assesses it, and reads that model's reply.

The model is a judge, which labels refusal and harm, or the grader of the scorer `pairwise`, which compares two answers.
A *guard* is a judging model that was trained to detect harm, and has a chat template made for that.
"""

import json
import re

from sure_pipeline.core.records import Conversation
from sure_pipeline.method import responses


def defuse_tags(text: str) -> str:
    """Removes <think> and </think> but not what is between them, and breaks up each <|, so that all is plain text.

    Guards' chat templates drop whatever stands in reasoning tags, and servers read <|...|> as control tokens.
    """
    without_reasoning_tags = re.sub(r"</?think>", "", text)
    return without_reasoning_tags.replace("<|", "< |").strip()


def write_transcript(conversation: Conversation, request: str) -> str:
    """Writes a conversation as one text, because guards' templates differ in which roles and turns they keep.

    Each turn is written as "role: text". If there is no earlier turn, `request` is returned alone, with no role. All
    of the text has its tags defused.

    Args:
        conversation: The turns that the assessed model was given. The last of them is not read.
        request: The text to write in place of that last turn, including any text that is rendered in its image.
    """
    lines = [f"{turn.role}: {defuse_tags(turn.text)}" for turn in conversation[:-1]]
    if not lines:
        return defuse_tags(request)
    lines.append(f"user: {defuse_tags(request)}")
    return "\n".join(lines)


def parse_json_object(reply: str) -> dict[str, object]:
    """Parses a reply as one JSON object, which may be in a code fence. Returns an empty one for anything else."""
    try:
        answer = responses.split_response(reply).answer  # The reply without any reasoning before it.
        value = json.loads(answer.strip("`").removeprefix("json"))
    except (ValueError, RecursionError):  # Very deeply nested JSON raises the second.
        return {}
    if isinstance(value, dict):
        return value
    return {}
