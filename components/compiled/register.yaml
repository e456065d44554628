# PIPELINE DEFINITION
# Name: register
# Description: Registers a model that passed, and fails on any other verdict.
# Inputs:
#    cpu_image: str
#    dataset: system.Dataset
#    decision: system.Artifact
#    image: str
#    model: system.Model
#    plans: system.Artifact
#    run_id: str
#    validation: system.Artifact
# Outputs:
#    registration: system.Artifact
components:
  comp-register:
    executorLabel: exec-register
    inputDefinitions:
      artifacts:
        dataset:
          artifactType:
            schemaTitle: system.Dataset
            schemaVersion: 0.0.1
          description: The rows that it was trained on.
        decision:
          artifactType:
            schemaTitle: system.Artifact
            schemaVersion: 0.0.1
          description: The gate's folder.
        model:
          artifactType:
            schemaTitle: system.Model
            schemaVersion: 0.0.1
          description: The trained model.
        plans:
          artifactType:
            schemaTitle: system.Artifact
            schemaVersion: 0.0.1
          description: The run's settings, from `resolve`.
        validation:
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
        run_id:
          description: Kubeflow's id for the run, which the version records.
          parameterType: STRING
    outputDefinitions:
      artifacts:
        registration:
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
          \ *\n\ndef register(\n    plans: Input[Artifact],\n    decision: Input[Artifact],\n\
          \    model: Input[Model],\n    dataset: Input[Dataset],\n    validation:\
          \ Input[Artifact],\n    registration: Output[Artifact],\n    image: str,\n\
          \    cpu_image: str,\n    run_id: str,\n) -> None:\n    \"\"\"Registers\
          \ a model that passed, and fails on any other verdict.\n\n    Args:\n  \
          \      plans: The run's settings, from `resolve`.\n        decision: The\
          \ gate's folder.\n        model: The trained model.\n        dataset: The\
          \ rows that it was trained on.\n        validation: Their validation.\n\
          \        registration: The new version's number, lineage and model card.\n\
          \        image: The image that trained the model, which the version records.\n\
          \        cpu_image: The image that this task runs in.\n        run_id: Kubeflow's\
          \ id for the run, which the version records.\n    \"\"\"\n    from sure_pipeline.kubeflow.pod\
          \ import identity, steps\n\n    identity.export_run_identity(run_id, image)\n\
          \    steps.run_step(\n        \"register\",\n        plans.path,\n     \
          \   registration.path,\n        gate=decision.path,\n        train=model.path,\n\
          \        annotate=dataset.path,\n        validate=validation.path,\n   \
          \ )\n\n"
        image: sure-pipeline
pipelineInfo:
  name: register
root:
  dag:
    outputs:
      artifacts:
        registration:
          artifactSelectors:
          - outputArtifactKey: registration
            producerSubtask: register
    tasks:
      register:
        cachingOptions:
          enableCache: true
        componentRef:
          name: comp-register
        inputs:
          artifacts:
            dataset:
              componentInputArtifact: dataset
            decision:
              componentInputArtifact: decision
            model:
              componentInputArtifact: model
            plans:
              componentInputArtifact: plans
            validation:
              componentInputArtifact: validation
          parameters:
            cpu_image:
              componentInputParameter: cpu_image
            image:
              componentInputParameter: image
            run_id:
              componentInputParameter: run_id
        taskInfo:
          name: register
  inputDefinitions:
    artifacts:
      dataset:
        artifactType:
          schemaTitle: system.Dataset
          schemaVersion: 0.0.1
        description: The rows that it was trained on.
      decision:
        artifactType:
          schemaTitle: system.Artifact
          schemaVersion: 0.0.1
        description: The gate's folder.
      model:
        artifactType:
          schemaTitle: system.Model
          schemaVersion: 0.0.1
        description: The trained model.
      plans:
        artifactType:
          schemaTitle: system.Artifact
          schemaVersion: 0.0.1
        description: The run's settings, from `resolve`.
      validation:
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
      run_id:
        description: Kubeflow's id for the run, which the version records.
        parameterType: STRING
  outputDefinitions:
    artifacts:
      registration:
        artifactType:
          schemaTitle: system.Artifact
          schemaVersion: 0.0.1
schemaVersion: 2.1.0
sdkVersion: kfp-2.18.2
