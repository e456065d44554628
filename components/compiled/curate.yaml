# PIPELINE DEFINITION
# Name: curate
# Description: Reads the sources, removes duplicates and leaks, and splits.
# Inputs:
#    plans: system.Artifact
# Outputs:
#    rows: system.Dataset
#    suites: system.Dataset
components:
  comp-curate:
    executorLabel: exec-curate
    inputDefinitions:
      artifacts:
        plans:
          artifactType:
            schemaTitle: system.Artifact
            schemaVersion: 0.0.1
          description: The run's settings, from `resolve`.
    outputDefinitions:
      artifacts:
        rows:
          artifactType:
            schemaTitle: system.Dataset
            schemaVersion: 0.0.1
        suites:
          artifactType:
            schemaTitle: system.Dataset
            schemaVersion: 0.0.1
deploymentSpec:
  executors:
    exec-curate:
      container:
        args:
        - --executor_input
        - '{{$}}'
        - --function_to_execute
        - curate
        command:
        - sh
        - -ec
        - 'program_path=$(mktemp -d)


          printf "%s" "$0" > "$program_path/ephemeral_component.py"

          _KFP_RUNTIME=true python3 -m kfp.dsl.executor_main                         --component_module_path                         "$program_path/ephemeral_component.py"                         "$@"

          '
        - "\nimport kfp\nfrom kfp import dsl\nfrom kfp.dsl import *\nfrom typing import\
          \ *\n\ndef curate(plans: Input[Artifact], rows: Output[Dataset], suites:\
          \ Output[Dataset]) -> None:\n    \"\"\"Reads the sources, removes duplicates\
          \ and leaks, and splits.\n\n    Args:\n        plans: The run's settings,\
          \ from `resolve`.\n        rows: The curated training rows.\n        suites:\
          \ The test items.\n    \"\"\"\n    from sure_pipeline.kubeflow.pod import\
          \ steps\n\n    steps.run_step(\"curate\", plans.path, rows.path)\n    steps.copy_suites(rows.path,\
          \ suites.path)\n\n"
        image: sure-pipeline
pipelineInfo:
  name: curate
root:
  dag:
    outputs:
      artifacts:
        rows:
          artifactSelectors:
          - outputArtifactKey: rows
            producerSubtask: curate
        suites:
          artifactSelectors:
          - outputArtifactKey: suites
            producerSubtask: curate
    tasks:
      curate:
        cachingOptions:
          enableCache: true
        componentRef:
          name: comp-curate
        inputs:
          artifacts:
            plans:
              componentInputArtifact: plans
        taskInfo:
          name: curate
  inputDefinitions:
    artifacts:
      plans:
        artifactType:
          schemaTitle: system.Artifact
          schemaVersion: 0.0.1
        description: The run's settings, from `resolve`.
  outputDefinitions:
    artifacts:
      rows:
        artifactType:
          schemaTitle: system.Dataset
          schemaVersion: 0.0.1
      suites:
        artifactType:
          schemaTitle: system.Dataset
          schemaVersion: 0.0.1
schemaVersion: 2.1.0
sdkVersion: kfp-2.18.2
