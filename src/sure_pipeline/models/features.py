"""Keeps the frozen vision tower's output, so that an image is encoded once for all epochs, arms and runs."""

import hashlib
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from transformers.modeling_outputs import BaseModelOutputWithPooling

from sure_pipeline import artifacts, digests, images, workspace
from sure_pipeline.errors import SureError
from sure_pipeline.models.families import family_of
from sure_pipeline.progress import Progress
from sure_pipeline.records import Picture

_CHECKSUM_BYTES = 32


class FeatureStore:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    @classmethod
    def of(cls, model: Any, processor: Any) -> "FeatureStore":
        """The key is the weights as loaded, so models that share a tower share its features."""
        weights = hashlib.sha256()
        for module in family_of(model.config.model_type, model.name_or_path).vision_modules:
            for name, tensor in model.get_submodule(module).state_dict().items():
                weights.update(name.encode())
                weights.update(tensor.cpu().flatten().view(torch.uint8).numpy())
            # An adapter on the tower also has a strength, which no weight records.
            weights.update(
                repr([getattr(part, "scaling", None) for part in model.get_submodule(module).modules()]).encode()
            )
        settings = [processor.image_processor.to_json_string(), str(model.dtype)]
        return cls(workspace.FEATURES / digests.of_value([weights.hexdigest(), *settings]))

    def fill(self, model: Any, processor: Any, pictures: Iterable[Picture]) -> None:
        """Encodes whatever is missing or damaged."""
        missing = [picture for picture in dict.fromkeys(pictures) if self._read(picture) is None]
        progress = Progress("encoding images", len(missing))
        for picture in missing:
            inputs = processor.image_processor([[images.decode(picture)]], return_tensors="pt").to(model.device)
            with torch.inference_mode():
                output = model.get_image_features(inputs["pixel_values"], inputs.get("pixel_attention_mask"))
            data = safetensors.torch.save({"features": output.pooler_output[0].contiguous()})
            artifacts.write_atomically(self.folder / picture.sha256, hashlib.sha256(data).digest() + data)
            progress.advance()

    def get(self, pictures: Sequence[Picture]) -> list[torch.Tensor]:
        found = []
        for picture in pictures:
            if (data := self._read(picture)) is None:
                raise SureError(f"{self.folder / picture.sha256} was lost or damaged during the run. Run again.")
            found.append(safetensors.torch.load(data)["features"])
        return found

    def _read(self, picture: Picture) -> bytes | None:
        try:
            entry = (self.folder / picture.sha256).read_bytes()
        except FileNotFoundError:
            return None
        checksum, data = entry[:_CHECKSUM_BYTES], entry[_CHECKSUM_BYTES:]
        return data if hashlib.sha256(data).digest() == checksum else None


def image_inputs(features: list[torch.Tensor]) -> dict[str, Any]:
    """Stored features as arguments of a model's `forward`."""
    if not features:
        return {}
    return {"mm_encoder_outputs": {"image": BaseModelOutputWithPooling(pooler_output=torch.cat(features))}}
