# PIPELINE DEFINITION
# Name: sure-register-gated
# Description: Registers the checkpoint that a gate with `to_register` has passed, and returns its version's number.
# Inputs:
#    decision: system.Artifact
#    image: str
#    plans: system.Artifact
# Outputs:
#    Output: int
components:
  comp-register-checkpoint:
    executorLabel: exec-register-checkpoint
    inputDefinitions:
      artifacts:
        decision:
          artifactType:
            schemaTitle: system.Artifact
            schemaVersion: 0.0.1
          description: The gate's folder.
        plans:
          artifactType:
            schemaTitle: system.Artifact
            schemaVersion: 0.0.1
          description: The gate's settings, from `select`, which must have been run
            with `to_register`.
      parameters:
        image:
          description: The image that this task runs in, which the version records.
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
      parameters:
        version:
          description: The version's number.
          parameterType: NUMBER_INTEGER
deploymentSpec:
  executors:
    exec-register-checkpoint:
      container:
        args:
        - --executor_input
        - '{{$}}'
        - --function_to_execute
        - register_checkpoint
        command:
        - sh
        - -ec
        - 'program_path=$(mktemp -d)


          printf "%s" "$0" > "$program_path/ephemeral_component.py"

          _KFP_RUNTIME=true python3 -m kfp.dsl.executor_main                         --component_module_path                         "$program_path/ephemeral_component.py"                         "$@"

          '
        - "\nimport kfp\nfrom kfp import dsl\nfrom kfp.dsl import *\nfrom typing import\
          \ *\n\ndef register_checkpoint(\n    plans: Input[Artifact], decision: Input[Artifact],\
          \ registration: Output[Artifact], image: str, run_id: str\n) -> NamedTuple(\"\
          Outputs\", version=int):  # type: ignore[valid-type]\n    \"\"\"Registers\
          \ a checkpoint that was trained elsewhere and has passed, and fails on any\
          \ other verdict.\n\n    Args:\n        plans: The gate's settings, from\
          \ `select`, which must have been run with `to_register`.\n        decision:\
          \ The gate's folder.\n        registration: The version's number and digest.\n\
          \        image: The image that this task runs in, which the version records.\n\
          \        run_id: Kubeflow's id for the run, which the version records.\n\
          \n    Returns:\n        version: The version's number.\n    \"\"\"\n   \
          \ from sure_pipeline.kubeflow.pod import identity, steps\n\n    identity.export_run_identity(run_id,\
          \ image)\n    return (steps.register_gated(plans.path, decision.path, registration.path),)\n\
          \n"
        image: '{{$.inputs.parameters[''pipelinechannel--image'']}}'
        resources:
          cpuLimit: 2.0
          cpuRequest: 0.5
          memoryLimit: 17.179869184
          memoryRequest: 2.147483648
          resourceCpuLimit: '2'
          resourceCpuRequest: 500m
          resourceMemoryLimit: 16Gi
          resourceMemoryRequest: 2Gi
pipelineInfo:
  description: Registers the checkpoint that a gate with `to_register` has passed,
    and returns its version's number.
  name: sure-register-gated
root:
  dag:
    outputs:
      parameters:
        Output:
          valueFromParameter:
            outputParameterKey: version
            producerSubtask: register-checkpoint
    tasks:
      register-checkpoint:
        cachingOptions: {}
        componentRef:
          name: comp-register-checkpoint
        inputs:
          artifacts:
            decision:
              componentInputArtifact: decision
            plans:
              componentInputArtifact: plans
          parameters:
            base_image:
              runtimeValue:
                constant: '{{$.inputs.parameters[''pipelinechannel--image'']}}'
            image:
              componentInputParameter: image
            pipelinechannel--image:
              componentInputParameter: image
            run_id:
              runtimeValue:
                constant: '{{$.pipeline_job_uuid}}'
        retryPolicy:
          backoffDuration: 30s
          backoffFactor: 2.0
          backoffMaxDuration: 3024000s
          maxRetryCount: 3
        taskInfo:
          name: register-checkpoint
  inputDefinitions:
    artifacts:
      decision:
        artifactType:
          schemaTitle: system.Artifact
          schemaVersion: 0.0.1
        description: The gate's output of that name.
      plans:
        artifactType:
          schemaTitle: system.Artifact
          schemaVersion: 0.0.1
        description: The gate's output of that name.
    parameters:
      image:
        description: The image of the step. Pin it by digest.
        parameterType: STRING
  outputDefinitions:
    parameters:
      Output:
        parameterType: NUMBER_INTEGER
schemaVersion: 2.1.0
sdkVersion: kfp-2.18.2
---
platforms:
  kubernetes:
    deploymentSpec:
      executors:
        exec-register-checkpoint:
          activeDeadlineSeconds: '86400'
          configMapAsVolume:
          - configMapName: sure-config
            configMapNameParameter:
              runtimeValue:
                constant: sure-config
            mountPath: /etc/sure/sure-config
            optional: false
          - configMapName: sure-settings
            configMapNameParameter:
              runtimeValue:
                constant: sure-settings
            mountPath: /etc/sure/sure-settings
            optional: true
          emptyDirMounts:
          - mountPath: /minio
            sizeLimit: 200Gi
            volumeName: minio-scratch
          - mountPath: /s3
            sizeLimit: 200Gi
            volumeName: s3-scratch
          - mountPath: /gcs
            sizeLimit: 200Gi
            volumeName: gcs-scratch
          podMetadata:
            labels:
              sure-pipeline/name: sure
              sure-pipeline/stage: register
          pvcMount:
          - constant: sure-workspace
            mountPath: /workspace
            pvcNameParameter:
              runtimeValue:
                constant: sure-workspace
          secretAsVolume:
          - mountPath: /etc/sure/sure-secrets
            optional: true
            secretName: sure-secrets
            secretNameParameter:
              runtimeValue:
                constant: sure-secrets
          - mountPath: /etc/sure/sure-signing-key
            optional: true
            secretName: sure-signing-key
            secretNameParameter:
              runtimeValue:
                constant: sure-signing-key
          securityContext:
            runAsNonRoot: true
