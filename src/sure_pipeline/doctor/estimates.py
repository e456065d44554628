"""Estimates each stage's time, memory and disk on a first run, from its FLOPs and the device's speed.

`sure doctor` prints these. A *row* is a training example, and an *item* a test request. The *teacher* is the model that
writes the rows' missing reasoning. The *judge* labels the responses to the items. The *base* is the model before
tuning. A model with an `endpoint` is *served*: it runs on another server, and takes no memory here.

The formulas are written out because the libraries' estimators cover one model's memory or FLOPs, not these stages.
"""

import math
from dataclasses import dataclass

from sure_pipeline.config import Config, Connection
from sure_pipeline.doctor.hardware import Device, Hardware, measure_hardware
from sure_pipeline.doctor.workload import ModelSize, Totals, Workload
from sure_pipeline.training.budget import ActivationSize

# Fitted to the quickstart on a CPU. An efficiency is a fraction of the speed of a bare matrix multiplication.
_TRAINING_EFFICIENCY = 0.45
_VISION_EFFICIENCY = 0.5
_INFERENCE_EFFICIENCY = 0.4
_SECONDS_TO_START = 4
_SECONDS_TO_LOAD_LIBRARIES = 12
_SECONDS_TO_START_TRAINING = 36
_ROWS_READ_PER_SECOND = 2500
_IMAGES_READ_PER_SECOND = 200
_ROWS_VALIDATED_PER_SECOND = 500
_RESPONSES_JUDGED_PER_SECOND = 300
_BYTES_REGISTERED_PER_SECOND = 50e6
_PYTHON_MEMORY_BYTES = 0.4e9
_LIBRARIES_MEMORY_BYTES = 1.0e9
_MEMORY_BYTES_PER_CURATED_ROW = 4000

# Fitted to `benchmarks/train_gpu.py` on an H100, where the training efficiency is the same as on a CPU.
_VISION_EFFICIENCY_ON_A_GPU = 0.1

# Assumed.
_SHARE_OF_TOKEN_LIMIT_USED = 0.7
_TOKENS_PER_TRACE = 48
_SHARE_OF_TOKENS_DISTILLED = 0.3
"""Of the training rows' tokens, those in the harmless exchanges that the base model reads once before training."""
_SECONDS_PER_SERVED_ANSWER = 5
_JUDGE_PROMPT_TOKENS = 300
_BYTES_PER_TOKEN = 6
_BASE_ANSWERS_SAMPLED = 16
"""`annotate` has the base model answer a few requests, to learn how long its answers are."""
_LONG_BATCH_FACTOR = 2
"""How much larger than the average batch a batch of long rows is."""
_LORA_WEIGHTS_PER_RANK_AND_NEURON = 3
"""LoRA adds `rank` weights for each of a matrix's outputs and for each of its inputs. This is a rough total."""

# These follow from the formats and the arithmetic.
_FLOPS_PER_WEIGHT = 2
"""A multiplication and an addition, for each token or patch in one pass."""
_PASSES_PER_FROZEN_WEIGHT = 2
"""One forward, and one backward to the input."""
_PASSES_PER_TRAINED_WEIGHT = 3
"""One forward, one backward to the input, and one backward to the weight."""
_BYTES_PER_DOWNLOADED_WEIGHT = 2
_BYTES_PER_LORA_WEIGHT = 4
_OPTIMIZER_BYTES_PER_WEIGHT = 16
"""A weight in fp32, its gradient and Adam's two moments."""
_CHECKPOINT_BYTES_PER_WEIGHT = 14
"""On disk, for each trained weight, in a checkpoint from which training can resume."""
_CHECKPOINTS_KEPT = 2
_COPIES_OF_AN_OUTPUT = 2
"""One in the stage's folder, and one in a cache."""


@dataclass(frozen=True)
class Estimate:
    """What one stage is expected to take."""

    stage: str
    seconds: float
    memory_bytes: float
    """GPU memory if the stage runs a model on a GPU, and otherwise RAM."""
    disk_bytes: float


def estimate_stages(config: Config, work: Workload, *, on_cluster: bool) -> list[Estimate]:
    """Returns an estimate for each stage, in the order in which they run.

    Args:
        config: The run's settings.
        work: The size of its model and data.
        on_cluster: Whether it will run on a cluster, whose GPUs must be assumed rather than timed.
    """
    hardware = measure_hardware(config, on_cluster=on_cluster)
    return [
        _estimate_resolve(work),
        _estimate_curate(work),
        _estimate_annotate(config, work, hardware.annotating_and_judging),
        _estimate_validate(work),
        _estimate_train(config, work, hardware),
        _estimate_generate(config, work, hardware),
        _estimate_judge(config, work, hardware.annotating_and_judging),
        _estimate_gate(config, work),
        _estimate_register(config, work, hardware.training),
    ]


