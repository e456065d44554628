"""A user's text arrives at a step as it was sent, or the step says that it may not have."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sure_pipeline.kubeflow.pod import texts
from tests.support.driving import read_json
from tests.support.local_cluster import expand
from tests.unit.kubeflow.stepping import run_resolve

PIECES = ["$", "$$", "$(KFP_POD_NAME)", "{", "{{workflow.name}}", "%", "%24", "encoded:", "é", "\n", "a"]


@given(st.lists(st.sampled_from(PIECES) | st.text()).map("".join))
def test_any_text_survives_the_commands_of_several_pods(text):
    sent = texts.encode(text)

    assert "$" not in sent
    assert "{{" not in sent
    assert texts.decode("overrides", expand(expand(sent))) == text


def test_an_ordinary_text_is_sent_as_it_is():
    assert texts.encode("data.sources.0={name: a, path: 100%.csv}") == "data.sources.0={name: a, path: 100%.csv}"


def test_a_dollar_sign_that_was_not_encoded_stops_the_run(pod, capsys):
    override = "generate.system_prompt=Price $$5"

    with pytest.raises(SystemExit, match="2"):
        run_resolve(expand(override))

    assert "Kubernetes may have changed such a text" in capsys.readouterr().err
    run_resolve(expand(texts.encode(override)))
    assert read_json("run/plans/generate.json")["generate"]["system_prompt"] == "Price $$5"
