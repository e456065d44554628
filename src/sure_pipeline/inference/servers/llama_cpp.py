"""Builds the command that runs llama.cpp's server.

llama.cpp reads only its own file format, GGUF. So at each start, the model's files are converted into a scratch folder
with llama.cpp's converter script.

`launch.model` is a `Checkpoint` for a vision model, and a bare `ModelPin` for a text-only one. A *pin* names one exact
version of a model's files, and holds the image options to load it with. An adapter is merged in before converting.
"""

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
from sure_pipeline.models.pins import Checkpoint, ModelPin

_GGUF_TYPES = {torch.float32: "f32", torch.bfloat16: "bf16"}
# These files of a vision model are hidden from the converter. It might otherwise read the settings from them, and not
# from the files that `_write_processor_files` writes.
_SUPERSEDED_FILES = ("processor_config.json", "chat_template.json")


def build_command(launch: Launch) -> Command:
    """Converts the model to GGUF in the scratch folder, and returns the command that serves it."""
    source = _prepare_source_folder(launch)
    args: list[object] = [programs.find_server("llama.cpp")]

    model_file = launch.group.scratch / "model.gguf"
    _convert_to_gguf(launch, source, model_file)
    args += ["--model", model_file]
    if isinstance(launch.model, Checkpoint):
        vision_file = launch.group.scratch / "mmproj-model.gguf"  # The vision tower and the projector.
        _convert_to_gguf(launch, source, vision_file, "--mmproj")
        args += ["--mmproj", vision_file]

    args += ["--host", HOST, "--port", launch.port, "--alias", launch.served_name, "--threads", machine.count_cores()]
    # `--ctx-size` is the total for all the parallel requests.
    args += ["--parallel", launch.batch_size, "--ctx-size", launch.batch_size * launch.context_length]
    # These options keep the server from parsing the reply, so that it stays as the model wrote it.
    args += ["--jinja", "--reasoning-format", "none", "--skip-chat-parsing", "--no-context-shift"]
    # These options keep the server from caching prompts in RAM, and from showing them to other clients.
    args += ["--cache-ram", 0, "--no-slots", "--no-webui", "--offline"]

    # llama.cpp also reads its options from LLAMA_* variables. Drop the user's, since one could load other weights.
    variables = {name: value for name, value in os.environ.items() if not name.startswith("LLAMA_")}
    variables["LLAMA_API_KEY"] = launch.api_key
    return Command(args, variables)


def frame_like_server(prompt: Conversation, processor: Any) -> Conversation:
    """Returns a prompt with text before each image, so that transformers renders it as llama.cpp will.

    The server's answers are checked against those of transformers, which needs both to see the same tokens. They
    differ in two ways:

    - The server passes each turn to the chat template as one text, so the template never sees a turn that starts with
      an image. A text part before the image, even an empty one, has the same effect in transformers.
    - The server puts a blank line before each SmolVLM image that is not split into tiles. transformers writes that
      blank line only after tiles.

    Args:
        prompt: The prompt as it is sent to the server.
        processor: The model's transformers processor.
    """
    keeps_images_whole = getattr(processor.image_processor, "do_image_splitting", None) is False
    text_before_image = "\n\n" if keeps_images_whole else ""
    turns = []
    for turn in prompt:
        parts: list[str | Picture] = []
        for part in turn.parts:
            if not isinstance(part, str):
                parts.append(text_before_image)
            parts.append(part)
        turns.append(replace(turn, parts=tuple(parts)))
    return tuple(turns)


def _prepare_source_folder(launch: Launch) -> Path:
    """Returns a folder for the converter, with links to the weights and this run's processor settings."""
    source = launch.group.scratch / "source"
    source.mkdir()
    is_vision_model = isinstance(launch.model, Checkpoint)
    if is_vision_model:
        _write_processor_files(launch.pin, source)
    # The converter trusts any code or pickle that it finds, so link only the data files that `loaded_files` lists.
    for file in loaded_files(launch.prepare_weights()):
        link = source / file.name
        is_superseded = is_vision_model and file.name in _SUPERSEDED_FILES
        if not link.exists() and not is_superseded:  # One that exists is from `_write_processor_files`, and stays.
            link.symlink_to(file)
    return source


def _write_processor_files(pin: ModelPin, folder: Path) -> None:
    """Writes the image settings, with the pin's options applied, and the chat template."""
    processor = loader.load_processor(pin)
    image_settings = json.loads(processor.image_processor.to_json_string())
    if image_settings.get("do_image_splitting") is False:
        # llama.cpp has no `do_image_splitting` option, but it does not split an image when the longest edge is 0.
        image_settings["size"] = {"longest_edge": 0}
    (folder / "preprocessor_config.json").write_text(json.dumps(image_settings))
    (folder / "chat_template.jinja").write_text(processor.chat_template, encoding="utf-8")


def _convert_to_gguf(launch: Launch, source: Path, target: Path, *options: str) -> None:
    args = [sys.executable, programs.find_converter(), source, "--outfile", target]
    args += ["--outtype", _GGUF_TYPES[launch.dtype], *options]
    converter = launch.group.start(args, os.environ | {"HF_HUB_OFFLINE": "1"})
    if converter.wait() != 0:
        raise launch.group.build_start_error(
            f"llama.cpp cannot convert {launch.pin.name}. Update it, or choose another engine."
        )
