# PIPELINE DEFINITION
# Name: curate
# Description: Reads the sources, removes duplicates and leaks, and splits.
# Inputs:
#    plan: str
# Outputs:
#    out: system.Dataset
#    suites: system.Dataset
components:
  comp-curate:
    executorLabel: exec-curate
    inputDefinitions:
      parameters:
        plan:
          description: This stage's plan.
          parameterType: STRING
    outputDefinitions:
      artifacts:
        out:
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
          \ *\n\ndef curate(plan: str, out: Output[Dataset], suites: Output[Dataset])\
          \ -> None:\n    \"\"\"Reads the sources, removes duplicates and leaks, and\
          \ splits.\n\n    Args:\n        plan: This stage's plan.\n        out: The\
          \ curated rows and the suites.\n        suites: The suites alone, for the\
          \ steps that need no training rows.\n    \"\"\"\n    from sure_pipeline.kubeflow.pod\
          \ import steps\n\n    steps.run_step(\"curate\", plan, out.path)\n    steps.copy_suites(out.path,\
          \ suites.path)\n\n"
        image: sure-pipeline
pipelineInfo:
  name: curate
root:
  dag:
    outputs:
      artifacts:
        out:
          artifactSelectors:
          - outputArtifactKey: out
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
          parameters:
            plan:
              componentInputParameter: plan
        taskInfo:
          name: curate
  inputDefinitions:
    parameters:
      plan:
        description: This stage's plan.
        parameterType: STRING
  outputDefinitions:
    artifacts:
      out:
        artifactType:
          schemaTitle: system.Dataset
          schemaVersion: 0.0.1
      suites:
        artifactType:
          schemaTitle: system.Dataset
          schemaVersion: 0.0.1
schemaVersion: 2.1.0
sdkVersion: kfp-2.18.2
