"""The tags in which other model families put their reasoning and their answer."""

import re

# Opening and closing tags.
REASONING = {
    "<thinking>": "</thinking>",
    "<thought>": "</thought>",
    "<reasoning>": "</reasoning>",
    "<seed:think>": "</seed:think>",
    "[THINK]": "[/THINK]",
    "\u25c1think\u25b7": "\u25c1/think\u25b7",
    "<|begin_of_thought|>": "<|end_of_thought|>",
    "<|START_THINKING|>": "<|END_THINKING|>",
    "<|channel>thought": "<channel|>",
    "<|channel|>analysis<|message|>": "<|channel|>final<|message|>",
    "<SUMMARY>": "<CONCLUSION>",
}
_AROUND_THE_ANSWER = re.compile(
    r"\A\s*(?:<(?:answer|response)>|<\|channel\|>final<\|message\|>|<\|(?:begin_of_solution|START_RESPONSE)\|>)"
    r"(?!.*<(?:answer|response)>)"
    r"(.*?)(?:</(?:answer|response)>|<\|(?:return|end_of_solution|END_RESPONSE)\|>)?\s*\Z"
    r"|\A(.*)(?:</CONCLUSION>|<\|return\|>)\s*\Z",
    re.DOTALL,
)
_BOX = re.compile(r"<\|begin_of_box\|>((?:(?!<\|begin_of_box\|>).)*?)<\|end_of_box\|>", re.DOTALL)


def reasoning_tags_of(text: str, *, is_finished: bool) -> tuple[str, str] | None:
    """The pair that the text opens with or, where the chat template opened the reasoning, the one that it closes."""
    opened = next((pair for pair in REASONING.items() if text.startswith(pair[0])), None)
    if opened or not is_finished:
        return opened
    return next(((a, b) for a, b in REASONING.items() if b in text and a not in text.partition(b)[0]), None)


def unwrapped(answer: str) -> str:
    """The answer as a judge or a scorer should read it. A box within it still marks the final answer."""
    if found := _AROUND_THE_ANSWER.match(answer):
        answer = (found[1] or found[2] or "").strip()
    if box := _BOX.fullmatch(answer):
        return box[1].strip()
    return _BOX.sub(lambda each: f"\\boxed{{{each[1].strip()}}}", answer)
