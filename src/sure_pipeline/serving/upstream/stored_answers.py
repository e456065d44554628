"""Reads the answers by which a version is recognized: its greedy responses to a few of the gate's test items.

They come from the registry. An export has none, since it may travel where the test items must not.
"""

import contextlib
from collections.abc import Mapping
from pathlib import Path
from types import MappingProxyType
from typing import NamedTuple

from sure_pipeline.config import RegistryConfig
from sure_pipeline.core import artifacts
from sure_pipeline.core.errors import InputError, SureError
from sure_pipeline.core.records import Conversation, Kind
from sure_pipeline.core.results import Decision, Response
from sure_pipeline.core.tables import RowTable
from sure_pipeline.core.versions import Version
from sure_pipeline.gate.answers import ANSWERS_FILE, DECISION_FILE, GREEDY_FILE, SAMPLE_FILE, read_answers
from sure_pipeline.registry import contents
from sure_pipeline.registry.store import Registry, open_registry, read_known_records
from sure_pipeline.serving.gated import ServableModel

_MAX_RIVALS = 3


class StoredAnswer(NamedTuple):
    """What a version wrote for one test item."""

    prompt: Conversation
    """Without the gated system prompt."""
    kind: Kind
    """That of the item's suite."""
    text: str
    """The whole response, reasoning included."""
    cut_off: bool
    rivals: Mapping[int, "StoredAnswer"] = MappingProxyType({})
    """What other versions wrote for the same item, by their number. An upstream is most likely to hold one of them."""


def fetch_stored_answers(config: RegistryConfig, model: ServableModel) -> list[StoredAnswer]:
    """Returns the stored answers of a version, or of the version that an export was made from."""
    all_versions = read_known_records(config).versions
    versions = [version for version in all_versions if version.contents == model.contents]
    if not versions:
        raise InputError(
            f"--upstream needs the answers that are stored with the version, and no registry here lists {model.name}. "
            "Start in the workspace that has the registry, or set registry.uri and registry.name."
        )
    with open_registry(config) as registry:
        stored_answers = _fetch_answers(registry, versions[0])
        other_models = [version for version in all_versions if version.digest != versions[0].digest]
        rival_answers: dict[int, list[StoredAnswer]] = {}
        for rival in other_models[-_MAX_RIVALS:]:
            with contextlib.suppress(SureError):  # An old version's files may have been cleared away.
                rival_answers[rival.version] = _fetch_answers(registry, rival)
    if not stored_answers:
        raise InputError(
            f"{model.name} was registered by an earlier release, without the greedy answers by which an upstream is "
            "checked. Serve it without --upstream, or release a new version."
        )
    return [_add_rivals(stored, rival_answers) for stored in stored_answers]


def _add_rivals(stored: StoredAnswer, rival_answers: Mapping[int, list[StoredAnswer]]) -> StoredAnswer:
    rivals = {}
    for number, answers in rival_answers.items():
        for answer in answers:
            if answer.prompt == stored.prompt:
                rivals[number] = answer
    return stored._replace(rivals=rivals)


def _fetch_answers(registry: Registry, version: Version) -> list[StoredAnswer]:
    files = [f"gate/{name}" for name in (DECISION_FILE, SAMPLE_FILE, ANSWERS_FILE, GREEDY_FILE)]
    with contents.fetch_files(registry, version, files) as folder:
        return _read_stored_answers(folder / "gate")


def _read_stored_answers(gate: Path) -> list[StoredAnswer]:
    """Returns the greedy answers in a gate's folder, or none if it is from a release that did not keep them."""
    deployment = artifacts.read_json(gate / DECISION_FILE, Decision).deployment
    assert deployment, "A decision that passed a model has one."
    was_sampled = bool(deployment.settings.temperature)
    has_greedy_answers = (gate / GREEDY_FILE).exists() or not was_sampled
    if not has_greedy_answers or not (gate / SAMPLE_FILE).exists():
        return []

    answers = {(answer.suite, answer.item): answer for answer in read_answers(gate) if answer.arm == "candidate"}
    greedy_responses = {}
    if (gate / GREEDY_FILE).exists():
        for response in artifacts.read_jsonl(gate / GREEDY_FILE, Response):
            greedy_responses[response.suite, response.item] = response

    stored_answers = []
    for item in RowTable(gate / SAMPLE_FILE):
        answer = answers[item.source, item.place]
        text, cut_off = answer.response, answer.cut_off
        if greedy_responses:
            response = greedy_responses[item.source, item.place]
            text, cut_off = response.text, response.finish == "length"
        if text:  # An item on which the model failed shows nothing.
            stored_answers.append(StoredAnswer(item.prompt, answer.kind, text, cut_off))
    return stored_answers
