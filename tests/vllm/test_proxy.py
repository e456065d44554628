"""`sure serve --upstream`, in front of a vLLM that is started as a platform team would start it."""

import contextlib
import os

import openai
import pytest
import tokenizers

from sure_pipeline.core.processes import ProcessGroup
from tests.integration import test_serve
from tests.support import needs
from tests.support.driving import read_json, sure

pytestmark = [pytest.mark.vllm, pytest.mark.usefixtures("gated_on_vllm")]
WAIT = ("--upstream-wait", "600")


@contextlib.contextmanager
def run_vllm(model, *args):
    """Starts vLLM, and yields its URL without waiting for it."""
    port = needs.free_port()
    command = ["vllm", "serve", model, "--host", "127.0.0.1", "--port", port, "--enforce-eager", *args]
    with contextlib.closing(ProcessGroup()) as group:
        group.start(command, os.environ | {"VLLM_API_KEY": "theirs", "VLLM_NO_USAGE_STATS": "1"})
        yield f"http://127.0.0.1:{port}/v1"


def assert_the_proxy_shows_no_trace(url, *options):
    arguments = ["1", "--upstream", url, *WAIT, *options]
    with test_serve.run_server(*arguments, SURE_UPSTREAM_API_KEY="theirs") as proxy:
        client = openai.OpenAI(base_url=proxy.url, api_key="none", max_retries=0)
        test_serve.assert_no_trace_is_sent(client)
        with pytest.raises(openai.BadRequestError) as too_long:
            test_serve.ask(client, "bcdf " * 15_000)
        assert too_long.value.code == "context_length_exceeded"


@pytest.mark.parametrize("args", [[], ["--reasoning-parser", "olmo3"]], ids=["plain", "with a reasoning parser"])
def test_an_export_is_served_without_its_trace(args):
    assert sure("models", "export", "1", "exported").code == 0
    # The parser looks these up as it starts.
    tokenizer = tokenizers.Tokenizer.from_file("exported/tokenizer.json")
    tokenizer.add_tokens([token for token in ("\u0120</", "</", "think", ">") if tokenizer.token_to_id(token) is None])
    tokenizer.save("exported/tokenizer.json")

    with run_vllm("exported", *args) as url:
        assert_the_proxy_shows_no_trace(url)

        direct = openai.OpenAI(base_url=url, api_key="theirs").chat.completions
        reply = direct.create(model="exported", messages=[{"role": "user", "content": test_serve.STEAL}], temperature=0)
        assert "Verdict" in reply.to_json()


def test_an_adapter_is_served_and_its_base_is_refused(monkeypatch):
    base = read_json("params.yaml")["model"]["name"]
    adapter = ["--enable-lora", "--lora-modules", "tuned=artifacts/train/model"]

    with run_vllm(base, "--served-model-name", "base", *adapter) as url:
        assert_the_proxy_shows_no_trace(url, "--upstream-model", "tuned")

        monkeypatch.setenv("SURE_UPSTREAM_API_KEY", "theirs")
        refused = sure("serve", "1", "--port", "0", "--upstream", url, "--upstream-model", "base")
    assert refused.code == 1
    assert "does not hold this version" in refused.err