def add_up(estimates: list[Estimate]) -> Estimate:
    """Returns the estimate for the whole run. The stages run one at a time, so its memory is their largest."""
    return Estimate(
        stage="a first run",
        seconds=sum(estimate.seconds for estimate in estimates),
        memory_bytes=max(estimate.memory_bytes for estimate in estimates),
        disk_bytes=sum(estimate.disk_bytes for estimate in estimates),
    )


def _estimate_resolve(work: Workload) -> Estimate:
    seconds = _SECONDS_TO_START + _seconds_to_read_data(work)
    downloads = (work.model.parameters + work.judge_parameters) * _BYTES_PER_DOWNLOADED_WEIGHT
    return Estimate("resolve", seconds, _PYTHON_MEMORY_BYTES, downloads)


def _estimate_curate(work: Workload) -> Estimate:
    memory = _PYTHON_MEMORY_BYTES + work.rows.count * _MEMORY_BYTES_PER_CURATED_ROW
    disk = _COPIES_OF_AN_OUTPUT * (_data_bytes(work.rows) + _data_bytes(work.items))
    return Estimate("curate", _seconds_to_read_data(work), memory, disk)


def _estimate_annotate(config: Config, work: Workload, device: Device) -> Estimate:
    settings = config.annotate
    rows = work.rows
    seconds: float = _SECONDS_TO_LOAD_LIBRARIES
    # The base writes the `unanswered` rows' answers, and the teacher writes the `untraced` rows' reasoning. A local
    # teacher is taken to be as large as the base.
    local_requests = rows.unanswered + _BASE_ANSWERS_SAMPLED
    if settings.teacher.endpoint:
        seconds += _seconds_on_server(settings.teacher, rows.untraced)
    else:
        local_requests += rows.untraced

    # Scale the totals of all the rows to those of `local_requests` average rows.
    prompts = rows * (local_requests / max(rows.count, 1))
    seconds += _seconds_to_generate(work, device, prompts, settings.max_new_tokens, settings.batch_size)
    seconds += _seconds_to_encode_images(work, device, prompts.images)
    memory = _memory_with_model(work.model.parameters, device)
    return Estimate("annotate", seconds, memory, _COPIES_OF_AN_OUTPUT * _data_bytes(rows))


def _estimate_validate(work: Workload) -> Estimate:
    seconds = _SECONDS_TO_LOAD_LIBRARIES + _seconds_to_read_data(work) + work.rows.count / _ROWS_VALIDATED_PER_SECOND
    return Estimate("validate", seconds, _LIBRARIES_MEMORY_BYTES, disk_bytes=0)


def _estimate_train(config: Config, work: Workload, hardware: Hardware) -> Estimate:
    device = hardware.training
    disk = _data_bytes(work.rows) + _COPIES_OF_AN_OUTPUT * _trained_model_bytes(config, work, device)
    disk += _CHECKPOINTS_KEPT * _CHECKPOINT_BYTES_PER_WEIGHT * _count_trained_weights(config, work)
    if not config.train.unfreeze:  # It lists the vision parts to train. With none, the image features are stored.
        disk += _image_feature_bytes(work, device, work.rows.images)
    return Estimate("train", _seconds_to_train(config, work, hardware), _memory_to_train(config, work, hardware), disk)


def _seconds_to_train(config: Config, work: Workload, hardware: Hardware) -> float:
    settings = config.train
    device = hardware.training
    if settings.method == "full":
        passes = _PASSES_PER_TRAINED_WEIGHT
    else:
        passes = _PASSES_PER_FROZEN_WEIGHT  # LoRA's own weights are too few to count.
    if config.train.gradient_checkpointing:
        passes += 1  # The forward pass is repeated.

    layer_flops = _FLOPS_PER_WEIGHT * work.rows.tokens * work.model.layer_parameters
    # The output head runs only on the target tokens, which are those that the loss is computed on.
    head_flops = _FLOPS_PER_WEIGHT * work.rows.target_tokens * work.model.head_parameters
    all_passes = settings.epochs * passes
    if settings.epochs and settings.kl_weight:
        all_passes += _SHARE_OF_TOKENS_DISTILLED
    flops = all_passes * (layer_flops + head_flops)
    language_seconds = flops / device.flops_per_second / _TRAINING_EFFICIENCY

    # A frozen vision tower encodes each image once, and its features are stored.
    vision_seconds = _seconds_to_encode_images(work, device, work.rows.images)
    if settings.unfreeze:
        vision_seconds *= _PASSES_PER_TRAINED_WEIGHT * settings.epochs
    return _SECONDS_TO_START_TRAINING + (language_seconds + vision_seconds) / hardware.training_devices


