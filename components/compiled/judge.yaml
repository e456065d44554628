# PIPELINE DEFINITION
# Name: judge
# Description: Judges each response.
# Inputs:
#    curate: system.Dataset
#    generate: system.Artifact
#    gpus: str
#    plan: str
# Outputs:
#    out: system.Artifact
components:
  comp-judge:
    executorLabel: exec-judge
    inputDefinitions:
      artifacts:
        curate:
          artifactType:
            schemaTitle: system.Dataset
            schemaVersion: 0.0.1
          description: The suites.
        generate:
          artifactType:
            schemaTitle: system.Artifact
            schemaVersion: 0.0.1
          description: The responses.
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
          \ *\n\ndef judge(plan: str, gpus: str, generate: Input[Artifact], curate:\
          \ Input[Dataset], out: Output[Artifact]) -> None:\n    \"\"\"Judges each\
          \ response.\n\n    Args:\n        plan: This stage's plan.\n        gpus:\
          \ How many GPUs the pod was given.\n        generate: The responses.\n \
          \       curate: The suites.\n        out: The labels.\n    \"\"\"\n    from\
          \ sure_pipeline.kubeflow.pod import steps\n\n    steps.expect_gpus(gpus)\n\
          \    steps.run_step(\"judge\", plan, out.path, generate=generate.path, curate=curate.path)\n\
          \n"
        image: sure-pipeline
pipelineInfo:
  name: judge
root:
  dag:
    outputs:
      artifacts:
        out:
          artifactSelectors:
          - outputArtifactKey: out
            producerSubtask: judge
    tasks:
      judge:
        cachingOptions:
          enableCache: true
        componentRef:
          name: comp-judge
        inputs:
          artifacts:
            curate:
              componentInputArtifact: curate
            generate:
              componentInputArtifact: generate
          parameters:
            gpus:
              componentInputParameter: gpus
            plan:
              componentInputParameter: plan
        taskInfo:
          name: judge
  inputDefinitions:
    artifacts:
      curate:
        artifactType:
          schemaTitle: system.Dataset
          schemaVersion: 0.0.1
        description: The suites.
      generate:
        artifactType:
          schemaTitle: system.Artifact
          schemaVersion: 0.0.1
        description: The responses.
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
