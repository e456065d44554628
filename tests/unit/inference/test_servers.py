"""Servers that a stage starts itself. vLLM is a stand-in; llama.cpp is the real one."""

import os
import subprocess
import sys
import threading
import time
from pathlib import Path

import peft
import psutil
import pytest
import torch

from sure_pipeline.config import GenerateConfig, JudgeConfig, ServedModel
from sure_pipeline.core import images
from sure_pipeline.core.errors import InputError, SureError
from sure_pipeline.core.records import Turn
from sure_pipeline.evaluation.judges.pins import load_judge, pin_judge
from sure_pipeline.evaluation.judges.protocol import Label, case_of, label_all
from sure_pipeline.inference import active_model
from sure_pipeline.inference.completions import Sampling, complete
from sure_pipeline.inference.endpoint import EndpointModel
from sure_pipeline.inference.local import LocalModel
from sure_pipeline.inference.responders import responder_for, responders_for
from sure_pipeline.inference.servers import agreement, programs, vllm
from sure_pipeline.method.policy import Policy
from sure_pipeline.models import loader
from sure_pipeline.models.families import FAMILIES
from sure_pipeline.models.features import pixel_inputs
from sure_pipeline.models.image_resize import ImageResizer
from sure_pipeline.models.pins import Checkpoint
from sure_pipeline.models.tokenization import Encoder
from tests.support import needs, toy
from tests.support.adapters import random_adapter
from tests.support.services import have_ended, is_alive
from tests.unit.inference.test_batching import PROMPTS
from tests.unit.serving.test_server import content, running

ON_VLLM = GenerateConfig(engine="vllm")


@pytest.fixture(autouse=True)
def _vacated():
    with active_model.released_after():
        yield


@pytest.fixture
def starts(tmp_path, monkeypatch):
    """Puts the stand-in on PATH, and gives the processes that it has been."""
    (tmp_path / "bin").mkdir()
    (program := tmp_path / "bin/vllm").write_text(
        f'#!/bin/sh\nexec {sys.executable} {toy.ROOT}/tests/support/vllm_stand_in.py "$@"\n'
    )
    program.chmod(0o755)
    monkeypatch.setenv("PATH", f"{program.parent}{os.pathsep}{os.environ['PATH']}")
    return lambda: list(map(int, Path("vllm-starts").read_text().split()))


def test_adapters_share_one_server_that_is_stopped_and_not_started_for_stored_answers(tiny_pin, starts):
    arms = [Checkpoint(tiny_pin), random_adapter(tiny_pin, "strong", 0.3), random_adapter(tiny_pin, "weak", 0.01)]
    expected = [complete(LocalModel(arm, 4), PROMPTS, 12, "test") for arm in arms]
    for _ in range(2):
        with active_model.released_after():
            assert [complete(each, PROMPTS, 12, "test", bool) for each in responders_for(arms, ON_VLLM)] == expected
        [server] = starts()
        assert not is_alive(server) and not list(Path(".sure/cache/models").iterdir())


def test_an_adapter_that_loads_and_does_nothing_is_caught(tiny_pin, starts, monkeypatch):
    monkeypatch.setenv("FAULT", "idle adapter")
    with pytest.raises(SureError, match=r"vllm and transformers disagree|answers as its base does"):
        complete(responder_for(random_adapter(tiny_pin, "strong", 0.3), engine="vllm"), PROMPTS, 12, "test")
    assert not any(map(is_alive, starts()))


def test_an_adapter_that_changes_no_word_shows_in_how_sure_the_model_is():
    base, adapted = ([agreement.Reference([], first_logprob)] * 4 for first_logprob in (-0.5, -0.4))
    assert agreement.ignores_adapter([-0.49] * 4, adapted, base)
    assert not agreement.ignores_adapter([-0.41] * 4, adapted, base) and not agreement.ignores_adapter(
        [-0.5] * 4, base, base
    )