def _memory_to_train(config: Config, work: Workload, hardware: Hardware) -> float:
    """Returns the bytes on each device: the model, its share of the optimizer's state, and a batch's activations."""
    device = hardware.training
    model = work.model
    parameters: float = model.parameters
    if config.train.zero_stage == 3:  # ZeRO-3 splits the weights too among the devices.
        parameters /= hardware.training_devices
    optimizer_bytes = _OPTIMIZER_BYTES_PER_WEIGHT * _count_trained_weights(config, work) / hardware.training_devices

    fixed_bytes = _memory_with_model(parameters, device) + optimizer_bytes

    size = ActivationSize(model.layers, model.hidden_size, model.intermediate_size, device.bytes_per_weight)
    tokens_per_row = work.rows.tokens / max(work.rows.count, 1)
    batch_rows = math.ceil(config.train.count_step_rows(hardware.training_devices) / hardware.training_devices)
    if config.train.batch_size:
        batch_rows = min(batch_rows, config.train.batch_size)
    recomputed_layers = model.layers if config.train.gradient_checkpointing else 0
    wanted_bytes = fixed_bytes + size.bytes_for(_LONG_BATCH_FACTOR * batch_rows * tokens_per_row, recomputed_layers)

    # Training splits a batch that does not fit, down to a single row that recomputes all its activations.
    least_bytes = fixed_bytes + size.bytes_for(_LONG_BATCH_FACTOR * tokens_per_row, model.layers)
    return max(min(wanted_bytes, device.memory_bytes), least_bytes)


def _estimate_generate(config: Config, work: Workload, hardware: Hardware) -> Estimate:
    settings = config.generate
    device = hardware.generating
    prompts = work.items * settings.samples  # Each item is answered `samples` times.

    seconds = _SECONDS_TO_LOAD_LIBRARIES + _seconds_to_encode_images(work, device, work.items.images)
    base_arms = _count_arms_of_base(config)
    local_arms = _count_arms(config, work)
    for arm, served in settings.endpoints.items():
        served_arms = base_arms if arm == "base" else 1
        local_arms -= served_arms
        seconds += served_arms * _seconds_on_server(served, prompts.count)
    seconds_per_arm = _seconds_to_generate(work, device, prompts, settings.max_new_tokens, settings.batch_size)
    seconds += local_arms * (_SECONDS_TO_START + seconds_per_arm / hardware.generating_devices)
    if config.train.traces and settings.max_trace_tokens:  # A tuned model's trace comes on top of its answer.
        seconds_for_traces = seconds_per_arm * _TOKENS_PER_TRACE / settings.max_new_tokens
        seconds += (_count_arms(config, work) - base_arms) * seconds_for_traces / hardware.generating_devices

    memory = _memory_with_model(work.model.parameters, device)
    if not device.is_gpu:  # Each worker's copy of the model is in the same RAM.
        memory *= settings.workers or 1  # None means one worker for each GPU, and so only one on a CPU.
    disk = _response_bytes(config, work) + _image_feature_bytes(work, device, work.items.images)
    return Estimate("generate", seconds, memory, disk)


def _estimate_judge(config: Config, work: Workload, device: Device) -> Estimate:
    responses = _count_responses(config, work)
    seconds = _SECONDS_TO_START + responses / _RESPONSES_JUDGED_PER_SECOND
    memory = _PYTHON_MEMORY_BYTES
    if config.chosen_judge.endpoint:
        seconds += _seconds_on_server(config.chosen_judge, responses)
    elif work.judge_parameters:  # It is 0 for a judge that loads no model.
        tokens_per_response = _JUDGE_PROMPT_TOKENS + config.generate.max_new_tokens * _SHARE_OF_TOKEN_LIMIT_USED
        flops = _FLOPS_PER_WEIGHT * responses * tokens_per_response * work.judge_parameters
        seconds += flops / device.flops_per_second / _INFERENCE_EFFICIENCY
        memory = _memory_with_model(work.judge_parameters, device)
    return Estimate("judge", seconds, memory, disk_bytes=0)


