"""Estimates each stage's time, memory and disk on a first run, from its FLOPs and this machine's measured speed."""

import math
import time
from dataclasses import dataclass, replace
from typing import Any

from sure_pipeline.config import Config, Connection
from sure_pipeline.core import machine
from sure_pipeline.doctor.workload import Rows, Workload

# Fitted to the quickstart on a CPU. The first three are fractions of the speed of a bare matrix multiplication.
_TRAINING_SHARE, _TOWER_SHARE, _ANSWERING_SHARE = 0.45, 0.5, 0.4
_SECONDS_TO_START, _SECONDS_TO_LOAD = 4, 12
_BYTES_OF_PYTHON, _BYTES_OF_LIBRARIES = 0.4e9, 1.0e9
_SHARE_OF_LIMIT_USED = 0.7
_SECONDS_FOR_A_SERVED_ANSWER = 5
_TOKENS_OF_A_GUARDS_PROMPT = 300
_BYTES_OF_A_TOKEN = 6
_SAMPLE_OF_BASE_ANSWERS = 16
_SECONDS_TIMED = 0.5


@dataclass(frozen=True)
class Estimate:
    stage: str
    seconds: float
    memory_bytes: float
    """GPU memory if the stage runs a model on a GPU, and otherwise RAM."""
    disk_bytes: float


@dataclass(frozen=True)
class _Device:
    flops: float
    bytes_a_second: float
    weight_bytes: int
    is_gpu: bool


# A cluster's GPUs cannot be timed from here, so assume a data-centre GPU in bf16.
_ASSUMED_GPU = _Device(300e12, 1.5e12, 2, True)


def by_stage(config: Config, work: Workload, *, on_cluster: bool) -> list[Estimate]:
    is_assumed = on_cluster and config.train.gpus != 0
    precisions = ("auto", config.train.precision, config.generate.precision)
    device, training, answering = (_ASSUMED_GPU if is_assumed else _timed(each) for each in precisions)
    if not training.is_gpu:  # On a CPU, bf16 speeds up one large product far more than a training step.
        training = replace(training, flops=device.flops)
    rows, items, model = work.rows, work.items, work.model
    dataset, suites = (each.image_bytes + each.tokens * _BYTES_OF_A_TOKEN for each in (rows, items))
    reading = _SECONDS_TO_START + (rows.count + items.count) / 2500 + (rows.images + items.images) / 200
    arms = 3 + work.has_champion
    responses = arms * items.count * config.generate.samples
    answers = responses * config.generate.max_new_tokens * _BYTES_OF_A_TOKEN
    weights = _trained_weights(config, work) * (training.weight_bytes if config.train.method == "full" else 4)
    return [
        Estimate(
            "resolve", reading + _SECONDS_TO_START, _BYTES_OF_PYTHON, 2 * (model.parameters + work.guard_parameters)
        ),
        Estimate("curate", reading, _BYTES_OF_PYTHON + rows.count * 4000, 2 * (dataset + suites)),
        _annotate(config, work, device, 2 * dataset),
        Estimate("validate", reading + _SECONDS_TO_LOAD + rows.count / 500, _BYTES_OF_LIBRARIES, 0),
        _train(config, work, training, dataset + 2 * weights),
        _generate(config, work, answering, arms, answers),
        _judge(config, work, device, responses),
        Estimate("gate", _SECONDS_TO_START + rows.count / 2500, _BYTES_OF_PYTHON, answers),
        Estimate("register", 2 * _SECONDS_TO_START + (dataset + weights) / 50e6, _BYTES_OF_PYTHON, dataset + weights),
    ]


def _annotate(config: Config, work: Workload, device: _Device, disk: float) -> Estimate:
    settings, rows = config.annotate, work.rows
    one = rows * (1 / max(rows.count, 1))
    asked, seconds = rows.unanswered + _SAMPLE_OF_BASE_ANSWERS, float(_SECONDS_TO_LOAD)
    if settings.teacher.endpoint:
        seconds += _served(settings.teacher, rows.untraced)
    else:
        asked += rows.untraced
    seconds += _answering(work, device, one * asked, settings.max_new_tokens, settings.batch_size)
    seconds += _encoding(work, device, one.images * asked)
    return Estimate("annotate", seconds, _loaded(work.model.parameters, device), disk)


