"""The retraining pipeline: the stages of `dvc.yaml`, as a Kubeflow DAG.

Each task costs two pods and each branch one, and Argo takes some ten seconds to start each. So it has few of either.
"""

from pathlib import Path

from kfp import compiler, dsl

from components.annotate import annotate
from components.curate import curate
from components.gate import gate, verdict_block, verdict_inconclusive
from components.generate import generate
from components.judge import judge
from components.register import register
from components.resolve import resolve
from components.train import train
from components.validate import require_valid, validate
from pipelines.pods import configure_helper, configure_model_stage, configure_stage


@dsl.pipeline(name="sure-retrain")
def retrain(
    model: str = "",
    data: str = "",
    image: str = "sure-pipeline",
    cpu_image: str = "",
    overrides: list = [],
    gpus: int = -1,
    nodes: int = -1,
    accelerator: str = "nvidia.com/gpu",
    memory: str = "",
    node_selector: dict = {},
    tolerations: list = [],
    cache_days: int = 28,
) -> None:
    """Curates data, trains, evaluates, and registers a model that passes.

    Args:
        model: The base model, as a Hub id with an optional `@REVISION`, or a folder. Empty for that of params.yaml.
        data: The training data, as a path or `hub:ID`. Empty for the sources in params.yaml.
        image: The image of the steps. Pin it by digest.
        cpu_image: A smaller image of the same release, for the steps that run no model. Empty for `image`.
        overrides: Texts of the form `section.key=value`, applied to params.yaml.
        gpus: On each training node, and to generate with; -1 for train.gpus. With 0, no step asks for a GPU.
        nodes: To train on; -1 for train.nodes.
        accelerator: The name of the GPU resource.
        memory: Of each pod that runs a model, shared memory included. Empty for that in the ConfigMap of settings.
        node_selector: Of the GPU pool. Empty for the one in the ConfigMap of settings.
        tolerations: Of the GPU pool. Empty for those in the ConfigMap of settings.
        cache_days: How long a stage's output is kept after its last use. With 0, every stage runs.
    """
    resolve_task = resolve(
        model=model,
        data=data,
        overrides=overrides,
        nodes=nodes,
        cache_days=cache_days,
        image=image,
        cpu_image=cpu_image,
        gpus=gpus,
        accelerator=accelerator,
        memory=memory,
        node_selector=node_selector,
        tolerations=tolerations,
    )
    configure_stage(resolve_task, "resolve", image)
    plans = resolve_task.outputs["plans"]
    small_image = resolve_task.outputs["cpu_image"]

    curate_task = curate(plans=plans)
    configure_stage(curate_task, "curate", small_image)
    suites = curate_task.outputs["suites"]

    annotate_task = annotate(plans=plans, rows=curate_task.outputs["rows"])
    configure_model_stage(annotate_task, "annotate", resolve_task, accelerator)
    dataset = annotate_task.outputs["dataset"]

    validate_task = validate(plans=plans, dataset=dataset, suites=suites)
    configure_stage(validate_task, "validate", small_image)
    validation = validate_task.outputs["validation"]
    require_valid_task = require_valid(validation=validation)
    configure_helper(require_valid_task, "validate", small_image)

    train_task = train(plans=plans, dataset=dataset, validation=validation)
    train_task.after(require_valid_task)
    configure_model_stage(train_task, "train", resolve_task, accelerator)
    trained_model = train_task.outputs["model"]

    generate_task = generate(plans=plans, suites=suites, model=trained_model)
    configure_model_stage(generate_task, "generate", resolve_task, accelerator)
    responses = generate_task.outputs["responses"]

    judge_task = judge(plans=plans, suites=suites, responses=responses)
    configure_model_stage(judge_task, "judge", resolve_task, accelerator)

    gate_task = gate(
        plans=plans,
        suites=suites,
        responses=responses,
        judgements=judge_task.outputs["judgements"],
        dataset=dataset,
        run_id=dsl.PIPELINE_JOB_ID_PLACEHOLDER,
    )
    configure_stage(gate_task, "gate", small_image)
    decision = gate_task.outputs["decision"]
    verdict = gate_task.outputs["verdict"]

    with dsl.If(verdict == "block"):
        configure_helper(verdict_block(decision=decision, image=small_image), "verdict", small_image)
    with dsl.Elif(verdict == "inconclusive"):
        configure_helper(verdict_inconclusive(decision=decision, image=small_image), "verdict", small_image)
    with dsl.Else():  # `register` checks the decision itself.
        register_task = register(
            plans=plans,
            decision=decision,
            model=trained_model,
            dataset=dataset,
            validation=validation,
            image=image,
            cpu_image=small_image,
            run_id=dsl.PIPELINE_JOB_ID_PLACEHOLDER,
        )
        configure_stage(register_task, "register", small_image)


if __name__ == "__main__":
    compiler.Compiler().compile(retrain, str(Path(__file__).with_suffix(".yaml")))
