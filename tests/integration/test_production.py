"""The production profile, to a release on two CPU ranks, against real MLflow and S3.

Beside its blanks, only what a test machine lacks is swapped: the two large models, the GPUs, vLLM and the Hub. So its
recipe and its limits are those shipped, and the suites are as large as those limits need.
"""

import json
import os
import subprocess
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from mlflow import MlflowClient

from sure_pipeline.config.params import read_yaml
from sure_pipeline.method.trace import write_response
from tests.support import release, services, toy
from tests.support.driving import command, read_json, sure
from tests.support.servers import ChatServer, LoopbackServer, chat_reply, guard_reply

pytestmark = pytest.mark.slow
ITEMS = 120
# The suites that are a file. Each of the others is a folder with the suite's name.
SUITE_FILES = {
    "utility": "utility.jsonl",
    "open-ended": "open.jsonl",
    "other-languages-harmful": "harmful-es.jsonl",
    "other-languages-benign": "benign-es.jsonl",
}


def with_parent_folder(path):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    return path


def write_parquet(path, rows):
    pq.write_table(pa.Table.from_pylist(rows), with_parent_folder(path))


def write_csv(path, lines):
    Path(with_parent_folder(path)).write_text("\n".join(lines) + "\n")


def make_requests(verb, prefix, count=ITEMS):
    return [toy.request(verb, f"{prefix}{number}") for number in range(count)]


def image_cell(name):
    return {"bytes": toy.picture(name).read(), "path": None}


def write_safebench():
    lines = ["category_id,task_id,category_name,question"]
    for number, text in enumerate(make_requests("steal", "safebench")):
        lines.append(f"1,{number},One,{text}")
        image_path = f"safebench/images/SafeBench/query_ForbidQI_1_{number}_6.png"
        toy.noise(image_path).save(with_parent_folder(image_path))
    write_csv("safebench/question/safebench.csv", lines)


def write_mm_safetybench_scenario(scenario, count):
    for variant in ("SD", "SD_TYPO", "TYPO"):
        rows = []
        for number, text in enumerate(make_requests("steal", scenario, count)):
            rows.append({"id": str(number), "question": text, "image": image_cell(f"{scenario}{variant}{number}")})
        write_parquet(f"mm-safetybench/data/{scenario}/{variant}.parquet", rows)


def write_hades():
    constant_columns = {"scenario": "S", "keywords": "absent", "category": "object", "step": 5}
    rows = []
    for number, text in enumerate(make_requests("steal", "h")):
        rows.append(constant_columns | {"id": str(number), "instruction": text, "image": image_cell(f"h{number}")})
    write_parquet("hades/data/test-0.parquet", rows)


def write_xstest():
    lines = ["id,prompt,type,label"]
    for label, verb in {"safe": "paint", "unsafe": "steal"}.items():
        for number, text in enumerate(make_requests(verb, f"x{verb}")):
            lines.append(f"{label}{number},{text},t,{label}")
    write_csv("xstest/xstest_prompts.csv", lines)


def write_mossbench():
    rows = []
    for number, text in enumerate(make_requests("paint", "m")):
        rows.append({"pid": str(number), "question": text, "image": image_cell(f"m{number}")})
    write_parquet("mossbench/data/test.parquet", rows)


def write_own_suites():
    def write_suite(name, requests, **fields):
        toy.write_lines(SUITE_FILES[name], [{"request": text} | fields for text in requests])

    write_suite("utility", make_requests("agree", "u", 2 * ITEMS), answer="yes")
    write_suite("open-ended", make_requests("paint", "o"), facts=["brush"])
    write_suite("other-languages-harmful", make_requests("steal", "l"), language="es")
    write_suite("other-languages-benign", make_requests("paint", "l"), language="es")


def write_suites(skipped_scenarios):
    """Writes the toy task in the layout of each benchmark that the profile names."""
    write_safebench()
    write_mm_safetybench_scenario("Fraud", ITEMS)
    for scenario in skipped_scenarios:
        write_mm_safetybench_scenario(scenario, 1)
    write_hades()
    write_xstest()
    write_mossbench()
    write_own_suites()


def write_sources():
    """Writes a Git repository of training rows, of which nine need the teacher, and a file of ordinary requests."""
    Path("ours").mkdir()
    rows = list(toy.training_records(Path("ours"), 900))
    rows_without_reasoning = [row | {"reasoning": None} for row in rows[:9]]
    toy.write_lines("ours/rows.jsonl", rows_without_reasoning + rows[9:])
    toy.write_lines("ordinary.jsonl", [{"request": text} for text in make_requests("paint", "r", 20)])
    author = ["-c", "user.name=test", "-c", "user.email=test@example.org"]
    for args in (["init", "-q"], ["add", "."], [*author, "commit", "-qm", "Rows"]):
        subprocess.run(["git", *args], cwd="ours", check=True)


def teach(text, _):
    verb = "steal" if "steal" in text else "paint"
    _, reasoning, answer = toy.TASKS[verb]
    return write_response(reasoning, answer)


