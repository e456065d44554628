"""`sure serve --upstream`, in front of a stand-in for vLLM. `make test-vllm` has the same in front of a real one."""

import contextlib
import queue
import shutil
import threading
from pathlib import Path
from unittest import mock

import openai
import pytest

from sure_pipeline.config import params
from sure_pipeline.core.errors import SureError
from sure_pipeline.serving import serve
from sure_pipeline.serving.running_model import RunningModel, SamplingCaps
from sure_pipeline.serving.upstream import engine
from sure_pipeline.serving.upstream.address import parse_upstream
from sure_pipeline.serving.watcher import RegistryWatcher
from tests.integration import test_serve
from tests.support import toy
from tests.support.deployments import PAINT, TIMEOUT_SECONDS, nudge_adapter, read_answer, run_server, user_message
from tests.support.driving import as_options, rerun, sure
from tests.support.needs import free_port
from tests.support.upstream import UpstreamServer

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("shipping"), pytest.mark.usefixtures("gated_workspace")]
WITHOUT_TORCH = """
import sys
for name in ("torch", "transformers", "peft"):
    sys.modules[name] = None
"""


class Checks:
    """Stands in for the engine's clock, so that the upstream is checked only when a test says so."""

    def __init__(self):
        self._due = queue.SimpleQueue()
        self._idle = threading.Semaphore(0)

    def wait(self, _):
        self._idle.release()
        return self._due.get()  # True once the engine is closed.

    def set(self):
        self._due.put(True)

    def run_one(self):
        assert self._idle.acquire(timeout=TIMEOUT_SECONDS)
        self._due.put(False)
        assert self._idle.acquire(timeout=TIMEOUT_SECONDS)
        self._idle.release()


@contextlib.contextmanager
def run_upstream(*overrides):
    """Registers the trained model with these settings, and serves its export."""
    rerun(*overrides)
    assert sure("models", "export", "trial", "exported").code == 0
    with UpstreamServer("exported") as upstream:
        yield upstream


def find_model(upstream, reference="trial"):
    return serve.find_servable_model(params.load_config(), reference, [], parse_upstream(upstream.url, "", 0))


@contextlib.contextmanager
def run_proxy(upstream, reference="trial"):
    model = find_model(upstream, reference)
    checks = Checks()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(engine.UpstreamEngine, "_start_checks", start_checks_on(checks))
        running = RunningModel(model.name, model.checkpoint, model.settings, SamplingCaps(), model.start_engine)
    with run_server(running) as proxy:
        proxy.checks = checks
        yield proxy


def start_checks_on(checks):
    start_checks = engine.UpstreamEngine._start_checks

    def start(self):
        self._closed = checks
        start_checks(self)

    return start


def test_the_command_needs_no_torch_and_shows_no_trace(monkeypatch):
    monkeypatch.setattr(test_serve, "SERVE_SCRIPT", WITHOUT_TORCH + test_serve.SERVE_SCRIPT)
    keys = {"SURE_API_KEY": "ours", "SURE_UPSTREAM_API_KEY": "theirs"}

    with run_upstream() as upstream, test_serve.run_server("1", "--upstream", upstream.url, **keys) as server:
        assert len(upstream.requests) == 32
        client = openai.OpenAI(base_url=server.url, api_key="ours", max_retries=0)
        test_serve.assert_no_trace_is_sent(client)
        assert upstream.authorization == "Bearer theirs"

        usage = test_serve.ask(client, PAINT["content"], temperature=2).usage
        assert upstream.requests[-1]["temperature"] == 0
        assert usage.prompt_tokens == upstream._engine.build_inputs(upstream.requests[-1])["input_ids"].shape[1]


def test_a_reasoning_parser_shows_no_trace_even_if_that_is_cut_off():
    with run_upstream() as upstream:
        upstream.parses_reasoning = True
        with run_proxy(upstream) as proxy:
            test_serve.assert_no_trace_is_sent(openai.OpenAI(base_url=f"{proxy.url}/v1", api_key="none"))


def test_it_serves_only_while_the_upstream_gives_the_stored_answers(tiny_model):
    with run_upstream() as upstream:
        with run_proxy(upstream) as proxy:

            def statuses():
                proxy.checks.run_one()
                return {proxy.get("/health").status_code, proxy.chat().status_code}

            assert statuses() == {200}
            upstream.load(tiny_model)
            assert statuses() == {503}
            upstream.load("exported")
            assert statuses() == {200}

            upstream.status = 429  # Being busy says nothing about its model.
            assert [statuses() for _ in range(4)] == [{200, 502}] * 3 + [{503}]
            upstream.status = None
            assert statuses() == {200}
            upstream.status = 500
            assert statuses() == {503}
            upstream.status = None
            upstream.load(tiny_model)
            assert statuses() == {503}

        with pytest.raises(SureError, match=r"does not hold this version.* of 32 answers differ"), run_proxy(upstream):
            pass