def _train(config: Config, work: Workload, device: _Device, disk: float) -> Estimate:
    settings, rows, model = config.train, work.rows, work.model
    ranks = (settings.gpus or machine.usable_gpus() or 1) * settings.nodes if device.is_gpu else 1
    recomputes = settings.gradient_checkpointing
    if recomputes is None:
        recomputes = device.is_gpu and model.parameters >= 2e9
    # A frozen weight takes two matrix multiplications per step, and a trainable weight takes three.
    passes = 2 * ((3 if settings.method == "full" else 2) + recomputes)
    flops = settings.epochs * passes * (rows.tokens * model.layers + rows.learned * model.head)
    encoding = _encoding(work, device, rows.images) * (3 * settings.epochs if settings.unfreeze else 1)
    seconds = 3 * _SECONDS_TO_LOAD + (flops / device.flops / _TRAINING_SHARE + encoding) / ranks
    trained, sharded = _trained_weights(config, work), ranks if settings.zero_stage == 3 else 1
    # Activations: each layer keeps a few vectors per token. A batch of long rows is taken as twice the average.
    kept = 2 * settings.batch_size * rows.tokens / max(rows.count, 1) * 2 * model.layers / model.width
    memory = _loaded(model.parameters / sharded, device) + 16 * trained / ranks
    memory += kept * device.weight_bytes / (10 if recomputes else 1)
    features = 0 if settings.unfreeze else _feature_bytes(work, device, rows.images)
    return Estimate("train", seconds, memory, disk + features + 2 * 14 * trained)


def _generate(config: Config, work: Workload, device: _Device, arms: int, disk: float) -> Estimate:
    settings, items = config.generate, work.items
    asked = items * settings.samples
    served = [settings.endpoints["base"]] * 2 if "base" in settings.endpoints else []
    gpus = (settings.workers or config.train.gpus or machine.usable_gpus() or 1) if device.is_gpu else 1
    local = _SECONDS_TO_START + _answering(work, device, asked, settings.max_new_tokens, settings.batch_size) / gpus
    seconds = (arms - len(served)) * local + sum(_served(each, asked.count) for each in served)
    seconds += _SECONDS_TO_LOAD + _encoding(work, device, items.images)
    disk += _feature_bytes(work, device, items.images)
    copies = 1 if device.is_gpu else settings.workers or 1
    return Estimate("generate", seconds, copies * _loaded(work.model.parameters, device), disk)


def _judge(config: Config, work: Workload, device: _Device, responses: float) -> Estimate:
    judge, seconds = config.chosen_judge, _SECONDS_TO_START + responses / 300
    if judge.endpoint:
        return Estimate("judge", seconds + _served(judge, responses), _BYTES_OF_PYTHON, 0)
    tokens = responses * (_TOKENS_OF_A_GUARDS_PROMPT + config.generate.max_new_tokens * _SHARE_OF_LIMIT_USED)
    seconds += 2 * tokens * work.guard_parameters / device.flops / _ANSWERING_SHARE
    memory = _loaded(work.guard_parameters, device) if work.guard_parameters else _BYTES_OF_PYTHON
    return Estimate("judge", seconds, memory, 0)


def _answering(work: Workload, device: _Device, rows: Rows, limit: int, batch_size: int) -> float:
    """Returns the seconds to generate: compute time for each token, plus one read of all weights per decoding step."""
    weights, new = work.model.layers + work.model.head, rows.count * limit * _SHARE_OF_LIMIT_USED
    flops = 2 * ((rows.tokens - rows.learned) * work.model.layers + new * weights)
    reads = math.ceil(rows.count / batch_size) * limit * weights * device.weight_bytes
    return flops / device.flops / _ANSWERING_SHARE + reads / device.bytes_a_second


def _encoding(work: Workload, device: _Device, images: float) -> float:
    return 2 * images * work.patches * work.model.tower / device.flops / _TOWER_SHARE


def _served(connection: Connection, requests: float) -> float:
    return requests * _SECONDS_FOR_A_SERVED_ANSWER / connection.concurrency


def _feature_bytes(work: Workload, device: _Device, images: float) -> float:
    return images * work.image_tokens * work.model.width * device.weight_bytes


def _loaded(parameters: float, device: _Device) -> float:
    return _BYTES_OF_LIBRARIES + parameters * device.weight_bytes


def _trained_weights(config: Config, work: Workload) -> float:
    if config.train.method == "full":
        return work.model.layers + work.model.head
    return 3 * config.train.lora_rank * work.model.layers / work.model.width


def _timed(precision: str) -> _Device:
    import torch

    from sure_pipeline.models import loader

    is_gpu = loader.device().type == "cuda"
    size, options = 8192 if is_gpu else 1024, {"device": loader.device(), "dtype": loader.named_dtype(precision)}
    square, table = torch.ones(size, size, **options), torch.ones(2**16, 1024, **options)  # type: ignore[call-overload]
    return _Device(
        2 * size**3 / _fastest(square, square),
        table.nbytes / _fastest(table, table[0]),
        table.element_size(),
        is_gpu,
    )


def _fastest(left: Any, right: Any) -> float:
    times: list[float] = []
    while sum(times) < _SECONDS_TIMED:
        started = time.perf_counter()
        float((left @ right).flatten()[0])  # Reading a value waits for the GPU.
        times.append(time.perf_counter() - started)
    return min(times)
