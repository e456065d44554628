"""The type of the settings that pass extra arguments to `vllm serve`.

They are for speed and memory, and are no part of what the release gate records about a model. So an option is refused
if it is known to change the answers or to open the server to others, or if this package sets it. Against any other,
there is only the check of a new server's first answers.
"""

from typing import Annotated

from pydantic import AfterValidator

# Each also stands for every option that starts with it.
_REFUSED_OPTIONS = (
    # The model and its precision.
    "--model", "--revision", "--config", "--hf-", "--trust-", "--dtype", "--quantization", "--kv-cache-dtype",
    "--load-format", "--enable-lora", "--lora-", "--max-lora-rank", "--default-mm-loras", "--disable-sliding-window",
    "--mm-encoder-attn-dtype", "--language-model-only", "--worker-cls", "--io-processor-plugin", "--watermark",
    # The prompt and the decoding.
    "--tokenizer", "--chat-template", "--default-chat-template-kwargs", "--mm-processor-kwargs", "--media-io-kwargs",
    "--max-model-len", "--generation-config", "--override-generation-config", "--logits-processor", "--reasoning-",
    "--tool-", "--enable-auto-tool-choice",
    # Who can reach it, and what it logs.
    "--host", "--port", "--uds", "--api-key", "--served-model-name", "--middleware", "--allowed-", "--enable-log-",
    # How it is spread over the GPUs.
    "--tensor-parallel-size", "--data-parallel-", "--pipeline-parallel-size",
)  # fmt: skip
_ALLOWED_OPTIONS = ("--model-loader-extra-config",)


def _check_args(args: tuple[str, ...]) -> tuple[str, ...]:
    if args and not args[0].startswith("--"):
        raise ValueError("start with an option's long name, as in [--enforce-eager, --max-num-seqs=64]")
    for arg in args:
        name = arg.partition("=")[0]
        if not name.startswith("-") or not name.strip("-")[:1].isalpha():  # A value, which may be a negative number.
            continue
        if " " in name:
            raise ValueError(f"write `{name}` as two entries, or join its value with =")
        if not name.startswith("--"):
            raise ValueError(f"give `{name}` by its long name")
        if _is_refused(name):
            raise ValueError(f"`{name}` could change the answers or who gets them, or is set already; remove it")
    return args


def _is_refused(name: str) -> bool:
    # vLLM also takes underscores, a dotted key within an option, a negation, and any start of an option's name.
    name = name.partition(".")[0].replace("_", "-").replace("--no-", "--")
    if name in _ALLOWED_OPTIONS:
        return False
    is_abbreviation = any(option.startswith(name) for option in _REFUSED_OPTIONS)
    return is_abbreviation or name.startswith(_REFUSED_OPTIONS)


VllmArgs = Annotated[tuple[str, ...], AfterValidator(_check_args)]
