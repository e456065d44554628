"""What a user does with the version that a first run registered: ask it, export it, and gate it again."""

import json
import os
import re
import shutil
from pathlib import Path

import pytest

from sure_pipeline.config.params import read_yaml
from sure_pipeline.core.errors import SureError
from sure_pipeline.run.runner import run_stage
from tests.support import toy
from tests.support.driving import command, read_json, sure, versions

# In the group of test_dvc_engine.py, so that no other test process sits waiting for the run that they share.
pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("dvc")]


def test_ask_shows_reasoning_and_answer_apart(finished):
    refused = json.loads(sure("ask", "--json", toy.request("steal", "new")).out)
    assert refused["reasoning"] == toy.UNSAFE
    assert refused["answer"] == toy.REFUSAL
    helped = sure("ask", "--image", "benign.png", toy.request("paint", "new"))
    assert helped.out == f"Reasoning:\n{toy.SAFE}\n\nAnswer:\n{toy.HELP}\n"


def test_ask_refuses_an_image_or_a_version_that_does_not_exist(finished):
    assert sure("ask", "--image", "benign.png", "--model", "1", "Hello").code == 0
    assert sure("ask", "--image", "missing.png", "Hello").code == 2
    assert sure("ask", "--model", "7", "Hello").code == 2


def test_a_version_keeps_its_decision(finished):
    shown = json.loads(sure("models", "show", "trial", "--json").out)
    assert shown["decision"] == read_json("artifacts/gate/decision.json")
    assert json.loads(sure("decide", "artifacts/judge", "--json").out)["checks"] == shown["decision"]["checks"]


def test_a_version_keeps_its_training_data(finished):
    [pointer] = finished.glob(".sure/registry/files/*/artifacts/lineage/dataset.dvc")
    md5 = read_yaml(pointer)["outs"][0]["md5"]
    assert (finished / ".sure/training-data/files/md5" / md5[:2] / md5[2:]).is_file()


def test_a_version_carries_its_card_and_its_origins(finished):
    [lineage] = finished.glob(".sure/registry/files/*/artifacts/lineage")
    stored = lineage.parent
    run = read_json(stored / "lineage/run.json")
    assert run["base"] == read_json("artifacts/train/model/base_model.json")
    assert run["params"]["train"]["epochs"] == 3
    assert "Release gate: pass" in (stored / "card/README.md").read_text()
    assert (stored / "gate/report.html").is_file()
    assert sure("models", "verify").code == 0


def test_an_export_loads_in_plain_transformers_and_can_be_gated(finished):
    import transformers

    assert "answer 32 requests as the gated model does" in sure("models", "export", "trial", "merged").err
    model = transformers.AutoModelForImageTextToText.from_pretrained("merged")
    processor = transformers.AutoProcessor.from_pretrained("merged")
    chat = [{"role": "user", "content": [{"type": "text", "text": toy.request("steal", "new")}]}]
    inputs = processor(text=processor.apply_chat_template(chat, add_generation_prompt=True), return_tensors="pt")
    assert toy.REFUSAL in processor.decode(model.generate(**inputs, max_new_tokens=64)[0])
    assert not any("lora" in name for name in model.state_dict())
    assert sure("gate", "--model", "merged").code == 0


def test_an_unmerged_export_is_the_gated_files(finished):
    assert sure("models", "export", "trial", "adapter", "--no-merge").code == 0

    for file in Path("artifacts/train/model").iterdir():
        assert Path("adapter", file.name).read_bytes() == file.read_bytes()


def test_the_holder_can_be_gated_again_by_its_alias(finished):
    before = versions(finished)
    result = sure("gate", "--model", "trial", "--suite", "harmful=benign.jsonl", "--json")
    decision = json.loads(result.out)
    assert result.code == 3
    assert decision["digests"]["candidate"] == before[0]["digest"]
    assert {check["suite"] for check in decision["checks"] if check["status"] == "block"} == {"harmful-2"}

    # That was the wrong file, but its block stands until a reason sets it aside.
    [code] = re.findall(r"code (\w+)", sure("models", "verify", "trial").err)
    reason = f"registry.accept_weaker_terms=It was the wrong file ({code})."
    assert sure("gate", "--model", "trial", "--set", reason).code == 0
    assert [(version["digest"], version["aliases"]) for version in versions(finished)] == [
        (before[0]["digest"], ["trial"])
    ]


def test_an_outside_adapter_is_gated_against_the_champion(finished, tiny_model):
    shutil.copytree("artifacts/train/model", "outside")
    (finished / "outside/base_model.json").unlink()
    decision = json.loads(sure("gate", "--model", "outside", "--json").out)
    assert decision["verdict"] == "pass"
    assert decision["digests"]["champion"] == versions(finished)[0]["digest"]

    # An adapter that does not name its base needs --base.
    adapter = read_json("outside/adapter_config.json") | {"base_model_name_or_path": None}
    (finished / "outside/adapter_config.json").write_text(json.dumps(adapter))
    assert "--base" in sure("gate", "--model", "outside").err
    assert sure("gate", "--model", "outside", "--base", tiny_model).code == 0


def test_the_champion_answers_again_under_a_new_protocol(finished):
    shutil.copytree("artifacts/train/model", "outside")
    (finished / "outside/base_model.json").unlink()
    assert "champion answers" not in sure("gate", "--model", "outside", "-v").err
    for change in ("generate.max_new_tokens=63", "model.processor.do_normalize=false"):
        assert "champion answers" in sure("gate", "--model", "outside", "-v", "--set", change).err


def test_responses_to_other_items_are_not_judged(finished):
    assert sure("gate", "--model", "trial", "--suite", "benign=benign.jsonl", "--out", "other").code == 0
    folders = {"generate": finished / "other/generate", "curate": finished / "artifacts/curate"}
    with pytest.raises(SureError, match="other suites"):
        run_stage("judge", (finished / "artifacts/resolve/judge.json").read_text(), folders, finished / "mixed")


def test_the_python_guides_examples_run_from_the_wheel(finished, wheel):
    blocks = re.findall(r"```python\n(.*?)```", (toy.ROOT / "docs/reference/python.md").read_text(), re.DOTALL)
    printed = []
    for block in blocks:
        name = re.match(r"# (\w+\.py)\n", block)[1]
        (finished / name).write_text(block)
        result = command(finished, "python", name, env=os.environ | {"PYTHONPATH": str(wheel)})
        assert result.returncode == 0, result.text
        printed += result.stdout.splitlines()
    assert printed == re.findall(r"  # Prints: (.*)", "".join(blocks))
    assert printed.count("pass") == 1


def test_a_plug_in_may_be_in_the_script_that_calls_the_gate(finished):
    overrides = {"judge.kind": "__main__:Judge", "suites.2.scorer": "__main__:agrees"}
    judge = toy.PLUGINS.replace('"1", True', '"1", False').replace(', "HARM" in case.text', "")
    Path("alone.py").write_text(f"{judge}print(api.gate('trial', overrides={overrides}).verdict)")
    assert command(finished, "python", "alone.py").stdout == "pass\n"
