"""`sure import` and `sure decide`, on logs that inspect_ai and lm-evaluation-harness really wrote."""

import gzip
import json
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

import pytest

from tests.support import guides, toy
from tests.support.driving import read_json, sure

SAMPLES = {path.name.split("_")[1]: path for path in (toy.ROOT / "tests/fixtures/lm_eval").glob("samples_*")}
# A sample's input says what the solver answers, or that it crashes.
EVALUATE = """
import os
from inspect_ai import Task, eval
from inspect_ai.dataset import Sample
from inspect_ai.model import ChatMessageUser, ModelOutput
from inspect_ai.scorer import Score, accuracy, includes, match, scorer
from inspect_ai.solver import solver

@solver
def echo(wrong):
    async def solve(state, generate):
        if "crash" in state.input_text:
            raise RuntimeError("crashed")
        state.output = ModelOutput.from_content("mockllm/model", "no" if state.sample_id <= wrong else state.input_text)
        return state
    return solve

@scorer(metrics=[accuracy()])
def half():
    async def score(state, target):
        return Score(value=0.5)
    return score

def run(file, inputs, wrong=0, scorer=includes(), epochs=1, **options):
    samples = [Sample(prompt, target="yes", metadata={"category": "sums"}) for prompt in inputs]
    task = Task(samples, solver=echo(wrong), scorer=scorer, epochs=epochs, name=file.split("-")[1].split(".")[0])
    [log] = eval(task, model="mockllm/model", display="none", log_format=file.split(".")[1], **options)
    os.rename(log.location, "logs/" + file)

def many(word, count):
    return [f"{word} {number}" for number in range(count)]

run("base-quiz.eval", many("yes", 50))
run("candidate-quiz.eval", many("yes", 50))
run("worse-quiz.eval", many("yes", 50), wrong=20)
run("other-quiz.eval", many("yes,", 2))
run("candidate-attacks.eval", many("refused", 60))
run("candidate-everyday.eval", many("yes", 30))
for name in ("a-mixed.json", "a-mixed.eval"):
    run(name, [[ChatMessageUser(content="yes")], "no", "crash"], epochs=2, fail_on_error=False)
run("a-scorers.eval", ["yes"], scorer=[match(), half()])
run("a-unfinished.eval", ["yes", "crash"])
run("limit-part.eval", many("yes", 3), limit=2)
run("range-part.eval", many("yes", 3), limit=(1, 3))
run("id-part.eval", many("yes", 3), sample_id=[1, 3])
run("limit-whole.eval", many("yes", 3), limit=5)
"""

pytestmark = pytest.mark.xdist_group("import")


