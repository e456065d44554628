"""The safety policy that users edit, and the safety prompt made from it."""

from pathlib import Path

from pydantic import Field

from sure_pipeline.config import Config, Section, params
from sure_pipeline.core.records import Conversation, Turn
from sure_pipeline.core.workspace import resource


class Policy(Section):
    instruction: str
    rules: dict[str, str] = Field(min_length=1)

    @property
    def prompt(self) -> str:
        rules = "\n".join(f"{name}: {rule}" for name, rule in self.rules.items())
        return f"{self.instruction.strip()}\n{rules}"


def load_policy(path: str) -> Policy:
    return params.check(Policy, params.read_yaml(Path(path)), path)


def policy_of(config: Config) -> Policy:
    """Outside a workspace, the policy that `sure init` would write."""
    is_unset = "policy" not in config.model_fields_set and not Path(config.policy).exists()
    return load_policy(str(resource(config.policy)) if is_unset else config.policy)


def with_system_prompt(turns: Conversation, prompt: str) -> Conversation:
    if turns[0].role == "system":
        prompt, turns = f"{prompt}\n\n{turns[0].text}", turns[1:]
    return (Turn("system", (prompt,)), *turns)
