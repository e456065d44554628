# PIPELINE DEFINITION
# Name: select
# Description: Pins a checkpoint that was trained elsewhere, and reads the suites.
# Inputs:
#    base: str
#    checkpoint: system.Model
#    model: str
#    overrides: list
#    suites: list
# Outputs:
#    gate: str
#    generate: str
#    judge: str
#    out: system.Dataset
components:
  comp-select:
    executorLabel: exec-select
    inputDefinitions:
      artifacts:
        checkpoint:
          artifactType:
            schemaTitle: system.Model
            schemaVersion: 0.0.1
          isOptional: true
      parameters:
        base:
          parameterType: STRING
        model:
          parameterType: STRING
        overrides:
          parameterType: LIST
        suites:
          parameterType: LIST
    outputDefinitions:
      artifacts:
        out:
          artifactType:
            schemaTitle: system.Dataset
            schemaVersion: 0.0.1
      parameters:
        gate:
          parameterType: STRING
        generate:
          parameterType: STRING
        judge:
          parameterType: STRING
deploymentSpec:
  executors:
    exec-select:
      container:
        args:
        - --executor_input
        - '{{$}}'
        - --function_to_execute
        - select
        command:
        - sh
        - -ec
        - 'program_path=$(mktemp -d)


          printf "%s" "$0" > "$program_path/ephemeral_component.py"

          _KFP_RUNTIME=true python3 -m kfp.dsl.executor_main                         --component_module_path                         "$program_path/ephemeral_component.py"                         "$@"

          '
        - "\nimport kfp\nfrom kfp import dsl\nfrom kfp.dsl import *\nfrom typing import\
          \ *\n\ndef select(\n    model: str,\n    base: str,\n    suites: list,\n\
          \    overrides: list,\n    out: Output[Dataset],\n    generate: OutputPath(str),\
          \  # type: ignore[valid-type]\n    judge: OutputPath(str),  # type: ignore[valid-type]\n\
          \    gate: OutputPath(str),  # type: ignore[valid-type]\n    checkpoint:\
          \ Input[Model] = None,\n) -> None:\n    \"\"\"Pins a checkpoint that was\
          \ trained elsewhere, and reads the suites.\"\"\"\n    from sure_pipeline.kubeflow.pod\
          \ import steps\n\n    model = steps.candidate_of(model, checkpoint and checkpoint.path)\n\
          \    options = {\"model\": model, \"base\": base, \"suites\": suites, \"\
          overrides\": overrides}\n    steps.pin(\"select\", options, out.path, {\"\
          generate\": generate, \"judge\": judge, \"gate\": gate})\n\n"
        image: sure-pipeline
pipelineInfo:
  name: select
root:
  dag:
    outputs:
      artifacts:
        out:
          artifactSelectors:
          - outputArtifactKey: out
            producerSubtask: select
      parameters:
        gate:
          valueFromParameter:
            outputParameterKey: gate
            producerSubtask: select
        generate:
          valueFromParameter:
            outputParameterKey: generate
            producerSubtask: select
        judge:
          valueFromParameter:
            outputParameterKey: judge
            producerSubtask: select
    tasks:
      select:
        cachingOptions:
          enableCache: true
        componentRef:
          name: comp-select
        inputs:
          artifacts:
            checkpoint:
              componentInputArtifact: checkpoint
          parameters:
            base:
              componentInputParameter: base
            model:
              componentInputParameter: model
            overrides:
              componentInputParameter: overrides
            suites:
              componentInputParameter: suites
        taskInfo:
          name: select
  inputDefinitions:
    artifacts:
      checkpoint:
        artifactType:
          schemaTitle: system.Model
          schemaVersion: 0.0.1
        isOptional: true
    parameters:
      base:
        parameterType: STRING
      model:
        parameterType: STRING
      overrides:
        parameterType: LIST
      suites:
        parameterType: LIST
  outputDefinitions:
    artifacts:
      out:
        artifactType:
          schemaTitle: system.Dataset
          schemaVersion: 0.0.1
    parameters:
      gate:
        parameterType: STRING
      generate:
        parameterType: STRING
      judge:
        parameterType: STRING
schemaVersion: 2.1.0
sdkVersion: kfp-2.18.2
