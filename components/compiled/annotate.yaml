# PIPELINE DEFINITION
# Name: annotate
# Description: Has a teacher write the traces that rows lack.
# Inputs:
#    curate: system.Dataset
#    gpus: str
#    plan: str
# Outputs:
#    out: system.Dataset
components:
  comp-annotate:
    executorLabel: exec-annotate
    inputDefinitions:
      artifacts:
        curate:
          artifactType:
            schemaTitle: system.Dataset
            schemaVersion: 0.0.1
          description: The curated rows.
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
          \ *\n\ndef annotate(plan: str, gpus: str, curate: Input[Dataset], out: Output[Dataset])\
          \ -> None:\n    \"\"\"Has a teacher write the traces that rows lack.\n\n\
          \    Args:\n        plan: This stage's plan.\n        gpus: How many GPUs\
          \ the pod was given.\n        curate: The curated rows.\n        out: The\
          \ rows with their traces.\n    \"\"\"\n    from sure_pipeline.kubeflow.pod\
          \ import steps\n\n    steps.expect_gpus(gpus)\n    steps.run_step(\"annotate\"\
          , plan, out.path, curate=curate.path)\n\n"
        image: sure-pipeline
pipelineInfo:
  name: annotate
root:
  dag:
    outputs:
      artifacts:
        out:
          artifactSelectors:
          - outputArtifactKey: out
            producerSubtask: annotate
    tasks:
      annotate:
        cachingOptions:
          enableCache: true
        componentRef:
          name: comp-annotate
        inputs:
          artifacts:
            curate:
              componentInputArtifact: curate
          parameters:
            gpus:
              componentInputParameter: gpus
            plan:
              componentInputParameter: plan
        taskInfo:
          name: annotate
  inputDefinitions:
    artifacts:
      curate:
        artifactType:
          schemaTitle: system.Dataset
          schemaVersion: 0.0.1
        description: The curated rows.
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
          schemaTitle: system.Dataset
          schemaVersion: 0.0.1
schemaVersion: 2.1.0
sdkVersion: kfp-2.18.2
