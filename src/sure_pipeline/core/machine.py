"""What this process may use of its machine: cores, GPUs, memory and open files."""

import atexit
import contextlib
import ctypes
import gc
import math
import os
import resource
import threading
from pathlib import Path

import psutil

from sure_pipeline.core.errors import InputError

# The environment for a worker that runs a model. By default glibc returns a large tensor's memory to the system as soon
# as it is freed, so every step pays for the page faults again. These settings have it keep freed blocks of up to
# 32 MiB for reuse, and use huge pages.
ALLOCATOR_ENVIRONMENT = {
    "GLIBC_TUNABLES": f"glibc.malloc.mmap_threshold={2**25}:glibc.malloc.trim_threshold={2**32}:glibc.malloc.hugetlb=1"
}
# The numbers by which glibc's `mallopt` knows its settings.
_M_TRIM_THRESHOLD = -1
_M_MMAP_THRESHOLD = -3
_M_ARENA_MAX = -8
_THREAD_STACK_BYTES = 2 * 2**20
_ENOUGH_OPEN_FILES = 65536
_CPU_QUOTA = Path("/sys/fs/cgroup/cpu.max")
_MEMORY_LIMIT = Path("/sys/fs/cgroup/memory.max")


def collect_garbage_rarely() -> None:
    """Slows Python's garbage collector down. Call it only in our own processes, never in a caller's.

    At its usual pace the collector takes a quarter of the time that torch needs to import.
    """
    gc.set_threshold(100_000, 20, 20)  # Collect after 100,000 new objects. The default is a few thousand at most.
    atexit.register(gc.freeze)  # Collecting torch's objects would add two seconds to the exit.


def conserve_memory_across_threads() -> None:
    """Keeps a server's many threads from each holding on to memory. Call it before they start, in our own process.

    By default, glibc gives threads heaps of their own, and each of those stays as large as the largest photo that was
    decoded in it.
    """
    threading.stack_size(_THREAD_STACK_BYTES)
    with contextlib.suppress(OSError, AttributeError):  # Without glibc, the library or the function is missing.
        libc = ctypes.CDLL("libc.so.6")
        libc.mallopt(_M_ARENA_MAX, 1)
        libc.mallopt(_M_MMAP_THRESHOLD, 8 * 2**20)  # A larger block goes back to the system once it is freed.
        libc.mallopt(_M_TRIM_THRESHOLD, 64 * 2**20)


def return_free_memory() -> None:
    """Hands freed memory back to the system.

    glibc keeps what a burst of work has freed, so an idle server would stay as large as at its busiest moment.
    """
    with contextlib.suppress(OSError, AttributeError):  # Without glibc, the library or the function is missing.
        ctypes.CDLL("libc.so.6").malloc_trim(0)


def count_cores() -> int:
    """Returns how many physical cores this process may use, within its CPU affinity and its container's quota."""
    if hasattr(os, "sched_getaffinity"):
        allowed = len(os.sched_getaffinity(0))
    else:
        allowed = os.cpu_count() or 1

    # With no quota, the file is missing (OSError) or starts with "max" (ValueError), and `allowed` stays as it is.
    with contextlib.suppress(OSError, ValueError):
        quota, period = _CPU_QUOTA.read_text().split()
        allowed = min(allowed, math.ceil(int(quota) / int(period)))

    physical = psutil.cpu_count(logical=False)  # None if it cannot be found out.
    if physical:
        return min(allowed, physical)
    return allowed


def total_memory() -> int:
    """Returns the bytes of host memory that this process may use, within its container's limit."""
    total: int = psutil.virtual_memory().total
    # With no limit, the file is missing (OSError) or says "max" (ValueError).
    with contextlib.suppress(OSError, ValueError):
        total = min(total, int(_MEMORY_LIMIT.read_text()))
    return total


def listed_gpus() -> int:
    """Returns the number of GPUs that the driver lists. With no driver it skips importing torch, which is slow."""
    try:
        ctypes.CDLL("libcuda.so.1")
    except OSError:
        return 0
    import torch

    return torch.cuda.device_count()


def usable_gpus() -> int:
    """Returns the number of GPUs that torch can use. A driver that is too old lists GPUs that torch cannot use."""
    listed = listed_gpus()
    if not listed:
        return 0
    import torch

    if torch.cuda.is_available():
        return listed
    return 0


def require_gpus(count: int, asked_by: str) -> None:
    """Raises an error if too few GPUs work.

    Args:
        count: How many are needed.
        asked_by: A clause that names the setting which asks for them. The message goes on from it with ", but".
    """
    usable = usable_gpus()
    if usable < count:
        raise InputError(f"{asked_by}, but {explain_gpu_shortfall(usable)}")


def explain_gpu_shortfall(usable: int) -> str:
    """Explains why only `usable` GPUs work, and gives the remedy."""
    # The driver's version is to blame only if it lists GPUs, and torch can use none of them.
    if usable or not listed_gpus():
        return f"PyTorch sees {usable}. Check the driver and CUDA_VISIBLE_DEVICES, or ask for fewer."
    import torch

    return (
        f"PyTorch can use none of the {listed_gpus()} that the driver lists. "
        f"Install a driver for CUDA {torch.version.cuda} or later."
    )


def allow_open_files() -> int:
    """Raises this process's limit on open files, which is often 1,024, as far as it may. Returns the limit."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = _ENOUGH_OPEN_FILES
    if hard != resource.RLIM_INFINITY:
        wanted = min(hard, wanted)
    if soft != resource.RLIM_INFINITY and soft < wanted:
        resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
    return max(soft, wanted)
