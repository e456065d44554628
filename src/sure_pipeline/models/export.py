"""Merges an adapter into its base model, and writes a folder that transformers loads without PEFT.

This is used to export a model, and to give full weights to a server. Importing this module loads no torch.
"""

import os
from pathlib import Path
from typing import Any

from sure_pipeline.models.pins import Checkpoint


def write_merged(checkpoint: Checkpoint, target: Path, dtype: Any = None) -> None:
    """Merges an adapter into its base model, and saves the result with the base's processor.

    Args:
        checkpoint: A base model with an adapter.
        target: The folder to write.
        dtype: The torch dtype of the saved weights. None is the default for this machine.
    """
    # Saving imports DeepSpeed, which warns when it has to guess its device.
    os.environ.setdefault("DS_ACCELERATOR", "cpu")
    from sure_pipeline.models import loader

    assert checkpoint.adapter
    base_model = loader.load_base(checkpoint.base, dtype)
    merged_model = loader.load_adapter(base_model, checkpoint.adapter).merge_and_unload()
    merged_model.save_pretrained(target)
    loader.load_processor(checkpoint.base).save_pretrained(target)
