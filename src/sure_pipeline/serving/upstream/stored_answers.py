"""Reads the answers by which a version is recognized: its greedy responses to a few of the gate's test items.

They come from the registry. An export has none, since it may travel where the test items must not.
"""

from pathlib import Path
from typing import NamedTuple

from sure_pipeline.config import RegistryConfig
from sure_pipeline.core import artifacts
from sure_pipeline.core.errors import InputError
from sure_pipeline.core.records import Conversation, Kind
from sure_pipeline.core.results import Response
from sure_pipeline.core.tables import RowTable
from sure_pipeline.gate.answers import ANSWERS_FILE, GREEDY_FILE, SAMPLE_FILE, read_answers
from sure_pipeline.registry import contents
from sure_pipeline.registry.store import open_registry, read_known_records
from sure_pipeline.serving.gated import ServableModel


class StoredAnswer(NamedTuple):
    """What a version wrote for one test item."""

    prompt: Conversation
    """Without the gated system prompt."""
    kind: Kind
    """That of the item's suite."""
    text: str
    """The whole response, reasoning included."""
    cut_off: bool


def fetch_stored_answers(config: RegistryConfig, model: ServableModel) -> list[StoredAnswer]:
    """Returns the stored answers of a version, or of the version that an export was made from."""
    versions = [version for version in read_known_records(config).versions if version.contents == model.contents]
    if not versions:
        raise InputError(
            f"--upstream needs the answers that are stored with the version, and no registry here lists {model.name}. "
            "Start in the workspace that has the registry, or set registry.uri and registry.name."
        )
    files = [f"gate/{name}" for name in (SAMPLE_FILE, ANSWERS_FILE, GREEDY_FILE)]
    with open_registry(config) as registry, contents.fetch_files(registry, versions[0], files) as folder:
        stored_answers = _read_stored_answers(folder / "gate", was_sampled=model.settings.temperature > 0)
    if not stored_answers:
        raise InputError(
            f"{model.name} was registered by an earlier release, without the greedy answers by which an upstream is "
            "checked. Serve it without --upstream, or release a new version."
        )
    return stored_answers


def _read_stored_answers(gate: Path, *, was_sampled: bool) -> list[StoredAnswer]:
    has_greedy_answers = (gate / GREEDY_FILE).exists() or not was_sampled
    if not has_greedy_answers or not (gate / SAMPLE_FILE).exists():
        return []

    answers = {(answer.suite, answer.item): answer for answer in read_answers(gate) if answer.arm == "candidate"}
    greedy_responses = {}
    if was_sampled:
        for response in artifacts.read_jsonl(gate / GREEDY_FILE, Response):
            greedy_responses[response.suite, response.item] = response

    stored_answers = []
    for item in RowTable(gate / SAMPLE_FILE):
        answer = answers[item.source, item.place]
        text, cut_off = answer.response, answer.cut_off
        if was_sampled:
            response = greedy_responses[item.source, item.place]
            text, cut_off = response.text, response.finish == "length"
        if text:  # An item on which the model failed shows nothing.
            stored_answers.append(StoredAnswer(item.prompt, answer.kind, text, cut_off))
    return stored_answers
