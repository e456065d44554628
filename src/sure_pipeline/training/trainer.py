"""Trains the model in one process (a *rank*, of which each GPU has one), from loading it to saving it.

`train` sets everything up, and `steps.py` runs the steps with the method's weighted loss.
"""

import copy
import dataclasses
import math
import os
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
import transformers

from sure_pipeline.core import artifacts, workspace
from sure_pipeline.core.progress import detail
from sure_pipeline.models import loader
from sure_pipeline.models.families import get_family
from sure_pipeline.models.features import ImageFeaturizer
from sure_pipeline.models.pins import BASE_FILE
from sure_pipeline.training import checkpoints, setbacks, verification
from sure_pipeline.training.attention import set_attention
from sure_pipeline.training.base_odds import BaseOddsRecorder
from sure_pipeline.training.batches import Examples, Packer
from sure_pipeline.training.budget import Budget
from sure_pipeline.training.chunked_loss import ChunkedHead
from sure_pipeline.training.fused_layers import compile_mlps, fuse_layers
from sure_pipeline.training.job import Backend, Job, TrainingRecord
from sure_pipeline.training.memory import Recomputation, measure_budget
from sure_pipeline.training.monitor import TrainingMonitor
from sure_pipeline.training.ranks import min_over_ranks
from sure_pipeline.training.sampler import StepSampler
from sure_pipeline.training.setbacks import Setback, SetbackError
from sure_pipeline.training.step_packer import StepPacker
from sure_pipeline.training.steps import WeightedTrainer
from sure_pipeline.training.trainable import load_parent_adapter, make_trainable

_WARMUP_SHARE = 0.05
_LOADER_WORKERS_FOR_A_GPU = 2


