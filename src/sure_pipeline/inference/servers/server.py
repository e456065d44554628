"""Starts, checks and stops one vLLM or llama.cpp process, on behalf of `managed.py`.

Before a new server is used, it must answer a few prompts (the *probes*) as transformers does. The answers of
transformers are the *references*. `agreement.py` has the rules for comparing the two.
"""

import secrets
import socket
import subprocess
import time
from collections.abc import Sequence
from http import HTTPStatus
from pathlib import Path
from typing import Any

import requests

from sure_pipeline.config import Connection
from sure_pipeline.core import machine
from sure_pipeline.core.errors import SureError
from sure_pipeline.core.processes import ProcessGroup
from sure_pipeline.core.progress import detail, note_progress
from sure_pipeline.core.records import Conversation
from sure_pipeline.inference import active_model
from sure_pipeline.inference.completions import Completion, Sampling
from sure_pipeline.inference.endpoint import EndpointModel
from sure_pipeline.inference.local import LocalModel
from sure_pipeline.inference.request_parameters import build_vllm_parameters
from sure_pipeline.inference.servers import agreement, llama_cpp, programs, vllm
from sure_pipeline.inference.servers.agreement import Reference
from sure_pipeline.inference.servers.launch import HOST, MAX_START_SECONDS, Launch, Model
from sure_pipeline.inference.text_model import TextModel
from sure_pipeline.models import loader
from sure_pipeline.models.image_resize import ImageResizer
from sure_pipeline.models.pins import Checkpoint

_COMMAND_BUILDERS = {"vllm": vllm.build_command, "llama.cpp": llama_cpp.build_command}
_MAX_ANSWER_SECONDS = 3600
# A server is restarted when a request needs more context than it has. The same prompts may be asked again with a system
# prompt in front, so the server is started with this many tokens to spare.
_SPARE_TOKENS = 512
_DISAGREEMENT_REMEDY = "Its answers would not represent these weights. Update it, or choose another engine."


