"""Chooses the device and the precision, and loads a model, its adapter and its processor.

A model is given as a *pin* (`pins.py`), which names one exact version of its files, and holds the image options with
which its processor is loaded. A *checkpoint* is a pin, with or without an adapter on top.
"""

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
from sure_pipeline.models import adapter_keys, chat_templates, untrusted, weight_names
from sure_pipeline.models.pins import BASE_FILE, NO_REMOTE_CODE, Checkpoint, ModelPin

TRANSFORMERS_RELEASE = "5.27"
"""The one that `pyproject.toml` requires. A checkout can be run with libraries that pip never checked."""
_CPU_MATMUL = torch.backends.mkldnn.matmul  # type: ignore[attr-defined]
_MISSING_PROCESSOR_REMEDY = "Save its base's processor there with `save_pretrained`"


@functools.cache
def device() -> torch.device:
    """Returns the device that models run on. The first call also tunes torch for that device."""
    if torch.cuda.is_available():
        # cuDNN's attention builds a new execution plan for each tensor shape. That is slow here, because the shapes
        # change with every batch and every new token.
        torch.backends.cuda.enable_cudnn_sdp(False)
        return torch.device("cuda")

    if os.environ.get(env.REQUIRE_GPU):
        machine.require_gpus(1, "This run asked for a GPU")  # This raises, since torch has found none.
    if machine.listed_gpus():  # The driver lists a GPU, but torch cannot use it.
        say(f"  Warning: this runs on the CPU, since {machine.explain_gpu_shortfall(usable=0)}")
    torch.set_num_threads(min(torch.get_num_threads(), machine.count_cores()))
    # By default torch multiplies fp32 matrices with the MKL library, which runs at half speed on AMD's processors.
    # Allowing bf16 precision makes torch use the oneDNN library instead. oneDNN really rounds to bf16 only on a
    # processor with AMX instructions. The condition excludes those, so the results keep their fp32 precision.
    if cpu_supports("avx512_bf16") and not cpu_supports("amx_tile"):
        _CPU_MATMUL.fp32_precision = "bf16"
    return torch.device("cpu")


@contextlib.contextmanager
def mkl_matmul() -> Iterator[None]:
    """Within this block, multiplies matrices on the CPU with MKL, even if `device` has switched to oneDNN.

    Decoding has many tiny matrix products, on which oneDNN is six times slower.
    """
    previous_precision = _CPU_MATMUL.fp32_precision
    _CPU_MATMUL.fp32_precision = "ieee"  # Asking for full fp32 precision selects MKL.
    try:
        yield
    finally:
        _CPU_MATMUL.fp32_precision = previous_precision


def free_gpu() -> None:
    """Releases the GPU memory of a model that was dropped, since another process may need it next."""
    if torch.cuda.is_available():
        gc.collect()
        torch.cuda.empty_cache()


def default_dtype() -> torch.dtype:
    """Returns the default dtype: bf16 on a GPU that has it in hardware, and otherwise fp32."""
    if device().type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False):
        return torch.bfloat16
    return torch.float32


def resolve_dtype(precision: str) -> torch.dtype:
    """Returns the dtype for a value of `train.precision` or `generate.precision`.

    "auto" is bf16 on a GPU that has it, and otherwise fp32. "fastest" also takes bf16 on a CPU that has it.
    """
    # The settings' schema has refused any other value.
    dtypes = {"auto": default_dtype(), "fastest": _fastest_dtype(), "bf16": torch.bfloat16, "fp32": torch.float32}
    return dtypes[precision]


def _fastest_dtype() -> torch.dtype:
    """Returns bf16 wherever the hardware has it, a CPU included."""
    if device().type == "cpu" and cpu_supports("avx512_bf16"):
        return torch.bfloat16
    return default_dtype()


def cpu_supports(instructions: str) -> bool:
    """Returns whether the processor has a set of instructions, such as "avx512_bf16"."""
    return bool(torch.cpu.get_capabilities().get(instructions))


