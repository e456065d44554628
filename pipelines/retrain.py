"""The retraining pipeline: the stages of `dvc.yaml`, as a Kubeflow DAG."""

from pathlib import Path

from kfp import compiler, dsl

from components.annotate import annotate
from components.curate import curate
from components.gate import gate, require_pass, verdict_block, verdict_inconclusive
from components.generate import generate
from components.judge import judge
from components.register import register
from components.resolve import resolve
from components.train import train
from components.validate import require_valid, validate
from pipelines.pods import HOURS_TO_TRAIN, Pods, small_image


@dsl.pipeline(name="sure-retrain")
def retrain(
    image: str = "sure-pipeline",
    cpu_image: str = "",
    overrides: list = [],
    gpus: int = -1,
    nodes: int = -1,
    accelerator: str = "nvidia.com/gpu",
    memory: str = "64Gi",
    node_selector: dict = {},
    tolerations: list = [],
    cache_days: int = 28,
) -> None:
    """Curates data, trains, evaluates, and registers a model that passes.

    Args:
        image: The image of the steps. Pin it by digest.
        cpu_image: A smaller image of the same release, for the steps that run no model. Empty for `image`.
        overrides: Texts of the form `section.key=value`, applied to params.yaml.
        gpus: On each training node, and to generate with; -1 for train.gpus. With 0, no step asks for a GPU.
        nodes: To train on; -1 for train.nodes.
        accelerator: The name of the GPU resource.
        memory: The request and limit of each pod that runs a model, shared memory included.
        node_selector: Of the GPU pool. Empty for the one in the ConfigMap sure-settings.
        tolerations: Of the GPU pool. Empty for those in the ConfigMap sure-settings.
        cache_days: How old a step's output may be for a later run to reuse it. With 0, every step runs.
    """
    small = small_image(image=image, cpu_image=cpu_image).set_caching_options(False).output
    pods = Pods(image, small, accelerator, gpus, memory, node_selector, tolerations)
    plans = pods.step(resolve(overrides=overrides, gpus=gpus, nodes=nodes, cache_days=cache_days)).outputs
    where = {stage: pods.placement(stage, plans[stage]) for stage in ("annotate", "train", "generate", "judge")}

    curating = pods.step(curate(plan=plans["curate"]), cached=True)
    curated, suites = curating.outputs["out"], curating.outputs["suites"]
    annotating = annotate(plan=plans["annotate"], gpus=where["annotate"].outputs["gpus"], curate=curated)
    annotated = pods.model_step(annotating, where["annotate"], cached=True).output
    validated = pods.step(validate(plan=plans["validate"], annotate=annotated, curate=suites), cached=True).output
    valid = pods.plain(require_valid(validate=validated))
    pool = {"accelerator": accelerator, "memory": memory, "node_selector": node_selector, "tolerations": tolerations}
    training = train(plan=plans["train"], annotate=annotated, validate=validated, image=image, **pool).after(valid)
    trained = pods.model_step(training, where["train"], cached=True, hours=HOURS_TO_TRAIN).output
    generating = generate(plan=plans["generate"], gpus=where["generate"].outputs["gpus"], train=trained, curate=suites)
    generated = pods.model_step(generating, where["generate"], cached=True).output
    judging = judge(plan=plans["judge"], gpus=where["judge"].outputs["gpus"], generate=generated, curate=suites)
    judged = pods.model_step(judging, where["judge"], cached=True).output
    gating = gate(plan=plans["gate"], judge=judged, generate=generated, curate=suites, annotate=annotated)
    decision, verdict = pods.step(gating).outputs["out"], gating.outputs["Output"]

    with dsl.If(verdict == "block"):
        blocked = pods.plain(verdict_block(image=pods.cpu_image))
        pods.plain(require_pass(gate=decision, image=pods.cpu_image)).after(blocked)
    with dsl.Elif(verdict == "inconclusive"):
        undecided = pods.plain(verdict_inconclusive(image=pods.cpu_image))
        pods.plain(require_pass(gate=decision, image=pods.cpu_image)).after(undecided)
    with dsl.Else():  # `register` checks the decision itself.
        inputs = {"gate": decision, "train": trained, "annotate": annotated, "validate": validated}
        pods.step(
            register(
                plan=plans["register"],
                image=image,
                cpu_image=pods.cpu_image,
                run_id=dsl.PIPELINE_JOB_ID_PLACEHOLDER,
                **inputs,
            )
        )


if __name__ == "__main__":
    compiler.Compiler().compile(retrain, str(Path(__file__).with_suffix(".yaml")))
