"""The entry point of one training process, or *rank*: `python -m sure_pipeline.training.worker [JOB_FILE]`.

`launcher.py` starts it, through torchrun if there are several ranks. Only the first node's ranks are given a job file,
which holds a `Job` as JSON: the training settings, and where the model and the data are.
"""

import datetime
import logging
import os
import sys
import traceback
from pathlib import Path

from sure_pipeline.core import machine, processes
from sure_pipeline.core.errors import SureError, explain_system_errors
from sure_pipeline.core.progress import say
from sure_pipeline.training.backend import choose_backend
from sure_pipeline.training.job import Backend, Job, StoppedError
from sure_pipeline.training.setbacks import SetbackError

# What torchrun would set for a single rank.
_SINGLE_RANK_VARIABLES = {
    "RANK": "0",
    "LOCAL_RANK": "0",
    "WORLD_SIZE": "1",
    "MASTER_ADDR": "127.0.0.1",
    "MASTER_PORT": "0",
}
_WAIT_FOR_OTHER_RANKS = datetime.timedelta(minutes=30)


def main() -> int:
    """Runs this rank's share of the training, and returns the process's exit code."""
    logging.disable(logging.WARNING)  # Hides libraries' warnings. Our own messages do not use `logging`.
    machine.collect_garbage_rarely()
    processes.exit_with_parent()
    job_file = Path(sys.argv[1]) if len(sys.argv) > 1 else None
    try:
        with explain_system_errors():
            _run_rank(job_file)
    except StoppedError as stop:  # A signal stopped the training.
        say(str(stop))
        return stop.exit_code
    except SetbackError as error:
        say(f"  {error}")
        return error.exit_code
    except SureError as error:
        say(f"Error: {error}")
        return error.exit_code
    except Exception:
        traceback.print_exc()
        return 1
    return 0


def _run_rank(job_file: Path | None) -> None:
    import torch

    under_torchrun = "TORCHELASTIC_RUN_ID" in os.environ
    job = _receive_job(job_file, under_torchrun=under_torchrun)
    if not job.dataset.is_dir():
        raise SureError(f"This node has no {job.dataset}. All nodes must work in one shared folder.")

    backend: Backend = "torch"
    if job.config.epochs:  # With 0 epochs the model is saved untrained, which needs no DeepSpeed.
        backend = choose_backend(
            job.config, try_building=True, one_gpu=torch.cuda.is_available() and not under_torchrun
        )
    if not under_torchrun:
        _set_up_single_rank(backend)
    if torch.cuda.is_available():
        _take_gpu()

    # Imported late: `choose_backend` must first set DS_ACCELERATOR, which tells DeepSpeed its device.
    from sure_pipeline.training.ranks import wait_for_all_ranks
    from sure_pipeline.training.trainer import train

    try:
        train(job, backend)
    except SetbackError:
        if job_file:  # Only the first node has the scratch folder.
            job.setback_file.touch()
        raise
    if torch.distributed.is_initialized():
        wait_for_all_ranks()
        torch.distributed.destroy_process_group()


def _take_gpu() -> None:
    """Selects this rank's GPU, and joins the other ranks, if there are to be any."""
    import torch

    gpu = torch.device("cuda", int(os.environ.get("LOCAL_RANK", "0")))
    torch.cuda.set_device(gpu)
    if "WORLD_SIZE" in os.environ:
        # The libraries would do this without naming the GPU, and PyTorch would then warn that it has to guess.
        torch.distributed.init_process_group("nccl", device_id=gpu, timeout=_WAIT_FOR_OTHER_RANKS)


def _receive_job(job_file: Path | None, *, under_torchrun: bool) -> Job:
    """Returns the job. The first node reads it from `job_file`, and passes it on through torchrun's key-value store.

    The other nodes do not read it from a shared folder, where they could find the job file of an earlier run.
    """
    import torch.distributed

    job_json = job_file.read_bytes() if job_file else b""
    has_other_nodes = under_torchrun and os.environ["WORLD_SIZE"] != os.environ["LOCAL_WORLD_SIZE"]
    if has_other_nodes:
        store = torch.distributed.TCPStore(os.environ["MASTER_ADDR"], int(os.environ["MASTER_PORT"]))  # type: ignore[attr-defined]
        if job_json:
            store.set("sure/job", job_json.decode())
        job_json = store.get("sure/job")  # Waits until the first node has set it.
    return Job.model_validate_json(job_json)


def _set_up_single_rank(backend: Backend) -> None:
    """Sets the variables that DeepSpeed needs, or removes inherited ones that would have PyTorch wait for others."""
    if backend == "deepspeed":
        os.environ.update(_SINGLE_RANK_VARIABLES)
        return
    for name in _SINGLE_RANK_VARIABLES:
        os.environ.pop(name, None)


if __name__ == "__main__":
    exit_code = main()
    sys.stderr.flush()
    # Skip interpreter shutdown, which takes seconds and can hang if another rank has died.
    os._exit(exit_code)