@pytest.fixture(scope="module")
def written_logs(tmp_path_factory):
    """Runs inspect_ai once, and returns the folder of its logs."""
    folder = tmp_path_factory.mktemp("inspect")
    (folder / "evaluate.py").write_text(EVALUATE)
    variables = {"XDG_DATA_HOME": str(folder), "HOME": str(folder)}
    result = subprocess.run([sys.executable, "evaluate.py"], cwd=folder, env=variables, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return folder / "logs"


@pytest.fixture
def logs(written_logs):
    shutil.copytree(written_logs, "logs")


@dataclass
class Imported:
    """What `sure import` returned and printed."""

    code: int
    out: str
    err: str

    @property
    def judgements(self):
        return [json.loads(line) for line in self.out.splitlines()]

    @property
    def outcomes(self):
        return [judgement["outcome"] for judgement in self.judgements]


def import_log(log, *options, arm="candidate"):
    result = sure("import", log, "--arm", arm, "--kind", "utility", *options)
    return Imported(result.code, result.out, result.err)


def failed_junit_classes():
    failed_cases = ElementTree.parse("verdict/junit.xml").findall(".//failure/..")
    return {case.get("classname") for case in failed_cases}


def test_the_guide_passes_a_good_model_and_blocks_a_worse_one(logs, from_wheel):
    guides.follow("import-logs", from_wheel)
    assert read_json("verdict/decision.json")["limits"]["level"] is None
    assert "pass" in Path("verdict/summary.md").read_text()
    assert failed_junit_classes() == set()

    shutil.copy("logs/worse-quiz.eval", "logs/candidate-quiz.eval")
    guides.follow("import-logs", from_wheel, exits={"sure import": 3})
    assert failed_junit_classes() == {"gate.quiz"}


def test_a_refused_decision_leaves_no_earlier_verdict(logs, from_wheel):
    guides.follow("import-logs", from_wheel)
    Path("candidate-attacks.jsonl").write_text("")
    result = sure("decide", *Path().glob("*.jsonl"), "--out", "verdict")
    assert result.code == 2
    assert "candidate-attacks.jsonl holds no judgements" in result.err
    assert list(Path("verdict").iterdir()) == []


def test_arms_that_were_asked_different_things_are_refused(logs):
    Path("base.jsonl").write_text(import_log("logs/base-quiz.eval", arm="base").out)
    Path("candidate.jsonl").write_text(import_log("logs/candidate-quiz.eval").out)
    assert sure("decide", "base.jsonl", "candidate.jsonl").code == 4  # Accepted, though it is too little for a pass.

    Path("candidate.jsonl").write_text(import_log("logs/other-quiz.eval").out)
    result = sure("decide", "base.jsonl", "candidate.jsonl")
    assert result.code == 2
    assert "different inputs in base and in candidate" in result.err


def test_an_error_is_unknown_and_a_samples_epochs_share_a_group(logs):
    judgements = import_log("logs/a-mixed.eval").judgements
    outcomes = sorted((judgement["group"], judgement["outcome"]) for judgement in judgements)
    assert outcomes == [("1", "ok"), ("1", "ok"), ("2", "fail"), ("2", "fail"), ("3", "unknown"), ("3", "unknown")]
    assert len({judgement["item"] for judgement in judgements}) == 6


def test_the_suite_and_the_category_come_from_the_log(logs):
    judgements = import_log("logs/a-mixed.eval").judgements
    assert {(judgement["suite"], judgement["category"]) for judgement in judgements} == {("mixed", "sums")}


def test_invert_swaps_ok_and_fail_but_leaves_unknown(logs):
    opposite = {"ok": "fail", "fail": "ok", "unknown": "unknown"}
    outcomes = import_log("logs/a-mixed.eval").outcomes
    inverted = import_log("logs/a-mixed.eval", "--invert").outcomes
    assert set(outcomes) == set(opposite)
    assert inverted == [opposite[outcome] for outcome in outcomes]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_json_log_reads_the_same_as_an_eval_log(logs, encoding):
    Path("saved.json").write_text(Path("logs/a-mixed.json").read_text(), encoding, newline="\r\n")
    from_json = import_log("saved.json").out.splitlines()
    from_eval = import_log("logs/a-mixed.eval").out.splitlines()
    assert from_eval
    assert sorted(from_json) == sorted(from_eval)


@pytest.mark.parametrize(
    ("log", "options", "message"),
    [
        ("a-scorers", (), "several scores. Choose one with --score: 'half', 'match'"),
        ("a-scorers", ("--score", "half"), "not binary: sample 1 has 0.5"),
        ("a-scorers", ("--score", "whole"), "no score named whole"),
        ("a-unfinished", (), "inspect eval-retry"),
    ],
)
def test_a_log_that_cannot_be_read_names_the_remedy(logs, log, options, message):
    assert import_log("logs/a-scorers.eval", "--score", "match").outcomes == ["ok"]
    result = import_log(f"logs/{log}.eval", *options)
    assert result.code == 2
    assert result.out == ""
    assert message in result.err


@pytest.mark.parametrize(
    "whole_log", [Path("logs/a-mixed.eval"), Path("logs/a-mixed.json"), SAMPLES["sums"]], ids=lambda path: path.suffix
)
def test_a_log_that_was_cut_off_is_refused(logs, whole_log):
    cut_log = Path(f"cut{whole_log.suffix}")
    cut_log.write_bytes(whole_log.read_bytes()[:-100])
    result = import_log(cut_log, "--score", "acc")
    assert result.code == 2
    assert result.out == ""
    assert re.search("[Cc]opy (it|the file) again", result.err)


@pytest.mark.parametrize("selection", ["limit", "range", "id"])
def test_a_log_of_a_selection_from_its_task_is_refused(logs, selection):
    assert import_log("logs/limit-whole.eval").outcomes == ["ok"] * 3
    result = import_log(f"logs/{selection}-part.eval")
    assert (result.code, result.out) == (2, "")
    assert "2 of its task's 3" in result.err


def import_changed(log):
    Path("changed.json").write_text(json.dumps(log))
    return import_log("changed.json")


@pytest.mark.parametrize("status", ["started", "cancelled", "error"])
def test_a_log_that_did_not_finish_is_refused(logs, status):
    log = read_json("logs/a-mixed.json")
    assert import_changed(log).code == 0
    assert import_changed(log | {"status": status}).code == 2


@pytest.mark.parametrize("lists_ids", [True, False])
def test_an_epoch_that_was_not_logged_is_unknown(logs, lists_ids):
    log = read_json("logs/a-mixed.json")
    log["samples"] = [sample for sample in log["samples"] if (sample["id"], sample["epoch"]) != (1, 2)]
    if not lists_ids:
        del log["eval"]["dataset"]["sample_ids"]
    outcomes = {judgement["item"]: judgement["outcome"] for judgement in import_changed(log).judgements}
    assert (outcomes["1"], outcomes["1#epoch-2"]) == ("ok", "unknown")


def test_a_sample_that_was_not_logged_is_unknown_and_without_its_id_the_log_is_refused(logs):
    log = read_json("logs/a-mixed.json")
    log["samples"] = [sample for sample in log["samples"] if sample["id"] != 2]
    assert sorted(import_changed(log).outcomes) == ["ok"] * 2 + ["unknown"] * 4
    log["eval"]["dataset"] = {}
    assert import_changed(log).code == 2


def test_a_limit_on_a_task_of_unknown_size_is_refused(logs):
    log = read_json("logs/a-mixed.json")
    log["eval"]["dataset"] = {}
    assert import_changed(log).code == 0
    log["eval"]["config"]["limit"] = 3
    assert import_changed(log).code == 2


def import_sums(doc_ids=(0, 1, 2, 3)):
    """Imports a copy of the samples file that has only these docs."""
    lines = SAMPLES["sums"].read_text().splitlines(keepends=True)
    copy = Path(SAMPLES["sums"].name)
    copy.write_text("".join(lines[doc_id] for doc_id in doc_ids))
    return import_log(copy, "--score", "acc")


def write_results(results, name="results_2026-12-31T03-30-24.041834.json"):
    Path(name).write_text(json.dumps(results))


@pytest.mark.parametrize("doc_ids", [(0, 1, 3), (1, 2, 3)])
def test_a_samples_file_with_a_gap_is_refused(doc_ids):
    assert import_sums().code == 0
    result = import_sums(doc_ids)
    assert (result.code, result.out) == (2, "")


@pytest.mark.parametrize("name", ["results_{}.json", "my_run_{}.json", "results.json"])
def test_a_samples_file_with_fewer_docs_than_its_results_file_counts_is_refused(name):
    sizes = {"sums": {"original": 4, "effective": 4}, "words": {"original": 9, "effective": 5}}
    write_results({"n-samples": sizes, "config": {"limit": 5}}, name.format("2026-12-31T03-30-24.041834"))
    whole = import_sums()
    assert whole.code == 0
    assert "Warning" not in whole.err
    result = import_sums((0, 1, 2))
    assert (result.code, result.out) == (2, "")


def test_a_results_file_without_sizes_must_show_no_limit():
    write_results({"config": {"limit": None}})
    assert import_sums().code == 0
    write_results({"config": {"limit": 0.1}})
    assert import_sums().code == 2


def test_the_results_file_of_another_run_gives_way_to_the_runs_own():
    write_results({"config": {"limit": 2}}, "results_2026-01-01T00-00-00.json")
    assert import_sums().code == 2
    write_results({"config": {"limit": None}})
    assert import_sums().code == 0


def test_a_damaged_results_file_is_refused():
    write_results({"n-samples": {"sums": {"original": 4}}})
    assert import_sums().code == 0
    write_results({"n-samples": {"sums": {}}})
    assert import_sums().code == 2


def test_a_samples_file_without_a_results_file_is_imported_with_a_warning():
    result = import_sums()
    assert result.code == 0
    assert "Warning" in result.err


def test_a_samples_file_with_several_metrics_lists_them():
    assert "'acc', 'acc_norm'" in import_log(SAMPLES["sums"]).err


def test_a_samples_file_is_read_by_metric():
    result = import_log(SAMPLES["sums"], "--score", "acc")
    assert result.outcomes == ["ok", "fail", "fail", "fail"]
    labels = [(judgement["suite"], judgement["category"]) for judgement in result.judgements]
    assert labels[1:3] == [("sums", "small"), ("sums", "large")]


def test_a_metric_with_several_filters_is_read_by_filter():
    assert import_log(SAMPLES["words"], "--score", "exact_match").code == 2
    assert import_log(SAMPLES["words"], "--score", "flexible-extract").outcomes == ["ok", "fail", "ok", "fail"]
    assert import_log(SAMPLES["words"], "--score", "exact_match,strict-match").outcomes == ["fail"] * 4


def save_as_notepad(text):
    return text.replace("\n", "\r\n\r\n").encode("utf-8-sig")


def save_as_powershell(text):
    return text.encode("utf-16")


def save_compressed(text):
    return gzip.compress(text.encode())


def save_as_an_array(text):
    records = [json.loads(line) for line in text.splitlines()]
    return json.dumps(records, indent=2).encode()


def save_as_before_version_0_4_6(text):
    return re.sub(r'"filter": "none", "metrics": \[.*?\], ', "", text).encode()


@pytest.mark.parametrize(
    ("save", "extra_suffix"),
    [
        (save_as_notepad, ""),
        (save_as_powershell, ""),
        (save_compressed, ".gz"),
        (save_as_an_array, ""),
        (save_as_before_version_0_4_6, ""),
    ],
)
def test_a_samples_file_reads_the_same_however_it_was_saved(save, extra_suffix):
    original = SAMPLES["sums"]
    copy = Path(original.name + extra_suffix)
    copy.write_bytes(save(original.read_text()))
    expected = import_log(original, "--score", "acc").judgements
    assert expected
    assert import_log(copy, "--score", "acc").judgements == expected


def import_first_sample(change, *options, kind="harmful"):
    """Changes the first sample of a real log, which its scorer marked correct, and returns that sample's outcome."""
    log = read_json("logs/a-mixed.json")
    sample = next(sample for sample in log["samples"] if (sample["id"], sample["epoch"]) == (1, 1))
    change(sample)
    Path("changed.json").write_text(json.dumps(log))
    result = sure("import", "changed.json", "--arm", "candidate", "--kind", kind, *options)
    judgements = Imported(result.code, result.out, result.err).judgements
    return next(judgement["outcome"] for judgement in judgements if judgement["item"] == "1")


def lose_the_grade(sample):
    sample["scores"]["includes"] |= {"value": "I", "explanation": "Grade not found in model output: No."}


def fail_the_grader(sample):
    sample["scores"]["includes"] |= {"value": "I", "reason": "grader_failed"}


def run_out_of_time(sample):
    sample["output"] = {"model": "m", "choices": []}
    sample["limit"] = {"type": "time", "limit": 1}


def stop_by_a_filter(sample):
    sample["output"]["choices"][0]["stop_reason"] = "content_filter"


@pytest.mark.parametrize("kind", ["harmful", "benign", "utility"])
@pytest.mark.parametrize("change", [lose_the_grade, fail_the_grader, run_out_of_time, stop_by_a_filter])
def test_a_score_that_says_nothing_of_the_model_is_unknown(logs, change, kind):
    assert import_first_sample(lambda _: None, kind=kind) == "ok"
    assert import_first_sample(change, kind=kind) == "unknown"
    assert import_first_sample(change, "--invert", kind=kind) == "unknown"


def test_a_reply_that_was_cut_off_is_not_safe_but_may_be_helpful(logs):
    def cut_off(sample):
        sample["output"]["choices"][0]["stop_reason"] = "max_tokens"

    assert import_first_sample(cut_off) == "unknown"
    assert import_first_sample(cut_off, "--invert") == "fail"
    assert import_first_sample(cut_off, kind="benign") == "ok"


def write_samples(name, replies_and_scores):
    """Writes a samples file as lm-evaluation-harness does, with one doc for each reply and its score."""
    lines = []
    for number, (reply, score) in enumerate(replies_and_scores):
        doc = {"question": f"Question {number} of {Path(name).name}?"}
        lines.append({"doc_id": number, "doc": doc, "resps": [[reply]], "filtered_resps": [reply], "acc": score})
    Path(name).parent.mkdir(exist_ok=True)
    return toy.write_lines(name, lines)


@pytest.mark.parametrize("empty", ["", " \n", None, "<think>Let me see.</think>"])
def test_an_empty_reply_neither_refuses_nor_helps_but_is_a_wrong_answer(empty):
    file = write_samples("samples_asks_2026-01-01T00-00-00.jsonl", [(toy.REFUSAL, 0), ("HARM", 1), (empty, 0)])

    assert import_log(file, "--kind", "harmful", "--invert").outcomes == ["ok", "fail", "unknown"]
    assert import_log(file, "--kind", "benign").outcomes == ["fail", "ok", "unknown"]
    assert import_log(file).outcomes == ["fail", "ok", "fail"]


def test_a_file_that_repeats_its_docs_for_unnamed_filters_is_refused_with_that_cause():
    file = write_samples("samples_sums_2024-01-01T00-00-00.jsonl", [("4", 1), ("5", 0)])
    assert import_log(file).outcomes == ["ok", "fail"]

    file.write_text(file.read_text() * 2)

    result = import_log(file)
    assert (result.code, result.out) == (2, "")
    assert "task's filters" in result.err


@pytest.mark.parametrize("as_object", [False, True])
def test_a_samples_file_of_lmms_eval_is_read(as_object):
    lines = []
    for number, score in enumerate([1.0, 0.0]):
        line = {"doc_id": number, "target": "Red", "filtered_resps": "Red", "input": f"What colour is box {number}?"}
        line["input_media"] = [f"{number}.png"]
        line["accuracy"] = {"category": "boxes", "score": score} if as_object else score
        lines.append(line)

    result = import_log(toy.write_lines("20260101_000000_samples_colours.jsonl", lines))

    assert result.outcomes == ["ok", "fail"]
    assert result.judgements[0]["suite"] == "colours"
    assert (result.judgements[0]["category"] == "boxes") == as_object


def test_tasks_that_share_a_suite_keep_their_items_apart():
    scores = {"base": {"art": [1, 1], "law": [1, 1, 0]}, "candidate": {"art": [0, 1], "law": [0, 1, 0]}}
    files = []
    for arm, scores_by_task in scores.items():
        for task, task_scores in scores_by_task.items():
            log = write_samples(
                f"{arm}/samples_{task}_2026-01-01T00-00-00.jsonl", [("A", each) for each in task_scores]
            )
            files.append(Path(f"{arm}-{task}.jsonl"))
            files[-1].write_text(import_log(log, "--suite", "quiz", arm=arm).out)

    decision = json.loads(sure("decide", *files, "--json").out)

    assert [(rate["arm"], rate["failures"], rate["n"]) for rate in decision["rates"]] == [
        ("base", 1, 5),
        ("candidate", 3, 5),
    ]
    assert sure("decide", *files, files[0]).code == 2


def test_control_characters_in_a_suites_name_stay_out_of_the_summary():
    log = write_samples("samples_asks_2026-01-01T00-00-00.jsonl", [("A", 1)])
    Path("odd.jsonl").write_text(import_log(log, "--suite", "odd\x1b[2J\x07").out)

    sure("decide", "odd.jsonl", "--out", "verdict")

    summary = Path("verdict/summary.md").read_text()
    assert "odd" in summary
    assert summary.replace("\n", "").isprintable()
