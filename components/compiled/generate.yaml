# PIPELINE DEFINITION
# Name: generate
# Description: Has the candidate, and each model that it is compared with, answer every suite.
# Inputs:
#    model: system.Model
#    plans: system.Artifact
#    suites: system.Dataset
# Outputs:
#    responses: system.Dataset
components:
  comp-generate:
    executorLabel: exec-generate
    inputDefinitions:
      artifacts:
        model:
          artifactType:
            schemaTitle: system.Model
            schemaVersion: 0.0.1
          description: The candidate, if this run trained it. Otherwise the plans
            name it.
          isOptional: true
        plans:
          artifactType:
            schemaTitle: system.Artifact
            schemaVersion: 0.0.1
          description: The run's settings, from `resolve` or `select`.
        suites:
          artifactType:
            schemaTitle: system.Dataset
            schemaVersion: 0.0.1
          description: The test items.
    outputDefinitions:
      artifacts:
        responses:
          artifactType:
            schemaTitle: system.Dataset
            schemaVersion: 0.0.1
deploymentSpec:
  executors:
    exec-generate:
      container:
        args:
        - --executor_input
        - '{{$}}'
        - --function_to_execute
        - generate
        command:
        - sh
        - -ec
        - 'program_path=$(mktemp -d)


          printf "%s" "$0" > "$program_path/ephemeral_component.py"

          _KFP_RUNTIME=true python3 -m kfp.dsl.executor_main                         --component_module_path                         "$program_path/ephemeral_component.py"                         "$@"

          '
        - "\nimport kfp\nfrom kfp import dsl\nfrom kfp.dsl import *\nfrom typing import\
          \ *\n\ndef generate(\n    plans: Input[Artifact], suites: Input[Dataset],\
          \ responses: Output[Dataset], model: Input[Model] = None\n) -> None:\n \
          \   \"\"\"Has the candidate, and each model that it is compared with, answer\
          \ every suite.\n\n    Args:\n        plans: The run's settings, from `resolve`\
          \ or `select`.\n        suites: The test items.\n        responses: Each\
          \ model's response to each item.\n        model: The candidate, if this\
          \ run trained it. Otherwise the plans name it.\n    \"\"\"\n    from sure_pipeline.kubeflow.pod\
          \ import steps\n\n    steps.run_step(\"generate\", plans.path, responses.path,\
          \ train=steps.optional_path(model), curate=suites.path)\n\n"
        image: sure-pipeline
pipelineInfo:
  name: generate
root:
  dag:
    outputs:
      artifacts:
        responses:
          artifactSelectors:
          - outputArtifactKey: responses
            producerSubtask: generate
    tasks:
      generate:
        cachingOptions:
          enableCache: true
        componentRef:
          name: comp-generate
        inputs:
          artifacts:
            model:
              componentInputArtifact: model
            plans:
              componentInputArtifact: plans
            suites:
              componentInputArtifact: suites
        taskInfo:
          name: generate
  inputDefinitions:
    artifacts:
      model:
        artifactType:
          schemaTitle: system.Model
          schemaVersion: 0.0.1
        description: The candidate, if this run trained it. Otherwise the plans name
          it.
        isOptional: true
      plans:
        artifactType:
          schemaTitle: system.Artifact
          schemaVersion: 0.0.1
        description: The run's settings, from `resolve` or `select`.
      suites:
        artifactType:
          schemaTitle: system.Dataset
          schemaVersion: 0.0.1
        description: The test items.
  outputDefinitions:
    artifacts:
      responses:
        artifactType:
          schemaTitle: system.Dataset
          schemaVersion: 0.0.1
schemaVersion: 2.1.0
sdkVersion: kfp-2.18.2