def train(job: Job, backend: Backend) -> None:
    """Fine-tunes the job's base model. The first rank saves the model, and a record of how it was trained.

    `backend` is "torch" (plain PyTorch) or "deepspeed". `job.zero` is DeepSpeed's configuration.
    """
    config = job.config
    precision = loader.resolve_dtype(config.precision)
    on_gpu = loader.device().type == "cuda"
    zero_stage = None
    if backend == "deepspeed":
        zero_stage = job.zero["zero_optimization"]["stage"]
    # The folder depends on these values, so that only a run with the same ones resumes from its checkpoints.
    checkpoint_folder = checkpoints.folder_for(job, backend, str(precision), ranks=os.environ.get("WORLD_SIZE", "1"))
    earlier_setbacks = setbacks.read_all(checkpoint_folder)

    # Load the model. A frozen vision encoder (the tower) is run separately from the language model, so that its output
    # for each image is computed only once.
    processor = loader.load_processor(job.base)
    tower = None  # It stays None if any vision part is trained. The model then reads the images itself.
    if zero_stage == 3:
        import deepspeed

        if not config.unfreeze:
            tower = ImageFeaturizer(_load_vision_parts(job, precision), processor)
        arguments = _build_arguments(job, backend, checkpoint_folder, precision)
        deepspeed.init_distributed(verbose=False)  # On a CPU, nothing else has set up DeepSpeed's process group.
        # Now that the TrainingArguments exist, DeepSpeed shards the model as it is read.
        model = loader.load_base(job.base, precision)
    else:
        model = _load_model(job, backend, precision)
        if not config.unfreeze:
            tower = ImageFeaturizer(model, processor)
        arguments = _build_arguments(job, backend, checkpoint_folder, precision)
    attention = set_attention(model, config.attention, precision)
    model.lm_head = ChunkedHead(model.lm_head)  # Computes the loss in chunks, so that all logits never exist at once.

    # Prepare the rows, and the weights that learn.
    packer = Packer(model, processor, tower)  # Joins a batch's rows into one sequence, with no padding.
    examples = Examples.from_job(job, "train", processor)
    transformers.set_seed(config.seed)
    tuned_model = make_trainable(model, config)
    if job.parent:  # The adapter of an earlier version, from `train.start_from`.
        load_parent_adapter(tuned_model, job.parent)
    # Twins are a harmful row and its harmless look-alike. The sampler puts the two in the same step.
    twins = examples.find_twins() if config.twins_together else []
    sampler = StepSampler(len(examples), config, arguments.process_index, arguments.world_size, twins)

    # Fit the work to the device.
    if on_gpu and zero_stage != 3:
        fuse_layers(model)
    recomputation = Recomputation(model, config)
    budget = _plan_budget(job, model, backend, precision, earlier_setbacks)
    compiles = config.compile and not any(setback.cannot_compile for setback in earlier_setbacks)
    if compiles:
        compile_mlps(model)

    # Train, from the last checkpoint if there is one.
    trainer = WeightedTrainer(
        tuned_model,
        arguments,
        packer=packer,
        examples=examples,
        sampler=sampler,
        budget=budget,
        recomputation=recomputation,
        config=config,
    )
    # Before the first step, the base model's odds are recorded, for the KL loss along its own answers.
    base_odds = BaseOddsRecorder(job, examples, StepPacker(packer, budget), get_model=lambda: trainer.model_wrapped)
    trainer.add_callback(base_odds)
    trainer.add_callback(TrainingMonitor(job, sampler, count_step_tokens=lambda: trainer.tokens_in_step))
    trainable_parameters = trainer.get_num_trainable_parameters()
    checkpoint = None
    if base_odds.are_stored(arguments):  # They could not be recorded again from a checkpoint's changed weights.
        checkpoint = checkpoints.find_latest(checkpoint_folder)
    if trainer.is_world_process_zero():
        backend_name = "plain PyTorch" if zero_stage is None else f"DeepSpeed ZeRO-{zero_stage}"
        devices = f"{arguments.world_size} x {arguments.device.type}"
        detail(f"training with {backend_name} on {devices}, {precision}, {attention}")
        detail(f"a batch has room for {budget.max_tokens} tokens")
        if checkpoint:
            detail(f"resuming from step {checkpoints.step_of(checkpoint)}")
    if config.epochs:  # With 0 epochs, the model is saved untrained.
        resume_from = str(checkpoint) if checkpoint else None
        try:
            trainer.train(resume_from_checkpoint=resume_from)
        except SetbackError as error:
            setbacks.record(checkpoint_folder, error.setback)
            raise

    # Save. Every rank takes part in the first two calls, since under ZeRO-3 each holds only a share of the weights.
    # `launcher.py` later reloads the saved model, and checks that it reproduces these logits.
    with torch.compiler.set_stance("force_eager"):  # A pass without gradients would be compiled anew.
        logits = verification.compute_reference_logits(trainer.model_wrapped, packer, examples, arguments.device)
    trainer.save_model(str(job.model))
    if not trainer.is_world_process_zero():
        return
    _complete_model_folder(job, tuned_model, processor)
    safetensors.torch.save_file({"logits": logits}, job.logits_file)
    # The record says what really ran, so it takes the backend and the ZeRO stage from the Trainer, not from the job.
    used_deepspeed = trainer.is_deepspeed_enabled
    record = TrainingRecord(
        engine="deepspeed" if used_deepspeed else "torch",
        zero_stage=int(trainer.deepspeed.zero_optimization_stage()) if used_deepspeed else None,
        device=arguments.device.type,
        dtype=str(precision),
        attention=attention,
        gradient_checkpointing=recomputation.was_used,
        compiled=compiles,
        ranks=arguments.world_size,
        rows=len(examples),
        trainable_parameters=trainable_parameters,
        losses=[entry["loss"] for entry in trainer.state.log_history if "loss" in entry],
        checkpoints=checkpoint_folder,
        resumed_from_step=checkpoints.step_of(checkpoint) if checkpoint else 0,
    )
    artifacts.write_json(job.record_file, record)


def _load_model(job: Job, backend: Backend, precision: torch.dtype) -> Any:
    """Loads the base model onto this rank's device, in the dtype that its weights are trained in."""
    if job.config.method == "full" and backend == "torch":
        # Small updates to bf16 weights would round away. DeepSpeed avoids that with master weights of its own.
        return loader.load_base(job.base, torch.float32, onto_device=True)
    return loader.load_base(job.base, precision, onto_device=True)


def _load_vision_parts(job: Job, precision: torch.dtype) -> Any:
    """Loads an unsharded copy of the base model without its language model, for ZeRO-3.

    All ranks must run a sharded module together, but they get different images. Each can run this copy alone.
    """
    model = loader.load_base(job.base, precision)
    model.set_submodule(get_family(model).language_model, torch.nn.Identity())
    model.lm_head = None
    return model.to(loader.device())


