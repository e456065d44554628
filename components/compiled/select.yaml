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
          description: The model, as a folder that another step wrote.
          isOptional: true
      parameters:
        base:
          description: The base model, if the checkpoint does not name it.
          parameterType: STRING
        model:
          description: A folder, a Hub id, or a registered version or alias. Empty
            if `checkpoint` is given.
          parameterType: STRING
        overrides:
          description: Texts of the form `section.key=value`, applied to params.yaml.
          parameterType: LIST
        suites:
          description: Texts of the form `benchmark=path`, added to the workspace's
            suites.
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
          \ trained elsewhere, and reads the suites.\n\n    Args:\n        model:\
          \ A folder, a Hub id, or a registered version or alias. Empty if `checkpoint`\
          \ is given.\n        base: The base model, if the checkpoint does not name\
          \ it.\n        suites: Texts of the form `benchmark=path`, added to the\
          \ workspace's suites.\n        overrides: Texts of the form `section.key=value`,\
          \ applied to params.yaml.\n        out: The suites. Each other output is\
          \ the plan of the stage that it is named for.\n        checkpoint: The model,\
          \ as a folder that another step wrote.\n    \"\"\"\n    from sure_pipeline.kubeflow.pod\
          \ import steps\n\n    candidate = steps.locate_candidate(model, steps.optional_path(checkpoint))\n\
          \    options = {\"model\": candidate, \"base\": base, \"suites\": suites,\
          \ \"overrides\": overrides}\n    plan_files = {\"generate\": generate, \"\
          judge\": judge, \"gate\": gate}\n    steps.write_plans(\"select\", options,\
          \ out.path, plan_files)\n\n"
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
        description: The model, as a folder that another step wrote.
        isOptional: true
    parameters:
      base:
        description: The base model, if the checkpoint does not name it.
        parameterType: STRING
      model:
        description: A folder, a Hub id, or a registered version or alias. Empty if
          `checkpoint` is given.
        parameterType: STRING
      overrides:
        description: Texts of the form `section.key=value`, applied to params.yaml.
        parameterType: LIST
      suites:
        description: Texts of the form `benchmark=path`, added to the workspace's
          suites.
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
