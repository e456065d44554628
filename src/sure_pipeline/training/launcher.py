"""Starts this node's training workers, monitors them, and makes sure that they all exit."""

import contextlib
import os
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

from sure_pipeline.config import SECONDS_TO_CHECKPOINT, TrainConfig
from sure_pipeline.core import machine, processes, progress, signals
from sure_pipeline.core.errors import InputError, SureError

_SECONDS_FOR_NODES = 3600
_SECONDS_BETWEEN_LOOKS = 1


def node_rank() -> int:
    if not (rank := _variable("NODE_RANK") or "0").isdigit():
        raise InputError(f"NODE_RANK is {rank!r}. Set it to this node's number, counted from 0.")
    return int(rank)


def count_gpus(config: TrainConfig) -> int:
    if config.gpus:
        machine.require_gpus(config.gpus, f"train.gpus is {config.gpus}")
    return machine.usable_gpus() if config.gpus is None else config.gpus


def join(config: TrainConfig) -> None:
    if not 0 < node_rank() < config.nodes:
        raise InputError(f"Joining needs train.nodes above 1, and a NODE_RANK from 1 to one less; it is {node_rank()}.")
    signals.interrupt_once()
    launch(config, None)


def check_machine(config: TrainConfig) -> None:
    """Checks the first node's rank, rendezvous settings and GPUs before any work is done."""
    if node_rank() and config.nodes > 1:
        raise InputError("Only node 0 runs the pipeline. On the other nodes, run `sure join`.")
    _rendezvous(config.nodes)
    if config.gpus:
        count_gpus(config)


def launch(config: TrainConfig, job: Path | None, look: Callable[[], None] = lambda: None) -> None:
    """Runs this node's workers, calling `look` every second. Only node 0 has `job`; its first worker shares it."""
    gpus, asked = count_gpus(config), _variable("NPROC_PER_NODE")
    ranks = gpus or (int(asked) if asked.isdigit() else 1)
    # Left unset, torchrun would give each worker one thread.
    defaults = {"OMP_NUM_THREADS": str(max(machine.cores() // ranks, 1)), **machine.ALLOCATOR}
    defaults["TOKENIZERS_PARALLELISM"] = "false"  # Tokenizer threads do not survive a data loader's fork.
    devices = (
        os.environ.get("CUDA_VISIBLE_DEVICES", "").split(",") if os.environ.get("CUDA_VISIBLE_DEVICES") else range(gpus)
    )
    # A single worker that could see more GPUs would spread over them with DataParallel.
    forced = {"CUDA_VISIBLE_DEVICES": ",".join(map(str, devices[:gpus]))}
    torchrun = _rendezvous(config.nodes)
    if config.nodes * ranks > 1:
        torchrun = ["-m", "torch.distributed.run", f"--nproc-per-node={ranks}", *torchrun]
        torchrun.append(f"--shutdown-timeout={SECONDS_TO_CHECKPOINT}")
    else:
        torchrun = []
    command = [sys.executable, *torchrun, "-m", "sure_pipeline.training.worker", *([str(job)] if job else [])]
    # Only libraries write to a worker's standard output. In a notebook, sys.stderr is no file.
    notices = sys.__stderr__ if progress.is_verbose() else subprocess.DEVNULL
    process = processes.Worker(command, defaults | dict(os.environ) | forced, stdout=notices)
    try:
        while process.poll() is None:
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(_SECONDS_BETWEEN_LOOKS)
            look()
    finally:
        process.stop(SECONDS_TO_CHECKPOINT)  # On SIGTERM the workers finish their step and save it.
    if process.returncode:
        error = InputError if process.returncode == InputError.exit_code else SureError
        raise error(f"Training failed with exit code {process.returncode}. The cause is printed above.")


def _variable(name: str) -> str:
    """Reads `PET_<name>`, which Kubeflow Trainer sets for torchrun, or else `<name>`, as Slurm scripts often set."""
    return os.environ.get(f"PET_{name}") or os.environ.get(name, "")


def _rendezvous(nodes: int) -> list[str]:
    if (given := _variable("NNODES") or str(nodes)) != str(nodes):
        raise InputError(f"NNODES is {given}, but train.nodes is {nodes}. Make them agree.")
    if nodes == 1:
        return ["--nnodes=1", "--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    if not (_variable("MASTER_ADDR") and _variable("NODE_RANK")):
        raise InputError(f"train.nodes is {nodes}. Set MASTER_ADDR and NODE_RANK on each node, as for torchrun.")
    return [
        f"--nnodes={nodes}",
        f"--node-rank={node_rank()}",
        f"--master-addr={_variable('MASTER_ADDR')}",
        f"--master-port={_variable('MASTER_PORT') or 29500}",
        f"--rdzv-conf=timeout={_SECONDS_FOR_NODES}",
    ]
