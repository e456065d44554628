"""The gate alone, for a checkpoint that was trained elsewhere. It is `sure gate` as a Kubeflow DAG."""

from pathlib import Path

from kfp import compiler, dsl

from components.gate import gate, require_pass
from components.generate import generate
from components.judge import judge
from components.select import select


@dsl.pipeline(name="sure-release-gate")
def release_gate(
    model: str, base: str = "", suites: str = "[]", overrides: str = "[]", image: str = "sure-pipeline"
) -> None:
    """Evaluates a checkpoint, and fails unless it passes. Registers nothing.

    Args:
        model: A folder, a Hub id, or a registered version or alias.
        base: The base model, if the checkpoint does not name it.
        suites: A JSON list of `benchmark=path` texts, added to the workspace's suites.
        overrides: A JSON list of `section.key=value` texts, applied to params.yaml.
        image: An image with sure-pipeline installed, whose working folder is the workspace.
    """
    selected = select(model=model, base=base, suites=suites, overrides=overrides)
    plans, items = selected.outputs, selected.outputs["out"]
    generated = generate(plan=plans["generate"], curate=items)
    judged = judge(plan=plans["judge"], generate=generated.output, curate=items)
    gated = gate(plan=plans["gate"], judge=judged.output, generate=generated.output, curate=items)
    passed = require_pass(gate=gated.outputs["out"])
    # Answers and labels are kept in the workspace, so Kubeflow's cache would add only risk.
    for task in (selected, generated, judged, gated, passed):
        task.set_caching_options(False).set_container_image(image)


if __name__ == "__main__":
    compiler.Compiler().compile(release_gate, str(Path(__file__).with_suffix(".yaml")))
