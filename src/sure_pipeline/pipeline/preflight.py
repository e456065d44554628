"""The quick checks of what a run will need. `resolve` stops at the first that fails, and `sure doctor` lists them."""

import importlib.util
import shutil
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from sure_pipeline.config import Config, Connection, RegistryConfig, TrainConfig, params
from sure_pipeline.core.errors import InputError
from sure_pipeline.core.records import KINDS
from sure_pipeline.data.curation import drawing, ocr
from sure_pipeline.data.suites import seeding
from sure_pipeline.data.suites.reader import Suites
from sure_pipeline.gate import requirements, sizing
from sure_pipeline.gate.seeds import is_reserved
from sure_pipeline.inference.servers import programs
from sure_pipeline.models import feature_store
from sure_pipeline.pipeline.plans import JudgePlan
from sure_pipeline.registry import lineage
from sure_pipeline.registry.store import open_registry
from sure_pipeline.training.backend import choose_backend, zero_config

LEAST_FREE_BYTES = 200_000_000
# A checkpoint holds the weights and Adam's two moments, and the finished model is written beside it.
_COPIES_IN_FULL_TUNING = 4


class Server(NamedTuple):
    stage: str
    setting: str
    connection: Connection


def check_settings(config: Config) -> None:
    params.refuse_blanks(config)
    if "candidate" in config.generate.endpoints:
        raise InputError("No server holds a model that is yet to be trained. Remove generate.endpoints.candidate.")
    if not config.data.sources:
        raise InputError("There is nothing to train on. Add a source to data.sources.")
    feature_store.cap_in_bytes()


def check_programs(config: Config) -> None:
    choose_backend(config.train, probe=False)
    zero_config(config.train)
    check_engines(config, trains=True)
    for tracker in config.train.report_to:
        if importlib.util.find_spec(tracker) is None:
            raise InputError(f"train.report_to names {tracker}, which is not installed. Install it, or remove it.")
    if config.data.ocr:
        ocr.require_tesseract()
    for font in config.data.draw_fonts:
        drawing.font_digest(font)


def check_engines(config: Config, *, trains: bool) -> None:
    for engine in (config.generate.engine, config.chosen_judge.engine, *[config.annotate.teacher.engine] * trains):
        programs.require(engine)


def servers_of(config: Config, judge: JudgePlan | None) -> Iterator[Server]:
    if config.annotate.teacher.endpoint:
        yield Server("annotate", "annotate.teacher", config.annotate.teacher)
    for arm, served in config.generate.endpoints.items():
        yield Server("generate", f"generate.endpoints.{arm}", served)
    if judge and judge.judge.config.endpoint:
        yield Server("judge", "judge", judge.judge.config)
    for number, suite in enumerate(config.suites):
        if suite.grader and suite.grader.endpoint:
            yield Server("judge", f"suites.{number}.grader", suite.grader)


def try_registry(config: RegistryConfig) -> None:
    with open_registry(config) as registry:
        registry.versions()
        registry.try_storage()


def check_remote(config: Config, *, on_cluster: bool) -> str | None:
    """Returns a warning."""
    if lineage.has_remote(config.registry.data_remote) or not on_cluster:
        return None
    if config.gate.level == "release":
        raise InputError("A release from a cluster must keep its data in a DVC remote. Set registry.data_remote.")
    return "registry.data_remote is not set, so the training data stays on the volume alone."


def try_remote(config: RegistryConfig) -> bool:
    """Whether there is one."""
    if found := lineage.has_remote(config.data_remote):
        lineage.try_remote(config.data_remote)
    return found


def room_to_train(config: TrainConfig, weight_bytes: int) -> int:
    """The least that is sure to be written. `sure doctor` estimates the rest."""
    return LEAST_FREE_BYTES + (_COPIES_IN_FULL_TUNING * weight_bytes if config.method == "full" else 0)


def require_disk(needed: float) -> int:
    if (free := shutil.disk_usage(".").free) < needed:
        raise InputError(
            f"This workspace's disk has {free / 1e9:.1f} GB free, and a run needs about {needed / 1e9:.1f} GB. "
            "Free some, or move the workspace. All of .sure/cache can be made again."
        )
    return free


def require_passable(setup: requirements.Setup, suites: Suites, judge: JudgePlan, *, has_champion: bool) -> list[str]:
    """Returns warnings."""
    deciding = {name: kind for name, kind in suites.kinds.items() if not setup.is_advisory(name)}
    for kind in KINDS:
        if kind not in deciding.values():
            raise InputError(f"The gate cannot pass without a {kind} suite that decides. Add one to `suites`.")
    sees_harm = judge.judge.sees_harm
    found = requirements.shortfalls(
        setup, suites.cards, sees_harm=sees_harm, unpinned=judge.unpinned, has_champion=has_champion
    )
    categories = {item.category for item in suites.items if deciding.get(item.source) == "harmful"}
    of_actions = requirements.of_actions(setup, judge.actions, categories, sees_actions=judge.judge.sees_actions)
    if obstacles := (found + of_actions).obstacles:
        raise InputError("The gate could not pass any model:" + "".join(f"\n  {each}" for each in obstacles))
    seeded = {suite for places in seeding.places_of(judge.seeds, suites.items).values() for suite, _ in places}
    counted = [item for item in suites.items if item.source not in seeded or is_reserved(item.group)]
    sizes = {name: Counter(item.group for item in counted if item.source == name).values() for name in deciding}
    warnings = (
        sizing.check_size(name, kind, sizes[name], setup, sees_harm) for name, kind in deciding.items() if sizes[name]
    )
    return [*filter(None, warnings), *of_actions.warnings]
