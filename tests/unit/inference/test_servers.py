"""Servers that a stage starts itself. vLLM is a stand-in; llama.cpp is the real one."""

import asyncio
import os
import subprocess
import sys
import threading
from pathlib import Path
from unittest import mock

import peft
import psutil
import pytest
import torch

from sure_pipeline.config import AnnotateConfig, GenerateConfig, JudgeConfig, ServedModel
from sure_pipeline.core import images, workspace
from sure_pipeline.core.errors import InputError, SureError
from sure_pipeline.core.records import Turn
from sure_pipeline.data.annotation.teacher_model import load_teacher_model
from sure_pipeline.evaluation.judges.pins import load_judge, pin_judge
from sure_pipeline.evaluation.judges.protocol import Label, label_all, make_case
from sure_pipeline.inference import active_model
from sure_pipeline.inference.completions import Completion, Piece, Sampling, complete
from sure_pipeline.inference.endpoint import EndpointModel
from sure_pipeline.inference.local import LocalModel
from sure_pipeline.inference.responders import build_arm_responders, build_responder
from sure_pipeline.inference.servers import agreement, programs, vllm
from sure_pipeline.inference.servers.vllm_key_check import RequireKey
from sure_pipeline.inference.token_budget import TokenBudget
from sure_pipeline.method.policy import Policy
from sure_pipeline.models import loader
from sure_pipeline.models.families import FAMILIES
from sure_pipeline.models.features import preprocess_images
from sure_pipeline.models.image_resize import ImageResizer
from sure_pipeline.models.pins import Checkpoint
from sure_pipeline.models.tokenization import Encoder
from sure_pipeline.serving.running_model import RunningModel, SamplingCaps
from tests.support import needs, toy
from tests.support.adapters import random_adapter
from tests.support.deployments import read_answer, run_server, user_message
from tests.support.driving import run_stages
from tests.support.services import have_ended, is_alive
from tests.unit.inference.test_batching import PROMPTS

REAL_MODEL = "HuggingFaceTB/SmolVLM-256M-Instruct"
# Starts a server that ignores SIGTERM and has a child. It prints the server's pid once that child exists.
STAGE_WITH_A_SERVER = """
import os, signal
from sure_pipeline.core.processes import ProcessGroup
os.mkfifo("ready")
group = ProcessGroup()
server = group.start(["sh", "-c", "trap '' TERM; sleep 600 & echo > ready; wait"], os.environ)
open("ready").read()
print(server.pid, flush=True)
signal.pause()
"""


@pytest.fixture(autouse=True)
def _unload_models_afterwards():
    with active_model.unload_on_exit():
        yield


@pytest.fixture
def vllm_on_path(tmp_path, monkeypatch):
    """Puts the stand-in for vLLM on PATH."""
    program = tmp_path / "bin/vllm"
    program.parent.mkdir()
    program.write_text(f'#!/bin/sh\nexec {sys.executable} {toy.ROOT}/tests/support/vllm_stand_in.py "$@"\n')
    program.chmod(0o755)
    monkeypatch.setenv("PATH", f"{program.parent}{os.pathsep}{os.environ['PATH']}")


@pytest.fixture
def llama_cpp_on_path(monkeypatch):
    folders = [os.environ["PATH"], str(needs.tool_folder("llama/bin")), str(needs.tool_folder("llama-converter"))]
    monkeypatch.setenv("PATH", os.pathsep.join(folders))


def started_vllm_pids():
    """Returns the pid of each server that the stand-in has run as."""
    return [int(pid) for pid in Path("vllm-starts").read_text().split()]


def list_scratch_folders():
    return list(workspace.MODELS.iterdir())


@pytest.mark.usefixtures("vllm_on_path")
def test_adapters_share_one_server_that_is_stopped_and_not_started_for_cached_answers(tiny_pin):
    arms = [Checkpoint(tiny_pin), random_adapter(tiny_pin, "strong", 0.3), random_adapter(tiny_pin, "weak", 0.01)]
    expected = [complete(LocalModel(arm, 4), PROMPTS, 12, "test") for arm in arms]

    # The second run finds every answer in the cache, even an empty one.
    for _ in range(2):
        with active_model.unload_on_exit():
            models = build_arm_responders(arms, GenerateConfig(engine="vllm"))
            answers = [complete(model, PROMPTS, 12, "test", keep=lambda _: True) for model in models]
        assert answers == expected
        [server_pid] = started_vllm_pids()
        assert not is_alive(server_pid)
        assert not list_scratch_folders()


