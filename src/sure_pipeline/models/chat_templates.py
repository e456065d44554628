"""Builds a system prompt into a chat template, and takes it out again. This module imports no transformers.

An exported model has its system prompt in its template, so that plain transformers applies it. This package adds a
system prompt to the conversation instead, so it runs every model with any built-in one taken out.

Exports are verified by writing their template again. So no change here may change what is written.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import NoReturn

import jinja2
from jinja2.sandbox import ImmutableSandboxedEnvironment

from sure_pipeline.models.control_tokens import escape_token

# These two enclose the prompt. They place it as `method.policy.with_system_prompt` does.
_BEFORE_PROMPT = """\
{#- The system prompt under which this model passed its release gate. -#}
{%- set gated_prompt = \""""
_AFTER_PROMPT = """\" -%}
{%- if messages[0]['role'] == 'system' -%}
    {%- if messages[0]['content'] is string -%}
        {%- set given_texts = [messages[0]['content']] -%}
    {%- else -%}
        {%- set given_texts = messages[0]['content'] | selectattr('text', 'defined') | map(attribute='text') -%}
    {%- endif -%}
    {%- set gated_prompt = gated_prompt + '\\n\\n' + given_texts | map('trim') | join(' ') -%}
    {%- set messages = messages[1:] -%}
{%- endif -%}
{%- set messages = [{'role': 'system', 'content': [{'type': 'text', 'text': gated_prompt}]}] + messages -%}
{#- The model's own template follows. #}
"""
_BUILT_IN_PROMPT = re.compile(re.escape(_BEFORE_PROMPT) + '[^"]*' + re.escape(_AFTER_PROMPT))
# A tag of transformers' own, which only marks the assistant's text.
_GENERATION_TAG = re.compile(r"(\{%-?\s*(?:end)?)generation(\s*-?%\})")
# Characters from Unicode's private area, which no chat template writes.
_MARKER = "\ue002\ue003"


def add_system_prompt(template: str, prompt: str, control_tokens: Iterable[str]) -> str:
    """Returns a template that puts every conversation under a system prompt.

    Args:
        template: A chat template with no prompt built in.
        prompt: Any text.
        control_tokens: The tokens that steer the model. Where the prompt spells one, a zero-width space keeps it text.
    """
    for token in sorted(control_tokens):
        prompt = escape_token(prompt, token)
    literal = prompt.encode("unicode_escape").decode().replace('"', "\\x22")
    return _BEFORE_PROMPT + literal + _AFTER_PROMPT + template


def remove_system_prompt(template: str) -> str:
    """Returns a template as it was before `add_system_prompt`. Any other is returned as it is."""
    built_in = _BUILT_IN_PROMPT.match(template)
    if built_in:
        return template[built_in.end() :]
    return template


def render_after_answer(template: str, named_tokens: Mapping[str, str]) -> str:
    """Returns the text that a template writes after an assistant's last answer.

    Args:
        template: The chat template.
        named_tokens: The tokens that it may refer to, such as `eos_token`.
    """
    rendered = render(template, named_tokens, [("user", _MARKER), ("assistant", _MARKER)])
    return rendered.rpartition(_MARKER)[2]


def render(template: str, named_tokens: Mapping[str, str], turns: Sequence[tuple[str, str]]) -> str:
    """Renders a conversation of texts as transformers would. After a user's turn, that includes the answer's opening.

    Args:
        template: The chat template.
        named_tokens: The tokens that it may refer to, such as `eos_token`.
        turns: The role and the text of each turn.
    """

    def raise_exception(message: str) -> NoReturn:
        raise jinja2.TemplateError(message)

    environment = ImmutableSandboxedEnvironment(
        trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
    )
    last_role, _ = turns[-1]
    return environment.from_string(_GENERATION_TAG.sub(r"\1with\2", template)).render(
        messages=[{"role": role, "content": [{"type": "text", "text": text}]} for role, text in turns],
        add_generation_prompt=last_role == "user",
        tools=None,
        documents=None,
        raise_exception=raise_exception,
        strftime_now=lambda _: "",
        **named_tokens,
    )