def load_processor(pin: ModelPin) -> Any:
    """Loads a pinned model's processor, with the pin's image options.

    The options (`pin.processor`) are passed to `from_pretrained`, which also takes arguments that run code or read
    other files. They cannot be trusted, since a pin may come from a downloaded checkpoint. So the processor is first
    loaded without them, to learn which image options exist. Any other option is refused before the second load.
    """
    processor = _load_processor_with(pin, options={})
    if not hasattr(processor, "image_processor"):
        raise InputError(f"{pin.name} has a tokenizer but no processor for images. {_MISSING_PROCESSOR_REMEDY}.")
    unknown_options = pin.processor.keys() - _list_image_options(processor)
    if unknown_options:
        raise InputError(
            f"The processor of {pin.name} has no image option `{min(unknown_options)}`. "
            f"Remove it from model.processor, or from the checkpoint's {BASE_FILE}."
        )
    if pin.processor:
        processor = _load_processor_with(pin, pin.processor)

    processor.chat_template = processor.chat_template or processor.tokenizer.chat_template
    if not processor.chat_template:
        raise InputError(f"{pin.name} has no chat template. Copy in the chat_template.jinja that it was trained with.")
    # An export has its system prompt in its template. Here it is added to the conversation, and must not count twice.
    for owner in (processor, processor.tokenizer):
        if isinstance(owner.chat_template, str):
            owner.chat_template = chat_templates.remove_system_prompt(owner.chat_template)
    return processor


def _load_processor_with(pin: ModelPin, options: Mapping[str, object]) -> Any:
    arguments = {**options, **NO_REMOTE_CODE}
    try:
        return transformers.AutoProcessor.from_pretrained(pin.folder(), **arguments)
    except (OSError, ValueError, TypeError) as error:
        raise InputError(
            f"Cannot load the processor of {pin.name}: {error}. "
            f"{_MISSING_PROCESSOR_REMEDY}, or check `model.processor`."
        ) from None


def _list_image_options(processor: Any) -> set[str]:
    """Returns the names that a pin may set: the image processor's settings, and the processor's numeric ones."""
    names = set(processor.image_processor.valid_kwargs.__annotations__)
    names.update(processor.image_processor.to_dict())
    for name, value in vars(processor).items():
        if isinstance(value, int | float):
            names.add(name)
    return names


def find_opening_tag(pin: ModelPin) -> str:
    """Returns the reasoning tag, such as <think>, with which a model's chat template ends a prompt, or "" if none.

    Such a model starts its answer inside its reasoning, so the caller must put the tag back before the answer.
    """
    messages = [{"role": "user", "content": [{"type": "text", "text": "a"}]}]
    prompt = load_processor(pin).apply_chat_template(messages, add_generation_prompt=True)
    return responses.tag_opened_by(prompt)


def read_context_length(pin: ModelPin) -> int:
    """Returns the most tokens that a pinned model takes in a prompt and its answer together."""
    config = transformers.AutoConfig.from_pretrained(pin.folder(), **NO_REMOTE_CODE)
    return int(config.get_text_config().max_position_embeddings)


def eos_tokens(model: Any) -> set[int]:
    """Returns the ids of the end-of-sequence tokens in a loaded model's generation config."""
    eos_token_id = model.generation_config.eos_token_id
    if isinstance(eos_token_id, list):
        return set(eos_token_id)
    return {eos_token_id}


