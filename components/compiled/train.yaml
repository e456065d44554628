# PIPELINE DEFINITION
# Name: train
# Description: Fine-tunes the base model: here, or in a TrainJob if it takes several nodes.
# Inputs:
#    accelerator: str
#    annotate: system.Dataset
#    image: str
#    memory: str
#    node_selector: dict
#    plan: str
#    tolerations: list
#    validate: system.Artifact
# Outputs:
#    out: system.Model
components:
  comp-train:
    executorLabel: exec-train
    inputDefinitions:
      artifacts:
        annotate:
          artifactType:
            schemaTitle: system.Dataset
            schemaVersion: 0.0.1
        validate:
          artifactType:
            schemaTitle: system.Artifact
            schemaVersion: 0.0.1
      parameters:
        accelerator:
          parameterType: STRING
        image:
          parameterType: STRING
        memory:
          parameterType: STRING
        node_selector:
          parameterType: STRUCT
        plan:
          parameterType: STRING
        tolerations:
          parameterType: LIST
    outputDefinitions:
      artifacts:
        out:
          artifactType:
            schemaTitle: system.Model
            schemaVersion: 0.0.1
deploymentSpec:
  executors:
    exec-train:
      container:
        args:
        - --executor_input
        - '{{$}}'
        - --function_to_execute
        - train
        command:
        - sh
        - -ec
        - 'program_path=$(mktemp -d)


          printf "%s" "$0" > "$program_path/ephemeral_component.py"

          _KFP_RUNTIME=true python3 -m kfp.dsl.executor_main                         --component_module_path                         "$program_path/ephemeral_component.py"                         "$@"

          '
        - "\nimport kfp\nfrom kfp import dsl\nfrom kfp.dsl import *\nfrom typing import\
          \ *\n\ndef train(\n    plan: str,\n    annotate: Input[Dataset],\n    validate:\
          \ Input[Artifact],\n    out: Output[Model],\n    image: str,\n    accelerator:\
          \ str,\n    memory: str,\n    node_selector: dict,\n    tolerations: list,\n\
          ) -> None:\n    \"\"\"Fine-tunes the base model: here, or in a TrainJob\
          \ if it takes several nodes.\"\"\"\n    from sure_pipeline.kubeflow.pod\
          \ import steps\n\n    folders = {\"annotate\": annotate.path, \"validate\"\
          : validate.path, \"train\": out.path}\n    steps.train(plan, folders, image,\
          \ accelerator, memory, node_selector, tolerations)\n\n"
        image: sure-pipeline
pipelineInfo:
  name: train
root:
  dag:
    outputs:
      artifacts:
        out:
          artifactSelectors:
          - outputArtifactKey: out
            producerSubtask: train
    tasks:
      train:
        cachingOptions:
          enableCache: true
        componentRef:
          name: comp-train
        inputs:
          artifacts:
            annotate:
              componentInputArtifact: annotate
            validate:
              componentInputArtifact: validate
          parameters:
            accelerator:
              componentInputParameter: accelerator
            image:
              componentInputParameter: image
            memory:
              componentInputParameter: memory
            node_selector:
              componentInputParameter: node_selector
            plan:
              componentInputParameter: plan
            tolerations:
              componentInputParameter: tolerations
        taskInfo:
          name: train
  inputDefinitions:
    artifacts:
      annotate:
        artifactType:
          schemaTitle: system.Dataset
          schemaVersion: 0.0.1
      validate:
        artifactType:
          schemaTitle: system.Artifact
          schemaVersion: 0.0.1
    parameters:
      accelerator:
        parameterType: STRING
      image:
        parameterType: STRING
      memory:
        parameterType: STRING
      node_selector:
        parameterType: STRUCT
      plan:
        parameterType: STRING
      tolerations:
        parameterType: LIST
  outputDefinitions:
    artifacts:
      out:
        artifactType:
          schemaTitle: system.Model
          schemaVersion: 0.0.1
schemaVersion: 2.1.0
sdkVersion: kfp-2.18.2
