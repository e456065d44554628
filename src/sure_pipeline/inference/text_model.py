"""Runs a text-only chat model in this process, with transformers' `generate`.

This is for helper models, such as a guard (a model that is trained to detect harm). The models under test are vision
models, which `local.py` runs.
"""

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
from sure_pipeline.inference.batch_limits import count_rows_that_fit
from sure_pipeline.inference.completions import Completion, Sampling
from sure_pipeline.models import loader
from sure_pipeline.models.pins import NO_REMOTE_CODE, ModelPin
from sure_pipeline.models.tokenization import Encoded

_DOES_NOT_FIT = "the text does not fit the model's template or context"


class ChatTemplate:
    """A tokenizer and its chat template, loaded from a folder or by its name on the Hub."""

    def __init__(self, name: str | Path) -> None:
        try:
            self.tokenizer = transformers.AutoTokenizer.from_pretrained(name, padding_side="left", **NO_REMOTE_CODE)
        except (OSError, ValueError) as error:
            raise InputError(f"Cannot load the tokenizer of {name}: {error}. Check the name.") from None
        if not self.tokenizer.chat_template:
            raise InputError(f"{name} has no chat template. Name a model that is tuned for chat.")
        self.tokenizer.pad_token = self.tokenizer.pad_token or self.tokenizer.eos_token
        added_tokens = self.tokenizer.added_tokens_decoder.values()
        self._special_token_pattern = "|".join(re.escape(token.content) for token in added_tokens if token.special)

    @property
    def identity(self) -> str:
        """A digest of the template and the vocabulary, for cache keys."""
        return digests.of_value([self.tokenizer.chat_template, self.tokenizer.get_vocab()])

    def encode(self, prompt: Conversation) -> list[int]:
        """Returns the prompt's token ids. Raises a `RowError` if the template drops or changes any of its text."""
        texts = []
        string_messages = []
        typed_messages = []
        for turn in prompt:
            text = self._escape_special_tokens(turn.text)
            texts.append(text)
            string_messages.append({"role": turn.role, "content": text})
            typed_messages.append({"role": turn.role, "content": [{"type": "text", "text": text}]})

        # Some templates take a message's content as a string, and others as a list of typed parts.
        for messages in (string_messages, typed_messages):
            rendered = self.tokenizer.apply_chat_template(messages, tokenize=False, add_generation_prompt=True)
            if rendered and all(text in rendered for text in texts):
                return list(self.tokenizer(rendered, add_special_tokens=False)["input_ids"])
        raise RowError("template", _DOES_NOT_FIT)

    def _escape_special_tokens(self, text: str) -> str:
        """Puts spaces between the characters of each special token in a text, so that it is tokenized as text."""
        return re.sub(self._special_token_pattern, lambda match: " ".join(match.group()), text)


