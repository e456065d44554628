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
          description: The training rows.
        validate:
          artifactType:
            schemaTitle: system.Artifact
            schemaVersion: 0.0.1
          description: Their validation.
      parameters:
        accelerator:
          description: The name of the GPU resource, for a TrainJob.
          parameterType: STRING
        image:
          description: The image of a TrainJob's nodes.
          parameterType: STRING
        memory:
          description: The memory of each node of a TrainJob.
          parameterType: STRING
        node_selector:
          description: The GPU pool's node selector, for a TrainJob.
          parameterType: STRUCT
        plan:
          description: This stage's plan.
          parameterType: STRING
        tolerations:
          description: The GPU pool's tolerations, for a TrainJob.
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
          \ if it takes several nodes.\n\n    Args:\n        plan: This stage's plan.\n\
          \        annotate: The training rows.\n        validate: Their validation.\n\
          \        out: The trained model.\n        image: The image of a TrainJob's\
          \ nodes.\n        accelerator: The name of the GPU resource, for a TrainJob.\n\
          \        memory: The memory of each node of a TrainJob.\n        node_selector:\
          \ The GPU pool's node selector, for a TrainJob.\n        tolerations: The\
          \ GPU pool's tolerations, for a TrainJob.\n    \"\"\"\n    from sure_pipeline.kubeflow.pod\
          \ import placement, steps\n\n    pool = placement.Pool(memory, node_selector,\
          \ tolerations)\n    steps.train(\n        plan, out.path, annotate=annotate.path,\
          \ validate=validate.path, image=image, accelerator=accelerator, pool=pool\n\
          \    )\n\n"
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
        description: The training rows.
      validate:
        artifactType:
          schemaTitle: system.Artifact
          schemaVersion: 0.0.1
        description: Their validation.
    parameters:
      accelerator:
        description: The name of the GPU resource, for a TrainJob.
        parameterType: STRING
      image:
        description: The image of a TrainJob's nodes.
        parameterType: STRING
      memory:
        description: The memory of each node of a TrainJob.
        parameterType: STRING
      node_selector:
        description: The GPU pool's node selector, for a TrainJob.
        parameterType: STRUCT
      plan:
        description: This stage's plan.
        parameterType: STRING
      tolerations:
        description: The GPU pool's tolerations, for a TrainJob.
        parameterType: LIST
  outputDefinitions:
    artifacts:
      out:
        artifactType:
          schemaTitle: system.Model
          schemaVersion: 0.0.1
schemaVersion: 2.1.0
sdkVersion: kfp-2.18.2
