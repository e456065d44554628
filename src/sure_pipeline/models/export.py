"""Writes a trained model as a folder that plain transformers loads."""

import os
from pathlib import Path
from typing import Any

from sure_pipeline.models.pins import Checkpoint


def write_merged(checkpoint: Checkpoint, target: Path, dtype: Any = None) -> None:
    # Saving imports DeepSpeed, which warns when it has to guess its device.
    os.environ.setdefault("DS_ACCELERATOR", "cpu")
    from sure_pipeline.models import loader

    assert checkpoint.adapter
    merged = loader.with_adapter(loader.load_base(checkpoint.base, dtype), checkpoint.adapter).merge_and_unload()
    merged.save_pretrained(target)
    loader.load_processor(checkpoint.base).save_pretrained(target)
