"""Monitors training: reports each step, stops on a loss that is not finite, and decides when to checkpoint."""

import math
import signal
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import transformers

from sure_pipeline.core.errors import SureError
from sure_pipeline.core.progress import Progress
from sure_pipeline.core.signals import STOP_SIGNALS
from sure_pipeline.training import checkpoints
from sure_pipeline.training.job import Job, Step, StoppedError
from sure_pipeline.training.ranks import sum_over_ranks, wait_for_all_ranks
from sure_pipeline.training.sampler import StepSampler


class TrainingMonitor(transformers.TrainerCallback):
    """The Trainer's callback. It runs in every training process (rank), but only the first rank reports steps."""

    def __init__(self, job: Job, sampler: StepSampler, count_step_tokens: Callable[[], int]) -> None:
        """Keeps what the callback works on.

        Args:
            job: Gives the time between checkpoints, and the file for the steps.
            sampler: Is told each epoch's number, which seeds its order.
            count_step_tokens: Returns the number of tokens in the step that has just ended.
        """
        self._job = job
        self._sampler = sampler
        self._count_step_tokens = count_step_tokens
        self._got_stop_signal = False
        self._is_stopping = False

    def on_train_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        """Starts the clocks. From now on a stop signal is only noted, so that the step can be finished and saved."""
        self._last_save_time = time.monotonic()
        self._last_step_time = time.monotonic()
        if state.is_world_process_zero:
            self._progress = Progress("training steps", total=state.max_steps, done=state.global_step)
        for number in STOP_SIGNALS:
            signal.signal(number, self._note_stop_signal)

    def on_train_end(self, *_: Any, **__: Any) -> None:
        """Lets a stop signal end the process at once again."""
        for number in STOP_SIGNALS:
            signal.signal(number, signal.SIG_DFL)

    def on_epoch_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        """Tells the sampler the epoch, so that a resumed run sees the rows in the same order as an unbroken run."""
        self._sampler.epoch = int(state.epoch or 0)  # `state.epoch` has a fraction if the run resumes in mid-epoch.

    def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        """Asks for a checkpoint if one is due, or if training is about to stop. The Trainer saves at no other time."""
        is_due = time.monotonic() - self._last_save_time >= self._job.config.checkpoint_minutes * 60
        # All ranks must save at the same step, though a signal may reach only one.
        ranks_signalled, ranks_due = sum_over_ranks([self._got_stop_signal, is_due])
        self._is_stopping = ranks_signalled > 0
        # The last step is saved too, so that a stop during the checks that follow loses no training.
        is_last_step = state.global_step >= state.max_steps
        control.should_save = self._is_stopping or ranks_due > 0 or is_last_step

    def on_log(self, args: Any, state: Any, control: Any, **details: Any) -> None:
        """Fails if the step's loss or gradient is not finite, and otherwise reports the step.

        It runs after every step, because `trainer.py` sets `logging_steps=1`.
        """
        logs = details["logs"]
        loss = logs.get("loss")
        if loss is None:
            return  # This is the summary at the end of training.
        gradient_norm = logs.get("grad_norm") or 0  # The Trainer leaves it out if the backend gave none.
        _require_finite("loss", loss, state.global_step)
        _require_finite("gradient's norm", gradient_norm, state.global_step)
        if not state.is_world_process_zero:
            return

        now = time.monotonic()
        step = Step(
            done=state.global_step,
            total=state.max_steps,
            loss=loss,
            learning_rate=logs["learning_rate"],
            gradient_norm=gradient_norm,
            tokens=self._count_step_tokens(),
            tokens_per_second=self._count_step_tokens() / (now - self._last_step_time),
        )
        self._last_step_time = now
        with self._job.steps_file.open("a") as file:
            file.write(step.model_dump_json() + "\n")
        self._progress.advance()

    def on_save(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        """Marks the checkpoint as complete, so that a run may resume from it. Then stops if a signal asked for that."""
        wait_for_all_ranks()  # Each must have written its part.
        if state.is_world_process_zero:
            checkpoints.mark_complete_and_remove_older(Path(args.output_dir, f"checkpoint-{state.global_step}"))
        wait_for_all_ranks()  # A rank that exited before the mark was written would get the others killed.
        self._last_save_time = time.monotonic()
        if self._is_stopping:
            raise StoppedError(f"Training stopped. Step {state.global_step} is saved, and the next run resumes there.")

    def _note_stop_signal(self, *_: object) -> None:
        self._got_stop_signal = True


def _require_finite(name: str, value: float, step: int) -> None:
    if not math.isfinite(value):
        raise SureError(f"The {name} is {value} at step {step}. Lower train.learning_rate.")
