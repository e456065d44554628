"""One training process: transformers' Trainer with LoRA on the language model."""

import logging
import math
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import peft
import psutil
import safetensors.torch
import torch
import transformers

from sure_pipeline import artifacts
from sure_pipeline.models import loading
from sure_pipeline.models.encoding import Encoder
from sure_pipeline.models.families import family_of
from sure_pipeline.models.pins import BASE_FILE
from sure_pipeline.progress import Progress
from sure_pipeline.training.batches import Batch, token_losses
from sure_pipeline.training.job import Job, Outcome

_WARMUP_SHARE = 0.05
_ZERO_2 = {
    "train_batch_size": "auto",
    "train_micro_batch_size_per_gpu": "auto",
    "gradient_accumulation_steps": "auto",
    "gradient_clipping": "auto",
    "bf16": {"enabled": "auto"},
    # The default buckets take 2 GB each, far more than an adapter's gradients.
    "zero_optimization": {"stage": 2, "reduce_bucket_size": 20_000_000, "allgather_bucket_size": 20_000_000},
}


class WeightedTrainer(transformers.Trainer):
    """Averages over the tokens of a whole step, so that short refusals weigh no more in a small batch."""

    loss_is_scaled_for_ga = True
    data_collator: Any

    def get_batch_samples(self, epoch_iterator: Iterator[Any], num_batches: int, device: torch.device) -> Any:
        batches, _ = super().get_batch_samples(epoch_iterator, num_batches, device)
        weight = torch.tensor(sum(float(self.data_collator.weights(batch).sum()) for batch in batches), device=device)
        # The mean over ranks, since their gradients are averaged too.
        return batches, self.accelerator.reduce(weight, "mean")

    def compute_loss(
        self, model: Any, inputs: Batch, return_outputs: bool = False, num_items_in_batch: Any = None
    ) -> Any:
        return (token_losses(model, inputs) * self.data_collator.weights(inputs)).sum() / num_items_in_batch


class Watch(transformers.TrainerCallback):
    def __init__(self, job: Job) -> None:
        self._job = job
        self.losses: list[float] = []

    def on_train_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self._progress = Progress("training steps", state.max_steps) if state.is_world_process_zero else None

    def on_log(self, args: Any, state: Any, control: Any, **details: Any) -> None:
        if (loss := details["logs"].get("loss")) is None:
            return
        if not math.isfinite(loss):
            sys.exit(f"The loss is {loss} at step {state.global_step}. Lower train.learning_rate.")
        if not psutil.pid_exists(self._job.launcher_pid):
            sys.exit("The train stage was killed, so its worker stops.")
        self.losses.append(loss)
        if self._progress:
            self._progress.advance()


def with_lora(model: Any, job: Job) -> Any:
    family = family_of(model.config.model_type, job.base.name)
    # By full path, since the vision tower has projections of the same names.
    targets = rf"{re.escape(family.language_model)}\..*_proj"
    config = peft.LoraConfig(r=job.config.lora_rank, lora_alpha=job.config.lora_alpha, target_modules=targets)
    tuned = peft.get_peft_model(model, config)
    config.base_model_name_or_path, config.revision = job.base.name, job.base.revision
    return tuned


def train(job: Job) -> None:
    config = job.config
    arguments = transformers.TrainingArguments(
        output_dir=str(job.scratch / "trainer"),
        num_train_epochs=config.epochs,
        learning_rate=config.learning_rate,
        warmup_steps=_WARMUP_SHARE,
        per_device_train_batch_size=config.batch_size,
        gradient_accumulation_steps=config.accumulation,
        seed=config.seed,
        use_cpu=loading.device().type == "cpu",
        bf16=loading.dtype() == torch.bfloat16,
        deepspeed=_ZERO_2 if job.engine == "deepspeed" else None,
        ddp_find_unused_parameters=False,
        remove_unused_columns=False,
        logging_steps=1,
        logging_nan_inf_filter=False,
        save_strategy="no",
        report_to="none",
        disable_tqdm=True,
    )
    transformers.set_seed(config.seed)
    model = with_lora(loading.load_base(job.base), job)
    examples = job.examples("train", Encoder(loading.load_processor(job.base)))
    watch = Watch(job)
    trainer = WeightedTrainer(model, arguments, job.packer, examples, callbacks=[watch])
    trainer.remove_callback(transformers.PrinterCallback)
    trainable = sum(parameter.numel() for parameter in model.parameters() if parameter.requires_grad)
    if config.epochs:
        trainer.train()
    if trainer.is_world_process_zero():
        model.save_pretrained(job.model, save_embedding_layers=False)
        (job.model / "README.md").unlink(missing_ok=True)  # PEFT's blank card template
        artifacts.write_json(job.model / BASE_FILE, job.base)
        safetensors.torch.save_file({"logits": job.probe(model, examples)}, job.probe_file)
        outcome = Outcome(
            engine="deepspeed" if trainer.is_deepspeed_enabled else "torch",
            device=arguments.device.type,
            dtype=str(model.dtype),
            ranks=arguments.world_size,
            rows=len(examples),
            trainable_parameters=trainable,
            losses=watch.losses,
        )
        artifacts.write_json(job.outcome_file, outcome)
    if torch.distributed.is_initialized():
        torch.distributed.barrier()
        torch.distributed.destroy_process_group()


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    train(artifacts.read_json(Path(sys.argv[1]), Job))