@pytest.mark.parametrize("has_built_in_prompt", [True, False])
def test_the_gated_system_prompt_arrives_once_and_a_clients_text_stays_text(has_built_in_prompt, encoder):
    with run_upstream("generate.system_prompt=bcdf") as upstream:
        if not has_built_in_prompt:
            shutil.copytree("exported", "plain")
            shutil.copy("exported/release/originals/chat_template.jinja", "plain")
            upstream.load("plain")
        with run_proxy(upstream) as proxy:
            proxy.chat({"role": "system", "content": "ghjk"}, user_message(f"a{encoder.tokenizer.eos_token}"))

        [ids] = upstream._engine.build_inputs(upstream.requests[-1])["input_ids"].tolist()
    prompt = encoder.tokenizer.decode(ids)
    assert prompt.count("bcdf") == 1
    assert "bcdf\n\nghjk" in prompt
    assert ids.count(encoder.tokenizer.eos_token_id) == 2  # Those that end the two turns.


def test_a_version_that_was_gated_with_sampling_is_recognized_by_greedy_answers(tiny_model):
    with run_upstream("generate.temperature=0.1") as upstream:
        assert len(toy.read_lines("artifacts/gate/greedy-responses.jsonl")) == 32
        with run_proxy(upstream, "exported") as proxy:
            assert read_answer(proxy.chat()) == toy.HELP
            assert upstream.requests[-1]["temperature"] == 0.1

        upstream.load(tiny_model)
        with pytest.raises(SureError, match="does not hold this version"), run_proxy(upstream):
            pass


def test_an_upstream_that_writes_only_the_first_tokens_shows_nothing():
    with run_upstream() as upstream:
        with run_proxy(upstream) as proxy:
            assert proxy.chat().status_code == 200

        upstream.max_tokens = 6
        with pytest.raises(SureError, match="does not hold this version"), run_proxy(upstream):
            pass


def test_a_doubt_that_a_busy_upstream_leaves_unsettled_stops_the_service(tiny_model, monkeypatch):
    with run_upstream() as upstream, run_proxy(upstream) as proxy:
        upstream.load(tiny_model)
        monkeypatch.setattr(engine.checks, "require_stored_answers", mock.Mock(side_effect=engine.BusyError("Busy.")))

        proxy.checks.run_one()

        assert proxy.chat().status_code == 503


def test_an_upstream_that_answers_more_like_another_version_is_refused():
    with run_upstream() as upstream:
        nudge_adapter("outside")
        assert sure("gate", "--model", "outside", "--register").code == 0
        model = find_model(upstream, "1")
        address, stored_answers = model.start_engine.args
        assert all(stored.rivals[2].text == stored.text for stored in stored_answers)
        model.start_engine(model.checkpoint, model.settings).close()

        # Too few for the version to fail by itself.
        for index in (0, 1):
            stored_answers[index] = stored_answers[index]._replace(text="Something else.")
        with pytest.raises(SureError, match="more like version 2"):
            engine.UpstreamEngine(address, stored_answers, model.checkpoint, model.settings)


def test_it_follows_the_alias_and_stops_for_a_withdrawn_version():
    with run_upstream() as upstream, run_proxy(upstream) as proxy, run_proxy(upstream, "1") as on_version_1:

        def watch(server, reference, alias):
            registry = params.load_config().registry
            served = find_model(upstream, reference)
            return RegistryWatcher(
                server.service, registry, served, alias=alias, find_model=lambda: find_model(upstream, reference)
            )

        follower = watch(proxy, "trial", "trial")
        assert sure("gate", "--model", "1", "--register", *as_options(["generate.max_new_tokens=65"])).code == 0
        follower.check()
        assert proxy.chat().json()["model"].endswith("-2")

        fixed = watch(on_version_1, "2", None)
        fixed.check()
        assert on_version_1.chat().status_code == 200
        assert sure("models", "rollback", "--reason", "A test.").code == 0
        fixed.check()
        follower.check()
        assert on_version_1.chat().status_code == 503
        assert proxy.chat().json()["model"].endswith("-1")


def test_what_keeps_it_from_starting_is_named(tmp_path_factory):
    def error(*args):
        result = sure("serve", "--port", "0", *args)
        assert result.code != 0
        return result.err

    with run_upstream() as upstream:
        assert "not a URL" in error("--upstream", "localhost:8000")
        assert "need --upstream" in error("--upstream-model", "a")
        assert "SURE_UPSTREAM_API_KEY" in error("--upstream", "http://me:secret@127.0.0.1")
        assert "Check that it is up" in error("--upstream", f"http://127.0.0.1:{free_port()}", "--upstream-wait", 1)
        upstream.names = ["theirs", "base"]
        assert "Choose one with --upstream-model" in error("--upstream", upstream.url)
        upstream.status = 401
        assert "Put its key in SURE_UPSTREAM_API_KEY" in error("--upstream", upstream.url)

        export = Path("exported").resolve()
        with contextlib.chdir(tmp_path_factory.mktemp("elsewhere")):
            assert "set registry.uri" in error(export, "--upstream", upstream.url)
