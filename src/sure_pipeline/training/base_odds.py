"""Runs the base model along each distilled answer before training starts, and stores its odds for each token.

`method/distillation.py` explains what they are for. They are computed once, however many epochs follow, and before any
weight has changed, so LoRA and full fine-tuning work alike. Each training process (*rank*) does a share of the rows and
writes one file, which a resumed run keeps. Every rank then reads all the files.
"""

import contextlib
import dataclasses
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa
import torch
import transformers

from sure_pipeline.core.progress import Progress
from sure_pipeline.method.distillation import TOP_TOKENS, find_avoided_repeats
from sure_pipeline.models import loader
from sure_pipeline.models.tokenization import Encoded
from sure_pipeline.training.batches import Examples, PreparedBatch
from sure_pipeline.training.chunked_loss import Odds, tokens_per_chunk
from sure_pipeline.training.job import Job
from sure_pipeline.training.ranks import max_over_ranks, wait_for_all_ranks
from sure_pipeline.training.step_packer import PreparedStep, StepPacker
from sure_pipeline.training.verification import compute_logits

# A record holds one row's odds. Each list has the shape [distilled tokens, `top_tokens`], flattened.
_SCHEMA = pa.schema(
    {"row": pa.int64(), "top_tokens": pa.int32(), "ids": pa.list_(pa.int32()), "probabilities": pa.list_(pa.float32())}
)


class BaseOddsRecorder(transformers.TrainerCallback):
    """The Trainer's callback that gives the examples their odds.

    It waits for training to begin because only then has DeepSpeed set up a sharded model, which may not fit whole.
    """

    def __init__(self, job: Job, examples: Examples, step_packer: StepPacker, get_model: Callable[[], Any]) -> None:
        """Keeps what the callback works on.

        Args:
            job: The training job.
            examples: The training rows.
            step_packer: Builds their batches.
            get_model: Returns the model as the Trainer has wrapped it.
        """
        self._job = job
        self._examples = examples
        self._distilled = examples.find_distilled()
        # This pass keeps a batch's logits in place of its activations. They take less than those of all layers.
        budget = dataclasses.replace(step_packer.budget, recompute=False)
        self._step_packer = StepPacker(step_packer.packer, budget)
        self._get_model = get_model

    def are_stored(self, arguments: Any) -> bool:
        """Returns whether no odds are left to record, given the `TrainingArguments`. Every rank must call it."""
        if not self._distilled:
            return True
        is_missing = not all(file.exists() for file in _list_files(arguments))
        [is_missing_for_any_rank] = max_over_ranks([is_missing])
        return not is_missing_for_any_rank

    def on_train_begin(self, args: Any, state: Any, control: Any, **details: Any) -> None:
        """Records the odds, unless an earlier start has, and lets the examples read them."""
        if not self._distilled:
            return
        files = _list_files(args)
        if not self.are_stored(args):
            with _acting_as_base(details["model"]):
                _write_records(files[args.process_index], self._compute_records(args))
            wait_for_all_ranks()
        self._examples.read_base_odds = _StoredOdds(files).read

    def _compute_records(self, arguments: Any) -> Iterator[dict[str, Any]]:
        """Yields a record for each distilled row in this rank's share."""
        # The rows are dealt in steps, as in training, so that all ranks run the model together.
        step_size = arguments.per_device_train_batch_size * arguments.world_size
        steps = [self._distilled[start : start + step_size] for start in range(0, len(self._distilled), step_size)]
        own_shares = [step[arguments.process_index :: arguments.world_size] for step in steps]
        prepared_steps = torch.utils.data.DataLoader(
            own_shares,  # type: ignore[arg-type, var-annotated]
            batch_size=None,
            collate_fn=self._prepare_step,
            num_workers=arguments.dataloader_num_workers,
            generator=torch.Generator(),  # A draw from the global one would set a resumed run apart from others.
        )
        progress = None
        if arguments.process_index == 0:
            progress = Progress("the base model's odds", len(self._distilled))

        for all_rows, own_rows, prepared in zip(steps, own_shares, prepared_steps, strict=True):
            step = self._step_packer.match_other_ranks(prepared)
            for batch, positions in zip(step.batches, step.rows_by_batch, strict=True):
                yield from self._run_batch(batch, [own_rows[position] for position in positions])
            if progress:
                progress.advance(len(all_rows))
                self._job.steps_file.touch()  # Shows the launcher that the work is not stuck.

    def _prepare_step(self, indices: list[int]) -> PreparedStep:
        return self._step_packer.prepare([self._examples.encode_for_base(index) for index in indices])

    def _run_batch(self, batch: PreparedBatch, indices: list[int]) -> Iterator[dict[str, Any]]:
        """Yields a record for each of a batch's rows, whose indices among the examples are given."""
        packer = self._step_packer.packer
        logits = compute_logits(self._get_model(), packer, packer.finish(batch), loader.device())
        _rule_out_repeats(logits, batch.rows)
        odds = _keep_likeliest(logits)
        start = 0
        # The packer may have added a filler row at the end.
        for index, row in zip(indices, batch.rows, strict=False):
            end = start + len(row.learned_ids)
            yield {
                "row": index,
                "top_tokens": odds.ids.shape[1],
                "ids": odds.ids[start:end].flatten().numpy(),
                "probabilities": odds.probabilities[start:end].flatten().numpy(),
            }
            start = end