def load_base(pin: ModelPin, dtype: torch.dtype | None = None, *, onto_device: bool = False) -> Any:
    """Loads a vision model. Refuses one that lacks any of its weights.

    Args:
        pin: The model.
        dtype: The dtype of its weights. None is the default for this machine.
        onto_device: Whether to read the weights straight onto the GPU, if there is one. Otherwise they stay on the CPU.
    """
    _require_transformers()
    # `device` raises if a GPU is required and none works, which is better found before reading the weights.
    device_map = None
    if device().type == "cuda" and onto_device:
        device_map = torch.cuda.current_device()
    try:
        model, loading_info = transformers.AutoModelForImageTextToText.from_pretrained(
            pin.folder(),
            dtype=dtype or default_dtype(),
            device_map=device_map,
            output_loading_info=True,
            use_safetensors=True,
            **NO_REMOTE_CODE,
        )
    except torch.OutOfMemoryError:  # It is a RuntimeError, but no fault of the files.
        raise
    except (OSError, ValueError, RuntimeError, ImportError, SafetensorError) as error:
        raise InputError(f"Cannot load {pin.name}: {str(error)[:300]} Check its files, or save it again.") from None
    missing_weights = loading_info["missing_keys"]
    if missing_weights:
        raise InputError(f"{pin.name} lacks the weight {min(missing_weights)}. Save or download it again.")
    weight_names.require_layers_whole(pin.name, model.state_dict(), loading_info["unexpected_keys"])
    return model


def _require_transformers() -> None:
    """Refuses another release of transformers. An older one ignores stored image features, without any error."""
    if not transformers.__version__.startswith(f"{TRANSFORMERS_RELEASE}."):
        raise InputError(
            f"transformers {transformers.__version__} is installed, but models run correctly only on "
            f"{TRANSFORMERS_RELEASE}. Install that release."
        )


def load_checkpoint(
    checkpoint: Checkpoint, dtype: torch.dtype | None = None, *, merge_if_possible: bool = False
) -> Any:
    """Loads a vision model with its adapter onto the device, in evaluation mode.

    Args:
        checkpoint: The base model, and any adapter.
        dtype: The dtype of the weights. None is the default for this machine.
        merge_if_possible: Whether to merge the adapter into the weights. It stays apart all the same if merging would
            change the model's output.
    """
    # Move the model to the device before merging. If the merge ran on the CPU, each worker process on the node would
    # hold its own copy of the weights in host memory.
    model = load_base(checkpoint.base, dtype, onto_device=True)
    if checkpoint.adapter:
        peft_model = load_adapter(model, checkpoint.adapter)
        if merge_if_possible and _can_merge(peft_model):
            model = peft_model.merge_and_unload()
        else:
            # This removes only PEFT's wrapper. The adapter's layers stay in the model, and still apply.
            model = peft_model.get_base_model()
    return model.eval()


def load_adapter(model: Any, folder: Path) -> Any:
    """Loads the adapter in `folder` into `model`, and returns the PEFT model that wraps it."""
    import peft

    untrusted.check_settings(folder)  # Refuses settings that would run code, or read a file from elsewhere.
    try:
        # An adapter that was saved under an older release of transformers may have other names for the modules.
        key_mapping = adapter_keys.build_key_mapping(model, folder)
        # By default, PEFT only warns of a weight that matches no module, and the adapter would then have no effect.
        peft_model = peft.PeftModel.from_pretrained(
            model, folder, strict_adapter_check="error", key_mapping=key_mapping
        )
    except (ValueError, RuntimeError, TypeError, SafetensorError) as error:
        raise InputError(
            f"The adapter in {folder} does not fit its base model. Name the model that it was trained on with "
            f"--base, or merge it with the libraries that trained it and gate the result. PEFT says: {str(error)[:200]}"
        ) from None
    if peft_model.active_peft_config.is_prompt_learning:
        raise InputError(
            f"The adapter in {folder} is a learned prompt, which no engine here applies. Serve it instead."
        )
    return peft_model


def _can_merge(peft_model: Any) -> bool:
    """Returns whether merging the adapter into the weights would leave the model's output the same."""
    # An "activated LoRA" applies only after certain tokens, but merged weights would apply to every token.
    if getattr(peft_model.active_peft_config, "alora_invocation_tokens", None):
        return False
    # The output head may share its weights with the embeddings, and merging a change into one would then change both.
    # A layer that PEFT has adapted has a `base_layer`.
    model = peft_model.get_base_model()
    adapts_embeddings = hasattr(model.get_input_embeddings(), "base_layer")
    adapts_head = hasattr(model.get_output_embeddings(), "base_layer")
    return not adapts_embeddings and not adapts_head
