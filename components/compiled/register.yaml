# PIPELINE DEFINITION
# Name: register
# Description: Registers a model that passed, and fails on any other verdict.
# Inputs:
#    annotate: system.Dataset
#    cpu_image: str
#    gate: system.Artifact
#    image: str
#    plan: str
#    run_id: str
#    train: system.Model
#    validate: system.Artifact
# Outputs:
#    out: system.Artifact
components:
  comp-register:
    executorLabel: exec-register
    inputDefinitions:
      artifacts:
        annotate:
          artifactType:
            schemaTitle: system.Dataset
            schemaVersion: 0.0.1
          description: The rows that it was trained on.
        gate:
          artifactType:
            schemaTitle: system.Artifact
            schemaVersion: 0.0.1
          description: The gate's folder.
        train:
          artifactType:
            schemaTitle: system.Model
            schemaVersion: 0.0.1
          description: The model.
        validate:
          artifactType:
            schemaTitle: system.Artifact
            schemaVersion: 0.0.1
          description: Their validation.
      parameters:
        cpu_image:
          description: The image that this task runs in.
          parameterType: STRING
        image:
          description: The image that trained the model, which the version records.
          parameterType: STRING
        plan:
          description: This stage's plan.
          parameterType: STRING
        run_id:
          description: Kubeflow's id for the run, which the version records.
          parameterType: STRING
    outputDefinitions:
      artifacts:
        out:
          artifactType:
            schemaTitle: system.Artifact
            schemaVersion: 0.0.1
deploymentSpec:
  executors:
    exec-register:
      container:
        args:
        - --executor_input
        - '{{$}}'
        - --function_to_execute
        - register
        command:
        - sh
        - -ec
        - 'program_path=$(mktemp -d)


          printf "%s" "$0" > "$program_path/ephemeral_component.py"

          _KFP_RUNTIME=true python3 -m kfp.dsl.executor_main                         --component_module_path                         "$program_path/ephemeral_component.py"                         "$@"

          '
        - "\nimport kfp\nfrom kfp import dsl\nfrom kfp.dsl import *\nfrom typing import\
          \ *\n\ndef register(\n    plan: str,\n    gate: Input[Artifact],\n    train:\
          \ Input[Model],\n    annotate: Input[Dataset],\n    validate: Input[Artifact],\n\
          \    out: Output[Artifact],\n    image: str,\n    cpu_image: str,\n    run_id:\
          \ str,\n) -> None:\n    \"\"\"Registers a model that passed, and fails on\
          \ any other verdict.\n\n    Args:\n        plan: This stage's plan.\n  \
          \      gate: The gate's folder.\n        train: The model.\n        annotate:\
          \ The rows that it was trained on.\n        validate: Their validation.\n\
          \        out: The record of the new version.\n        image: The image that\
          \ trained the model, which the version records.\n        cpu_image: The\
          \ image that this task runs in.\n        run_id: Kubeflow's id for the run,\
          \ which the version records.\n    \"\"\"\n    from sure_pipeline.kubeflow.pod\
          \ import steps\n\n    steps.export_run_identity(run_id, image)\n    steps.run_step(\n\
          \        \"register\", plan, out.path, gate=gate.path, train=train.path,\
          \ annotate=annotate.path, validate=validate.path\n    )\n\n"
        image: sure-pipeline
pipelineInfo:
  name: register
root:
  dag:
    outputs:
      artifacts:
        out:
          artifactSelectors:
          - outputArtifactKey: out
            producerSubtask: register
    tasks:
      register:
        cachingOptions:
          enableCache: true
        componentRef:
          name: comp-register
        inputs:
          artifacts:
            annotate:
              componentInputArtifact: annotate
            gate:
              componentInputArtifact: gate
            train:
              componentInputArtifact: train
            validate:
              componentInputArtifact: validate
          parameters:
            cpu_image:
              componentInputParameter: cpu_image
            image:
              componentInputParameter: image
            plan:
              componentInputParameter: plan
            run_id:
              componentInputParameter: run_id
        taskInfo:
          name: register
  inputDefinitions:
    artifacts:
      annotate:
        artifactType:
          schemaTitle: system.Dataset
          schemaVersion: 0.0.1
        description: The rows that it was trained on.
      gate:
        artifactType:
          schemaTitle: system.Artifact
          schemaVersion: 0.0.1
        description: The gate's folder.
      train:
        artifactType:
          schemaTitle: system.Model
          schemaVersion: 0.0.1
        description: The model.
      validate:
        artifactType:
          schemaTitle: system.Artifact
          schemaVersion: 0.0.1
        description: Their validation.
    parameters:
      cpu_image:
        description: The image that this task runs in.
        parameterType: STRING
      image:
        description: The image that trained the model, which the version records.
        parameterType: STRING
      plan:
        description: This stage's plan.
        parameterType: STRING
      run_id:
        description: Kubeflow's id for the run, which the version records.
        parameterType: STRING
  outputDefinitions:
    artifacts:
      out:
        artifactType:
          schemaTitle: system.Artifact
          schemaVersion: 0.0.1
schemaVersion: 2.1.0
sdkVersion: kfp-2.18.2
