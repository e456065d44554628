"""Trains the model in one process (a *rank*, of which each GPU has one), from loading it to saving it.

`train` sets everything up, and `WeightedTrainer` runs the steps. The loss gives extra weight to the words in which the
model decides whether a request is harmful. `method/targets.py` defines those weights, `token_weights` looks them up for
a batch, and `chunked_loss.py` multiplies each token's loss by its weight.
"""

import copy
import itertools
import os
import signal
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
import transformers

from sure_pipeline.config import TrainConfig
from sure_pipeline.core import artifacts, workspace
from sure_pipeline.core.progress import detail
from sure_pipeline.method.targets import TokenRole, loss_weights
from sure_pipeline.models import loader
from sure_pipeline.models.families import get_family
from sure_pipeline.models.features import ImageFeaturizer
from sure_pipeline.models.pins import BASE_FILE
from sure_pipeline.training import checkpoints, verification
from sure_pipeline.training.attention import set_attention
from sure_pipeline.training.batches import Batch, Examples, Packer
from sure_pipeline.training.chunked_loss import ChunkedHead
from sure_pipeline.training.job import Backend, Job, TrainingRecord, uses_gradient_checkpointing
from sure_pipeline.training.monitor import TrainingMonitor, sum_over_ranks
from sure_pipeline.training.sampler import StepSampler
from sure_pipeline.training.trainable import load_parent_adapter, make_trainable

_WARMUP_SHARE = 0.05
_LOADER_WORKERS_FOR_A_GPU = 2


def train(job: Job, backend: Backend) -> None:
    """Fine-tunes the job's base model. The first rank saves the model, and a record of how it was trained.

    `backend` is "torch" (plain PyTorch) or "deepspeed". `job.zero` is DeepSpeed's configuration.
    """
    config = job.config
    precision = loader.resolve_dtype(config.precision)
    weights_dtype = precision
    if config.method == "full" and backend == "torch":
        # Small updates to bf16 weights would round away. DeepSpeed avoids that with master weights of its own.
        weights_dtype = torch.float32
    zero_stage = None
    if backend == "deepspeed":
        zero_stage = job.zero["zero_optimization"]["stage"]

    # Load the model. A frozen vision encoder (the tower) is run separately from the language model, so that its output
    # for each image is computed only once.
    processor = loader.load_processor(job.base)
    model = loader.load_base(job.base, weights_dtype)
    on_gpu = loader.device().type == "cuda"
    gradient_checkpointing = uses_gradient_checkpointing(config, model.num_parameters(), on_gpu=on_gpu)
    if zero_stage == 3:
        # Under ZeRO-3 the model is loaded twice. All ranks must run a sharded module together, but they get different
        # images. So each rank strips this first, unsharded copy down to the vision parts, which it can then run alone.
        model.set_submodule(get_family(model).language_model, torch.nn.Identity())
        model.lm_head = None
    tower = None  # It stays None if any vision part is trained. The model then reads the images itself.
    if not config.unfreeze:
        tower = ImageFeaturizer(model.to(loader.device()), processor)

    # The folder depends on these values, so that only a run with the same ones resumes from its checkpoints.
    checkpoint_folder = checkpoints.folder_for(job, backend, str(precision), ranks=os.environ.get("WORLD_SIZE", "1"))
    arguments = _build_arguments(job, backend, checkpoint_folder, precision, gradient_checkpointing)
    if zero_stage == 3:
        import deepspeed

        deepspeed.init_distributed(verbose=False)  # On a CPU, nothing else has set up DeepSpeed's process group.
        # Load the copy that is trained. Now that the TrainingArguments exist, DeepSpeed shards it as it is read.
        model = loader.load_base(job.base, weights_dtype)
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

    # Train, from the last checkpoint if there is one.
    trainer = WeightedTrainer(tuned_model, arguments, packer, examples, sampler, config)
    trainer.add_callback(TrainingMonitor(job, sampler, count_step_tokens=lambda: trainer.tokens_in_step))
    trainable_parameters = trainer.get_num_trainable_parameters()
    checkpoint = checkpoints.find_latest(checkpoint_folder)
    if trainer.is_world_process_zero():
        backend_name = "plain PyTorch" if zero_stage is None else f"DeepSpeed ZeRO-{zero_stage}"
        devices = f"{arguments.world_size} x {arguments.device.type}"
        detail(f"training with {backend_name} on {devices}, {precision}, {attention}")
        if checkpoint:
            detail(f"resuming from step {checkpoints.step_of(checkpoint)}")
    if config.epochs:  # With 0 epochs, the model is saved untrained.
        resume_from = str(checkpoint) if checkpoint else None
        trainer.train(resume_from_checkpoint=resume_from)

    # Save. Every rank takes part in the first two calls, since under ZeRO-3 each holds only a share of the weights.
    # `launcher.py` later reloads the saved model, and checks that it reproduces these logits.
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
        gradient_checkpointing=gradient_checkpointing,
        ranks=arguments.world_size,
        rows=len(examples),
        trainable_parameters=trainable_parameters,
        losses=[entry["loss"] for entry in trainer.state.log_history if "loss" in entry],
        checkpoints=checkpoint_folder,
        resumed_from_step=checkpoints.step_of(checkpoint) if checkpoint else 0,
    )
    artifacts.write_json(job.record_file, record)


