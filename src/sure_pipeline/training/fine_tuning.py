"""Trains an adapter in worker processes, then reloads it here to prove that it was saved whole."""

import os
import tempfile
from pathlib import Path

import safetensors.torch
import torch

from sure_pipeline import artifacts
from sure_pipeline.config import TrainConfig
from sure_pipeline.errors import SureError
from sure_pipeline.models import loading
from sure_pipeline.models.encoding import Encoder
from sure_pipeline.models.features import FeatureStore
from sure_pipeline.models.pins import Checkpoint, ModelPin
from sure_pipeline.progress import say
from sure_pipeline.tables import SPLITS, RowTable
from sure_pipeline.training.batches import on_device, token_losses
from sure_pipeline.training.engine import choose_engine, launch
from sure_pipeline.training.job import Job, Outcome

_LOGIT_TOLERANCE = {torch.float32: 2e-3, torch.bfloat16: 0.75}


def fine_tune(base: ModelPin, config: TrainConfig, dataset: Path, excluded: frozenset[str], model: Path) -> Outcome:
    engine = choose_engine(config.engine, probe=True)
    features = _encode_images(base, dataset, excluded)
    torch.cuda.empty_cache()
    say(f"  training with {'DeepSpeed ZeRO-2' if engine == 'deepspeed' else 'plain PyTorch'} on {loading.device()}")
    with tempfile.TemporaryDirectory() as scratch:
        job = Job(
            base=base,
            config=config,
            engine=engine,
            dataset=dataset,
            excluded=excluded,
            features=features,
            model=model,
            scratch=Path(scratch),
            launcher_pid=os.getpid(),
        )
        artifacts.write_json(job.scratch / "job.json", job)
        launch(job.scratch / "job.json", engine, torch.cuda.device_count())
        # A launcher can exit with 0 after a rank has died.
        if not job.outcome_file.exists():
            raise SureError("Training ended without saving a model. The cause is printed above.")
        outcome = artifacts.read_json(job.outcome_file, Outcome)
        return outcome.model_copy(update={"holdout_loss": verify_saved(job)})


def _encode_images(base: ModelPin, dataset: Path, excluded: frozenset[str]) -> Path:
    model, processor = loading.load_checkpoint(Checkpoint(base)), loading.load_processor(base)
    store = FeatureStore.of(model, processor)
    rows = (row for split in SPLITS for row in RowTable(dataset / f"{split}.parquet") if row.id not in excluded)
    store.fill(model, processor, (picture for row in rows for picture in row.pictures))
    return store.folder


def verify_saved(job: Job) -> float | None:
    """Returns the reloaded model's loss on the held-out rows, if there are any."""
    model = loading.load_checkpoint(Checkpoint.trained(job.model))
    encoder = Encoder(loading.load_processor(job.base))
    expected = safetensors.torch.load_file(job.probe_file)["logits"]
    difference = float((job.probe(model, job.examples("train", encoder)) - expected).abs().max())
    if not difference <= _LOGIT_TOLERANCE[loading.dtype()]:  # Also true of NaN.
        raise SureError(f"The saved model differs from the trained one: its logits are off by {difference:.3g}.")
    held_out = torch.utils.data.DataLoader(
        job.examples("validation", encoder), job.config.batch_size, collate_fn=job.packer
    )
    with torch.no_grad():
        losses = [token_losses(model, on_device(batch, model.device)) for batch in held_out]
    return float(torch.cat(losses).mean()) if losses else None