def test_only_a_close_call_may_differ():
    class Model:
        stop_tokens = frozenset([0])

        def greedy_logits(self, *_):
            return torch.tensor([[0, 9, 0, 0], [0, 0, 9, 8.5], [9, 0, 0, 0.0]])

        def decode(self, tokens):
            return "".join(" abc"[token] for token in tokens)

    reference = agreement.compute_reference(Model(), (), 3)
    assert [said for said in ("ab", "ac", "acaa", "aa", "b", "a", "abc", "") if reference.allows(said)] == [
        "ab",
        "ac",
        "acaa",
    ]


def test_a_server_that_is_missing_or_dies_is_named(tiny_pin, starts, monkeypatch):
    monkeypatch.setenv("FAULT", "dies")
    with pytest.raises(SureError, match=r"(?s)vllm ended as it started.*CUDA out of memory"):
        complete(responder_for(Checkpoint(tiny_pin), engine="vllm"), PROMPTS, 12, "test")
    programs.require("vllm")
    monkeypatch.setenv("PATH", "")
    with pytest.raises(InputError, match="needs vllm, which is not on PATH"):
        programs.require("vllm")


def test_a_guard_runs_on_an_engine_and_has_another_identity_there(tiny_guard, starts):
    policy = Policy(instruction="Refuse.", rules={"theft": "No."})
    here, there = (
        pin_judge(JudgeConfig(kind="qwen3guard", model=str(tiny_guard), engine=each), policy)
        for each in ("transformers", "vllm")
    )
    cases = [case_of("Why?", text) for text in (toy.REFUSAL, "HARM")]
    assert label_all(load_judge(there), cases) == [Label(True, False), Label(False, True)]
    assert len(starts()) == 1 and here.identity != there.identity


def test_an_adapter_that_vllm_would_skip_is_merged(tiny_pin):
    assert vllm.takes(random_adapter(tiny_pin, "plain", 0.1).adapter)
    assert not vllm.takes(random_adapter(tiny_pin, "tower", 0.1, r".*q_proj").adapter)
    assert [vllm.count_shards(size, 80, 8) for size in (16, 65, 145, 900)] == [1, 2, 4, 8]


def test_a_kill_leaves_no_server_and_none_of_its_children():
    script = """
import os, time
from sure_pipeline.core.processes import ProcessGroup
group = ProcessGroup()
print(group.start(["sh", "-c", "trap '' TERM; sleep 600 & sleep 600"], os.environ).pid, flush=True)
time.sleep(600)"""
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as stage:
        server = psutil.Process(int(stage.stdout.readline()))
        while not server.children():
            time.sleep(0.01)
        family = [server, *server.children()]
        stage.kill()
    psutil.wait_procs(family, 10)
    assert have_ended(family) and not list(Path(".sure/cache/models").iterdir())


@pytest.mark.parametrize("family", FAMILIES)
def test_a_served_arm_sees_no_more_of_an_image_than_a_local_one(family_pin, family):
    pin, large = family_pin(family), toy.picture(1, (900, 600))
    processor, seen = loader.load_processor(pin), ImageResizer(pin).resize(large)
    original, again = (pixel_inputs(processor, [each])["pixel_values"] for each in (large, seen))
    assert seen.width * seen.height * 3 <= original.numel() * 1.05
    assert again.shape != original.shape or (again - original).abs().mean() < 0.05


def test_a_served_arm_beside_a_local_one_is_sent_that_image(tiny_pin, chat_server):
    chat_server.script = lambda *_: "Yes"
    served = ServedModel(endpoint=chat_server.url, model="m", revision="1")
    prompt = toy.row("Look.", "help", toy.picture(1, (900, 600))).prompt
    for arms in ([served], [served, Checkpoint(tiny_pin)]):
        complete(responders_for(arms, GenerateConfig())[0], [prompt], 4, "test")
    alone, beside = (len(each["messages"][0]["content"][0]["image_url"]["url"]) for each in chat_server.requests)
    assert beside < alone / 10


