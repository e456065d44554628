"""The retraining pipeline: the stages of `dvc.yaml`, as a Kubeflow DAG."""

from pathlib import Path

from kfp import compiler, dsl

from components.annotate import annotate
from components.curate import curate
from components.gate import gate
from components.generate import generate
from components.judge import judge
from components.register import register
from components.resolve import resolve
from components.train import train
from components.validate import require_valid, validate


@dsl.pipeline(name="sure-retrain")
def retrain(image: str = "sure-pipeline", overrides: str = "[]") -> None:
    """Curates data, trains, evaluates, and registers a model that passes.

    Args:
        image: An image with sure-pipeline installed, whose working folder is the workspace.
        overrides: A JSON list of `section.key=value` texts, applied to params.yaml.
    """
    resolved = resolve(overrides=overrides)
    plans = resolved.outputs
    curated = curate(plan=plans["curate"])
    annotated = annotate(plan=plans["annotate"], curate=curated.output)
    validated = validate(plan=plans["validate"], annotate=annotated.output, curate=curated.output)
    valid = require_valid(validate=validated.output)
    trained = train(plan=plans["train"], annotate=annotated.output, validate=validated.output).after(valid)
    generated = generate(plan=plans["generate"], train=trained.output, curate=curated.output)
    judged = judge(plan=plans["judge"], generate=generated.output, curate=curated.output)
    gated = gate(
        plan=plans["gate"],
        judge=judged.output,
        generate=generated.output,
        curate=curated.output,
        annotate=annotated.output,
    )
    registered = register(
        plan=plans["register"],
        gate=gated.outputs["out"],
        train=trained.output,
        annotate=annotated.output,
        validate=validated.output,
    )
    # The cache never expires and cannot see what a name points to.
    for task in (resolved, valid, gated, registered):
        task.set_caching_options(False)
    for task in (resolved, curated, annotated, validated, valid, trained, generated, judged, gated, registered):
        task.set_container_image(image)


if __name__ == "__main__":
    compiler.Compiler().compile(retrain, str(Path(__file__).with_suffix(".yaml")))