def _plan_budget(
    job: Job, model: Any, backend: Backend, precision: torch.dtype, earlier_setbacks: list[Setback]
) -> Budget:
    """Returns what a batch may take: what is free on the fullest device, and less than whatever has failed before."""
    # Under ZeRO-3 a weight is an empty placeholder, and `ds_numel` is its size.
    trained = [weight for weight in model.parameters() if weight.requires_grad]
    state_weights: float = sum(getattr(weight, "ds_numel", weight.numel()) for weight in trained)
    if backend == "deepspeed":
        zero = job.zero["zero_optimization"]
        if zero.get("offload_optimizer", {}).get("device", "none") != "none" and loader.device().type == "cuda":
            state_weights = 0
        elif zero["stage"] > 0:
            state_weights /= int(os.environ.get("WORLD_SIZE", "1"))

    budget = measure_budget(model, job.config, precision, state_weights)
    max_bytes = min_over_ranks(budget.max_bytes)
    for setback in earlier_setbacks:
        if setback.max_activation_bytes is not None:
            max_bytes = min(max_bytes, setback.max_activation_bytes)
    return dataclasses.replace(budget, max_bytes=max_bytes)


def _build_arguments(job: Job, backend: Backend, checkpoint_folder: Path, precision: torch.dtype) -> Any:
    """Returns the Trainer's `TrainingArguments`."""
    config = job.config
    on_cpu = loader.device().type == "cpu"
    loader_workers = config.loader_workers
    if loader_workers is None:  # On a CPU, data loader workers would only take cores from the model.
        loader_workers = 0 if on_cpu else _LOADER_WORKERS_FOR_A_GPU
    ranks = int(os.environ.get("WORLD_SIZE", "1"))
    deepspeed_config = None
    if backend == "deepspeed":
        deepspeed_config = copy.deepcopy(job.zero)  # The Trainer fills in its "auto" values in place.
    # By default TensorBoard logs go in the checkpoint folder, which is removed when a run finishes.
    os.environ.setdefault("TENSORBOARD_LOGGING_DIR", str(workspace.TENSORBOARD / checkpoint_folder.name[:12]))
    return transformers.TrainingArguments(
        output_dir=str(checkpoint_folder),
        num_train_epochs=config.epochs,
        learning_rate=config.peak_learning_rate,
        warmup_steps=_WARMUP_SHARE,  # transformers reads a value below 1 as a share of all the steps.
        # The Trainer only reports this. `WeightedTrainer` splits each step, and accumulates the gradients.
        per_device_train_batch_size=math.ceil(config.count_step_rows(ranks) / ranks),
        seed=config.seed,
        use_cpu=on_cpu,
        dataloader_num_workers=loader_workers,
        bf16=precision == torch.bfloat16,
        deepspeed=deepspeed_config,
        # Some vision towers have final layers that the image features never pass through. They get no gradient, which
        # DDP takes for an error unless it is told to look for them.
        ddp_find_unused_parameters="tower" in config.unfreeze,
        remove_unused_columns=False,
        logging_steps=1,
        logging_nan_inf_filter=False,
        save_strategy="no",  # `TrainingMonitor` decides when to save.
        report_to=list(config.report_to),
        disable_tqdm=True,
    )


def _complete_model_folder(job: Job, tuned_model: Any, processor: Any) -> None:
    """Makes the saved folder one that plain transformers or PEFT can load, and that names its base."""
    (job.model / "README.md").unlink(missing_ok=True)  # PEFT's blank model card
    (job.model / "training_args.bin").unlink(missing_ok=True)  # A pickle, which is unsafe to load
    artifacts.write_json(job.model / BASE_FILE, job.base)
    if job.config.method == "full":
        processor.save_pretrained(job.model)
        # The Trainer disables the KV cache, which would slow down everyone who generates with these weights.
        tuned_model.config.use_cache = True
        tuned_model.config.get_text_config().use_cache = True
        tuned_model.config.save_pretrained(job.model)
    else:
        lora_config = tuned_model.peft_config["default"]
        lora_config.base_model_name_or_path = job.base.name
        lora_config.revision = job.base.revision
        lora_config.inference_mode = True
        lora_config.save_pretrained(job.model)
