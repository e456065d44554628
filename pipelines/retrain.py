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
from pipelines.pods import HOURS_TO_TRAIN, Pods, add_cpu_image_task


def _fail_run(pods: Pods, verdict_task: dsl.PipelineTask, decision: dsl.Artifact) -> None:
    """Adds a task that fails the run, after the task whose name tells `sure submit` the verdict."""
    pods.configure_helper(verdict_task)
    failing_task = require_pass(gate=decision, image=pods.cpu_image)
    pods.configure_helper(failing_task)
    failing_task.after(verdict_task)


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
    small_image = add_cpu_image_task(image, cpu_image).output
    pods = Pods(image, small_image, accelerator, gpus, memory, node_selector, tolerations)

    resolve_task = resolve(overrides=overrides, gpus=gpus, nodes=nodes, cache_days=cache_days)
    pods.configure_stage(resolve_task)
    plans = resolve_task.outputs
    place_annotate = pods.add_place_task("annotate", plans["annotate"])
    place_train = pods.add_place_task("train", plans["train"])
    place_generate = pods.add_place_task("generate", plans["generate"])
    place_judge = pods.add_place_task("judge", plans["judge"])

    curate_task = curate(plan=plans["curate"])
    pods.configure_stage(curate_task, cached=True)
    curated_rows = curate_task.outputs["out"]
    suites = curate_task.outputs["suites"]

    annotate_task = annotate(plan=plans["annotate"], gpus=place_annotate.outputs["gpus"], curate=curated_rows)
    pods.configure_model_stage(annotate_task, place_annotate, cached=True)
    dataset = annotate_task.output

    validate_task = validate(plan=plans["validate"], annotate=dataset, curate=suites)
    pods.configure_stage(validate_task, cached=True)
    validation = validate_task.output
    require_valid_task = require_valid(validate=validation)
    pods.configure_helper(require_valid_task)

    train_task = train(
        plan=plans["train"],
        annotate=dataset,
        validate=validation,
        image=image,
        accelerator=accelerator,
        memory=memory,
        node_selector=node_selector,
        tolerations=tolerations,
    )
    train_task.after(require_valid_task)
    pods.configure_model_stage(train_task, place_train, cached=True, hours=HOURS_TO_TRAIN)
    model = train_task.output

    generate_task = generate(plan=plans["generate"], gpus=place_generate.outputs["gpus"], train=model, curate=suites)
    pods.configure_model_stage(generate_task, place_generate, cached=True)
    responses = generate_task.output

    judge_task = judge(plan=plans["judge"], gpus=place_judge.outputs["gpus"], generate=responses, curate=suites)
    pods.configure_model_stage(judge_task, place_judge, cached=True)
    labels = judge_task.output

    gate_task = gate(plan=plans["gate"], judge=labels, generate=responses, curate=suites, annotate=dataset)
    pods.configure_stage(gate_task)
    decision = gate_task.outputs["out"]
    verdict = gate_task.outputs["Output"]

    with dsl.If(verdict == "block"):
        _fail_run(pods, verdict_block(image=small_image), decision)
    with dsl.Elif(verdict == "inconclusive"):
        _fail_run(pods, verdict_inconclusive(image=small_image), decision)
    with dsl.Else():  # `register` checks the decision itself.
        register_task = register(
            plan=plans["register"],
            image=image,
            cpu_image=small_image,
            run_id=dsl.PIPELINE_JOB_ID_PLACEHOLDER,
            gate=decision,
            train=model,
            annotate=dataset,
            validate=validation,
        )
        pods.configure_stage(register_task)


if __name__ == "__main__":
    compiler.Compiler().compile(retrain, str(Path(__file__).with_suffix(".yaml")))