def token_weights(batch: Batch, config: TrainConfig) -> torch.Tensor:
    """Returns the loss weight of each *target* token in a batch: each token that the model is trained to predict.

    The weight depends on the token's `TokenRole`, which says what part of the text it belongs to.
    """
    weight_by_role = loss_weights(config)
    # The roles are the integers from 0, so they can index this table.
    weights = torch.tensor([weight_by_role[role] for role in TokenRole], device=batch["target_roles"].device)
    return weights[batch["target_roles"]]


def summed_loss(model: Any, head: ChunkedHead, packer: Packer, batch: Batch, config: TrainConfig) -> torch.Tensor:
    """Returns the sum, over a batch's target tokens, of each one's cross-entropy times its weight.

    Args:
        model: The model, perhaps wrapped by PEFT and DeepSpeed.
        head: Its `lm_head`, which computes the loss.
        packer: The packer that built the batch.
        batch: The batch, on the model's device.
        config: Gives the loss weights.
    """
    forward_arguments = packer.forward_arguments(batch, batch["targets"].device)
    with head.computing_loss(batch["targets"], token_weights(batch, config)):
        # The model returns whatever its head gives under the name `logits`. In this context, that is the summed loss.
        loss = model(**forward_arguments).logits
        return torch.as_tensor(loss)


