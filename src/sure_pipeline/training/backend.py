"""Chooses between DeepSpeed and plain PyTorch, and configures ZeRO, DeepSpeed's sharding of the training state."""

import contextlib
import importlib.util
import io
import os
import shutil
from pathlib import Path
from typing import Any

from sure_pipeline.config import TrainConfig, params
from sure_pipeline.core import artifacts
from sure_pipeline.core.errors import InputError
from sure_pipeline.core.progress import say
from sure_pipeline.core.workspace import search_path
from sure_pipeline.training.job import Backend

# transformers' Trainer replaces each "auto" with the value from `params.yaml`. A user's DeepSpeed file may override one
# of these, but the Trainer then refuses a value that differs from its own.
_SET_BY_THE_TRAINER = {
    "train_batch_size": "auto",
    "train_micro_batch_size_per_gpu": "auto",
    "gradient_accumulation_steps": "auto",
    "gradient_clipping": "auto",
    "bf16": {"enabled": "auto"},
}
# The number of elements in each of DeepSpeed's buffers for exchanging gradients and weights. By default each takes
# 2 GB, far more than an adapter's gradients need.
_BUCKET_SIZE = 20_000_000
_MAX_ERROR_CHARACTERS = 200


def zero_config(config: TrainConfig) -> dict[str, Any]:
    """Returns DeepSpeed's configuration, from the user's own file or else from `zero_stage` and `offload`."""
    settings: dict[str, Any] = dict(_SET_BY_THE_TRAINER)
    if config.deepspeed_config:
        settings.update(_read_deepspeed_file(config.deepspeed_config))
    else:
        settings["zero_force_ds_cpu_optimizer"] = False  # PyTorch's fused AdamW needs no compiler on the node.
        settings["zero_optimization"] = _default_zero_settings(config)
    if settings["zero_optimization"]["stage"] == 3:
        # Without this setting, ZeRO-3 saves a model with no weights.
        settings["zero_optimization"]["stage3_gather_16bit_weights_on_model_save"] = True
    return settings


def choose_backend(config: TrainConfig, *, try_building: bool, one_gpu: bool = False) -> Backend:
    """Returns DeepSpeed if the settings need it, or if it helps and can run here. Otherwise returns plain PyTorch.

    Args:
        config: The settings for training.
        try_building: True in a training process: it imports DeepSpeed and builds its extension, which is slow, and
            warns of a fallback. False in the check before a run, which looks only for the package and its build tools.
        one_gpu: Whether a single GPU trains. DeepSpeed then has nothing to shard, and only slows each step.
    """
    if config.engine == "torch":
        return "torch"
    if one_gpu and config.method == "lora" and not config.needs_deepspeed:
        return "torch"
    obstacle = _find_missing_tool()
    if obstacle is None and try_building:
        obstacle = _try_building_deepspeed()
    if obstacle is None:
        return "deepspeed"
    if config.needs_deepspeed:
        raise InputError(
            f"These `train` settings need DeepSpeed, but {obstacle}. Fix that, or set train.engine to torch."
        )
    if try_building:
        say(f"  Warning: DeepSpeed cannot run here: {obstacle}. Falling back to plain PyTorch.")
    return "torch"


def _read_deepspeed_file(path: str) -> dict[str, Any]:
    settings = artifacts.read_json(Path(path), dict[str, Any])
    setting_name = "deepspeed_config"  # An error names the offending key as one nested under this setting.
    params.refuse_credentials(settings, path, setting_name)
    zero = settings.get("zero_optimization")
    if not isinstance(zero, dict) or zero.get("stage") not in (0, 1, 2, 3):
        raise InputError(f"{path} has no zero_optimization.stage from 0 to 3. Add it.")
    return settings


def _default_zero_settings(config: TrainConfig) -> dict[str, Any]:
    zero: dict[str, Any] = {
        "stage": config.zero_stage,
        "reduce_bucket_size": _BUCKET_SIZE,
        "allgather_bucket_size": _BUCKET_SIZE,
    }
    if config.offload in ("optimizer", "all"):
        zero["offload_optimizer"] = {"device": "cpu"}
    if config.offload == "all":
        zero["offload_param"] = {"device": "cpu"}
    return zero


def _find_missing_tool() -> str | None:
    """Returns which of DeepSpeed's needs is missing, or None if all are there."""
    if importlib.util.find_spec("deepspeed") is None:
        return "the deepspeed package is not installed"
    compiler = os.environ.get("CXX") or "c++"
    if shutil.which(compiler.split()[0], path=search_path()) is None:
        return f"the C++ compiler `{compiler}` was not found"
    if shutil.which("ninja", path=search_path()) is None:
        return "the build tool `ninja` was not found"
    return None


def _try_building_deepspeed() -> str | None:
    """Imports DeepSpeed and builds its extension. Returns why that failed, or None if it worked.

    It leaves PATH and DS_ACCELERATOR set in this process, for DeepSpeed to read.
    """
    import torch

    os.environ["PATH"] = search_path()
    accelerator = "cuda" if torch.cuda.is_available() else "cpu"
    os.environ.setdefault("DS_ACCELERATOR", accelerator)
    try:
        from deepspeed.comm.torch import build_shm_op

        with contextlib.redirect_stdout(io.StringIO()):
            build_shm_op()
    except Exception as error:  # Importing DeepSpeed and compiling its extension can raise many kinds of error.
        first_line = str(error).strip().partition("\n")[0]
        return f"it failed to load or to build its extension ({first_line[:_MAX_ERROR_CHARACTERS]})"
    return None
