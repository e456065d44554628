"""Times the device that a run would use on this machine, or assumes one for a cluster.

`sure doctor` bases its estimates of each stage's time on these speeds.
"""

import timeit
from dataclasses import dataclass, replace
from typing import Any

from sure_pipeline.config import Config, gpus
from sure_pipeline.core import machine

_SECONDS_PER_TIMING = 0.1
_MATRIX_SIDE_ON_GPU = 8192
_MATRIX_SIDE_ON_CPU = 1024
# Too large for any cache, so that multiplying it by a vector measures the speed of memory.
_LARGE_MATRIX_SHAPE = (2**16, 1024)


@dataclass(frozen=True)
class Device:
    """The peak speed of one GPU, or of the CPU, at one precision."""

    flops_per_second: float
    bytes_per_second: float
    """How fast it reads its memory."""
    bytes_per_weight: int
    is_gpu: bool
    memory_bytes: float


# A cluster's GPUs cannot be timed from here, so assume a data-centre GPU in bf16.
_ASSUMED_GPU = Device(
    flops_per_second=300e12, bytes_per_second=1.5e12, bytes_per_weight=2, is_gpu=True, memory_bytes=80e9
)


@dataclass(frozen=True)
class Hardware:
    """The device at the precision that each stage uses, and how many devices share a stage's work."""

    annotating_and_judging: Device
    """At the precision `auto`: bf16 on a GPU that has it in hardware, and otherwise fp32."""
    training: Device
    generating: Device
    training_devices: int
    """On all the nodes together."""
    generating_devices: int


def measure_hardware(config: Config, *, on_cluster: bool) -> Hardware:
    """Returns the speed and the number of the devices that a run would have."""
    devices = {}
    for precision in {"auto", config.train.precision, config.generate.precision}:
        # With `train.gpus: 0`, no step on the cluster gets a GPU. This machine is then timed in its place.
        if on_cluster and gpus.for_training(config.train, gpus.CLUSTER_DEFAULT) > 0:
            devices[precision] = _ASSUMED_GPU
        else:
            devices[precision] = _time_device(precision)
    auto = devices["auto"]
    training = devices[config.train.precision]
    generating = devices[config.generate.precision]

    if not auto.is_gpu:
        # On a CPU, bf16 speeds up one large product far more than it speeds up a training step. So take the
        # arithmetic speed that was timed at the precision `auto`, which is fp32 on a CPU.
        training = replace(training, flops_per_second=auto.flops_per_second)
        return Hardware(auto, training, generating, training_devices=1, generating_devices=1)

    # If `train.gpus` is unset, a cluster's node gets a fixed number of GPUs, and this machine uses all that it has.
    if on_cluster:
        gpus_if_unset = gpus.CLUSTER_DEFAULT
    else:
        gpus_if_unset = machine.usable_gpus()
    training_devices = max(gpus.for_training(config.train, gpus_if_unset), 1) * config.train.nodes
    generating_devices = max(gpus.for_generating(config, gpus_if_unset), 1)
    return Hardware(auto, training, generating, training_devices, generating_devices)


def _time_device(precision: str) -> Device:
    """Times this machine's arithmetic with a product of two matrices, and its memory with a matrix and a vector."""
    import torch

    from sure_pipeline.models import loader

    device = loader.device()
    dtype = loader.resolve_dtype(precision)
    is_gpu = device.type == "cuda"
    side = _MATRIX_SIDE_ON_GPU if is_gpu else _MATRIX_SIDE_ON_CPU
    square = torch.ones(side, side, device=device, dtype=dtype)
    large = torch.ones(_LARGE_MATRIX_SHAPE, device=device, dtype=dtype)
    flops_per_product = 2 * side**3  # A multiplication and an addition, `side` times for each element of the result.
    return Device(
        flops_per_second=flops_per_product / _time_product(square, square),
        bytes_per_second=large.nbytes / _time_product(large, large[0]),
        bytes_per_weight=large.element_size(),
        is_gpu=is_gpu,
        memory_bytes=torch.cuda.mem_get_info()[1] if is_gpu else machine.total_memory(),
    )


def _time_product(left: Any, right: Any) -> float:
    """Returns the seconds that `left @ right` takes at its fastest."""

    def multiply() -> None:
        (left @ right).flatten()[0].item()  # Reading a value waits for the GPU.

    # This avoids `torch.utils.benchmark`, which can log a CUDA warning when there is no GPU, and which repeats a
    # product even if it takes seconds.
    timings: list[float] = []
    multiply()  # The first product also sets its library up.
    while sum(timings) < _SECONDS_PER_TIMING:
        timings.append(timeit.timeit(multiply, number=1))
    return min(timings)
