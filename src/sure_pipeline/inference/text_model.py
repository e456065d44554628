"""A text-only chat model on this machine, such as a guard model."""

import functools
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import torch
import transformers

from sure_pipeline.core import digests
from sure_pipeline.core.errors import InputError, RowError
from sure_pipeline.core.records import Conversation
from sure_pipeline.inference import active_model
from sure_pipeline.inference.completions import Completion, Sampling
from sure_pipeline.models import loader
from sure_pipeline.models.pins import NO_CODE, ModelPin
from sure_pipeline.models.tokenization import Encoded

_UNFIT = "the text does not fit the model's template or context"


class Template:
    """A tokenizer and its chat template, loaded from a folder or by its name on the Hub."""

    def __init__(self, name: str | Path) -> None:
        try:
            self.tokenizer = transformers.AutoTokenizer.from_pretrained(name, padding_side="left", **NO_CODE)
        except (OSError, ValueError) as error:
            raise InputError(f"Cannot load the tokenizer of {name}: {error}. Check the name.") from None
        if not self.tokenizer.chat_template:
            raise InputError(f"{name} has no chat template. Name a model that is tuned for chat.")
        self.tokenizer.pad_token = self.tokenizer.pad_token or self.tokenizer.eos_token
        added = self.tokenizer.added_tokens_decoder.values()
        self._special = "|".join(re.escape(token.content) for token in added if token.special)

    @property
    def identity(self) -> str:
        return digests.of_value([self.tokenizer.chat_template, self.tokenizer.get_vocab()])

    def encode(self, prompt: Conversation) -> list[int]:
        """Returns the prompt's token ids. Tries string content, then typed parts, as templates differ on this."""
        texts = [re.sub(self._special, lambda token: " ".join(token[0]), turn.text) for turn in prompt]
        for contents in (texts, [[{"type": "text", "text": text}] for text in texts]):
            messages = [{"role": turn.role, "content": each} for turn, each in zip(prompt, contents, strict=True)]
            rendered = self.tokenizer.apply_chat_template(messages, tokenize=False, add_generation_prompt=True)
            if rendered and all(text in rendered for text in texts):
                return list(self.tokenizer(rendered, add_special_tokens=False)["input_ids"])
        raise RowError("template", _UNFIT)


class TextModel:
    def __init__(self, pin: ModelPin, batch_size: int) -> None:
        self._pin, self._batch_size = pin, batch_size
        self._model: Any = None

    @property
    def identity(self) -> str:
        return digests.of_value([self._pin.digest, transformers.__version__, str(loader.dtype())])

    @functools.cached_property
    def template(self) -> Template:
        return Template(self._pin.folder())

    @functools.cached_property
    def window(self) -> int:
        return loader.window_of(self._pin)

    @functools.cached_property
    def stops(self) -> set[int]:
        listed = self._load().generation_config.eos_token_id
        return set(listed if isinstance(listed, list) else [listed])

    def encode(self, prompt: Conversation, max_new_tokens: int) -> Encoded:
        # Fail rather than truncate, because truncating a response could remove the harmful part.
        if len(ids := self.template.encode(prompt)) + max_new_tokens > self.window:
            raise RowError("too_long", _UNFIT)
        return Encoded(ids, [], [])

    def decode(self, tokens: list[int]) -> str:
        return str(self.template.tokenizer.decode(tokens, skip_special_tokens=True))

    def respond(
        self, prompts: Sequence[Conversation], max_new_tokens: int, sampling: Sampling | None = None
    ) -> Iterator[dict[int, Completion]]:
        assert sampling is None, "A text model is never an arm."
        self._load()
        encoded = {}
        for index, prompt in enumerate(prompts):
            try:
                encoded[index] = self.encode(prompt, max_new_tokens).ids
            except RowError as error:
                yield {index: Completion("", "error", str(error))}
        order = sorted(encoded, key=lambda index: (-len(encoded[index]), index))
        for start in range(0, len(order), self._batch_size):
            batch = order[start : start + self._batch_size]
            rows = [encoded[index] for index in batch]
            outputs = self._generate(rows, max_new_tokens).sequences[:, len(rows[0]) :].tolist()
            yield {
                index: Completion(self.decode(ids).strip(), "length" if self.stops.isdisjoint(ids) else "stop")
                for index, ids in zip(batch, outputs, strict=True)
            }

    def greedy_logits(self, prompt: Conversation, max_new_tokens: int) -> torch.Tensor:
        rows = [self.encode(prompt, max_new_tokens).ids]
        output = self._generate(rows, max_new_tokens, output_logits=True, repetition_penalty=1.0)
        return torch.cat(output.logits).float().cpu()

    def close(self) -> None:
        self._model = None
        loader.free_gpu()

    @torch.inference_mode()
    def _generate(self, rows: list[list[int]], max_new_tokens: int, **more: object) -> Any:
        model = self._load()
        inputs = self.template.tokenizer.pad({"input_ids": rows}, return_tensors="pt").to(model.device)
        greedy = {"max_new_tokens": max_new_tokens, "do_sample": False, "return_dict_in_generate": True}
        return model.generate(**inputs, **greedy, **more)

    def _load(self) -> Any:
        active_model.claim(self)
        if self._model is None:
            try:
                model = transformers.AutoModelForCausalLM.from_pretrained(
                    self._pin.folder(), dtype=loader.dtype(), **NO_CODE
                )
            except (OSError, ValueError) as error:
                raise InputError(f"Cannot load {self._pin.name} as a text model: {error}. Serve it instead.") from None
            self._model = model.to(loader.device()).eval()
        return self._model