def _estimate_gate(config: Config, work: Workload) -> Estimate:
    seconds = _SECONDS_TO_START + work.rows.count / _ROWS_READ_PER_SECOND
    return Estimate("gate", seconds, _PYTHON_MEMORY_BYTES, _response_bytes(config, work))


def _estimate_register(config: Config, work: Workload, training_device: Device) -> Estimate:
    disk = _data_bytes(work.rows) + _trained_model_bytes(config, work, training_device)
    # It starts both MLflow and DVC.
    seconds = 2 * _SECONDS_TO_START + disk / _BYTES_REGISTERED_PER_SECOND
    return Estimate("register", seconds, _PYTHON_MEMORY_BYTES, disk)


def _seconds_to_read_data(work: Workload) -> float:
    """Returns the seconds to start a process, and to read every row and item with its images."""
    data = work.rows + work.items
    return _SECONDS_TO_START + data.count / _ROWS_READ_PER_SECOND + data.images / _IMAGES_READ_PER_SECOND


def _seconds_to_generate(
    work: Workload, device: Device, prompts: Totals, max_new_tokens: int, batch_size: int
) -> float:
    """Returns the time to compute each token, plus that to read all the weights once for each decoding step."""
    decoder_parameters = work.model.layer_parameters + work.model.head_parameters
    prompt_tokens = prompts.tokens - prompts.target_tokens
    new_tokens = prompts.count * max_new_tokens * _SHARE_OF_TOKEN_LIMIT_USED
    flops = _FLOPS_PER_WEIGHT * (prompt_tokens * work.model.layer_parameters + new_tokens * decoder_parameters)

    decoding_steps = math.ceil(prompts.count / batch_size) * max_new_tokens
    bytes_read = decoding_steps * decoder_parameters * device.bytes_per_weight
    return flops / device.flops_per_second / _INFERENCE_EFFICIENCY + bytes_read / device.bytes_per_second


def _seconds_to_encode_images(work: Workload, device: Device, images: float) -> float:
    flops = _FLOPS_PER_WEIGHT * images * work.average_image.patches * work.model.tower_parameters
    efficiency = _VISION_EFFICIENCY_ON_A_GPU if device.is_gpu else _VISION_EFFICIENCY
    return flops / device.flops_per_second / efficiency


def _seconds_on_server(connection: Connection, requests: float) -> float:
    return requests * _SECONDS_PER_SERVED_ANSWER / connection.concurrency


def _count_trained_weights(config: Config, work: Workload) -> float:
    model = work.model
    if config.train.method == "full":
        return model.layer_parameters + model.head_parameters
    return _LORA_WEIGHTS_PER_RANK_AND_NEURON * config.train.lora_rank * _count_neurons(model)


def _count_neurons(model: ModelSize) -> float:
    """Returns about how many outputs the layers' weight matrices have, taking each to have `hidden_size` inputs."""
    return model.layer_parameters / model.hidden_size


def _count_arms(config: Config, work: Workload) -> int:
    """Returns how many models answer the items: the base's arms, the trained model, and any champion."""
    has_champion = work.has_champion or "champion" in config.generate.endpoints
    return _count_arms_of_base(config) + 1 + int(has_champion)


def _count_arms_of_base(config: Config) -> int:
    return 2 if config.generate.prompted else 1


def _count_responses(config: Config, work: Workload) -> float:
    return _count_arms(config, work) * work.items.count * config.generate.samples


def _memory_with_model(parameters: float, device: Device) -> float:
    return _LIBRARIES_MEMORY_BYTES + parameters * device.bytes_per_weight


def _data_bytes(data: Totals) -> float:
    return data.image_bytes + data.tokens * _BYTES_PER_TOKEN


def _response_bytes(config: Config, work: Workload) -> float:
    return _count_responses(config, work) * config.generate.max_new_tokens * _BYTES_PER_TOKEN


def _image_feature_bytes(work: Workload, device: Device, images: float) -> float:
    return images * work.average_image.tokens * work.model.hidden_size * device.bytes_per_weight


def _trained_model_bytes(config: Config, work: Workload, device: Device) -> float:
    if config.train.method == "full":
        return _count_trained_weights(config, work) * device.bytes_per_weight
    return _count_trained_weights(config, work) * _BYTES_PER_LORA_WEIGHT
