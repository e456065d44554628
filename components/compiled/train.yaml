# PIPELINE DEFINITION
# Name: train
# Description: Fine-tunes the base model: here, or in a TrainJob if it takes several nodes.
# Inputs:
#    dataset: system.Dataset
#    plans: system.Artifact
#    validation: system.Artifact
# Outputs:
#    metrics: system.Metrics
#    model: system.Model
components:
  comp-train:
    executorLabel: exec-train
    inputDefinitions:
      artifacts:
        dataset:
          artifactType:
            schemaTitle: system.Dataset
            schemaVersion: 0.0.1
          description: The training rows.
        plans:
          artifactType:
            schemaTitle: system.Artifact
            schemaVersion: 0.0.1
          description: The run's settings, from `resolve`.
        validation:
          artifactType:
            schemaTitle: system.Artifact
            schemaVersion: 0.0.1
          description: Their validation, which they must have passed.
    outputDefinitions:
      artifacts:
        metrics:
          artifactType:
            schemaTitle: system.Metrics
            schemaVersion: 0.0.1
        model:
          artifactType:
            schemaTitle: system.Model
            schemaVersion: 0.0.1
deploymentSpec:
  executors:
    exec-train:
      container:
        args:
        - --executor_input
        - '{{$}}'
        - --function_to_execute
        - train
        command:
        - sh
        - -ec
        - 'program_path=$(mktemp -d)


          printf "%s" "$0" > "$program_path/ephemeral_component.py"

          _KFP_RUNTIME=true python3 -m kfp.dsl.executor_main                         --component_module_path                         "$program_path/ephemeral_component.py"                         "$@"

          '
        - "\nimport kfp\nfrom kfp import dsl\nfrom kfp.dsl import *\nfrom typing import\
          \ *\n\ndef train(\n    plans: Input[Artifact],\n    dataset: Input[Dataset],\n\
          \    validation: Input[Artifact],\n    model: Output[Model],\n    metrics:\
          \ Output[Metrics],\n) -> None:\n    \"\"\"Fine-tunes the base model: here,\
          \ or in a TrainJob if it takes several nodes.\n\n    Args:\n        plans:\
          \ The run's settings, from `resolve`.\n        dataset: The training rows.\n\
          \        validation: Their validation, which they must have passed.\n  \
          \      model: The trained model, in the subfolder `model`.\n        metrics:\
          \ The training's size, last loss and held-out scores.\n    \"\"\"\n    from\
          \ sure_pipeline.kubeflow.pod import results, steps\n\n    steps.run_step(\"\
          train\", plans.path, model.path, annotate=dataset.path, validate=validation.path)\n\
          \    results.show_training(model.path, metrics)\n\n"
        image: sure-pipeline
pipelineInfo:
  name: train
root:
  dag:
    outputs:
      artifacts:
        metrics:
          artifactSelectors:
          - outputArtifactKey: metrics
            producerSubtask: train
        model:
          artifactSelectors:
          - outputArtifactKey: model
            producerSubtask: train
    tasks:
      train:
        cachingOptions:
          enableCache: true
        componentRef:
          name: comp-train
        inputs:
          artifacts:
            dataset:
              componentInputArtifact: dataset
            plans:
              componentInputArtifact: plans
            validation:
              componentInputArtifact: validation
        taskInfo:
          name: train
  inputDefinitions:
    artifacts:
      dataset:
        artifactType:
          schemaTitle: system.Dataset
          schemaVersion: 0.0.1
        description: The training rows.
      plans:
        artifactType:
          schemaTitle: system.Artifact
          schemaVersion: 0.0.1
        description: The run's settings, from `resolve`.
      validation:
        artifactType:
          schemaTitle: system.Artifact
          schemaVersion: 0.0.1
        description: Their validation, which they must have passed.
  outputDefinitions:
    artifacts:
      metrics:
        artifactType:
          schemaTitle: system.Metrics
          schemaVersion: 0.0.1
      model:
        artifactType:
          schemaTitle: system.Model
          schemaVersion: 0.0.1
schemaVersion: 2.1.0
sdkVersion: kfp-2.18.2
