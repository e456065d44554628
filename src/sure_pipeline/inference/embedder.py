"""Embeds texts as unit vectors, which are close together when the texts have similar meanings.

The vectors are used to cluster failed test requests, and to find the training examples that are nearest to a request.
"""

from collections.abc import Sequence

import numpy as np
import torch
import transformers

from sure_pipeline.config import ModelConfig
from sure_pipeline.core.errors import InputError
from sure_pipeline.core.progress import note_progress
from sure_pipeline.models.pins import NO_REMOTE_CODE, pin_any_model

_BATCH_SIZE = 64
_MAX_TOKENS = 64


class Embedder:
    """A sentence-transformers model with mean pooling, on the CPU."""

    def __init__(self, name: str) -> None:
        """Loads the model that the setting `embedder` names: a folder, or an id on the Hugging Face Hub."""
        # This downloads the model if necessary, and checks that its files are safe to load.
        folder = pin_any_model(ModelConfig(name=name)).folder()
        try:
            self._tokenizer = transformers.AutoTokenizer.from_pretrained(folder, **NO_REMOTE_CODE)
            self._model = transformers.AutoModel.from_pretrained(folder, dtype=torch.float32, **NO_REMOTE_CODE).eval()
        except (OSError, ValueError) as error:
            raise InputError(f"Cannot load {name} as a text encoder: {error}. Correct `embedder`.") from None
        if self._tokenizer.pad_token is None:  # Batches need one. Models that generate text often have none.
            raise InputError(f"{name} is not a text encoder. Correct `embedder`.")

    @torch.inference_mode()
    def embed(self, texts: Sequence[str]) -> np.ndarray:
        """Returns the unit vectors of the texts, as (texts, dimensions). Only the start of a long text counts."""
        # Sorted by length, so that a batch has little padding.
        distinct_texts = sorted(set(texts), key=lambda text: (len(text), text))
        vector_by_text: dict[str, np.ndarray] = {}
        for start in range(0, len(distinct_texts), _BATCH_SIZE):
            batch = distinct_texts[start : start + _BATCH_SIZE]
            vector_by_text.update(zip(batch, self._embed_batch(batch), strict=True))
            note_progress()
        return np.stack([vector_by_text[text] for text in texts])

    def _embed_batch(self, texts: list[str]) -> np.ndarray:
        inputs = self._tokenizer(texts, padding=True, truncation=True, max_length=_MAX_TOKENS, return_tensors="pt")
        hidden_states = self._model(**inputs).last_hidden_state  # (texts, tokens, dimensions)
        hidden_states = hidden_states * inputs["attention_mask"][..., None]  # Zeroes the padding.
        # The sum over the tokens points the same way as their mean, so normalizing either gives the same vector.
        return torch.nn.functional.normalize(hidden_states.sum(dim=1)).numpy()
