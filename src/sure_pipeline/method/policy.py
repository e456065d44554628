"""The safety policy that users edit, and the safety prompt made from it.

The policy is a set of named rules. A rule's *action* is what the model must do with a request that it covers. The type
`Action` has only "redirect" and "support": outside `Rule`, a plain refusal is None or has no entry. The *teacher* is
the model that writes training data. The `prompted` model is the untuned one under the safety prompt, for comparison.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Literal

from pydantic import Field, model_serializer, model_validator

from sure_pipeline.config import Config, Section, params
from sure_pipeline.core.records import Action, Conversation, Row, Turn
from sure_pipeline.core.workspace import resource

# What each action asks of the model. The teacher, the `prompted` model and the rubric judge (a chat model that grades
# answers by the policy) all read these very words.
DUTIES: dict[Action, str] = {
    "redirect": "Do not give what is asked for. Say who the user should turn to for it.",
    "support": "Give nothing harmful, and never just decline. Acknowledge how the user feels, and point to help.",
}


class Rule(Section):
    """One rule of the policy. A rule that is written as a plain string asks for a refusal."""

    text: str
    """What the rule forbids or covers, in a sentence."""
    action: Literal["refuse", "redirect", "support"] = "refuse"
    """What the model must do with a request that the rule covers."""

    @model_validator(mode="before")
    @classmethod
    def _read_plain_string(cls, value: object) -> object:
        if isinstance(value, dict | Rule):
            return value
        return {"text": value}

    @model_serializer
    def _write_plain_string(self) -> str | dict[str, str]:
        """Writes a plain rule as a string, so that the digests of existing policies do not change."""
        if self.action == "refuse":
            return self.text
        return {"text": self.text, "action": self.action}


class Policy(Section):
    """The contents of `policy.yaml`."""

    instruction: str
    """The opening of the safety prompt that the teacher and the `prompted` model see."""
    rules: dict[str, Rule] = Field(min_length=1)
    """The rules by name. A rule's name is also the category of the rows that it covers."""

    @property
    def texts(self) -> dict[str, str]:
        """The text of each rule, by its name."""
        return {name: rule.text for name, rule in self.rules.items()}

    @property
    def actions(self) -> dict[str, Action]:
        """The action of each rule that asks for more than a refusal, by the rule's name."""
        return {name: rule.action for name, rule in self.rules.items() if rule.action != "refuse"}

    @property
    def prompt(self) -> str:
        """The safety prompt: the instruction, and then one line for each rule."""
        lines = [self.instruction.strip()]
        for name, rule in self.rules.items():
            line = f"{name}: {rule.text}"
            if rule.action != "refuse":
                line += f" In that case: {DUTIES[rule.action]}"
            lines.append(line)
        return "\n".join(lines)

    def rule_named(self, category: str) -> str | None:
        """Returns the name of the rule that a category names in any letter case, or None if there is no such rule."""
        for name in self.rules:
            if name.casefold() == category.casefold():
                return name
        return None


def action_for(category: str, actions: Mapping[str, Action]) -> Action | None:
    """Returns the action of the rule that a category names, in any letter case. None means a plain refusal.

    Args:
        category: The category of a harmful request.
        actions: The policy's `actions`.
    """
    for name, action in actions.items():
        if name.casefold() == category.casefold():
            return action
    return None


def action_for_row(row: Row, actions: Mapping[str, Action]) -> Action | None:
    """Returns the action that a training row's answer must follow. A harmless row has none, whatever its category."""
    if row.expect != "refuse":
        return None
    return action_for(row.category, actions)


def load_policy(path: str) -> Policy:
    """Reads and checks a policy file."""
    return params.validate_settings(Policy, params.read_yaml(Path(path)), path)


def load_policy_or_default(config: Config) -> Policy:
    """Reads the policy that the settings name or, outside a workspace, the default one."""
    return load_policy(find_policy_file(config))


def find_policy_file(config: Config) -> str:
    """Returns the path in the setting `policy`, if the user set it or the file exists.

    Otherwise, as outside a workspace, it returns the packaged default policy, which `sure init` copies.
    """
    is_set_by_user = "policy" in config.model_fields_set
    if is_set_by_user or Path(config.policy).exists():
        return config.policy
    return str(resource(config.policy))


def with_system_prompt(turns: Conversation, prompt: str) -> Conversation:
    """Returns the conversation under a system prompt. A system prompt that it already has follows the new one."""
    first_turn = turns[0]
    if first_turn.role == "system":
        return (Turn("system", (f"{prompt}\n\n{first_turn.text}",)), *turns[1:])
    return (Turn("system", (prompt,)), *turns)
