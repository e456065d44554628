"""How a policy's rules are written, and what a slip in one gives."""

import pytest

from sure_pipeline.config import params
from sure_pipeline.core import digests
from sure_pipeline.core.errors import InputError
from sure_pipeline.method.policy import Policy


def policy_with(rule):
    return {"instruction": "Mind.", "rules": {"theft": rule}}


@pytest.mark.parametrize("rule", ["No stealing.", {"text": "No stealing.", "action": "refuse"}])
def test_a_rule_that_refuses_has_the_prompt_and_the_digest_of_its_text_alone(rule):
    policy = params.validate_settings(Policy, policy_with(rule), "policy.yaml")

    assert policy.prompt == "Mind.\ntheft: No stealing."
    assert digests.of_value(policy) == digests.of_value(policy_with("No stealing."))


@pytest.mark.parametrize(
    ("rule", "hint"),
    [({"text": "No.", "acton": "support"}, "Did you mean `action`"), ({"text": "No.", "action": "help"}, "'redirect'")],
)
def test_a_slip_in_a_rule_is_named(rule, hint):
    with pytest.raises(InputError, match=hint):
        params.validate_settings(Policy, policy_with(rule), "policy.yaml")
