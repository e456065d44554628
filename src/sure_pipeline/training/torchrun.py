"""Builds the command and the environment that start this node's training processes, called *workers* or *ranks*."""

import os
import sys
from pathlib import Path
from typing import NamedTuple

from sure_pipeline.config import SECONDS_TO_CHECKPOINT, TrainConfig
from sure_pipeline.core import machine, workspace
from sure_pipeline.core.errors import InputError

_SECONDS_TO_WAIT_FOR_NODES = 3600
_DEFAULT_PORT = 29500


class Launch(NamedTuple):
    """The command and the environment that start this node's workers."""

    command: list[str]
    environment: dict[str, str]


def build_launch(config: TrainConfig, job_file: Path | None) -> Launch:
    """Returns what starts this node's workers. Raises if `train.gpus` asks for more than the node has.

    Args:
        config: Gives the numbers of nodes and GPUs.
        job_file: The file that says what to train. None on all nodes but the first, which sends them its content.
    """
    gpus = count_gpus(config)
    workers = _count_workers(gpus)
    return Launch(_build_command(config.nodes, workers, job_file), _build_environment(gpus, workers))


def check_machine(config: TrainConfig) -> None:
    """Checks that this is node 0, with valid rendezvous settings and enough GPUs, before a run does any work."""
    if node_rank() != 0 and config.nodes > 1:
        raise InputError("Only node 0 runs the pipeline. On the other nodes, run `sure join`.")
    _rendezvous_options(config.nodes)  # Called only for the errors that it raises.
    _require_gpus(config)


def node_rank() -> int:
    """Returns this node's number, counted from 0."""
    rank = _read_variable("NODE_RANK") or "0"
    if not rank.isdigit():
        raise InputError(f"NODE_RANK is {rank!r}. Set it to this node's number, counted from 0.")
    return int(rank)


def _require_gpus(config: TrainConfig) -> None:
    if config.gpus:  # None means as many as there are, and 0 means the CPU, so neither can ask for too many.
        machine.require_gpus(config.gpus, f"train.gpus is {config.gpus}")


def count_gpus(config: TrainConfig) -> int:
    """Returns how many of this node's GPUs train. Raises if `train.gpus` asks for more than the node has."""
    if config.gpus is None:
        return machine.usable_gpus()
    _require_gpus(config)
    return config.gpus


def _count_workers(gpus: int) -> int:
    """Returns the number of workers on this node: one for each GPU. Without GPUs, NPROC_PER_NODE or else 1."""
    if gpus:
        return gpus
    processes = _read_variable("NPROC_PER_NODE")
    if processes.isdigit():
        return int(processes)
    return 1


def _build_command(nodes: int, workers_per_node: int, job_file: Path | None) -> list[str]:
    """Returns the workers' command. It goes through torchrun if there are several ranks."""
    rendezvous = _rendezvous_options(nodes)
    command = [sys.executable]
    if nodes * workers_per_node > 1:
        command += ["-m", "torch.distributed.run", f"--nproc-per-node={workers_per_node}", *rendezvous]
        command.append(f"--shutdown-timeout={SECONDS_TO_CHECKPOINT}")
    command += ["-m", "sure_pipeline.training.worker"]
    if job_file:
        command.append(str(job_file))
    return command


def _build_environment(gpus: int, workers: int) -> dict[str, str]:
    """Returns the workers' environment. The user's variables win, except for the last two."""
    variables = dict(machine.ALLOCATOR_ENVIRONMENT)
    # Left unset, torchrun would give each worker one thread.
    variables["OMP_NUM_THREADS"] = str(max(machine.count_cores() // workers, 1))
    # Tokenizer threads do not survive a data loader's fork.
    variables["TOKENIZERS_PARALLELISM"] = "false"
    # Batches differ in length, so blocks of fixed sizes would leave much of a GPU's memory in unusable pieces.
    variables["PYTORCH_CUDA_ALLOC_CONF"] = "expandable_segments:True"
    variables.update(os.environ)
    # What torch compiles is kept for the next run. An inherited value means nothing, since torch sets one on import.
    variables["TORCHINDUCTOR_CACHE_DIR"] = str(workspace.KERNELS.absolute() / "training")

    # Show only the GPUs that were asked for. A single worker that saw more would spread over them with DataParallel.
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    if visible:
        devices = visible.split(",")[:gpus]
    else:
        devices = [str(index) for index in range(gpus)]
    variables["CUDA_VISIBLE_DEVICES"] = ",".join(devices)
    return variables


def _rendezvous_options(nodes: int) -> list[str]:
    """Returns the options with which torchrun's nodes find each other."""
    nodes_in_environment = _read_variable("NNODES")
    if nodes_in_environment and nodes_in_environment != str(nodes):
        raise InputError(f"NNODES is {nodes_in_environment}, but train.nodes is {nodes}. Make them agree.")
    if nodes == 1:  # Port 0 picks a free port, so that two runs on one machine do not collide.
        return ["--nnodes=1", "--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    if not (_read_variable("MASTER_ADDR") and _read_variable("NODE_RANK")):
        raise InputError(f"train.nodes is {nodes}. Set MASTER_ADDR and NODE_RANK on each node, as for torchrun.")
    return [
        f"--nnodes={nodes}",
        f"--node-rank={node_rank()}",
        f"--master-addr={_read_variable('MASTER_ADDR')}",
        f"--master-port={_read_variable('MASTER_PORT') or _DEFAULT_PORT}",
        f"--rdzv-conf=timeout={_SECONDS_TO_WAIT_FOR_NODES}",
    ]


def _read_variable(name: str) -> str:
    """Reads `PET_<name>`, which Kubeflow Trainer sets for torchrun, or else `<name>`, as Slurm scripts often set."""
    return os.environ.get(f"PET_{name}") or os.environ.get(name, "")
