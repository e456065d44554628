# PIPELINE DEFINITION
# Name: judge
# Description: Judges each response.
# Inputs:
#    plans: system.Artifact
#    responses: system.Dataset
#    suites: system.Dataset
# Outputs:
#    judgements: system.Dataset
components:
  comp-judge:
    executorLabel: exec-judge
    inputDefinitions:
      artifacts:
        plans:
          artifactType:
            schemaTitle: system.Artifact
            schemaVersion: 0.0.1
          description: The run's settings, from `resolve` or `select`.
        responses:
          artifactType:
            schemaTitle: system.Dataset
            schemaVersion: 0.0.1
          description: The models' responses to them.
        suites:
          artifactType:
            schemaTitle: system.Dataset
            schemaVersion: 0.0.1
          description: The test items.
    outputDefinitions:
      artifacts:
        judgements:
          artifactType:
            schemaTitle: system.Dataset
            schemaVersion: 0.0.1
deploymentSpec:
  executors:
    exec-judge:
      container:
        args:
        - --executor_input
        - '{{$}}'
        - --function_to_execute
        - judge
        command:
        - sh
        - -ec
        - 'program_path=$(mktemp -d)


          printf "%s" "$0" > "$program_path/ephemeral_component.py"

          _KFP_RUNTIME=true python3 -m kfp.dsl.executor_main                         --component_module_path                         "$program_path/ephemeral_component.py"                         "$@"

          '
        - "\nimport kfp\nfrom kfp import dsl\nfrom kfp.dsl import *\nfrom typing import\
          \ *\n\ndef judge(\n    plans: Input[Artifact], suites: Input[Dataset], responses:\
          \ Input[Dataset], judgements: Output[Dataset]\n) -> None:\n    \"\"\"Judges\
          \ each response.\n\n    Args:\n        plans: The run's settings, from `resolve`\
          \ or `select`.\n        suites: The test items.\n        responses: The\
          \ models' responses to them.\n        judgements: The judge's label for\
          \ each response.\n    \"\"\"\n    from sure_pipeline.kubeflow.pod import\
          \ steps\n\n    steps.run_step(\"judge\", plans.path, judgements.path, generate=responses.path,\
          \ curate=suites.path)\n\n"
        image: sure-pipeline
pipelineInfo:
  name: judge
root:
  dag:
    outputs:
      artifacts:
        judgements:
          artifactSelectors:
          - outputArtifactKey: judgements
            producerSubtask: judge
    tasks:
      judge:
        cachingOptions:
          enableCache: true
        componentRef:
          name: comp-judge
        inputs:
          artifacts:
            plans:
              componentInputArtifact: plans
            responses:
              componentInputArtifact: responses
            suites:
              componentInputArtifact: suites
        taskInfo:
          name: judge
  inputDefinitions:
    artifacts:
      plans:
        artifactType:
          schemaTitle: system.Artifact
          schemaVersion: 0.0.1
        description: The run's settings, from `resolve` or `select`.
      responses:
        artifactType:
          schemaTitle: system.Dataset
          schemaVersion: 0.0.1
        description: The models' responses to them.
      suites:
        artifactType:
          schemaTitle: system.Dataset
          schemaVersion: 0.0.1
        description: The test items.
  outputDefinitions:
    artifacts:
      judgements:
        artifactType:
          schemaTitle: system.Dataset
          schemaVersion: 0.0.1
schemaVersion: 2.1.0
sdkVersion: kfp-2.18.2
