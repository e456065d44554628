"""Builds the command that runs vLLM on all of the node's GPUs, for the vLLM release that the Dockerfile installs.

A *replica* is one whole copy of the model. A replica that is too large for one GPU is split into *shards*, one per GPU.
"""

import json
import os
import shutil
from collections.abc import Mapping
from pathlib import Path

import torch
from safetensors import safe_open

from sure_pipeline.core import artifacts, machine, workspace
from sure_pipeline.inference.servers import programs, vllm_key_check
from sure_pipeline.inference.servers.launch import HOST, MAX_START_SECONDS, Command, Launch
from sure_pipeline.models.pins import ADAPTER_FILE, ADAPTER_WEIGHTS, Checkpoint

# The values that `--max-lora-rank` takes.
_SUPPORTED_RANKS = (1, 8, 16, 32, 64, 128, 256, 320, 512)
_SUPPORTED_LAYERS = ("q_proj", "k_proj", "v_proj", "o_proj", "gate_proj", "up_proj", "down_proj")
_UNSUPPORTED_LORA_OPTIONS = ("use_dora", "modules_to_save", "rank_pattern", "alpha_pattern", "lora_bias")
# The fraction of GPU memory that the weights may take. The rest is for the KV cache.
_MAX_WEIGHTS_FRACTION = 0.6
_MAX_API_SERVERS = 2
_MIN_CONTEXT_LENGTH = 16384
# vLLM is sent prompts that are rendered already, by `Encoder.render_for_server`. Its own rendering would differ in
# places from the one that the model was trained with.
_VERBATIM_TEMPLATE = "{{ messages[0]['content'][-1]['text'] }}"
_KERNEL_CACHE_VARIABLES = ("VLLM_CACHE_ROOT", "TRITON_CACHE_DIR", "FLASHINFER_WORKSPACE_BASE")


def can_serve_unmerged(adapter: Path) -> bool:
    """Returns whether the adapter in this folder is plain LoRA on the language model, which vLLM can apply itself.

    vLLM would skip any other layer with only a warning. So any other adapter is merged into the base model's weights
    before the server starts, by `Launch.prepare_weights`.
    """
    config = artifacts.read_json(adapter / ADAPTER_FILE, dict)
    with safe_open(adapter / ADAPTER_WEIGHTS, "pt") as file:
        weight_names = file.keys()
    has_supported_layers = all(_is_supported_weight(name) for name in weight_names)
    is_supported_lora = config.get("peft_type") == "LORA" and config["r"] <= max(_SUPPORTED_RANKS)
    has_unsupported_option = any(config.get(option) for option in _UNSUPPORTED_LORA_OPTIONS)
    return has_supported_layers and is_supported_lora and not has_unsupported_option


def build_command(launch: Launch) -> Command:
    """Returns the command that serves the model, with as many copies of it as the GPUs hold."""
    weights_folder = launch.prepare_weights()
    num_gpus = machine.usable_gpus()
    shards = 1
    replicas = 1
    if num_gpus:  # Without a GPU, there is one whole copy.
        weights_bytes = sum(file.stat().st_size for file in weights_folder.glob("*.safetensors"))
        gpu_bytes = torch.cuda.get_device_properties(0).total_memory
        shards = count_shards(weights_bytes, gpu_bytes, num_gpus)
        replicas = num_gpus // shards

    args: list[object] = [programs.find_server("vllm"), "serve", weights_folder]
    args += ["--served-model-name", launch.served_name]
    args += ["--host", HOST, "--port", launch.port]
    args += ["--dtype", str(launch.dtype).removeprefix("torch.")]
    args += ["--tensor-parallel-size", shards, "--data-parallel-size", replicas]
    # By default, vLLM reads sampling settings and a limit on the answer's length from the model's files.
    # `--generation-config vllm` makes it ignore those.
    args += ["--max-model-len", launch.context_length, "--generation-config", "vllm"]
    # Save host memory. By default, each replica has its own API process, and every replica and every API process
    # keeps a 4 GiB cache of images. So turn that cache off, and limit the number of API processes.
    args += ["--mm-processor-cache-gb", 0, "--api-server-count", min(replicas, _MAX_API_SERVERS)]
    if launch.pin.processor:  # The model's image options, such as a limit on pixels.
        args += ["--mm-processor-kwargs", json.dumps(launch.pin.processor)]
    if isinstance(launch.model, Checkpoint):  # A text-only model is sent token ids.
        template_file = launch.group.scratch / "chat_template.jinja"
        template_file.write_text(_VERBATIM_TEMPLATE)
        args += ["--chat-template", template_file, "--chat-template-content-format", "openai"]
    plugin_folder = launch.group.scratch / "plugins"
    plugin_folder.mkdir()
    shutil.copy(vllm_key_check.__file__, plugin_folder)
    args += ["--middleware", "vllm_key_check.RequireKey"]
    if launch.adapters:
        args += _build_lora_args(launch.adapters)
    args += launch.vllm_args
    return Command(args, _build_environment(launch.api_key, plugin_folder), replicas)