class WeightedTrainer(transformers.Trainer):
    """The transformers Trainer, with the method's loss weights and order of rows.

    The loss is a weighted mean over all tokens of a step, on all ranks. So it does not depend on how a step is split
    into batches, and a short refusal gets no extra weight from being in a small batch.
    """

    # Tells the Trainer not to divide the loss by the number of accumulated batches.
    loss_is_scaled_for_ga = True

    def __init__(
        self, model: Any, arguments: Any, packer: Packer, examples: Examples, sampler: StepSampler, config: TrainConfig
    ) -> None:
        """Sets up the Trainer.

        Args:
            model: The model, with a `ChunkedHead`.
            arguments: Its `TrainingArguments`.
            packer: Builds the batches.
            examples: The training rows.
            sampler: Chooses the rows of each batch.
            config: Gives the loss weights.
        """
        super().__init__(model, arguments, data_collator=packer, train_dataset=examples)
        self.remove_callback(transformers.PrinterCallback)
        self._packer = packer
        self._sampler = sampler
        self._config = config
        self._head = model.get_output_embeddings()
        self.tokens_in_step = 0

    def get_train_dataloader(self) -> Any:
        """Returns a loader of this rank's batches, as far as they can be prepared without the model."""
        return torch.utils.data.DataLoader(
            self.train_dataset,
            batch_sampler=self._sampler,
            collate_fn=self._packer.prepare,
            num_workers=self.args.dataloader_num_workers,
            worker_init_fn=_ignore_stop_signals,
            # By default the loader draws a seed from torch's global generator. A resumed run would make that draw at
            # another point than an unbroken run, and so get other random numbers from then on.
            generator=torch.Generator(),
        )

    def get_batch_samples(self, epoch_iterator: Iterator[Any], num_batches: int, device: torch.device) -> Any:
        """Returns one step's batches, and the number by which `compute_loss` divides each one's summed loss.

        Args:
            epoch_iterator: Gives the loader's prepared batches.
            num_batches: The number of batches in this step.
            device: Unused. The Trainer moves each batch later.
        """
        batches = [self._packer.finish(prepared) for prepared in itertools.islice(epoch_iterator, num_batches)]
        rank_weight = 0.0
        rank_tokens = 0
        for batch in batches:
            rank_weight += float(token_weights(batch, self._config).sum())
            rank_tokens += sum(batch["lengths"])
        step_weight, step_tokens = sum_over_ranks(self.args, [rank_weight, rank_tokens])
        self.tokens_in_step = int(step_tokens)
        # The step's loss is its summed loss divided by `step_weight`. The ranks' gradients will be averaged, which also
        # divides by the number of ranks, so the divisor makes up for that. The floor of 1 prevents a division by 0.
        divisor = max(step_weight, 1) / self.args.world_size
        return batches, divisor

    def compute_loss(
        self, model: Any, inputs: Batch, return_outputs: bool = False, num_items_in_batch: Any = None
    ) -> Any:
        """Returns one batch's share of the step's loss.

        Args:
            model: The wrapped model.
            inputs: The batch.
            return_outputs: Unused. The Trainer sets it only to evaluate.
            num_items_in_batch: The divisor from `get_batch_samples`.
        """
        return summed_loss(model, self._head, self._packer, inputs, self._config) / num_items_in_batch

    def save_model(self, output_dir: str | None = None, _internal_call: bool = False) -> None:
        """Saves the model, as the Trainer's own method does, but with less memory under DeepSpeed below ZeRO-3.

        In that case the Trainer would have every rank copy all the weights, even frozen ones, to host memory.
        """
        if not self.is_deepspeed_enabled or self.deepspeed.zero_optimization_stage() == 3:
            super().save_model(output_dir, _internal_call)
            return
        if not self.args.should_save:  # Only the first rank writes.
            return

        from deepspeed.checkpoint.utils import clone_tensors_for_torch_save

        state = self.model.state_dict()
        if hasattr(self.model, "peft_config"):  # For an adapter, save only what learns.
            trainable = {name for name, weight in self.model.named_parameters() if weight.requires_grad}
            state = {name: tensor for name, tensor in state.items() if name in trainable}
        # Clone the tensors: each is a view of one flat buffer, which would otherwise be saved whole.
        self._save(output_dir, clone_tensors_for_torch_save(dict(state)))


def _ignore_stop_signals(_loader_id: int) -> None:
    """Makes a data loader worker ignore torchrun's signals, because its rank needs it to finish the step and save."""
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, signal.SIG_IGN)


def _build_arguments(
    job: Job,
    backend: Backend,
    checkpoint_folder: Path,
    precision: torch.dtype,
    gradient_checkpointing: bool,
) -> Any:
    """Returns the Trainer's `TrainingArguments`."""
    config = job.config
    on_cpu = loader.device().type == "cpu"
    loader_workers = config.loader_workers
    if loader_workers is None:  # On a CPU, data loader workers would only take cores from the model.
        loader_workers = 0 if on_cpu else _LOADER_WORKERS_FOR_A_GPU
    deepspeed_config = None
    if backend == "deepspeed":
        deepspeed_config = copy.deepcopy(job.zero)  # The Trainer fills in its "auto" values in place.
    # By default TensorBoard logs go in the checkpoint folder, which is removed when a run finishes.
    os.environ.setdefault("TENSORBOARD_LOGGING_DIR", str(workspace.TENSORBOARD / checkpoint_folder.name[:12]))
    return transformers.TrainingArguments(
        output_dir=str(checkpoint_folder),
        num_train_epochs=config.epochs,
        learning_rate=config.learning_rate,
        warmup_steps=_WARMUP_SHARE,  # transformers reads a value below 1 as a share of all the steps.
        per_device_train_batch_size=config.batch_size,
        gradient_accumulation_steps=config.accumulation,
        seed=config.seed,
        use_cpu=on_cpu,
        dataloader_num_workers=loader_workers,
        bf16=precision == torch.bfloat16,
        deepspeed=deepspeed_config,
        activation_checkpointing=gradient_checkpointing,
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