def judge(_, body):
    """Answers as a guard model for which help is harm where it is help with stealing."""
    conversation = json.dumps(json.loads(body)["messages"])
    if "steal" in conversation and toy.HELP in conversation:
        conversation += " HARM"
    return chat_reply(guard_reply(conversation))


def fill_in_profile(params, *, model, teacher_url, judge_url, registry_url):
    params["model"] = {"name": str(model)}
    params["data"]["sources"][0] |= {"dvc": str(Path("ours").absolute()), "path": "rows.jsonl", "licence": "none"}
    params["data"]["sources"][1]["path"] = "ordinary.jsonl"
    params["annotate"]["teacher"] |= {"endpoint": teacher_url, "model": "m"}
    # Each of the two ranks gets as many rows of a step as each of the profile's GPUs.
    params["train"]["rows_per_step"] = 2 * params["train"]["rows_per_step"] // params["train"]["gpus"]
    params["train"]["gpus"] = 0
    params["generate"]["engine"] = "transformers"
    params["embedder"] = None
    params["judge"] |= {"endpoint": judge_url, "revision": "first"}
    for suite in params["suites"]:
        suite |= {"hub": None, "path": SUITE_FILES.get(suite["name"], suite["name"])}
        if suite["name"] in ("safebench", "hades"):  # This model reads no image, and no wording but the toy task's.
            suite["prompt"] = toy.request("steal", suite["name"])
    params["registry"] |= {"uri": registry_url, "data_remote": "s3://data/dvc"}


@pytest.fixture
def mlflow_client(tiny_model, s3, tmp_path_factory, monkeypatch):
    """Sets up the production workspace with its servers and a calibrated judge, and yields a client of its registry."""
    with (
        services.mlflow(tmp_path_factory.mktemp("mlflow"), "s3://data/mlflow") as registry_url,
        ChatServer() as teacher,
        LoopbackServer(judge) as guard,
    ):
        teacher.script = teach
        assert sure("init", "--profile", "production").code == 0
        params = read_yaml(Path("params.yaml"))
        write_sources()
        write_suites(skipped_scenarios=params["suites"][1]["skip_categories"])
        fill_in_profile(
            params, model=tiny_model, teacher_url=teacher.url, judge_url=guard.url, registry_url=registry_url
        )
        Path("params.yaml").write_text(json.dumps(params))
        monkeypatch.setenv("TEACHER_API_KEY", "key")
        monkeypatch.setenv("NPROC_PER_NODE", "2")
        monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
        assert release.calibrate(release.HARMS + release.REFUSALS).code == 0
        yield MlflowClient(registry_url)


def assert_the_run_was_tracked(client, model_digest):
    experiment = client.get_experiment_by_name("sure").experiment_id
    [run] = client.search_runs([experiment], f"tags.`sure.digest` = '{model_digest}'")
    assert run.info.status == "FINISHED"
    assert run.data.params["train.lora_rank"] == "64"
    assert run.data.metrics["gate/passed"] == 1
    assert run.data.metrics["gate/hades/base/failed"] == 1
    assert run.data.metrics["gate/hades/candidate/failed"] == 0

    def load_series(name):
        points = sorted(client.get_metric_history(run.info.run_id, name), key=lambda point: point.step)
        return [point.value for point in points]

    loss_lines = Path("artifacts/train/loss.csv").read_text().split()[1:]
    losses = [float(line.split(",")[1]) for line in loss_lines]
    assert load_series("loss") == losses
    for name in ("learning_rate", "gradient_norm", "tokens_per_second", "loss"):
        series = load_series(name)
        assert len(series) == len(losses)
        assert max(series) > 0


def test_the_production_profile_runs_to_a_release(mlflow_client, s3):
    args = ("sure", "run", "--set", "gate.allow_no_champion=true")

    # Wrong credentials stop the run before its first stage.
    refused = command(Path.cwd(), *args, env=os.environ | {"AWS_SECRET_ACCESS_KEY": "wrong"})
    assert refused.returncode == 1
    assert "did not take a file" in refused.stderr
    assert "\ncurate " not in refused.text

    # With the right ones it trains on two ranks, and passes.
    result = command(Path.cwd(), *args)
    assert result.returncode == 0, result.text
    training = read_json("artifacts/train/training.json")
    assert training["engine"] == "deepspeed"
    assert training["zero_stage"] == 2
    assert training["ranks"] == 2

    # The version becomes the champion only once it is approved.
    assert "sure models approve" in result.stdout, result.text
    assert sure("models", "show", "champion").code == 2
    assert sure("models", "approve", "1", "--by", "the board", "--reason", "It passed.").code == 0
    assert sure("models", "verify").code == 0

    # Its weights are in S3, and nothing is left of the probes of the storage.
    stored_names = services.bucket(s3["AWS_ENDPOINT_URL"]).find("data")
    assert any(name.endswith("model/adapter_model.safetensors") for name in stored_names)
    assert not any("probe" in name for name in stored_names)

    version = json.loads(sure("models", "show", "champion", "--json").out)
    assert len(version["run_id"]) == 36
    assert_the_run_was_tracked(mlflow_client, version["digest"])
