# PIPELINE DEFINITION
# Name: resolve
# Description: Checks the prerequisites, and pins a plan for each later stage.
# Inputs:
#    cache_days: int
#    gpus: int
#    nodes: int
#    overrides: list
# Outputs:
#    annotate: str
#    curate: str
#    gate: str
#    generate: str
#    judge: str
#    out: system.Artifact
#    register: str
#    train: str
#    validate: str
components:
  comp-resolve:
    executorLabel: exec-resolve
    inputDefinitions:
      parameters:
        cache_days:
          description: How old a step's output may be for a later run to reuse it.
          parameterType: NUMBER_INTEGER
        gpus:
          description: Overrides train.gpus, if it is 0 or more.
          parameterType: NUMBER_INTEGER
        nodes:
          description: Overrides train.nodes, if it is 0 or more.
          parameterType: NUMBER_INTEGER
        overrides:
          description: Texts of the form `section.key=value`, applied to params.yaml.
          parameterType: LIST
    outputDefinitions:
      artifacts:
        out:
          artifactType:
            schemaTitle: system.Artifact
            schemaVersion: 0.0.1
      parameters:
        annotate:
          parameterType: STRING
        curate:
          parameterType: STRING
        gate:
          parameterType: STRING
        generate:
          parameterType: STRING
        judge:
          parameterType: STRING
        register:
          parameterType: STRING
        train:
          parameterType: STRING
        validate:
          parameterType: STRING
deploymentSpec:
  executors:
    exec-resolve:
      container:
        args:
        - --executor_input
        - '{{$}}'
        - --function_to_execute
        - resolve
        command:
        - sh
        - -ec
        - 'program_path=$(mktemp -d)


          printf "%s" "$0" > "$program_path/ephemeral_component.py"

          _KFP_RUNTIME=true python3 -m kfp.dsl.executor_main                         --component_module_path                         "$program_path/ephemeral_component.py"                         "$@"

          '
        - "\nimport kfp\nfrom kfp import dsl\nfrom kfp.dsl import *\nfrom typing import\
          \ *\n\ndef resolve(\n    overrides: list,\n    gpus: int,\n    nodes: int,\n\
          \    cache_days: int,\n    out: Output[Artifact],\n    curate: OutputPath(str),\
          \  # type: ignore[valid-type]\n    annotate: OutputPath(str),  # type: ignore[valid-type]\n\
          \    validate: OutputPath(str),  # type: ignore[valid-type]\n    train:\
          \ OutputPath(str),  # type: ignore[valid-type]\n    generate: OutputPath(str),\
          \  # type: ignore[valid-type]\n    judge: OutputPath(str),  # type: ignore[valid-type]\n\
          \    gate: OutputPath(str),  # type: ignore[valid-type]\n    register: OutputPath(str),\
          \  # type: ignore[valid-type]\n) -> None:\n    \"\"\"Checks the prerequisites,\
          \ and pins a plan for each later stage.\n\n    Args:\n        overrides:\
          \ Texts of the form `section.key=value`, applied to params.yaml.\n     \
          \   gpus: Overrides train.gpus, if it is 0 or more.\n        nodes: Overrides\
          \ train.nodes, if it is 0 or more.\n        cache_days: How old a step's\
          \ output may be for a later run to reuse it.\n        out: A folder with\
          \ every plan. Each other output is the plan of the stage that it is named\
          \ for.\n    \"\"\"\n    from sure_pipeline.kubeflow.pod import steps\n\n\
          \    options = {\n        \"overrides\": [*overrides, *steps.hardware_overrides(gpus,\
          \ nodes)],\n        \"cache_period\": steps.cache_period(cache_days),\n\
          \    }\n    plan_files = {\n        \"curate\": curate,\n        \"annotate\"\
          : annotate,\n        \"validate\": validate,\n        \"train\": train,\n\
          \        \"generate\": generate,\n        \"judge\": judge,\n        \"\
          gate\": gate,\n        \"register\": register,\n    }\n    steps.write_plans(\"\
          resolve\", options, out.path, plan_files)\n\n"
        image: sure-pipeline
pipelineInfo:
  name: resolve
root:
  dag:
    outputs:
      artifacts:
        out:
          artifactSelectors:
          - outputArtifactKey: out
            producerSubtask: resolve
      parameters:
        annotate:
          valueFromParameter:
            outputParameterKey: annotate
            producerSubtask: resolve
        curate:
          valueFromParameter:
            outputParameterKey: curate
            producerSubtask: resolve
        gate:
          valueFromParameter:
            outputParameterKey: gate
            producerSubtask: resolve
        generate:
          valueFromParameter:
            outputParameterKey: generate
            producerSubtask: resolve
        judge:
          valueFromParameter:
            outputParameterKey: judge
            producerSubtask: resolve
        register:
          valueFromParameter:
            outputParameterKey: register
            producerSubtask: resolve
        train:
          valueFromParameter:
            outputParameterKey: train
            producerSubtask: resolve
        validate:
          valueFromParameter:
            outputParameterKey: validate
            producerSubtask: resolve
    tasks:
      resolve:
        cachingOptions:
          enableCache: true
        componentRef:
          name: comp-resolve
        inputs:
          parameters:
            cache_days:
              componentInputParameter: cache_days
            gpus:
              componentInputParameter: gpus
            nodes:
              componentInputParameter: nodes
            overrides:
              componentInputParameter: overrides
        taskInfo:
          name: resolve
  inputDefinitions:
    parameters:
      cache_days:
        description: How old a step's output may be for a later run to reuse it.
        parameterType: NUMBER_INTEGER
      gpus:
        description: Overrides train.gpus, if it is 0 or more.
        parameterType: NUMBER_INTEGER
      nodes:
        description: Overrides train.nodes, if it is 0 or more.
        parameterType: NUMBER_INTEGER
      overrides:
        description: Texts of the form `section.key=value`, applied to params.yaml.
        parameterType: LIST
  outputDefinitions:
    artifacts:
      out:
        artifactType:
          schemaTitle: system.Artifact
          schemaVersion: 0.0.1
    parameters:
      annotate:
        parameterType: STRING
      curate:
        parameterType: STRING
      gate:
        parameterType: STRING
      generate:
        parameterType: STRING
      judge:
        parameterType: STRING
      register:
        parameterType: STRING
      train:
        parameterType: STRING
      validate:
        parameterType: STRING
schemaVersion: 2.1.0
sdkVersion: kfp-2.18.2
