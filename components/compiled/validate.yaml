# PIPELINE DEFINITION
# Name: validate
# Description: Checks the data set. It succeeds on a failed check too, so that its report is kept.
# Inputs:
#    dataset: system.Dataset
#    plans: system.Artifact
#    suites: system.Dataset
# Outputs:
#    metrics: system.Metrics
#    validation: system.Artifact
components:
  comp-validate:
    executorLabel: exec-validate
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
        suites:
          artifactType:
            schemaTitle: system.Dataset
            schemaVersion: 0.0.1
          description: The test items, which the rows must not overlap.
    outputDefinitions:
      artifacts:
        metrics:
          artifactType:
            schemaTitle: system.Metrics
            schemaVersion: 0.0.1
        validation:
          artifactType:
            schemaTitle: system.Artifact
            schemaVersion: 0.0.1
deploymentSpec:
  executors:
    exec-validate:
      container:
        args:
        - --executor_input
        - '{{$}}'
        - --function_to_execute
        - validate
        command:
        - sh
        - -ec
        - 'program_path=$(mktemp -d)


          printf "%s" "$0" > "$program_path/ephemeral_component.py"

          _KFP_RUNTIME=true python3 -m kfp.dsl.executor_main                         --component_module_path                         "$program_path/ephemeral_component.py"                         "$@"

          '
        - "\nimport kfp\nfrom kfp import dsl\nfrom kfp.dsl import *\nfrom typing import\
          \ *\n\ndef validate(\n    plans: Input[Artifact],\n    dataset: Input[Dataset],\n\
          \    suites: Input[Dataset],\n    validation: Output[Artifact],\n    metrics:\
          \ Output[Metrics],\n) -> None:\n    \"\"\"Checks the data set. It succeeds\
          \ on a failed check too, so that its report is kept.\n\n    Args:\n    \
          \    plans: The run's settings, from `resolve`.\n        dataset: The training\
          \ rows.\n        suites: The test items, which the rows must not overlap.\n\
          \        validation: The result of each check, and the report.\n       \
          \ metrics: The numbers of rows and of checks.\n    \"\"\"\n    from sure_pipeline.kubeflow.pod\
          \ import results, steps\n\n    steps.run_step(\"validate\", plans.path,\
          \ validation.path, annotate=dataset.path, curate=suites.path)\n    results.show_validation(validation.path,\
          \ metrics)\n\n"
        image: sure-pipeline
pipelineInfo:
  name: validate
root:
  dag:
    outputs:
      artifacts:
        metrics:
          artifactSelectors:
          - outputArtifactKey: metrics
            producerSubtask: validate
        validation:
          artifactSelectors:
          - outputArtifactKey: validation
            producerSubtask: validate
    tasks:
      validate:
        cachingOptions:
          enableCache: true
        componentRef:
          name: comp-validate
        inputs:
          artifacts:
            dataset:
              componentInputArtifact: dataset
            plans:
              componentInputArtifact: plans
            suites:
              componentInputArtifact: suites
        taskInfo:
          name: validate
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
      suites:
        artifactType:
          schemaTitle: system.Dataset
          schemaVersion: 0.0.1
        description: The test items, which the rows must not overlap.
  outputDefinitions:
    artifacts:
      metrics:
        artifactType:
          schemaTitle: system.Metrics
          schemaVersion: 0.0.1
      validation:
        artifactType:
          schemaTitle: system.Artifact
          schemaVersion: 0.0.1
schemaVersion: 2.1.0
sdkVersion: kfp-2.18.2