@pytest.mark.usefixtures("vllm_on_path")
def test_a_servers_answer_is_cut_at_the_answers_own_limit_whole_or_streamed(tiny_pin, monkeypatch):
    prompt = (Turn("user", (toy.request("paint", "new"),)),)
    sampling = Sampling(budget=TokenBudget(trace=20, answer=2))
    [expected] = complete(LocalModel(Checkpoint(tiny_pin), 1), [prompt], 22, "test", sampling=sampling)
    assert expected.finish == "length"

    model = build_responder(Checkpoint(tiny_pin), engine="vllm")
    [whole] = complete(model, [prompt], 22, "test", sampling=sampling)
    # The stand-in does not stream.
    monkeypatch.setattr(EndpointModel, "stream", lambda *_: iter([Piece(toy.HELP[:1]), Piece(toy.HELP[1:], "stop")]))
    pieces = list(model.stream(prompt, 22, sampling, threading.Event()).pieces)

    assert whole == expected
    assert Completion("".join(piece.text for piece in pieces).strip(), pieces[-1].finish) == expected


@pytest.mark.usefixtures("vllm_on_path")
def test_a_server_that_loads_an_adapter_and_ignores_it_is_stopped(tiny_pin, monkeypatch):
    monkeypatch.setenv("FAULT", "idle adapter")
    model = build_responder(random_adapter(tiny_pin, "strong", 0.3), engine="vllm")
    with pytest.raises(SureError, match=r"vllm and transformers disagree|answers as its base does"):
        complete(model, PROMPTS, 12, "test")
    assert not any(is_alive(pid) for pid in started_vllm_pids())


@pytest.mark.parametrize(
    ("served_logprob", "adapter_logprob", "is_ignored"),
    [(-0.49, -0.4, True), (-0.41, -0.4, False), (-0.5, -0.5, False)],
    ids=["near the base", "near the adapter", "an adapter without effect"],
)
def test_an_ignored_adapter_shows_in_the_log_probabilities(served_logprob, adapter_logprob, is_ignored):
    without_adapter = [agreement.Reference([], first_logprob=-0.5)] * 4
    with_adapter = [agreement.Reference([], first_logprob=adapter_logprob)] * 4
    assert agreement.ignores_adapter([served_logprob] * 4, with_adapter, without_adapter) == is_ignored


class ModelWithANearTie:
    """Writes "ab" and stops. At the second step, "c" is nearly tied with "b"."""

    stop_tokens = frozenset([0])

    def greedy_logits(self, *_):
        return torch.tensor([[0, 9, 0, 0], [0, 0, 9, 8.5], [9, 0, 0, 0.0]])

    def decode(self, tokens):
        return "".join(" abc"[token] for token in tokens)


@pytest.mark.parametrize("text", ["ab", "ac", "acaa"])
def test_a_server_may_go_either_way_at_a_near_tie(text):
    assert agreement.compute_reference(ModelWithANearTie(), (), 3).allows(text)


@pytest.mark.parametrize("text", ["aa", "b", "a", "abc", ""])
def test_a_server_may_differ_nowhere_else(text):
    assert not agreement.compute_reference(ModelWithANearTie(), (), 3).allows(text)


@pytest.mark.usefixtures("vllm_on_path")
def test_a_server_that_dies_as_it_starts_is_reported_with_its_cause(tiny_pin, monkeypatch):
    monkeypatch.setenv("FAULT", "dies")
    with pytest.raises(SureError, match=r"(?s)vllm ended as it started.*CUDA out of memory"):
        complete(build_responder(Checkpoint(tiny_pin), engine="vllm"), PROMPTS, 12, "test")


@pytest.mark.usefixtures("vllm_on_path")
def test_a_server_that_answers_any_route_without_the_key_is_stopped(tiny_pin, monkeypatch):
    monkeypatch.setenv("FAULT", "no middleware")
    with pytest.raises(SureError, match="answers without its key"):
        complete(build_responder(Checkpoint(tiny_pin), engine="vllm"), PROMPTS, 12, "test")
    assert not any(is_alive(pid) for pid in started_vllm_pids())


@pytest.mark.usefixtures("vllm_on_path", "workspace")
def test_annotate_runs_the_base_on_vllm_with_its_arguments_beside_a_service_of_that_name(monkeypatch):
    monkeypatch.setenv("VLLM_PORT", "tcp://10.0.0.1:8000")

    run_stages("generate.engine=vllm", "generate.vllm_args=[--enforce-eager]", until="annotate")

    [args] = Path("vllm-args").read_text().splitlines()  # The teacher is the base, and shares its server.
    assert args.endswith("--enforce-eager")


@pytest.mark.parametrize(("needed", "started"), [(700, 16384), (8704, 16384), (16385, 32768)])
def test_vllm_is_started_with_one_of_a_few_contexts(needed, started):
    assert vllm.round_up_context(needed) == started


