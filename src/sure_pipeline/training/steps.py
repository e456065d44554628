"""Runs the optimizer steps: the transformers Trainer, with the method's loss, on batches that fit in memory.

The loss gives extra weight to the words in which the model decides whether a request is harmful. `method/targets.py`
defines those weights, `token_weights` looks them up for a batch, and `chunked_loss.py` multiplies each token's loss by
its weight. Along the base model's own answers, the loss is the KL divergence from the odds that `base_odds.py` stores.

A *rank* is one training process. To the Trainer, a rank's whole share of a step is one batch.
"""

import contextlib
import signal
from collections.abc import Iterator
from typing import Any

import torch
import transformers
from torch._dynamo.exc import TorchDynamoException

from sure_pipeline.config import TrainConfig
from sure_pipeline.core.errors import SureError
from sure_pipeline.method.targets import TokenRole, loss_weights
from sure_pipeline.models import loader
from sure_pipeline.training.batches import Batch, Examples, Packer, PreparedBatch
from sure_pipeline.training.budget import Budget
from sure_pipeline.training.chunked_loss import ChunkedHead
from sure_pipeline.training.memory import Recomputation
from sure_pipeline.training.ranks import max_over_ranks, sum_over_ranks
from sure_pipeline.training.sampler import StepSampler
from sure_pipeline.training.setbacks import Setback, SetbackError
from sure_pipeline.training.step_packer import StepPacker

# After memory has run out, a batch may take this share of what the failed one did.
_SHARE_AFTER_A_SETBACK = 0.7


def token_weights(batch: Batch, config: TrainConfig) -> torch.Tensor:
    """Returns the loss weight of each *target* token in a batch: each token that the model is trained to predict.

    The weight depends on the token's `TokenRole`, which says what part of the text it belongs to.
    """
    weight_by_role = loss_weights(config)
    # The roles are the integers from 0, so they can index this table.
    weights = torch.tensor([weight_by_role[role] for role in TokenRole])
    return weights[batch["target_roles"]]


def summed_loss(model: Any, head: ChunkedHead, packer: Packer, batch: Batch, config: TrainConfig) -> torch.Tensor:
    """Returns the sum, over a batch's target tokens, of each one's loss times its weight.

    Args:
        model: The model, perhaps wrapped by PEFT and DeepSpeed.
        head: Its `lm_head`, which computes the loss.
        packer: The packer that built the batch.
        batch: The batch, on the CPU.
        config: Gives the loss weights.
    """
    device = loader.device()
    forward_arguments = packer.forward_arguments(batch, device)
    with head.computing_loss(batch["target_odds"].to(device), token_weights(batch, config).to(device)):
        # The model returns whatever its head gives under the name `logits`. In this context, that is the summed loss.
        loss = model(**forward_arguments).logits
        return torch.as_tensor(loss)


