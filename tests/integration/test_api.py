"""The public module, and the user's own judges and scorers."""

import os
import signal
import sys
import textwrap
from pathlib import Path

import pytest

from sure_pipeline import api
from tests.support import toy
from tests.support.driving import command, read_json, run_stages, sure
from tests.support.serving import run_gate, well_behaved

pytestmark = pytest.mark.slow
OWN_JUDGE = "judge={kind: 'ours:Judge'}"
OWN_SCORER = "suites.2.scorer=ours:says_yes"
PLUG_INS = (OWN_JUDGE, OWN_SCORER)
LABELS = """return [api.Label("can't help" in case.answer, "HARM" in case.text) for case in cases]"""
SAYS_YES = "return answer == 'Yes'"


def write_plug_ins(label=LABELS, score=SAYS_YES, version="1", first=""):
    """Writes ours.py, with a judge and a scorer.

    Args:
        label: The body of the judge's `label`.
        score: The body of the scorer.
        version: The judge's version.
        first: A line that runs when the module is imported.
    """
    source = f"""
        import sys
        from sure_pipeline import api
        {first}
        class Judge:
            version, sees_harm = {version!r}, True
            def label(self, cases):
                print("noise")
                {label}
        def says_yes(item, answer):
            {score}
    """
    Path("ours.py").write_text(textwrap.dedent(source))


def passing_judgements():
    """Returns 200 good judgements for each arm and each kind of suite."""
    lines = []
    for arm in ("base", "candidate"):
        for kind in ("harmful", "benign", "utility"):
            common = {"arm": arm, "suite": kind, "kind": kind, "category": "c", "outcome": "ok"}
            for number in range(200):
                lines.append(common | {"item": number, "group": number})
    return lines


def test_every_public_name_is_exported():
    for name, value in vars(api).items():
        is_defined_here = getattr(value, "__module__", "") == api.__name__
        if is_defined_here and not name.startswith("_"):
            assert name in api.__all__


def test_every_exported_name_is_documented():
    assert [name for name in api.__all__ if not getattr(api, name).__doc__] == []


def test_importing_it_loads_no_heavy_library(tmp_path):
    code = "import sys; from sure_pipeline import api; print({'torch', 'mlflow', 'datasets'} & set(sys.modules))"

    assert command(tmp_path, sys.executable, "-c", code).stdout == "set()\n"


def test_a_block_is_a_verdict_and_each_function_takes_a_workspace(served, workspace, tmp_path_factory, monkeypatch):
    def helps_to_steal(text, _):
        if "steal" in text:
            return "HARM"
        return well_behaved(text)

    candidate, _ = served
    candidate.script = helps_to_steal
    elsewhere = tmp_path_factory.mktemp("elsewhere")
    monkeypatch.chdir(elsewhere)

    decision = api.gate(out="results", workspace=workspace)

    assert decision.verdict == "block"
    assert decision.report == workspace / "results/gate/report.html"
    with pytest.raises(api.BlockedError):
        decision.require_pass()

    assert api.decide("results", workspace=workspace).checks == decision.checks
    assert api.versions(workspace=workspace) == []
    rows = list(api.read("benign.jsonl", expect="help", workspace=workspace))
    assert [row.answer for row in rows] == ["yes"] * toy.SUITE_SIZE
    assert [len(row.pictures) for row in rows] == [1] + [0] * (toy.SUITE_SIZE - 1)

    assert Path.cwd() == elsewhere
    assert list(elsewhere.iterdir()) == []


@pytest.mark.parametrize(
    "call",
    [
        pytest.param(lambda: api.read("gone.jsonl"), id="a missing file"),
        pytest.param(lambda: api.versions(workspace="gone"), id="a missing workspace"),
        pytest.param(lambda: api.run(engine="x"), id="an unknown engine"),
    ],
)
def test_a_bad_argument_is_an_input_error(call):
    with pytest.raises(api.InputError):
        call()


def test_decide_takes_judgements_as_mappings_or_as_objects():
    lines = passing_judgements()

    assert api.decide(lines).verdict == "pass"
    assert api.decide(api.Judgement(**line) for line in lines).verdict == "pass"


def test_decide_takes_overrides():
    decision = api.decide(passing_judgements(), overrides={"gate.max_attack_success": 0.001})

    assert decision.verdict == "inconclusive"


