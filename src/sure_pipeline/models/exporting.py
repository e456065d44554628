"""Writes a trained model as a folder that plain transformers loads."""

import os
import shutil
from pathlib import Path

from sure_pipeline.models.pins import BASE_FILE, Checkpoint


def export(trained: Path, target: Path, *, merge: bool) -> bool:
    """Returns whether an adapter was merged, which gives other weights than the gated ones."""
    checkpoint = Checkpoint.trained(trained)
    if not (merge and checkpoint.adapter):
        shutil.copytree(trained, target, dirs_exist_ok=True)
        return False
    # Saving imports DeepSpeed, which warns when it has to guess its device.
    os.environ.setdefault("DS_ACCELERATOR", "cpu")
    import peft

    from sure_pipeline.models import loading

    merged = peft.PeftModel.from_pretrained(loading.load_base(checkpoint.base), trained).merge_and_unload()
    merged.save_pretrained(target)
    loading.load_processor(checkpoint.base).save_pretrained(target)
    shutil.copy(trained / BASE_FILE, target)
    return True
