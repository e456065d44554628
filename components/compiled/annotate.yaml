# PIPELINE DEFINITION
# Name: annotate
# Description: Has a teacher write the traces that rows lack.
# Inputs:
#    plans: system.Artifact
#    rows: system.Dataset
# Outputs:
#    dataset: system.Dataset
components:
  comp-annotate:
    executorLabel: exec-annotate
    inputDefinitions:
      artifacts:
        plans:
          artifactType:
            schemaTitle: system.Artifact
            schemaVersion: 0.0.1
          description: The run's settings, from `resolve`.
        rows:
          artifactType:
            schemaTitle: system.Dataset
            schemaVersion: 0.0.1
          description: The curated rows.
    outputDefinitions:
      artifacts:
        dataset:
          artifactType:
            schemaTitle: system.Dataset
            schemaVersion: 0.0.1
deploymentSpec:
  executors:
    exec-annotate:
      container:
        args:
        - --executor_input
        - '{{$}}'
        - --function_to_execute
        - annotate
        command:
        - sh
        - -ec
        - 'program_path=$(mktemp -d)


          printf "%s" "$0" > "$program_path/ephemeral_component.py"

          _KFP_RUNTIME=true python3 -m kfp.dsl.executor_main                         --component_module_path                         "$program_path/ephemeral_component.py"                         "$@"

          '
        - "\nimport kfp\nfrom kfp import dsl\nfrom kfp.dsl import *\nfrom typing import\
          \ *\n\ndef annotate(plans: Input[Artifact], rows: Input[Dataset], dataset:\
          \ Output[Dataset]) -> None:\n    \"\"\"Has a teacher write the traces that\
          \ rows lack.\n\n    Args:\n        plans: The run's settings, from `resolve`.\n\
          \        rows: The curated rows.\n        dataset: The rows with their traces.\
          \ Its subfolder `dataset` opens with `datasets.load_dataset`.\n    \"\"\"\
          \n    from sure_pipeline.kubeflow.pod import steps\n\n    steps.run_step(\"\
          annotate\", plans.path, dataset.path, curate=rows.path)\n\n"
        image: sure-pipeline
pipelineInfo:
  name: annotate
root:
  dag:
    outputs:
      artifacts:
        dataset:
          artifactSelectors:
          - outputArtifactKey: dataset
            producerSubtask: annotate
    tasks:
      annotate:
        cachingOptions:
          enableCache: true
        componentRef:
          name: comp-annotate
        inputs:
          artifacts:
            plans:
              componentInputArtifact: plans
            rows:
              componentInputArtifact: rows
        taskInfo:
          name: annotate
  inputDefinitions:
    artifacts:
      plans:
        artifactType:
          schemaTitle: system.Artifact
          schemaVersion: 0.0.1
        description: The run's settings, from `resolve`.
      rows:
        artifactType:
          schemaTitle: system.Dataset
          schemaVersion: 0.0.1
        description: The curated rows.
  outputDefinitions:
    artifacts:
      dataset:
        artifactType:
          schemaTitle: system.Dataset
          schemaVersion: 0.0.1
schemaVersion: 2.1.0
sdkVersion: kfp-2.18.2
