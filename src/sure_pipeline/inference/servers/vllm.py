"""Builds the command that runs vLLM on all of the node's GPUs, for the vLLM release that the Dockerfile installs."""

import json
import os
from pathlib import Path

import torch

from sure_pipeline.core import artifacts, machine, workspace
from sure_pipeline.inference.servers import programs
from sure_pipeline.inference.servers.launch import HOST, SECONDS_TO_START, Command, Launch
from sure_pipeline.models.pins import ADAPTER_FILE, ADAPTER_WEIGHTS

_RANKS = (1, 8, 16, 32, 64, 128, 256, 320, 512)
# The share of GPU memory that the weights may take. The rest is for the KV cache.
_SHARE_FOR_WEIGHTS = 0.6
_MOST_API_SERVERS = 2
_CACHES = ("VLLM_CACHE_ROOT", "TRITON_CACHE_DIR", "FLASHINFER_WORKSPACE_BASE")
_PLAIN_LAYERS = ("q_proj", "k_proj", "v_proj", "o_proj", "gate_proj", "up_proj", "down_proj")
_BEYOND_VLLM = ("use_dora", "modules_to_save", "rank_pattern", "alpha_pattern", "lora_bias")


def takes(adapter: Path) -> bool:
    """Returns whether vLLM can serve this adapter unmerged, which requires plain LoRA on the language model.

    vLLM would skip any other layer with only a warning, so other adapters are merged into the weights.
    """
    from safetensors import safe_open

    config = artifacts.read_json(adapter / ADAPTER_FILE, dict)
    with safe_open(adapter / ADAPTER_WEIGHTS, "pt") as file:
        paths = [name.split(".") for name in file.keys()]  # noqa: SIM118
    is_plain = all({"language_model", "text_model"} & {*path} and path[-3] in _PLAIN_LAYERS for path in paths)
    is_lora = config.get("peft_type") == "LORA" and config["r"] <= _RANKS[-1]
    return is_plain and is_lora and not any(map(config.get, _BEYOND_VLLM))


def command(launch: Launch) -> Command:
    weights = launch.weights()
    gpus, size = max(machine.usable_gpus(), 1), sum(file.stat().st_size for file in weights.glob("*.safetensors"))
    memory = torch.cuda.get_device_properties(0).total_memory if machine.usable_gpus() else size
    shards = shards_for(size, memory, gpus)
    words: list[object] = [programs.server_of("vllm"), "serve", weights, "--served-model-name", launch.name]
    words += ["--host", HOST, "--port", launch.port, "--dtype", str(launch.dtype).removeprefix("torch.")]
    words += ["--tensor-parallel-size", shards, "--data-parallel-size", gpus // shards]
    # By default, vLLM reads sampling settings and a limit on the answer's length from the model's files.
    words += ["--max-model-len", launch.context, "--generation-config", "vllm"]
    # Each API process and each copy would keep 4 GiB of images, and by default every copy has an API process.
    words += ["--mm-processor-cache-gb", 0, "--api-server-count", min(gpus // shards, _MOST_API_SERVERS)]
    if launch.pin.processor:
        words += ["--mm-processor-kwargs", json.dumps(launch.pin.processor)]
    if launch.adapters:
        rank = max(artifacts.read_json(folder / ADAPTER_FILE, dict)["r"] for folder in launch.adapters.values())
        modules = [json.dumps({"name": name, "path": str(path.absolute())}) for name, path in launch.adapters.items()]
        words += ["--enable-lora", "--max-lora-rank", min(each for each in _RANKS if each >= rank)]
        words += ["--lora-modules", *modules]
    own = {"VLLM_API_KEY": launch.key, "VLLM_HOST_IP": HOST, "VLLM_NO_USAGE_STATS": "1", "HF_HUB_OFFLINE": "1"}
    # A cold start compiles kernels, for longer than vLLM's own limit. The workspace keeps them for the next pod.
    own["VLLM_ENGINE_READY_TIMEOUT_S"] = str(SECONDS_TO_START)
    own |= {name: str(workspace.KERNELS.absolute() / name.lower()) for name in _CACHES if name not in os.environ}
    # vLLM has its own Python environment, so keep our modules off its import path.
    variables = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    return Command(words, variables | own | {"VLLM_ALLOW_RUNTIME_LORA_UPDATING": "0"}, gpus // shards)


def shards_for(weights: int, memory: int, gpus: int) -> int:
    """Returns the fewest GPUs that fit one copy. Replicas are faster than shards and work with any number of heads."""
    fitting = (count for count in range(1, gpus) if not gpus % count and weights / count <= memory * _SHARE_FOR_WEIGHTS)
    return next(fitting, gpus)