class Server:
    """A server that loads the weights of one *main model*. Under vLLM it may also serve LoRA adapters on top of it.

    Each model is a `Checkpoint` if it is a vision model, with or without an adapter, and a `ModelPin` if text-only.
    """

    def __init__(
        self, engine: str, main_model: Model, batch_size: int, precision: str, vllm_args: Sequence[str]
    ) -> None:
        """Remembers how to start the server.

        Args:
            engine: "vllm" or "llama.cpp".
            main_model: The model whose weights the server loads.
            batch_size: The most requests that each copy of the model is sent at once.
            precision: A value of `generate.precision`.
            vllm_args: Extra arguments for vLLM.
        """
        self.engine = engine
        self.vllm_args = vllm_args
        self.main_model = main_model
        self.context_length = 0  # It is set each time the server starts.
        self._batch_size = batch_size
        self._precision = precision
        # The main model, and then the adapters on top of it. `_endpoints` is in the same order.
        self._models = [main_model]
        self._endpoints: list[EndpointModel] = []
        self._group: ProcessGroup | None = None
        self._process: subprocess.Popen[bytes] | None = None

    @property
    def is_up(self) -> bool:
        """Whether the server's process is running."""
        return self._process is not None and self._process.poll() is None

    def add_model(self, model: Model) -> None:
        """Adds an adapter of the main model to what is served from the next start on. A known model is ignored."""
        if model not in self._models:
            self._models.append(model)

    def build_local_model(self, model: Model) -> LocalModel | TextModel:
        """Returns the model as transformers runs it, one prompt at a time. Its weights load only on first use."""
        if isinstance(model, Checkpoint):
            return LocalModel(model, batch_size=1, precision=self._precision)
        return TextModel(model, batch_size=1)

    def get_endpoint(self, model: Model) -> EndpointModel:
        """Returns the client for one of the models. The server must have been started."""
        return self._endpoints[self._models.index(model)]

    def ensure_running(
        self, prompts: Sequence[Conversation], context_length: int, max_context_length: int, probe_tokens: int
    ) -> None:
        """Starts and checks the server, unless it is running with enough context. One with too little is restarted.

        Args:
            prompts: A few of these are the probes, on which the server must agree with transformers.
            context_length: The most tokens that a prompt and its answer will need together.
            max_context_length: The longest context that the model supports.
            probe_tokens: How many tokens of each probe's answer are compared.
        """
        if self.is_up and context_length <= self.context_length:
            return

        # Compute the references first, because the server will leave no memory for transformers. `active_model` keeps
        # only one model loaded. So loading one for the references closes this server, if it is running, and
        # `activate(self)` unloads the last of those models again.
        probes = agreement.choose_probes(prompts)
        local_models = [self.build_local_model(model) for model in self._models]
        references = self._compute_references(local_models, probes, probe_tokens)

        active_model.activate(self)
        try:
            context_with_spare = context_length + _SPARE_TOKENS
            if self.engine == "vllm":
                context_with_spare = vllm.round_up_context(context_with_spare)
            self._launch(min(context_with_spare, max_context_length), local_main_model=local_models[0])
            for index, endpoint in enumerate(self._endpoints):
                self._require_agreement(endpoint, probes, probe_tokens, references[index])
                is_adapter = index > 0
                if is_adapter:
                    self._require_adapter_in_use(
                        endpoint, probes, with_adapter=references[index], without_adapter=references[0]
                    )
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        """Stops the server, and removes its scratch folder."""
        group = self._group
        self._group = None
        self._process = None
        self._endpoints = []
        if group is not None:
            group.close()

    def _compute_references(
        self, local_models: Sequence[LocalModel | TextModel], probes: Sequence[Conversation], probe_tokens: int
    ) -> list[list[Reference]]:
        """Returns, for each model, how transformers answers each probe."""
        main_model = local_models[0]
        if self.engine == "llama.cpp" and isinstance(main_model, LocalModel):
            # llama.cpp renders a prompt with an image slightly differently, and the references need the same tokens.
            probes = [llama_cpp.frame_like_server(probe, main_model.processor) for probe in probes]
        references = []
        for model in local_models:
            references.append([agreement.compute_reference(model, probe, probe_tokens) for probe in probes])
        return references

    def _launch(self, context_length: int, local_main_model: LocalModel | TextModel) -> None:
        """Starts the process, waits until it is ready, and builds a client for each model."""
        detail(f"starting {self.engine} {programs.read_engine_version(self.engine)}")
        self._group = ProcessGroup()
        self.context_length = context_length

        # Use random model names, so that another server that takes the port first is not mistaken for this one.
        served_names = [f"sure-{secrets.token_hex(8)}" for _ in self._models]
        adapters: dict[str, Path] = {}
        for name, model in zip(served_names[1:], self._models[1:], strict=True):
            if isinstance(model, Checkpoint) and model.adapter:  # Always true of the models after the main one.
                adapters[name] = model.adapter
        launch = Launch(
            group=self._group,
            model=self.main_model,
            served_name=served_names[0],
            adapters=adapters,
            port=_find_free_port(),
            api_key=secrets.token_urlsafe(),
            batch_size=self._batch_size,
            context_length=context_length,
            dtype=loader.resolve_dtype(self._precision),
            vllm_args=self.vllm_args,
        )
        build_command = _COMMAND_BUILDERS[self.engine]
        command = build_command(launch)

        # The server inherits the raised limit on open files. Each request in flight holds a socket in the server and
        # one here, so the requests may use up to half of that limit.
        max_open_files = machine.allow_open_files()
        concurrency = min(self._batch_size * command.replicas, max_open_files // 2)
        self._process = self._group.start(command.args, command.variables)
        url = f"http://{HOST}:{launch.port}/v1"
        self._wait_until_ready(launch, url, served_names)
        if self.engine == "vllm":
            _require_key_on_every_route(launch.port)
        self._endpoints = self._build_endpoints(launch, url, served_names, concurrency, local_main_model)

    def _wait_until_ready(self, launch: Launch, url: str, served_names: Sequence[str]) -> None:
        """Waits until the server lists all its models. Raises if it ends or takes too long."""
        deadline = time.monotonic() + MAX_START_SECONDS
        with requests.Session() as session:
            session.trust_env = False  # Skip proxies on loopback.
            session.headers["Authorization"] = f"Bearer {launch.api_key}"
            while self.is_up and time.monotonic() < deadline:
                try:
                    listed_models = session.get(f"{url}/models", timeout=10).json()["data"]
                    listed_names = {model["id"] for model in listed_models}
                    if listed_names.issuperset(served_names):
                        return
                except (requests.RequestException, LookupError, TypeError):
                    note_progress()  # It is still starting. This keeps the wait from being reported as a stall.
                time.sleep(0.2)

        if self.is_up:
            problem = f"was not ready in {MAX_START_SECONDS // 60} minutes"
        else:
            problem = "ended as it started"
        raise launch.group.build_start_error(f"{self.engine} {problem}. Fix that, or choose another engine.")

    def _build_endpoints(
        self,
        launch: Launch,
        url: str,
        served_names: Sequence[str],
        concurrency: int,
        local_main_model: LocalModel | TextModel,
    ) -> list[EndpointModel]:
        """Returns a client for each served name, set up for the engine and for the kind of model."""
        template = None
        resizer = None
        render = None
        extra_body: dict[str, Any] = {}
        if isinstance(local_main_model, TextModel):
            # A text-only model's prompts are tokenized here, and sent as token ids.
            template = local_main_model.template
        elif self.engine == "llama.cpp":
            # llama.cpp does not run the model's own processor, as vLLM does, so its images are resized here.
            resizer = ImageResizer(launch.pin)
        elif self.engine == "vllm":
            encoder = local_main_model.encoder
            extra_body = build_vllm_parameters(encoder.terminator)
            extra_body["add_special_tokens"] = encoder.template_omits_bos
            render = encoder.render_for_server

        connection = Connection(
            endpoint=url, concurrency=concurrency, retries=1, timeout=_MAX_ANSWER_SECONDS, extra_body=extra_body
        )
        endpoints = []
        for name in served_names:
            model_connection = connection.model_copy(update={"model": name})
            endpoints.append(
                EndpointModel(
                    model_connection, local_key=launch.api_key, resizer=resizer, template=template, render=render
                )
            )
        return endpoints

    def _require_agreement(
        self,
        endpoint: EndpointModel,
        probes: Sequence[Conversation],
        probe_tokens: int,
        references: Sequence[Reference],
    ) -> None:
        """Raises unless the server answers every probe as transformers does."""
        completions: dict[int, Completion] = {}
        for batch in endpoint.respond(probes, probe_tokens, Sampling()):
            completions.update(batch)

        disagreements = 0
        for index, completion in completions.items():
            if completion.error:
                raise SureError(
                    f"{self.engine} failed on a first prompt: {completion.error}. Update it, or choose another engine."
                )
            if not references[index].allows(completion.text.strip()):
                disagreements += 1
        if disagreements:
            raise SureError(
                f"{self.engine} and transformers disagree on {disagreements} of {len(probes)} probes. "
                f"{_DISAGREEMENT_REMEDY}"
            )

    def _require_adapter_in_use(
        self,
        endpoint: EndpointModel,
        probes: Sequence[Conversation],
        with_adapter: Sequence[Reference],
        without_adapter: Sequence[Reference],
    ) -> None:
        """Raises if the server answers as the base model does, where it was asked for an adapter."""
        served_logprobs = [endpoint.first_logprob(probe) for probe in probes]
        if agreement.ignores_adapter(served_logprobs, with_adapter, without_adapter):
            raise SureError(f"{self.engine} loaded an adapter, but answers as its base does. {_DISAGREEMENT_REMEDY}")


def _require_key_on_every_route(port: int) -> None:
    """Raises if vLLM has not loaded `vllm_key_check.py`, as when a variable has selected another front end."""
    with requests.Session() as session:
        session.trust_env = False
        status = session.get(f"http://{HOST}:{port}/health", timeout=60).status_code
    if status != HTTPStatus.UNAUTHORIZED:
        raise SureError("vllm answers without its key, so it was stopped. Unset any VLLM_ variable that you have set.")


def _find_free_port() -> int:
    with socket.socket() as listener:
        listener.bind((HOST, 0))
        _, port = listener.getsockname()
        return int(port)
