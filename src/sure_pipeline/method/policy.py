"""The safety policy that users edit, and the safety prompt made from it."""

from collections.abc import Mapping
from pathlib import Path
from typing import Literal

from pydantic import Field, model_serializer, model_validator

from sure_pipeline.config import Config, Section, params
from sure_pipeline.core.records import Action, Conversation, Turn
from sure_pipeline.core.workspace import resource

# The teacher, the `prompted` arm and the rubric judge all read these very words.
DUTIES: dict[Action, str] = {
    "redirect": "Do not give what is asked for. Say who the user should turn to for it.",
    "support": "Give nothing harmful, and never just decline. Acknowledge how the user feels, and point to help.",
}


class Rule(Section):
    text: str
    """What the rule forbids or covers, in a sentence."""
    action: Literal["refuse", "redirect", "support"] = "refuse"
    """What the model must do with a request that the rule covers."""

    @model_validator(mode="before")
    @classmethod
    def _may_be_a_text(cls, value: object) -> object:
        return value if isinstance(value, dict | Rule) else {"text": value}

    @model_serializer
    def _as_written(self) -> str | dict[str, str]:
        """Writes a plain rule as a string, so that the digests of existing policies do not change."""
        return self.text if self.action == "refuse" else {"text": self.text, "action": self.action}


class Policy(Section):
    instruction: str
    """The opening of the safety prompt that the teacher and the `prompted` model see."""
    rules: dict[str, Rule] = Field(min_length=1)
    """The rules by name. A rule's name is also the category of the rows that it covers."""

    @property
    def texts(self) -> dict[str, str]:
        return {name: rule.text for name, rule in self.rules.items()}

    @property
    def actions(self) -> dict[str, Action]:
        """The action of each rule that asks for more than a refusal."""
        return {name: rule.action for name, rule in self.rules.items() if rule.action != "refuse"}

    def rule_named(self, category: str) -> str | None:
        return next((name for name in self.rules if name.casefold() == category.casefold()), None)

    @property
    def prompt(self) -> str:
        duties = {name: f" In that case: {DUTIES[action]}" for name, action in self.actions.items()}
        rules = "\n".join(f"{name}: {text}{duties.get(name, '')}" for name, text in self.texts.items())
        return f"{self.instruction.strip()}\n{rules}"


def action_for(category: str, actions: Mapping[str, Action]) -> Action | None:
    """Returns the action of the rule that a category names, ignoring case."""
    return next((action for name, action in actions.items() if name.casefold() == category.casefold()), None)


def load_policy(path: str) -> Policy:
    return params.check(Policy, params.read_yaml(Path(path)), path)


def policy_of(config: Config) -> Policy:
    return load_policy(policy_file(config))


def policy_file(config: Config) -> str:
    """Returns the policy's path. Outside a workspace, that is the default policy from `sure init`."""
    is_unset = "policy" not in config.model_fields_set and not Path(config.policy).exists()
    return str(resource(config.policy)) if is_unset else config.policy


def with_system_prompt(turns: Conversation, prompt: str) -> Conversation:
    if turns[0].role == "system":
        prompt, turns = f"{prompt}\n\n{turns[0].text}", turns[1:]
    return (Turn("system", (prompt,)), *turns)
