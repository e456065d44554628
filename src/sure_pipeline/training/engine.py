"""Chooses between DeepSpeed and plain PyTorch, and launches the workers."""

import importlib.util
import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Literal

from sure_pipeline.errors import InputError, SureError
from sure_pipeline.progress import say

Engine = Literal["deepspeed", "torch"]
_SECONDS_TO_STOP = 40


def choose_engine(wanted: str, *, probe: bool) -> Engine:
    """Without `probe` only the quick checks run. With it, DeepSpeed is loaded and its extension built."""
    if wanted == "torch":
        return "torch"
    obstacle = _missing_tool() or (_probe() if probe else None)
    if obstacle is None:
        return "deepspeed"
    if wanted == "deepspeed":
        raise InputError(f"train.engine is deepspeed, but {obstacle}. Mend that, or set train.engine to auto.")
    if probe:
        say(f"  DeepSpeed cannot run here: {obstacle}. Falling back to plain PyTorch.")
    return "torch"


def launch(job: Path, engine: Engine, gpus: int) -> None:
    command = [sys.executable, "-m", "sure_pipeline.training.worker", str(job)]
    if engine == "deepspeed" or gpus > 1:
        rendezvous = ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
        command[1:1] = ["-m", "torch.distributed.run", *rendezvous, f"--nproc-per-node={max(gpus, 1)}"]
    process = subprocess.Popen(command, env=_environment(), stdout=sys.stderr)
    try:
        code = process.wait()
    finally:
        process.terminate()
        try:
            process.wait(_SECONDS_TO_STOP)
        except subprocess.TimeoutExpired:
            process.kill()
    if code:
        raise SureError(f"Training failed with exit code {code}. The cause is printed above.")


def _search_path() -> str:
    """pip puts ninja beside the interpreter, which is not on PATH unless the environment is activated."""
    return os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", os.defpath)])


def _environment() -> dict[str, str]:
    import torch

    accelerator = "cuda" if torch.cuda.is_available() else "cpu"
    # Left unset, torchrun would give each worker one thread.
    threads = max(torch.get_num_threads() // max(torch.cuda.device_count(), 1), 1)
    return {"DS_ACCELERATOR": accelerator, "OMP_NUM_THREADS": str(threads), **os.environ, "PATH": _search_path()}


def _missing_tool() -> str | None:
    if importlib.util.find_spec("deepspeed") is None:
        return "the deepspeed package is not installed"
    for tool, what in ((os.environ.get("CXX") or "c++", "C++ compiler"), ("ninja", "build tool")):
        if shutil.which(tool.split()[0], path=_search_path()) is None:
            return f"the {what} `{tool}` was not found"
    return None


def _probe() -> str | None:
    say("  checking DeepSpeed (its first use builds an extension, which can take minutes)")
    code = "from deepspeed.comm.torch import build_shm_op; build_shm_op()"
    result = subprocess.run([sys.executable, "-c", code], env=_environment(), capture_output=True, text=True)
    if result.returncode == 0:
        return None
    last_line = result.stderr.strip().rpartition("\n")[2][:200]
    return f"it failed to load or to build its extension ({last_line})"
