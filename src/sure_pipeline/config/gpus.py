"""Decides how many GPUs each step gets, on this machine and on a cluster. With `train.gpus: 0`, none gets any."""

from sure_pipeline.config import Config
from sure_pipeline.config.training import TrainConfig

CLUSTER_DEFAULT = 1
"""The number of GPUs on a cluster if `train.gpus` is unset. It cannot mean "all": a pod gets only what it asks for."""


def for_training(train: TrainConfig, default: int) -> int:
    """Returns the number of GPUs on each training node.

    Args:
        train: The settings for training.
        default: The number to use if `train.gpus` is unset: all of this machine's, or `CLUSTER_DEFAULT`.
    """
    if train.gpus is None:
        return default
    return train.gpus


def for_generating(config: Config, default: int) -> int:
    """Returns the number of GPUs that answer the suites: one for each worker, or else as many as a training node has.

    Args:
        config: The run's settings.
        default: The number to use if `train.gpus` is unset, as in `for_training`.
    """
    training_gpus = for_training(config.train, default)
    if training_gpus == 0:
        return 0
    return config.generate.workers or training_gpus


def for_teacher_or_judge(config: Config) -> int:
    """Returns the number of GPUs for a step that loads its own teacher or judge model, and does not call a server."""
    if config.train.gpus == 0:
        return 0
    return 1
