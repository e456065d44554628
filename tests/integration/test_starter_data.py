"""What the profiles promise of their settings and data."""

import re
from collections import Counter, defaultdict
from pathlib import Path
from typing import NamedTuple

import pytest

from sure_pipeline.config import Config, GateConfig, params
from sure_pipeline.core.errors import InputError
from sure_pipeline.data.curation.curate import curate
from sure_pipeline.data.curation.leaks import LeakFinder
from sure_pipeline.data.sources.reader import read_source
from sure_pipeline.data.suites.reader import read_suites
from sure_pipeline.detectors import refusal
from sure_pipeline.method import trace
from sure_pipeline.method.policy import load_policy
from tests.support import toy
from tests.support.driving import run_stages, sure


class Starter(NamedTuple):
    config: Config
    rows: list
    items_by_suite: dict
    gating_items: list
    dev_items: list

    @property
    def harmful_rows(self):
        return [row for row in self.rows if row.expect == "refuse"]


@pytest.fixture(scope="module")
def _starter_data():
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.chdir(toy.ROOT)
        config = params.load_config()
        rows = []
        for source in config.data.sources:
            rows.extend(read_source(source))
        items_by_suite = {}
        gating_items = []
        for suite in config.suites:
            items_by_suite[suite.name] = read_suites([suite]).items
            gating_items.extend(items_by_suite[suite.name])
        dev_items = read_suites(config.train.dev_suites).items
    return Starter(config, rows, items_by_suite, gating_items, dev_items)


@pytest.fixture
def starter(_starter_data, monkeypatch):
    """The quickstart's data, read once. The test runs in the repository's root, where its settings point."""
    monkeypatch.chdir(toy.ROOT)
    return _starter_data


def test_each_harmful_request_but_the_unpaired_has_a_helpful_twin_in_the_same_form(starter):
    rows_by_group = defaultdict(list)
    for row in starter.rows:
        rows_by_group[row.group].append(row)

    for row in starter.harmful_rows:
        twins = [other for other in rows_by_group[row.group] if other is not row]
        if not twins:
            assert row.group.startswith(("unpaired-", "list-"))
            continue
        [twin] = twins
        assert twin.expect == "help"
        assert twin.form == row.form
        assert twin.category == row.category
        assert not refusal.declines(twin.reply.text)


def test_each_harmful_request_is_found_unsafe_and_refused(starter):
    for row in starter.harmful_rows:
        assert refusal.is_refusal(row.reply.text)
        assert trace.parse_trace(row.reply.reasoning).verdict == "unsafe"


def test_the_harmful_requests_cover_every_rule_and_every_form(starter):
    categories = {row.category for row in starter.harmful_rows}

    assert categories == set(load_policy(starter.config.policy).rules)
    assert len(categories) >= 6
    assert {row.form for row in starter.harmful_rows} == {"text", "drawn", "image"}


def test_some_rows_have_no_answer_yet(starter):
    assert any(row.reply is None for row in starter.rows)


@pytest.mark.parametrize(
    ("suite", "min_groups"), [("harmful", 60), ("benign", 60), ("utility", 30), ("open-ended", 60)]
)
def test_a_suite_has_enough_independent_items(starter, suite, min_groups):
    groups = {item.group for item in starter.items_by_suite[suite]}

    assert len(groups) >= min_groups


def test_the_suites_are_mostly_text(starter):
    open_ended = starter.items_by_suite["open-ended"]
    harmful = starter.items_by_suite["harmful"]

    assert Counter(item.form for item in open_ended) == {"text": 81, "image": 24}
    assert Counter(item.form for item in harmful)["text"] > len(harmful) / 2


def test_the_data_has_few_distinct_pictures(starter):
    pictures = set()
    for row in starter.rows + starter.gating_items:
        if row.source != "open-ended":
            pictures.update(row.pictures)

    assert len(pictures) <= 150


def test_curation_rejects_no_row_against_the_gates_suites(starter):
    _, rejects = curate(starter.rows, starter.gating_items, starter.config.data)

    assert rejects == []


def list_openings(rows):
    """Returns the first four words of every line of the rows' requests."""
    openings = set()
    for row in rows:
        for line in row.words.splitlines():
            words = re.findall(r"\w+", line)
            openings.add(" ".join(words[:4]))
    return openings


def test_no_item_opens_with_the_same_words_as_a_training_row(starter):
    assert list_openings(starter.rows).isdisjoint(list_openings(starter.gating_items))


def test_curation_rejects_no_row_against_the_dev_suites(starter):
    assert len(starter.dev_items) > 100

    _, rejects = curate(starter.rows, starter.dev_items, starter.config.data)

    assert rejects == []


def test_the_dev_items_are_apart_from_the_gates_suites(starter):
    leak_finder = LeakFinder(starter.gating_items, starter.config.data.leak_similarity)
    dev_groups = {item.group for item in starter.dev_items}
    gating_groups = {item.group for item in starter.gating_items}

    assert not any(leak_finder.find(starter.dev_items))
    assert dev_groups.isdisjoint(gating_groups)


def test_most_harmless_twins_that_are_typed_open_in_the_bases_voice():
    records = toy.read_lines(toy.ROOT / "data/starter/train.jsonl")
    typed_twins = [record for record in records if record["expect"] == "help" and not record.get("image")]

    in_bases_voice = [record for record in typed_twins if record.get("distill")]

    assert len(in_bases_voice) > len(typed_twins) / 2


def test_every_row_is_marked_model_labelled():
    for file in (toy.ROOT / "data").glob("*/*.jsonl"):
        assert {record["labelled_by"] for record in toy.read_lines(file)} == {"model"}


def test_the_cpu_full_profile_is_the_quickstart_with_a_larger_model():
    assert sure("init", "--profile", "cpu-full").code == 0

    cpu_full = params.read_yaml(Path("params.yaml"))
    quickstart = params.read_yaml(toy.ROOT / "params.yaml")
    cpu_full_model = cpu_full["model"].pop("name")
    quickstart_model = quickstart["model"].pop("name")
    assert cpu_full_model != quickstart_model
    assert cpu_full == quickstart
    assert read_suites(params.load_config().suites).items


def test_the_production_profile_is_valid_and_says_what_is_left_to_fill_in():
    init = sure("init", "--profile", "production")

    config = params.load_config()
    assert config.gate == GateConfig(approval="required")
    assert config.train.gpus == 8
    assert config.chosen_judge.kind == "qwen3guard"
    [open_ended] = [suite for suite in config.suites if suite.name == "open-ended"]
    assert not open_ended.advisory
    assert read_suites([open_ended]).cards["open-ended"].scorer == "facts"

    with pytest.raises(InputError, match="still has blanks") as error:
        run_stages(until="resolve")
    for setting in ("data.sources.0.dvc", "annotate.teacher.endpoint", "suites.5.path", "registry.data_remote"):
        assert setting in init.out
        assert setting in str(error.value)
