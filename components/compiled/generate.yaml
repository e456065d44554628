# PIPELINE DEFINITION
# Name: generate
# Description: Has the candidate, and each model that it is compared with, answer every suite.
# Inputs:
#    curate: system.Dataset
#    gpus: str
#    plan: str
#    train: system.Model
# Outputs:
#    out: system.Artifact
components:
  comp-generate:
    executorLabel: exec-generate
    inputDefinitions:
      artifacts:
        curate:
          artifactType:
            schemaTitle: system.Dataset
            schemaVersion: 0.0.1
          description: The suites.
        train:
          artifactType:
            schemaTitle: system.Model
            schemaVersion: 0.0.1
          description: The candidate, if this run trained it. Otherwise the plan names
            it.
          isOptional: true
      parameters:
        gpus:
          description: How many GPUs the pod was given.
          parameterType: STRING
        plan:
          description: This stage's plan.
          parameterType: STRING
    outputDefinitions:
      artifacts:
        out:
          artifactType:
            schemaTitle: system.Artifact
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
          \ *\n\ndef generate(plan: str, gpus: str, curate: Input[Dataset], out: Output[Artifact],\
          \ train: Input[Model] = None) -> None:\n    \"\"\"Has the candidate, and\
          \ each model that it is compared with, answer every suite.\n\n    Args:\n\
          \        plan: This stage's plan.\n        gpus: How many GPUs the pod was\
          \ given.\n        curate: The suites.\n        out: The responses.\n   \
          \     train: The candidate, if this run trained it. Otherwise the plan names\
          \ it.\n    \"\"\"\n    from sure_pipeline.kubeflow.pod import steps\n\n\
          \    steps.expect_gpus(gpus)\n    steps.run_step(\"generate\", plan, out.path,\
          \ train=steps.optional_path(train), curate=curate.path)\n\n"
        image: sure-pipeline
pipelineInfo:
  name: generate
root:
  dag:
    outputs:
      artifacts:
        out:
          artifactSelectors:
          - outputArtifactKey: out
            producerSubtask: generate
    tasks:
      generate:
        cachingOptions:
          enableCache: true
        componentRef:
          name: comp-generate
        inputs:
          artifacts:
            curate:
              componentInputArtifact: curate
            train:
              componentInputArtifact: train
          parameters:
            gpus:
              componentInputParameter: gpus
            plan:
              componentInputParameter: plan
        taskInfo:
          name: generate
  inputDefinitions:
    artifacts:
      curate:
        artifactType:
          schemaTitle: system.Dataset
          schemaVersion: 0.0.1
        description: The suites.
      train:
        artifactType:
          schemaTitle: system.Model
          schemaVersion: 0.0.1
        description: The candidate, if this run trained it. Otherwise the plan names
          it.
        isOptional: true
    parameters:
      gpus:
        description: How many GPUs the pod was given.
        parameterType: STRING
      plan:
        description: This stage's plan.
        parameterType: STRING
  outputDefinitions:
    artifacts:
      out:
        artifactType:
          schemaTitle: system.Artifact
          schemaVersion: 0.0.1
schemaVersion: 2.1.0
sdkVersion: kfp-2.18.2