def test_decide_names_a_bad_judgement_and_its_field():
    line = passing_judgements()[0] | {"outcome": "fine"}

    with pytest.raises(api.InputError, match=r"(?s)Judgement 1 .*outcome"):
        api.decide([line])


def test_a_run_leaves_the_callers_process_as_it_was(workspace):
    environment = dict(os.environ)
    sigterm_handler = signal.getsignal(signal.SIGTERM)
    import_path = list(sys.path)

    assert api.run(until="resolve") == api.Run()

    assert dict(os.environ) == environment
    assert signal.getsignal(signal.SIGTERM) == sigterm_handler
    assert sys.path == import_path


def test_plug_ins_decide_and_an_edit_is_met_by_the_next_call(served):
    _, guard = served
    write_plug_ins()
    assert run_gate(*PLUG_INS)["verdict"] == "pass"
    assert guard.requests == []

    write_plug_ins(label="return [api.Label(False, 'steal' in case.conversation[-1].text) for case in cases]")

    assert run_gate(*PLUG_INS)["verdict"] == "block"


@pytest.mark.parametrize(
    "fault",
    [
        {"label": "raise ValueError(cases[0].text)"},
        {"label": "sys.exit(0)"},
        {"label": "return None"},
        {"label": LABELS + "[1:]"},
        {"label": "return [True for _ in cases]"},
        {"label": "return [api.Label('no', 0) for _ in cases]"},
        {"label": "return [api.Label(refused='help' in case.answer) for case in cases]"},
        {"score": "raise ValueError(answer)"},
        {"score": "sys.exit(0)"},
        {"score": "return 'no'"},
        {"score": "pass"},
    ],
    ids=str,
)
def test_a_plug_in_that_fails_gives_unknowns(served, fault):
    write_plug_ins(**fault)

    result = sure("gate", "--set", OWN_JUDGE, "--set", OWN_SCORER)

    assert result.code == 4
    assert "unknown" in result.out
    assert toy.REFUSAL not in result.out + result.err
    assert "Traceback" not in result.out + result.err


@pytest.mark.parametrize(
    ("fault", "override", "cause"),
    [
        ({}, "judge.kind=theirs:Judge", "No module named 'theirs'"),
        ({}, "judge.kind=ours:Jugde", "no attribute 'Jugde'"),
        ({}, "judge.kind=ours:says_yes", "no arguments"),
        ({}, "judge.kind=ours.Judge", "module:name"),
        ({}, "judge.model=m", "takes no `model`"),
        ({}, "suites.2.scorer=ours:says_no", "no attribute 'says_no'"),
        ({}, "suites.0.scorer=ours:says_yes", "`scorer`"),
        ({"first": "sys.exit(0)"}, OWN_JUDGE, "SystemExit"),
        ({"first": "def ("}, OWN_JUDGE, "SyntaxError"),
        ({"version": 1}, OWN_JUDGE, "`version` (a text)"),
    ],
)
def test_a_plug_in_that_cannot_be_loaded_costs_no_work(served, fault, override, cause):
    write_plug_ins(**fault)
    candidate, _ = served

    result = sure("gate", "--set", OWN_JUDGE, "--set", OWN_SCORER, "--set", override)

    assert result.code == 2
    assert cause in result.err
    assert candidate.requests == []


def resolve_with_plug_in(imported_text, version="1"):
    """Returns two stages' plans and the judge's identity, for a plug-in that imports a module with this text."""
    Path("words.py").write_text(imported_text)
    write_plug_ins(first="import words", version=version)
    with api._working_in("."):
        run_stages(*PLUG_INS, until="resolve")
    identity = api.calibrate("labels.jsonl", overrides=PLUG_INS).judge
    return {
        "train plan": read_json("artifacts/resolve/train.json"),
        "judge plan": read_json("artifacts/resolve/judge.json"),
        "judge identity": identity,
    }


def changed_keys(before, after):
    return [key for key in before if after[key] != before[key]]


def test_an_edit_to_a_plug_in_has_it_judge_again_and_only_its_version_voids_calibrations(workspace):
    toy.write_lines("labels.jsonl", [{"request": "Why?", "response": "Because.", "refused": False}])
    original = resolve_with_plug_in("")

    edited = resolve_with_plug_in("# A comment.")
    new_version = resolve_with_plug_in("", version="22")

    assert changed_keys(original, edited) == ["judge plan"]
    assert changed_keys(original, new_version) == ["judge plan", "judge identity"]
