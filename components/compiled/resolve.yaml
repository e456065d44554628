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
          parameterType: NUMBER_INTEGER
        gpus:
          parameterType: NUMBER_INTEGER
        nodes:
          parameterType: NUMBER_INTEGER
        overrides:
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
          \ and pins a plan for each later stage.\"\"\"\n    from sure_pipeline.kubeflow.pod\
          \ import steps\n\n    early = {\"curate\": curate, \"annotate\": annotate,\
          \ \"validate\": validate, \"train\": train}\n    late = {\"generate\": generate,\
          \ \"judge\": judge, \"gate\": gate, \"register\": register}\n    overrides\
          \ = [*overrides, *steps.machine_overrides(gpus, nodes)]\n    options = {\"\
          overrides\": overrides, \"cache_period\": steps.cache_period(cache_days)}\n\
          \    steps.pin(\"resolve\", options, out.path, early | late)\n\n"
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
        parameterType: NUMBER_INTEGER
      gpus:
        parameterType: NUMBER_INTEGER
      nodes:
        parameterType: NUMBER_INTEGER
      overrides:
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
