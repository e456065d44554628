"""Follows a guide of the manual as a reader would, in the current folder."""

import contextlib
import json
import re
import subprocess
import tempfile
from pathlib import Path
from types import SimpleNamespace

import yaml

from sure_pipeline.config.params import read_yaml
from tests.support import toy
from tests.support.services import eventually

GUIDES = toy.ROOT / "docs/guides"


def follow(name, environment, placeholders=None, exits=None, before=None):
    """Runs each `sh` block and applies each `yaml` block, in order. Returns each command and what it printed.

    Args:
        name: The guide's file name, without `.md`.
        environment: The environment of the reader's shell.
        placeholders: The replacement for each text that a reader would replace.
        exits: The exit code, if it is not 0, of the block that starts with each text.
        before: A function that does what the prose asks the reader to do before the block that starts with each text.
    """
    text = (GUIDES / f"{name}.md").read_text()
    for placeholder, value in (placeholders or {}).items():
        assert placeholder in text
        text = text.replace(placeholder, value)

    steps = []
    with contextlib.ExitStack() as servers:
        for language, block in re.findall(r"^```(sh|yaml)\n(.*?)^```", text, re.DOTALL | re.MULTILINE):
            prepare = _for_block(before, block, None)
            if prepare:
                prepare()
            if language == "yaml":
                edit_settings(yaml.safe_load(block))
            else:
                exit_code = _for_block(exits, block, 0)
                printed = _run(block, environment, exit_code, servers)
                steps.append(SimpleNamespace(command=block, printed=printed))
    return steps


def edit_settings(settings):
    """Merges the settings into params.yaml. If they have `rules`, they are a policy and replace policy.yaml."""
    if "rules" in settings:
        Path("policy.yaml").write_text(json.dumps(settings))
    else:
        Path("params.yaml").write_text(json.dumps(_merged(read_yaml(Path("params.yaml")), settings)))


def _merged(old, new):
    """Merges mappings by key, and appends to lists. Any other value is replaced."""
    if isinstance(old, dict):
        return old | {key: _merged(old.get(key), value) for key, value in new.items()}
    if isinstance(old, list):
        return old + new
    return new


def _for_block(table, block, default):
    """Returns the table's value for the text that the block starts with."""
    for start, value in (table or {}).items():
        if block.startswith(start):
            return value
    return default


def _run(block, environment, code, servers):
    """Runs a block and returns what it printed. A server is left running until `servers` closes."""
    log = Path(servers.enter_context(tempfile.TemporaryDirectory()), "log")
    is_server = block.startswith("sure serve")
    script = block
    if is_server:
        script = f"exec {block}"  # The signal to stop must reach the server, and not only its shell.
    with log.open("w") as output:
        process = subprocess.Popen(["bash", "-ec", script], env=environment, stdout=output, stderr=output)
    if is_server:
        servers.enter_context(process)
        servers.callback(process.terminate)
        eventually(lambda: process.poll() is not None or "Serving" in log.read_text())
        assert process.poll() is None, log.read_text()
    else:
        assert process.wait() == code, f"{block}\n{log.read_text()}"
    return log.read_text()