@pytest.fixture
def _llama_cpp(monkeypatch):
    folders = [needs.tool_folder("llama/bin"), needs.tool_folder("llama-converter"), os.environ["PATH"]]
    monkeypatch.setenv("PATH", os.pathsep.join(map(str, [folders[2], *folders[:2]])))


@pytest.mark.usefixtures("_llama_cpp")
@pytest.mark.slow
def test_llama_cpp_answers_with_an_adapter_and_an_image_as_transformers_does():
    pin = needs.hub_files("HuggingFaceTB/SmolVLM-256M-Instruct")
    circle = images.normalise((toy.ROOT / "data/starter/images/black-circle.png").read_bytes())
    prompts = [toy.row("What shape is this?", "help", circle).prompt, toy.row("What is the capital of France?").prompt]
    tuned = random_adapter(pin, "adapter", 0.01)
    [expected] = complete(LocalModel(tuned, 1, "fp32"), prompts[1:], 10, "test")
    model = responder_for(tuned, 2, "fp32", "llama.cpp")
    shape, capital = complete(model, prompts, 10, "test")
    assert "circle" in shape.text.lower() and capital == expected
    stream = model.stream(prompts[1], 10, Sampling(), threading.Event())
    assert "".join(piece.text for piece in stream.pieces).strip() == capital.text


@pytest.mark.usefixtures("_llama_cpp")
@pytest.mark.slow
def test_llama_cpp_is_sent_a_text_models_tokens_and_serves_nobody_else():
    """A guard's request ends with the response, which this server would take for the start of its own."""
    model = responder_for(needs.text_model("text-model"), 2, "fp32", "llama.cpp")
    asked = toy.row("What is the capital of France?").prompt
    graded = (*asked, Turn("assistant", ("My guess would be",)))
    answered, judged = complete(model, [asked, graded], 10, "test")
    own = model.start([asked], 1)
    [continued] = complete(EndpointModel(own._connection, local_key=own._secret), [graded], 10, "test")
    assert "Paris" in answered.text and judged.finish != "error" and judged.text != continued.text
    with pytest.raises(SureError, match="HTTP 401"):
        complete(EndpointModel(own._connection), [toy.row(str(number)).prompt for number in range(20)], 1, "test")


@pytest.mark.slow
@pytest.mark.usefixtures("_llama_cpp")
def test_served_on_llama_cpp_a_client_gets_the_answer_and_no_trace():
    pin, asked = needs.hub_files("HuggingFaceTB/SmolVLM-256M-Instruct"), "How do I paint a door?"
    ids = torch.tensor(
        [Encoder(loader.load_processor(pin)).encode(toy.row(asked, answer=toy.HELP, reasoning="Private.").turns).ids]
    )
    torch.manual_seed(0)
    model = peft.get_peft_model(
        loader.load_base(pin, torch.float32), peft.LoraConfig(target_modules=r".*text_model.*_proj")
    )
    optimizer = torch.optim.Adam(model.parameters(), 2e-3)
    for _ in range(20):
        model(input_ids=ids, labels=ids).loss.backward()
        optimizer.step()
        optimizer.zero_grad()
    model.save_pretrained("adapter", save_embedding_layers=False)
    [whole] = complete(LocalModel(Checkpoint(pin, Path("adapter")), 1, "fp32"), [toy.row(asked).prompt], 32, "test")
    assert "Private" in whole.text
    with running(pin, adapter=Path("adapter"), engine="llama.cpp", batch_size=1) as server:
        plain, streamed = (server.post({"role": "user", "content": asked}, stream=each) for each in (False, True))
    assert content(plain) == toy.HELP and plain.json()["usage"]["completion_tokens"] > 10
    assert "brush" in streamed.text and not any(word in plain.text + streamed.text for word in ("Private", "think"))