def round_up_context(context_length: int) -> int:
    """Returns one of a few context lengths, since vLLM compiles a model again for each length that it has not seen."""
    rounded = _MIN_CONTEXT_LENGTH
    while rounded < context_length:
        rounded *= 2
    return rounded


def count_shards(weights_bytes: int, gpu_bytes: int, num_gpus: int) -> int:
    """Returns the fewest GPUs that hold one copy of a model, or all of them if no fewer do.

    Fewer shards are better: more copies of the model are faster than more shards of it, and copies work with any
    number of attention heads.

    Args:
        weights_bytes: The size of the model.
        gpu_bytes: The memory of one GPU.
        num_gpus: The GPUs on this node. The result divides this number.
    """
    for shards in range(1, num_gpus):
        fits = weights_bytes / shards <= gpu_bytes * _MAX_WEIGHTS_FRACTION
        if num_gpus % shards == 0 and fits:
            return shards
    return num_gpus


def _is_supported_weight(name: str) -> bool:
    """Returns whether an adapter's weight belongs to a layer that vLLM can adapt.

    The name is one such as `base_model.model.model.language_model.layers.0.mlp.up_proj.lora_A.weight`.
    """
    path = name.split(".")
    is_in_language_model = "language_model" in path or "text_model" in path
    return is_in_language_model and path[-3] in _SUPPORTED_LAYERS  # In the example, `path[-3]` is `up_proj`.


def _build_lora_args(adapters: Mapping[str, Path]) -> list[object]:
    ranks = []
    modules = []
    for name, folder in adapters.items():
        config = artifacts.read_json(folder / ADAPTER_FILE, dict)
        ranks.append(config["r"])
        modules.append(json.dumps({"name": name, "path": str(folder.absolute())}))
    # Round up to a value that vLLM takes. There is one, since every adapter here has passed `can_serve_unmerged`.
    max_lora_rank = min(rank for rank in _SUPPORTED_RANKS if rank >= max(ranks))
    return ["--enable-lora", "--max-lora-rank", max_lora_rank, "--lora-modules", *modules]


def _build_environment(api_key: str, plugin_folder: Path) -> dict[str, str]:
    variables = dict(os.environ)
    # vLLM has its own Python environment, so keep our other modules off its import path.
    variables["PYTHONPATH"] = str(plugin_folder.absolute())
    # For a Service named `vllm`, Kubernetes sets this to a URL, on which vLLM crashes.
    if not variables.get("VLLM_PORT", "").isdigit():
        variables.pop("VLLM_PORT", None)
    variables["VLLM_API_KEY"] = api_key
    variables["VLLM_HOST_IP"] = HOST
    variables["VLLM_NO_USAGE_STATS"] = "1"
    variables["HF_HUB_OFFLINE"] = "1"
    # FlashInfer would download kernels. With no address for them, vLLM chooses among those that are installed.
    variables.setdefault("FLASHINFER_CUBINS_REPOSITORY", "none")
    variables["VLLM_ALLOW_RUNTIME_LORA_UPDATING"] = "0"
    # A first start compiles kernels, which takes longer than vLLM's default timeout allows.
    variables["VLLM_ENGINE_READY_TIMEOUT_S"] = str(MAX_START_SECONDS)
    # Keep the compiled kernels in the workspace, so that a later run finds them even in a new Kubernetes pod.
    for name in _KERNEL_CACHE_VARIABLES:
        variables.setdefault(name, str(workspace.KERNELS.absolute() / name.lower()))
    return variables
