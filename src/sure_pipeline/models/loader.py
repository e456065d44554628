"""Loads a pinned model and its processor."""

import contextlib
import functools
import gc
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import torch
import transformers
from safetensors import SafetensorError

from sure_pipeline.core import env, machine
from sure_pipeline.core.errors import InputError
from sure_pipeline.core.progress import say
from sure_pipeline.method import responses
from sure_pipeline.models import adapter_keys, untrusted
from sure_pipeline.models.pins import BASE_FILE, NO_CODE, Checkpoint, ModelPin

_PRODUCTS = torch.backends.mkldnn.matmul  # type: ignore[attr-defined]
_SAVE_IT = "Save its base's processor there with `save_pretrained`"


@functools.cache
def device() -> torch.device:
    if torch.cuda.is_available():
        # cuDNN's attention plans anew for each shape, and here every batch and every new token has its own.
        torch.backends.cuda.enable_cudnn_sdp(False)
        return torch.device("cuda")
    if os.environ.get(env.REQUIRE_GPU):
        machine.require_gpus(1, "This run asked for a GPU")
    if machine.listed_gpus():
        say(f"  Warning: this runs on the CPU, since {machine.gpu_shortfall(0)}")
    torch.set_num_threads(min(torch.get_num_threads(), machine.cores()))
    # MKL, which multiplies fp32 by default, runs at half speed on AMD's processors. This hands the products to
    # oneDNN, which takes the leave to round them to bf16 only where it has AMX.
    if _cpu_has("avx512_bf16") and not _cpu_has("amx_tile"):
        _PRODUCTS.fp32_precision = "bf16"
    return torch.device("cpu")


@contextlib.contextmanager
def small_products() -> Iterator[None]:
    """Uses MKL within this block. Decoding has many tiny matrix products, on which oneDNN is six times slower."""
    chosen, _PRODUCTS.fp32_precision = _PRODUCTS.fp32_precision, "ieee"
    try:
        yield
    finally:
        _PRODUCTS.fp32_precision = chosen


def free_gpu() -> None:
    """Releases the GPU memory of a model that was dropped, since another process may need it next."""
    if torch.cuda.is_available():
        gc.collect()
        torch.cuda.empty_cache()


def dtype() -> torch.dtype:
    native = device().type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.bfloat16 if native else torch.float32


def fastest_dtype() -> torch.dtype:
    return torch.bfloat16 if device().type == "cpu" and _cpu_has("avx512_bf16") else dtype()


def named_dtype(precision: str) -> torch.dtype:
    """Returns the dtype for a value of `train.precision` or `generate.precision`."""
    return {"auto": dtype(), "fastest": fastest_dtype(), "bf16": torch.bfloat16, "fp32": torch.float32}[precision]


def _cpu_has(instructions: str) -> bool:
    return bool(torch.cpu.get_capabilities().get(instructions))


def load_processor(pin: ModelPin) -> Any:
    """Loads the processor with the pin's image options.

    A pin may come from a downloaded checkpoint, and `from_pretrained` also takes arguments that run code or read other
    files. So the options are checked against the plain processor before any of them is passed on.
    """
    processor = _read_processor(pin, {})
    if not hasattr(processor, "image_processor"):
        raise InputError(f"{pin.name} has a tokenizer but no processor for images. {_SAVE_IT}.")
    known = {*processor.image_processor.valid_kwargs.__annotations__, *processor.image_processor.to_dict()}
    known |= {name for name, value in vars(processor).items() if isinstance(value, int | float)}
    if unknown := sorted(pin.processor.keys() - known):
        raise InputError(
            f"The processor of {pin.name} has no image option `{unknown[0]}`. "
            f"Remove it from model.processor, or from the checkpoint's {BASE_FILE}."
        )
    if pin.processor:
        processor = _read_processor(pin, pin.processor)
    processor.chat_template = processor.chat_template or processor.tokenizer.chat_template
    if not processor.chat_template:
        raise InputError(f"{pin.name} has no chat template. Copy in the chat_template.jinja that it was trained with.")
    return processor


def reasoning_opened_by(pin: ModelPin) -> str:
    """The tag with which the model's chat template opens the reasoning in the prompt, if it does."""
    chat = [{"role": "user", "content": [{"type": "text", "text": "a"}]}]
    return responses.tag_opened_by(load_processor(pin).apply_chat_template(chat, add_generation_prompt=True))


def _read_processor(pin: ModelPin, options: Mapping[str, object]) -> Any:
    try:
        return transformers.AutoProcessor.from_pretrained(pin.folder(), **{**options, **NO_CODE})
    except (OSError, ValueError, TypeError) as error:
        raise InputError(
            f"Cannot load the processor of {pin.name}: {error}. {_SAVE_IT}, or check `model.processor`."
        ) from None


def load_base(pin: ModelPin, precision: torch.dtype | None = None) -> Any:
    device()  # A GPU that cannot be used is refused before any weight is read.
    try:
        model, report = transformers.AutoModelForImageTextToText.from_pretrained(
            pin.folder(), dtype=precision or dtype(), output_loading_info=True, use_safetensors=True, **NO_CODE
        )
    except (OSError, ValueError, RuntimeError, ImportError, SafetensorError) as error:
        raise InputError(f"Cannot load {pin.name}: {str(error)[:300]} Check its files, or save it again.") from None
    if report["missing_keys"]:
        raise InputError(f"{pin.name} lacks the weight {min(report['missing_keys'])}. Save or download it again.")
    return model


def window_of(pin: ModelPin) -> int:
    config = transformers.AutoConfig.from_pretrained(pin.folder(), **NO_CODE)
    return int(config.get_text_config().max_position_embeddings)


def load_checkpoint(checkpoint: Checkpoint, precision: torch.dtype | None = None, *, merged: bool = False) -> Any:
    # Merged on the host, each of a node's workers would hold a copy of its own there.
    model = load_base(checkpoint.base, precision).to(device())
    if checkpoint.adapter:
        wrapped = with_adapter(model, checkpoint.adapter)
        model = wrapped.merge_and_unload() if merged and _can_merge(wrapped) else wrapped.get_base_model()
    return model.eval()


def _can_merge(wrapped: Any) -> bool:
    """Whether the adapter can be merged. If the head is tied to the embeddings, a change to one would reach both."""
    model = wrapped.get_base_model()
    ends = (model.get_input_embeddings(), model.get_output_embeddings())
    is_conditional = getattr(wrapped.active_peft_config, "alora_invocation_tokens", None)
    return not is_conditional and not any(hasattr(each, "base_layer") for each in ends)


def with_adapter(model: Any, folder: Path) -> Any:
    import peft

    untrusted.check_settings(folder)
    try:
        renamed = adapter_keys.renamed_for(model, folder)
        # Left to itself, PEFT only warns of a key that fits nothing, and the adapter then does nothing.
        wrapped = peft.PeftModel.from_pretrained(model, folder, strict_adapter_check="error", key_mapping=renamed)
    except (ValueError, RuntimeError, TypeError, SafetensorError) as error:
        raise InputError(
            f"The adapter in {folder} does not fit its base model. Name the model that it was trained on with "
            f"--base, or merge it with the libraries that trained it and gate the result. PEFT says: {str(error)[:200]}"
        ) from None
    if wrapped.active_peft_config.is_prompt_learning:
        raise InputError(
            f"The adapter in {folder} is a learned prompt, which no engine here applies. Serve it instead."
        )
    return wrapped