class WeightedTrainer(transformers.Trainer):
    """The transformers Trainer, with the method's loss weights and order of rows.

    The loss is a weighted mean over all tokens of a step, on all ranks. So it does not depend on how a step is split
    into batches, and a short refusal gets no extra weight from being in a small batch.
    """

    def __init__(
        self,
        model: Any,
        arguments: Any,
        *,
        packer: Packer,
        examples: Examples,
        sampler: StepSampler,
        budget: Budget,
        recomputation: Recomputation,
        config: TrainConfig,
    ) -> None:
        """Sets up the Trainer.

        Args:
            model: The model, with a `ChunkedHead`.
            arguments: Its `TrainingArguments`.
            packer: Builds the batches.
            examples: The training rows.
            sampler: Chooses the rows of each step.
            budget: Splits them into batches.
            recomputation: Switches the model's recomputation of activations.
            config: Gives the loss weights.
        """
        super().__init__(model, arguments, data_collator=packer, train_dataset=examples)
        self.remove_callback(transformers.PrinterCallback)
        self._packer = packer
        self._step_packer = StepPacker(packer, budget)
        self._sampler = sampler
        self._budget = budget
        self._recomputation = recomputation
        self._config = config
        self._head = model.get_output_embeddings()
        self.tokens_in_step = 0

    def get_train_dataloader(self) -> Any:
        """Returns a loader of this rank's steps. Its workers prepare the next ones while one runs."""
        return torch.utils.data.DataLoader(
            self.train_dataset,
            batch_sampler=self._sampler,
            collate_fn=self._step_packer.prepare,
            num_workers=self.args.dataloader_num_workers,
            persistent_workers=self.args.dataloader_num_workers > 0,
            worker_init_fn=_ignore_stop_signals,
            # By default the loader draws a seed from torch's global generator. A resumed run would make that draw at
            # another point than an unbroken run, and so get other random numbers from then on.
            generator=torch.Generator(),
        )

    def get_batch_samples(self, epoch_iterator: Iterator[Any], num_batches: int, device: torch.device) -> Any:
        """Returns the next `PreparedStep`, in a list, and the number by which its summed loss is to be divided.

        Args:
            epoch_iterator: Gives the loader's steps.
            num_batches: Always 1.
            device: Unused. Each batch is moved to the device when it runs.
        """
        step = next(epoch_iterator)
        weight_by_role = loss_weights(self._config)
        rank_weight = 0.0
        rank_tokens = 0
        for row in step.rows:
            rank_tokens += len(row.ids)
            target_roles = row.roles[1:]  # Nothing predicts a row's first token.
            for role, weight in weight_by_role.items():
                rank_weight += weight * target_roles.count(role)
        step_weight, step_tokens = sum_over_ranks([rank_weight, rank_tokens])
        self.tokens_in_step = int(step_tokens)
        # The step's loss is its summed loss divided by `step_weight`. The ranks' gradients will be averaged, which also
        # divides by the number of ranks, so the divisor makes up for that. The floor of 1 prevents a division by 0.
        divisor = max(step_weight, 1) / self.args.world_size
        return [step], divisor

    def training_step(self, model: Any, inputs: Any, num_items_in_batch: Any = None) -> torch.Tensor:
        """Runs the forward and backward passes of each of a step's batches. Returns this rank's share of the loss.

        Args:
            model: The wrapped model.
            inputs: The `PreparedStep`.
            num_items_in_batch: The divisor from `get_batch_samples`.
        """
        batches = self._step_packer.match_other_ranks(inputs).batches
        # Under ZeRO-3, recomputing a layer gathers its weights again, so all ranks must recompute the same layers.
        layer_counts = max_over_ranks([self._budget.count_recomputed_layers(batch.tokens) for batch in batches])

        if self.state.global_step == self._initial_global_step:
            model.train()  # It visits every module, which is too slow to do at each step while the GPU waits.
        losses = []
        for index, batch in enumerate(batches):
            recomputed_layers = int(layer_counts[index])
            self._recomputation.set_layers(recomputed_layers)
            with self._explaining_failure(batch, recomputed_layers):
                losses.append(self._run_batch(model, batch, num_items_in_batch, is_last=index == len(batches) - 1))
        return torch.stack(losses).sum()

    def _run_batch(self, model: Any, prepared: PreparedBatch, divisor: float, *, is_last: bool) -> torch.Tensor:
        """Adds one batch's gradients to the step's, and returns its share of the loss."""
        batch = self._packer.finish(prepared)
        # DeepSpeed takes its optimizer step at the end of the backward pass for which this is set.
        self.accelerator.sync_gradients = is_last
        # Plain PyTorch need exchange the ranks' gradients only once, in the last batch.
        defers_exchange = not is_last and not self.is_deepspeed_enabled
        with self.accelerator.no_sync(model) if defers_exchange else contextlib.nullcontext():
            loss = summed_loss(model, self._head, self._packer, batch, self._config) / divisor
            self.accelerator.backward(loss)
        return loss.detach()

    @contextlib.contextmanager
    def _explaining_failure(self, batch: PreparedBatch, recomputed_layers: int) -> Iterator[None]:
        """Turns a lack of memory or a compiler's error into a `SetbackError`, if the next start can avoid it."""
        try:
            yield
        except torch.OutOfMemoryError:
            if batch.row_count <= 1 and recomputed_layers == self._budget.max_recomputed_layers:
                raise SureError(
                    f"Memory ran out on one row of {batch.tokens} tokens. Lower validate.max_tokens, set "
                    "train.zero_stage to 3, or remove train.gradient_checkpointing if it is false."
                ) from None
            failed_bytes = self._budget.size.bytes_for(batch.tokens, recomputed_layers)
            raise SetbackError(
                f"Memory ran out on a batch of {batch.tokens} tokens. The next start takes less at a time.",
                Setback(max_activation_bytes=failed_bytes * _SHARE_AFTER_A_SETBACK),
            ) from None
        except TorchDynamoException as error:
            raise SetbackError(
                f"Compiling the model failed ({type(error).__name__}). The next start does not compile.",
                Setback(cannot_compile=True),
            ) from None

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
