"""llama.cpp's server, on weights that are converted from the pinned ones at each start."""

import json
import os
import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from sure_pipeline.core import machine
from sure_pipeline.core.records import Conversation, Picture
from sure_pipeline.inference.servers import programs
from sure_pipeline.inference.servers.launch import HOST, Command, Launch
from sure_pipeline.models import loader
from sure_pipeline.models.model_digests import loaded_files
from sure_pipeline.models.pins import Checkpoint

_TYPES = {torch.float32: "f32", torch.bfloat16: "bf16"}
_IMAGE_SETTINGS = "preprocessor_config.json"


def command(launch: Launch) -> Command:
    source, scratch = _source(launch), launch.group.scratch
    words: list[object] = [programs.server_of("llama.cpp"), "--model", _convert(launch, source, scratch / "model.gguf")]
    if isinstance(launch.model, Checkpoint):
        words += ["--mmproj", _convert(launch, source, scratch / "mmproj-model.gguf", "--mmproj")]
    words += ["--host", HOST, "--port", launch.port, "--alias", launch.name, "--threads", machine.cores()]
    words += ["--parallel", launch.slots, "--ctx-size", launch.slots * launch.context]
    # The reply stays as the model wrote it, and no prompt is kept or shown.
    words += ["--jinja", "--reasoning-format", "none", "--skip-chat-parsing", "--no-context-shift"]
    words += ["--cache-ram", 0, "--no-slots", "--no-webui", "--offline"]
    # Each option can also be set in a variable, and one of those could load other weights.
    variables = {name: value for name, value in os.environ.items() if not name.startswith("LLAMA_")}
    return Command(words, variables | {"LLAMA_API_KEY": launch.key})


def as_framed(prompt: Conversation, processor: Any) -> Conversation:
    """Frames a prompt as llama.cpp will, so that transformers gives a comparable answer.

    The server gives the template one text, so an image never opens a turn. It also puts a blank line before each of
    SmolVLM's whole images, which transformers does only after tiles.
    """
    lead = "\n\n" if getattr(processor.image_processor, "do_image_splitting", None) is False else ""

    def framed(part: str | Picture) -> tuple[str | Picture, ...]:
        return (part,) if isinstance(part, str) else (lead, part)

    return tuple(replace(turn, parts=tuple(each for part in turn.parts for each in framed(part))) for turn in prompt)


def _source(launch: Launch) -> Path:
    """Returns a folder for the converter, with links to the weights and this run's processor settings."""
    source = launch.group.scratch / "source"
    source.mkdir()
    replaced: tuple[str, ...] = ()
    if isinstance(launch.model, Checkpoint):
        processor = loader.load_processor(launch.pin)
        settings = json.loads(processor.image_processor.to_json_string())
        if settings.get("do_image_splitting") is False:  # llama.cpp has no such switch, but cuts no tiles of this size.
            settings["size"] = {"longest_edge": 0}
        (source / _IMAGE_SETTINGS).write_text(json.dumps(settings))
        (source / "chat_template.jinja").write_text(processor.chat_template, encoding="utf-8")
        replaced = ("processor_config.json", "chat_template.json")
    # No code or pickle is linked, since the converter trusts what it finds.
    for file in loaded_files(launch.weights()):
        if not (source / file.name).exists() and file.name not in replaced:
            (source / file.name).symlink_to(file)
    return source


def _convert(launch: Launch, source: Path, target: Path, *options: str) -> Path:
    words = [sys.executable, programs.converter(), source, "--outfile", target, "--outtype", _TYPES[launch.dtype]]
    if launch.group.start([*words, *options], os.environ | {"HF_HUB_OFFLINE": "1"}).wait():
        raise launch.group.failure(f"llama.cpp cannot convert {launch.pin.name}. Update it, or choose another engine.")
    return target
