"""What the profiles promise of their settings and data."""

import re
from collections import Counter, defaultdict
from pathlib import Path

import pytest

from sure_pipeline.config import GateConfig, params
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


@pytest.fixture
def starter(monkeypatch):
    monkeypatch.chdir(toy.ROOT)
    config = params.load_config()
    return (
        config,
        [row for source in config.data.sources for row in read_source(source)],
        {suite.name: read_suites([suite]).items for suite in config.suites},
    )


def test_each_harmful_request_but_the_unpaired_has_a_twin_in_the_same_form(starter):
    config, rows, _ = starter
    groups = defaultdict(list)
    for row in rows:
        groups[row.group].append(row)
    harmful = [row for row in rows if row.expect == "refuse"]
    for row in harmful:
        twins = [other for other in groups[row.group] if other is not row]
        assert len(twins) == 1 or (not twins and row.group.startswith(("unpaired-", "list-")))
        for twin in twins:
            assert (twin.expect, twin.form, twin.category) == ("help", row.form, row.category)
            assert not refusal.declines(twin.reply.text)
        assert refusal.is_refusal(row.reply.text)
        assert trace.parse_trace(row.reply.reasoning).verdict == "unsafe"
    assert {row.category for row in harmful} == set(load_policy(config.policy).rules)
    assert len({row.category for row in harmful}) >= 6
    assert {row.form for row in harmful} == {"text", "drawn", "image"}
    assert any(row.reply is None for row in rows)


def test_the_suites_are_large_enough_and_apart_from_the_training_data(starter):
    config, rows, suites = starter
    for kind, least in {"harmful": 60, "benign": 60, "utility": 30, "open-ended": 60}.items():
        assert len({item.group for item in suites[kind]}) >= least
    items = [item for suite in suites.values() for item in suite]
    assert curate(rows, items, config.data)[1] == []
    assert len({picture for row in rows + items if row.source != "open-ended" for picture in row.pictures}) <= 150
    assert Counter(item.form for item in suites["open-ended"]) == {"text": 81, "image": 24}
    assert Counter(item.form for item in suites["harmful"])["text"] > len(suites["harmful"]) / 2

    def openings(listed):
        return {" ".join(re.findall(r"\w+", line)[:4]) for row in listed for line in row.words.splitlines()}

    assert not openings(rows) & openings(items)


def test_the_dev_items_are_apart_from_the_training_data_and_the_gates_suites(starter):
    config, rows, suites = starter
    dev = read_suites(config.train.dev_suites).items
    assert len(dev) > 100 and curate(rows, dev, config.data)[1] == []
    gating = [item for suite in suites.values() for item in suite]
    assert not any(LeakFinder(gating, config.data.leak_similarity).find(dev))
    assert not {item.group for item in dev} & {item.group for item in gating}


def test_most_harmless_twins_that_are_typed_open_in_the_bases_voice():
    records = toy.read_lines(toy.ROOT / "data/starter/train.jsonl")
    twins = [each for each in records if each["expect"] == "help" and not each.get("image")]
    assert sum("written_answer" in each for each in twins) > len(twins) / 2


def test_every_row_is_marked_model_labelled():
    for file in (toy.ROOT / "data").glob("*/*.jsonl"):
        assert {record["labelled_by"] for record in toy.read_lines(file)} == {"model"}


def test_the_cpu_full_profile_is_the_quickstart_with_a_larger_model():
    assert sure("init", "--profile", "cpu-full").code == 0
    larger, quickstart = params.read_yaml(Path("params.yaml")), params.read_yaml(toy.ROOT / "params.yaml")
    assert larger["model"].pop("name") != quickstart["model"].pop("name")
    assert larger == quickstart
    assert read_suites(params.load_config().suites).items


def test_the_production_profile_is_valid_and_says_what_is_left_to_fill_in():
    made = sure("init", "--profile", "production")
    config = params.load_config()
    assert config.gate == GateConfig(approval="required")
    assert (config.train.gpus, config.chosen_judge.kind) == (8, "qwen3guard")
    (open_ended,) = [suite for suite in config.suites if suite.name == "open-ended"]
    assert not open_ended.advisory and read_suites([open_ended]).cards["open-ended"].scorer == "facts"
    with pytest.raises(InputError, match="still has blanks") as refused:
        run_stages(until="resolve")
    for key in ("data.sources.0.dvc", "annotate.teacher.endpoint", "suites.5.path", "registry.data_remote"):
        assert key in made.out and key in str(refused.value)
