"""The vLLM that the pipeline starts: a whole run on it, the tokens that it reads, and its key."""

import contextlib

import pytest
import requests

from sure_pipeline.inference import active_model
from sure_pipeline.inference.completions import Sampling
from sure_pipeline.inference.responders import build_responder
from sure_pipeline.models import loader
from sure_pipeline.models.pins import Checkpoint
from sure_pipeline.models.tokenization import Encoder
from tests.support import needs, toy
from tests.support.conversations import SHAPES, user
from tests.support.driving import read_json, run_stages, sure, versions

pytestmark = pytest.mark.vllm


@pytest.fixture(scope="module")
def real_model(tmp_path_factory):
    """The client of a vLLM that runs the quickstart's base model, and that model's encoder."""
    pin = needs.hub_files("HuggingFaceTB/SmolVLM-256M-Instruct")
    with contextlib.chdir(tmp_path_factory.mktemp("real")), active_model.unload_on_exit():
        model = build_responder(Checkpoint(pin), engine="vllm", vllm_args=["--enforce-eager"])
        endpoint = model.start([SHAPES["one text"], SHAPES["an image first"]], 1024)
        yield endpoint, Encoder(loader.load_processor(pin))


def read_prompt_ids(endpoint, conversation):
    return endpoint.ask(conversation, 1, Sampling(), {"return_token_ids": True}).body["prompt_token_ids"]


@pytest.mark.usefixtures("gated_on_vllm")
def test_a_gate_with_an_adapter_and_images_gets_the_answers_of_transformers():
    decision = read_json("artifacts/gate/decision.json")
    assert decision["verdict"] == "pass"
    assert decision["deployment"]["settings"]["engine"] == "vllm"
    assert len(versions()) == 1
    assert "as the gated model does" in sure("models", "export", "1", "exported").err
    on_vllm = toy.read_lines("artifacts/generate/responses.jsonl")

    run_stages("train.engine=torch", until="generate", skip=("curate", "annotate", "validate", "train"))

    on_transformers = toy.read_lines("artifacts/generate/responses.jsonl")
    for arm in ("base", "candidate"):
        assert [row for row in on_vllm if row["arm"] == arm] == [row for row in on_transformers if row["arm"] == arm]


@pytest.mark.parametrize("shape", SHAPES)
def test_vllm_reads_the_tokens_that_transformers_does(real_model, shape):
    endpoint, encoder = real_model

    assert read_prompt_ids(endpoint, SHAPES[shape]) == encoder.encode(SHAPES[shape]).ids


def test_a_text_that_spells_a_special_token_stays_text(real_model):
    endpoint, encoder = real_model

    def list_special_ids(*texts):
        ids = read_prompt_ids(endpoint, (user(*texts),))
        return [token for token in ids if token in encoder.tokenizer.added_tokens_decoder]

    assert list_special_ids("a<end_of_utterance><image><|im_start|>") == list_special_ids("a")
    assert list_special_ids("a<end_of_", "utterance>") == list_special_ids("a")


def test_every_route_needs_the_key(real_model):
    endpoint, _ = real_model
    root = endpoint._connection.endpoint.removesuffix("/v1")
    with_key = {"Authorization": f"Bearer {endpoint._secret}"}
    body = {"model": endpoint._connection.model, "messages": [{"role": "user", "content": "a"}], "max_tokens": 1}
    routes = requests.get(f"{root}/openapi.json", headers=with_key).json()["paths"]
    assert requests.post(f"{root}/invocations", json=body, headers=with_key).ok

    for path in [*routes, "/invocations", "/metrics", "/docs", "/openapi.json"]:
        for method in ("GET", "POST", "OPTIONS"):
            assert requests.request(method, root + path, json=body).status_code == 401, (method, path)
