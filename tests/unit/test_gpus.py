"""How many GPUs each step gets."""

import pytest

from sure_pipeline.config import Config, gpus

AVAILABLE = 8


def config_with(train_gpus, workers=None):
    settings = {"model": {"name": "any"}, "train": {"gpus": train_gpus}}
    if workers is not None:
        settings["generate"] = {"workers": workers}
    return Config.model_validate(settings)


@pytest.mark.parametrize("workers", [None, 3])
def test_with_no_gpu_for_training_no_step_gets_one(workers):
    config = config_with(train_gpus=0, workers=workers)

    assert gpus.for_training(config.train, AVAILABLE) == 0
    assert gpus.for_generating(config, AVAILABLE) == 0
    assert gpus.for_teacher_or_judge(config) == 0


@pytest.mark.parametrize(("train_gpus", "expected"), [(2, 2), (None, AVAILABLE)])
def test_training_and_generating_get_the_number_that_is_set_or_else_the_default(train_gpus, expected):
    config = config_with(train_gpus)

    assert gpus.for_training(config.train, AVAILABLE) == expected
    assert gpus.for_generating(config, AVAILABLE) == expected


def test_generating_gets_one_gpu_for_each_worker():
    assert gpus.for_generating(config_with(train_gpus=2, workers=3), AVAILABLE) == 3


@pytest.mark.parametrize("train_gpus", [2, None])
def test_a_teacher_or_a_judge_gets_one_gpu(train_gpus):
    assert gpus.for_teacher_or_judge(config_with(train_gpus)) == 1