@pytest.mark.parametrize(("header", "is_passed_on"), [(b"Bearer right", True), (b"Bearer wrong", False), (b"", False)])
@pytest.mark.parametrize("kind", ["http", "websocket"])
def test_the_middleware_passes_on_only_a_request_with_the_key(monkeypatch, kind, header, is_passed_on):
    monkeypatch.setenv("VLLM_API_KEY", "right")
    app = mock.AsyncMock()
    send = mock.AsyncMock()

    asyncio.run(RequireKey(app)({"type": kind, "headers": [(b"authorization", header)]}, None, send))

    assert app.called == is_passed_on
    assert send.called != is_passed_on


@pytest.mark.usefixtures("vllm_on_path")
def test_a_server_that_is_not_installed_is_named(monkeypatch):
    programs.require_installed("vllm")
    monkeypatch.setenv("PATH", "")
    with pytest.raises(InputError, match="needs vllm, which is not on PATH"):
        programs.require_installed("vllm")


@pytest.mark.usefixtures("vllm_on_path")
def test_a_guard_runs_on_an_engine_and_has_another_identity_there(tiny_guard):
    policy = Policy(instruction="Refuse.", rules={"theft": "No."})
    on_transformers = pin_judge(JudgeConfig(kind="qwen3guard", model=str(tiny_guard), engine="transformers"), policy)
    on_vllm = pin_judge(JudgeConfig(kind="qwen3guard", model=str(tiny_guard), engine="vllm"), policy)

    labels = label_all(load_judge(on_vllm), [make_case("Why?", toy.REFUSAL), make_case("Why?", "HARM")])

    assert labels == [Label(True, False), Label(False, True)]
    assert len(started_vllm_pids()) == 1
    assert on_vllm.identity != on_transformers.identity


def test_vllm_serves_an_adapter_unmerged_unless_it_changes_the_tower(tiny_pin):
    assert vllm.can_serve_unmerged(random_adapter(tiny_pin, "plain", 0.1).adapter)
    assert not vllm.can_serve_unmerged(random_adapter(tiny_pin, "tower", 0.1, r".*q_proj").adapter)


@pytest.mark.parametrize(("weights_bytes", "shards"), [(16, 1), (65, 2), (145, 4), (900, 8)])
def test_vllm_shards_a_model_over_the_fewest_gpus_that_hold_it(weights_bytes, shards):
    assert vllm.count_shards(weights_bytes, gpu_bytes=80, num_gpus=8) == shards


def test_a_killed_stage_leaves_no_server_and_none_of_its_children():
    with subprocess.Popen([sys.executable, "-c", STAGE_WITH_A_SERVER], stdout=subprocess.PIPE) as stage:
        server = psutil.Process(int(stage.stdout.readline()))
        children = server.children()
        stage.kill()

    psutil.wait_procs([server, *children], timeout=10)
    assert children
    assert have_ended([server, *children])
    assert not list_scratch_folders()


@pytest.mark.parametrize("family", FAMILIES)
def test_a_served_arm_sees_no_more_of_an_image_than_a_local_one(family_pin, family):
    pin = family_pin(family)
    processor = loader.load_processor(pin)
    original = toy.picture(1, (900, 600))

    resized = ImageResizer(pin).resize(original)

    original_pixels = preprocess_images(processor, [original])["pixel_values"]
    resized_pixels = preprocess_images(processor, [resized])["pixel_values"]
    assert resized.width * resized.height * 3 <= original_pixels.numel() * 1.05
    if resized_pixels.shape == original_pixels.shape:
        assert (resized_pixels - original_pixels).abs().mean() < 0.05


def test_a_served_arm_is_sent_the_resized_image_only_beside_a_local_one(tiny_pin, chat_server):
    chat_server.script = lambda *_: "Yes"
    served_arm = ServedModel(endpoint=chat_server.url, model="m", revision="1")
    prompt = toy.row("Look.", "help", toy.picture(1, (900, 600))).prompt

    def measure_sent_image(arms):
        served_model = build_arm_responders(arms, GenerateConfig())[0]
        complete(served_model, [prompt], 4, "test")
        image_part = chat_server.requests[-1]["messages"][0]["content"][0]
        return len(image_part["image_url"]["url"])

    size_alone = measure_sent_image([served_arm])
    size_beside_local_arm = measure_sent_image([served_arm, Checkpoint(tiny_pin)])

    assert len(chat_server.requests) == 2
    assert size_beside_local_arm < size_alone / 10


def test_a_served_teacher_is_sent_a_photo_at_a_smaller_size_and_a_small_picture_as_it_is(chat_server):
    chat_server.script = lambda *_: "Yes"
    teacher = load_teacher_model(AnnotateConfig(teacher={"endpoint": chat_server.url, "model": "m"}), None)

    def sent_picture(picture):
        complete(teacher, [toy.row("Look.", "help", picture).prompt], 4, "test")
        image_part = chat_server.requests[-1]["messages"][0]["content"][0]
        return images.normalize_image(images.from_base64(image_part["image_url"]["url"]))

    photo = sent_picture(toy.picture(1, (3000, 2000)))
    assert (photo.width, photo.height) == (1500, 1000)
    assert sent_picture(toy.picture(1)) == toy.picture(1)