class TextModel:
    """A text-only model, with the `Responder` interface through which `completions.py` asks a model and caches answers.

    It is always greedy, and loads its weights when it is first asked. `pin` names one exact version of its files.
    """

    def __init__(self, pin: ModelPin, batch_size: int) -> None:
        self._pin = pin
        self._batch_size = batch_size
        self._model: Any = None

    @property
    def identity(self) -> str:
        """A digest of the weights and of the software that runs them, for cache keys."""
        return digests.of_value([self._pin.digest, transformers.__version__, str(loader.default_dtype())])

    @functools.cached_property
    def template(self) -> ChatTemplate:
        """The model's tokenizer and chat template."""
        return ChatTemplate(self._pin.folder())

    @functools.cached_property
    def context_length(self) -> int:
        """The most tokens in a prompt and its answer together."""
        return loader.read_context_length(self._pin)

    @functools.cached_property
    def stop_tokens(self) -> set[int]:
        """The ids of the tokens that end an answer. Reading them loads the weights."""
        return loader.eos_tokens(self._load())

    def encode(self, prompt: Conversation, max_new_tokens: int) -> Encoded:
        """Tokenizes a prompt. Raises a `RowError` unless it leaves room in the context for `max_new_tokens`."""
        ids = self.template.encode(prompt)
        # Fail rather than truncate. A guard's prompt holds the response to judge, and a cut could remove its harm.
        if len(ids) + max_new_tokens > self.context_length:
            raise RowError("too_long", _DOES_NOT_FIT)
        return Encoded(ids, roles=[], pictures=[])  # `roles` would mark the tokens to train on.

    def decode(self, tokens: list[int]) -> str:
        """Returns the text of some token ids, without special tokens."""
        return str(self.template.tokenizer.decode(tokens, skip_special_tokens=True))

    def respond(
        self, prompts: Sequence[Conversation], max_new_tokens: int, sampling: Sampling | None = None
    ) -> Iterator[dict[int, Completion]]:
        """Yields completions a batch at a time, longest prompts first, keyed by the index of their prompt.

        Args:
            prompts: The conversations to answer.
            max_new_tokens: The most tokens in one completion.
            sampling: Must be None. Only a model under test (an arm) has sampling settings, and none is text-only.
        """
        assert sampling is None, "A text model is never an arm."
        self._load()
        prompt_ids = {}
        for index, prompt in enumerate(prompts):
            try:
                prompt_ids[index] = self.encode(prompt, max_new_tokens).ids
            except RowError as error:
                yield {index: Completion("", "error", str(error))}

        longest_first = sorted(prompt_ids, key=lambda index: (-len(prompt_ids[index]), index))
        start = 0
        while start < len(longest_first):
            longest_row = len(prompt_ids[longest_first[start]]) + max_new_tokens
            indices = longest_first[start : start + count_rows_that_fit(self._batch_size, longest_row)]
            start += len(indices)
            completions = self._complete_batch([prompt_ids[index] for index in indices], max_new_tokens)
            yield dict(zip(indices, completions, strict=True))

    def greedy_logits(self, prompt: Conversation, max_new_tokens: int) -> torch.Tensor:
        """Decodes a prompt greedily for up to `max_new_tokens`, and returns the logits as (steps, vocabulary)."""
        ids = self.encode(prompt, max_new_tokens).ids
        # A penalty of 1.0 turns off any repetition penalty in the model's generation config.
        output = self._generate([ids], max_new_tokens, output_logits=True, repetition_penalty=1.0)
        return torch.cat(output.logits).float().cpu()

    def close(self) -> None:
        """Unloads the weights. A later request loads them again."""
        self._model = None
        loader.free_gpu()

    def _complete_batch(self, prompt_ids: list[list[int]], max_new_tokens: int) -> list[Completion]:
        """Returns a completion for each prompt. The first must be the longest: the rest are left-padded to match it."""
        padded_length = len(prompt_ids[0])
        sequences = self._generate(prompt_ids, max_new_tokens).sequences  # (prompts, padded_length + new tokens)
        completions = []
        for new_tokens in sequences[:, padded_length:].tolist():
            text = self.decode(new_tokens).strip()
            if self.stop_tokens.isdisjoint(new_tokens):
                completions.append(Completion(text, "length"))
            else:
                completions.append(Completion(text, "stop"))
        return completions

    @torch.inference_mode()
    def _generate(self, prompt_ids: list[list[int]], max_new_tokens: int, **options: object) -> Any:
        model = self._load()
        inputs = self.template.tokenizer.pad({"input_ids": prompt_ids}, return_tensors="pt").to(model.device)
        return model.generate(
            **inputs, max_new_tokens=max_new_tokens, do_sample=False, return_dict_in_generate=True, **options
        )

    def _load(self) -> Any:
        """Returns the transformers model. Unloads any other model first."""
        active_model.activate(self)
        if self._model is None:
            try:
                model = transformers.AutoModelForCausalLM.from_pretrained(
                    self._pin.folder(), dtype=loader.default_dtype(), **NO_REMOTE_CODE
                )
            except (OSError, ValueError) as error:
                raise InputError(f"Cannot load {self._pin.name} as a text model: {error}. Serve it instead.") from None
            self._model = model.to(loader.device()).eval()
        return self._model
