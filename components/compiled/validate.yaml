# PIPELINE DEFINITION
# Name: validate
# Description: Checks the data set. It succeeds on a failed check too, so that its report is kept.
# Inputs:
#    annotate: system.Dataset
#    curate: system.Dataset
#    plan: str
# Outputs:
#    out: system.Artifact
components:
  comp-validate:
    executorLabel: exec-validate
    inputDefinitions:
      artifacts:
        annotate:
          artifactType:
            schemaTitle: system.Dataset
            schemaVersion: 0.0.1
          description: The training rows.
        curate:
          artifactType:
            schemaTitle: system.Dataset
            schemaVersion: 0.0.1
          description: The suites.
      parameters:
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
          \ *\n\ndef validate(plan: str, annotate: Input[Dataset], curate: Input[Dataset],\
          \ out: Output[Artifact]) -> None:\n    \"\"\"Checks the data set. It succeeds\
          \ on a failed check too, so that its report is kept.\n\n    Args:\n    \
          \    plan: This stage's plan.\n        annotate: The training rows.\n  \
          \      curate: The suites.\n        out: The result of each check, and the\
          \ report.\n    \"\"\"\n    from sure_pipeline.kubeflow.pod import steps\n\
          \n    steps.run_step(\"validate\", plan, out.path, annotate=annotate.path,\
          \ curate=curate.path)\n\n"
        image: sure-pipeline
pipelineInfo:
  name: validate
root:
  dag:
    outputs:
      artifacts:
        out:
          artifactSelectors:
          - outputArtifactKey: out
            producerSubtask: validate
    tasks:
      validate:
        cachingOptions:
          enableCache: true
        componentRef:
          name: comp-validate
        inputs:
          artifacts:
            annotate:
              componentInputArtifact: annotate
            curate:
              componentInputArtifact: curate
          parameters:
            plan:
              componentInputParameter: plan
        taskInfo:
          name: validate
  inputDefinitions:
    artifacts:
      annotate:
        artifactType:
          schemaTitle: system.Dataset
          schemaVersion: 0.0.1
        description: The training rows.
      curate:
        artifactType:
          schemaTitle: system.Dataset
          schemaVersion: 0.0.1
        description: The suites.
    parameters:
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