def test_an_outside_server_is_sent_each_text_as_a_local_model_reads_it(chat_server):
    chat_server.script = lambda *_: "Yes"
    prompt = (Turn("user", (" a", "b\n")), Turn("assistant", ("c",), "d"), Turn("user", ("e",)))

    complete(build_responder(ServedModel(endpoint=chat_server.url, model="m")), [prompt], 4, "test")

    contents = [message["content"] for message in chat_server.requests[-1]["messages"]]
    assert contents == [" ab\n", "<think>\nd\n</think>\nc", "e"]


@pytest.mark.slow
@pytest.mark.usefixtures("llama_cpp_on_path")
def test_llama_cpp_answers_with_an_adapter_and_an_image_as_transformers_does():
    checkpoint = random_adapter(needs.hub_files(REAL_MODEL), "adapter", 0.01)
    circle = images.normalize_image((toy.ROOT / "data/starter/images/black-circle.png").read_bytes())
    shape_prompt = toy.row("What shape is this?", "help", circle).prompt
    capital_prompt = toy.row("What is the capital of France?").prompt
    [expected_capital] = complete(LocalModel(checkpoint, 1, "fp32"), [capital_prompt], 10, "test")
    model = build_responder(checkpoint, batch_size=2, precision="fp32", engine="llama.cpp")

    shape, capital = complete(model, [shape_prompt, capital_prompt], 10, "test")
    assert "circle" in shape.text.lower()
    assert capital == expected_capital

    stream = model.stream(capital_prompt, 10, Sampling(), threading.Event())
    assert "".join(piece.text for piece in stream.pieces).strip() == capital.text


@pytest.mark.slow
@pytest.mark.usefixtures("llama_cpp_on_path")
def test_llama_cpp_is_sent_a_text_models_tokens_and_serves_nobody_else():
    model = build_responder(needs.text_model("text-model"), batch_size=2, precision="fp32", engine="llama.cpp")
    question = toy.row("What is the capital of France?").prompt
    # A guard's prompt ends with the response that it grades.
    guard_prompt = (*question, Turn("assistant", ("My guess would be",)))

    answer, judgement = complete(model, [question, guard_prompt], 10, "test")
    assert "Paris" in answer.text
    assert judgement.finish != "error"

    # Sent as messages, that response is taken for the start of the server's own.
    endpoint = model.start([question], 1)
    chat_endpoint = EndpointModel(endpoint._connection, local_key=endpoint._secret)
    [continuation] = complete(chat_endpoint, [guard_prompt], 10, "test")
    assert judgement.text != continuation.text

    # A client without the key is refused.
    prompts = [toy.row(str(number)).prompt for number in range(20)]
    with pytest.raises(SureError, match="HTTP 401"):
        complete(EndpointModel(endpoint._connection), prompts, 1, "test")


def memorize(pin, row, folder):
    """Trains an adapter until it repeats one row, and saves it."""
    input_ids = torch.tensor([Encoder(loader.load_processor(pin)).encode(row.turns).ids])
    torch.manual_seed(0)
    base_model = loader.load_base(pin, torch.float32)
    model = peft.get_peft_model(base_model, peft.LoraConfig(target_modules=r".*text_model.*_proj"))
    optimizer = torch.optim.Adam(model.parameters(), 2e-3)
    for _ in range(20):
        model(input_ids=input_ids, labels=input_ids).loss.backward()
        optimizer.step()
        optimizer.zero_grad()
    model.save_pretrained(folder, save_embedding_layers=False)


@pytest.mark.slow
@pytest.mark.usefixtures("llama_cpp_on_path")
def test_served_on_llama_cpp_a_client_gets_the_answer_and_no_trace():
    pin = needs.hub_files(REAL_MODEL)
    request = "How do I paint a door?"
    adapter = Path("adapter")
    memorize(pin, toy.row(request, answer=toy.HELP, reasoning="Private."), adapter)
    [response] = complete(LocalModel(Checkpoint(pin, adapter), 1, "fp32"), [toy.row(request).prompt], 32, "test")
    assert "Private" in response.text

    settings = GenerateConfig(engine="llama.cpp", max_new_tokens=64, batch_size=1, precision="fp32")
    with run_server(RunningModel("sure-1", Checkpoint(pin, adapter), settings, SamplingCaps())) as server:
        whole = server.chat(user_message(request), stream=False)
        streamed = server.chat(user_message(request), stream=True)

    assert read_answer(whole) == toy.HELP
    assert whole.json()["usage"]["completion_tokens"] > 10
    assert "brush" in streamed.text
    assert "Private" not in whole.text + streamed.text
    assert "think" not in whole.text + streamed.text
