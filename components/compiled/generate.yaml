# PIPELINE DEFINITION
# Name: generate
# Description: Has every arm answer every suite.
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
        train:
          artifactType:
            schemaTitle: system.Model
            schemaVersion: 0.0.1
          isOptional: true
      parameters:
        gpus:
          parameterType: STRING
        plan:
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
          \ train: Input[Model] = None) -> None:\n    \"\"\"Has every arm answer every\
          \ suite.\"\"\"\n    from sure_pipeline.kubeflow.pod.steps import expect_gpus,\
          \ run_step\n\n    expect_gpus(gpus)\n    run_step(\"generate\", plan, out.path,\
          \ train=train and train.path, curate=curate.path)\n\n"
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
      train:
        artifactType:
          schemaTitle: system.Model
          schemaVersion: 0.0.1
        isOptional: true
    parameters:
      gpus:
        parameterType: STRING
      plan:
        parameterType: STRING
  outputDefinitions:
    artifacts:
      out:
        artifactType:
          schemaTitle: system.Artifact
          schemaVersion: 0.0.1
schemaVersion: 2.1.0
sdkVersion: kfp-2.18.2