def _list_files(arguments: Any) -> list[Path]:
    """Returns each rank's file. They lie beside the job's checkpoints."""
    return [Path(arguments.output_dir, f"base-odds-{rank}.arrow") for rank in range(arguments.world_size)]


@contextlib.contextmanager
def _acting_as_base(model: Any) -> Iterator[None]:
    """Switches off a model's adapter, which may come from `train.start_from`, and any compiling."""
    model.eval()
    with contextlib.ExitStack() as stack:
        stack.enter_context(torch.compiler.set_stance("force_eager"))
        if hasattr(model, "peft_config"):
            stack.enter_context(model.disable_adapter())
        yield


def _rule_out_repeats(logits: torch.Tensor, rows: list[Encoded]) -> None:
    """Changes a batch's logits, so that each repetition that its answers avoided has a probability of 0."""
    avoided_by_position = []
    for row in rows:
        avoided_by_position += find_avoided_repeats(row.learned_ids)
    positions = []
    tokens = []
    for position, avoided in enumerate(avoided_by_position):
        positions += [position] * len(avoided)
        tokens += list(avoided)
    logits[positions, tokens] = -torch.inf


def _keep_likeliest(logits: torch.Tensor) -> Odds:
    """Returns the likeliest tokens at each position, on the CPU."""
    vocabulary_size = logits.shape[1]
    ids = []
    probabilities = []
    for chunk in logits.split(tokens_per_chunk(vocabulary_size)):
        top = chunk.softmax(-1).topk(min(TOP_TOKENS, vocabulary_size))
        ids.append(top.indices.int())
        probabilities.append(top.values)
    return Odds(torch.cat(ids).cpu(), torch.cat(probabilities).cpu())


def _write_records(file: Path, records: Iterator[dict[str, Any]]) -> None:
    """Writes an Arrow file, which gets its name only once it is whole."""
    file.parent.mkdir(parents=True, exist_ok=True)
    unfinished = file.with_suffix(".unfinished")
    with unfinished.open("wb") as sink, pa.ipc.new_file(sink, _SCHEMA) as writer:
        for record in records:
            writer.write_batch(pa.RecordBatch.from_pylist([record], _SCHEMA))
    unfinished.replace(file)


class _StoredOdds:
    """The files of all ranks. They are memory-mapped, so the ranks on a node share one copy."""

    def __init__(self, files: list[Path]) -> None:
        tables = [pa.ipc.open_file(pa.memory_map(str(file))).read_all() for file in files]
        self._table = pa.concat_tables(tables)
        self._position_by_row = {row: position for position, row in enumerate(self._table["row"].to_pylist())}

    def read(self, row: int) -> Odds | None:
        position = self._position_by_row.get(row)
        if position is None:
            return None
        top_tokens = self._table["top_tokens"][position].as_py()
        ids = torch.tensor(self._table["ids"][position].values.to_numpy(), dtype=torch.int64)
        probabilities = torch.tensor(self._table["probabilities"][position].values.to_numpy())
        return Odds(ids.view(-1, top_tokens), probabilities.view(-1, top_tokens))
