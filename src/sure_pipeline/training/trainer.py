"""The transformers Trainer, with this project's row order and loss."""

import itertools
import signal
from collections.abc import Iterator
from typing import Any

import torch
import transformers

from sure_pipeline.config import TrainConfig
from sure_pipeline.training.batches import Batch, Examples, Packer
from sure_pipeline.training.chunked_loss import ChunkedHead
from sure_pipeline.training.sampler import StepSampler


def summed_loss(model: Any, head: ChunkedHead, packer: Packer, batch: Batch, config: TrainConfig) -> torch.Tensor:
    with head.scoring(batch["targets"], _weights(batch, config)):
        return torch.as_tensor(model(**packer.arguments(batch, batch["targets"].device)).logits)


def _weights(batch: Batch, config: TrainConfig) -> torch.Tensor:
    others = torch.where(batch["first_word"], config.first_word_weight, 1.0)
    return torch.where(batch["deciding"], config.verdict_weight, others)


def _leave_signals_to_the_rank(_: int) -> None:
    """Makes a data loader worker ignore torchrun's signals, because its rank needs it to finish the step and save."""
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, signal.SIG_IGN)


class WeightedTrainer(transformers.Trainer):
    """Averages the loss over all tokens of a step, so that short refusals get no extra weight in a small batch."""

    loss_is_scaled_for_ga = True

    def __init__(
        self, model: Any, arguments: Any, packer: Packer, examples: Examples, order: StepSampler, config: TrainConfig
    ) -> None:
        super().__init__(model, arguments, packer, examples)
        self.remove_callback(transformers.PrinterCallback)
        self._packer, self._order, self._config = packer, order, config
        self._head = model.get_output_embeddings()
        self.tokens_in_step = 0

    def get_train_dataloader(self) -> Any:
        # Use a separate generator: after a resume, the loader would draw from the global one at different points.
        return torch.utils.data.DataLoader(
            self.train_dataset,
            batch_sampler=self._order,
            collate_fn=self._packer.prepare,
            num_workers=self.args.dataloader_num_workers,
            worker_init_fn=_leave_signals_to_the_rank,
            generator=torch.Generator(),
        )

    def get_batch_samples(self, epoch_iterator: Iterator[Any], num_batches: int, device: torch.device) -> Any:
        batches = list(map(self._packer.completed, itertools.islice(epoch_iterator, num_batches)))
        weight = sum(float(_weights(batch, self._config).sum()) for batch in batches)
        tokens = sum(sum(batch["lengths"]) for batch in batches)
        totals = self.summed_over_ranks(weight, tokens)
        self.tokens_in_step = int(totals[1])
        # Divide the total weight by the number of ranks, because their gradients are averaged too.
        return batches, max(totals[0], 1) / self.args.world_size

    def save_model(self, output_dir: str | None = None, _internal_call: bool = False) -> None:
        """Saves the model. Below ZeRO-3, the stock method has every rank copy even the frozen weights to the host."""
        if not self.is_deepspeed_enabled or self.deepspeed.zero_optimization_stage() == 3:
            super().save_model(output_dir, _internal_call)
        elif self.args.should_save:
            is_adapter = hasattr(self.model, "peft_config")
            kept = {name for name, weight in self.model.named_parameters() if weight.requires_grad}
            state = {name: each for name, each in self.model.state_dict().items() if name in kept or not is_adapter}
            from deepspeed.checkpoint.utils import clone_tensors_for_torch_save

            # Clone the tensors: each is a view of one flat buffer, which would otherwise be saved whole.
            self._save(output_dir, clone_tensors_for_torch_save(state))

    def summed_over_ranks(self, *values: float) -> list[float]:
        totals = torch.tensor(values, dtype=torch.float64, device=self.args.device)
        if self.args.world_size > 1:
            torch.distributed.all_reduce(totals)
        return totals.tolist()

    def compute_loss(
        self, model: Any, inputs: Batch, return_outputs: bool = False, num_items_in_batch: Any = None
    ) -> Any:
        return summed_loss(model, self._head, self._packer, inputs, self._config) / num_items_in_batch
