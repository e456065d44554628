# PIPELINE DEFINITION
# Name: sure-retrain
# Description: Curates data, trains, evaluates, and registers a model that passes.
# Inputs:
#    accelerator: str [Default: 'nvidia.com/gpu']
#    cache_days: int [Default: 28.0]
#    cpu_image: str [Default: '']
#    gpus: int [Default: -1.0]
#    image: str [Default: 'sure-pipeline']
#    memory: str [Default: '64Gi']
#    node_selector: dict [Default: {}]
#    nodes: int [Default: -1.0]
#    overrides: list [Default: []]
#    tolerations: list [Default: []]
components:
  comp-annotate:
    executorLabel: exec-annotate
    inputDefinitions:
      artifacts:
        curate:
          artifactType:
            schemaTitle: system.Dataset
            schemaVersion: 0.0.1
          description: The curated rows.
      parameters:
        gpus:
          description: How many GPUs the pod was given.
          parameterType: STRING
        plan:
          description: This stage's plan.
          parameterType: STRING
    outputDefinitions:
      artifacts:
        out:
          artifactType:
            schemaTitle: system.Dataset
            schemaVersion: 0.0.1
  comp-choose-image:
    executorLabel: exec-choose-image
    inputDefinitions:
      parameters:
        image:
          parameterType: STRING
    outputDefinitions:
      parameters:
        Output:
          parameterType: STRING
  comp-choose-image-2:
    executorLabel: exec-choose-image-2
    inputDefinitions:
      parameters:
        image:
          parameterType: STRING
    outputDefinitions:
      parameters:
        Output:
          parameterType: STRING
  comp-condition-2:
    dag:
      outputs:
        parameters:
          pipelinechannel--choose-image-Output:
            valueFromParameter:
              outputParameterKey: Output
              producerSubtask: choose-image
      tasks:
        choose-image:
          cachingOptions: {}
          componentRef:
            name: comp-choose-image
          inputs:
            parameters:
              base_image:
                runtimeValue:
                  constant: '{{$.inputs.parameters[''pipelinechannel--image'']}}'
              image:
                componentInputParameter: pipelinechannel--image
              pipelinechannel--image:
                componentInputParameter: pipelinechannel--image
          taskInfo:
            name: choose-image
    inputDefinitions:
      parameters:
        pipelinechannel--cpu_image:
          parameterType: STRING
        pipelinechannel--image:
          parameterType: STRING
    outputDefinitions:
      parameters:
        pipelinechannel--choose-image-Output:
          parameterType: STRING
  comp-condition-2-2:
    dag:
      tasks:
        require-pass:
          cachingOptions: {}
          componentRef:
            name: comp-require-pass
          dependentTasks:
          - verdict-block
          inputs:
            artifacts:
              gate:
                componentInputArtifact: pipelinechannel--gate-out
            parameters:
              base_image:
                runtimeValue:
                  constant: '{{$.inputs.parameters[''pipelinechannel--small-image-Output'']}}'
              image:
                componentInputParameter: pipelinechannel--small-image-Output
              pipelinechannel--small-image-Output:
                componentInputParameter: pipelinechannel--small-image-Output
          taskInfo:
            name: require-pass
        verdict-block:
          cachingOptions: {}
          componentRef:
            name: comp-verdict-block
          inputs:
            parameters:
              base_image:
                runtimeValue:
                  constant: '{{$.inputs.parameters[''pipelinechannel--small-image-Output'']}}'
              image:
                componentInputParameter: pipelinechannel--small-image-Output
              pipelinechannel--small-image-Output:
                componentInputParameter: pipelinechannel--small-image-Output
          taskInfo:
            name: verdict-block
    inputDefinitions:
      artifacts:
        pipelinechannel--gate-out:
          artifactType:
            schemaTitle: system.Artifact
            schemaVersion: 0.0.1
      parameters:
        pipelinechannel--gate-Output:
          parameterType: STRING
        pipelinechannel--small-image-Output:
          parameterType: STRING
  comp-condition-3:
    dag:
      outputs:
        parameters:
          pipelinechannel--choose-image-2-Output:
            valueFromParameter:
              outputParameterKey: Output
              producerSubtask: choose-image-2
      tasks:
        choose-image-2:
          cachingOptions: {}
          componentRef:
            name: comp-choose-image-2
          inputs:
            parameters:
              base_image:
                runtimeValue:
                  constant: '{{$.inputs.parameters[''pipelinechannel--cpu_image'']}}'
              image:
                componentInputParameter: pipelinechannel--cpu_image
              pipelinechannel--cpu_image:
                componentInputParameter: pipelinechannel--cpu_image
          taskInfo:
            name: choose-image-2
    inputDefinitions:
      parameters:
        pipelinechannel--cpu_image:
          parameterType: STRING
    outputDefinitions:
      parameters:
        pipelinechannel--choose-image-2-Output:
          parameterType: STRING
  comp-condition-3-2:
    dag:
      tasks:
        require-pass-2:
          cachingOptions: {}
          componentRef:
            name: comp-require-pass-2
          dependentTasks:
          - verdict-inconclusive
          inputs:
            artifacts:
              gate:
                componentInputArtifact: pipelinechannel--gate-out
            parameters:
              base_image:
                runtimeValue:
                  constant: '{{$.inputs.parameters[''pipelinechannel--small-image-Output'']}}'
              image:
                componentInputParameter: pipelinechannel--small-image-Output
              pipelinechannel--small-image-Output:
                componentInputParameter: pipelinechannel--small-image-Output
          taskInfo:
            name: require-pass-2
        verdict-inconclusive:
          cachingOptions: {}
          componentRef:
            name: comp-verdict-inconclusive
          inputs:
            parameters:
              base_image:
                runtimeValue:
                  constant: '{{$.inputs.parameters[''pipelinechannel--small-image-Output'']}}'
              image:
                componentInputParameter: pipelinechannel--small-image-Output
              pipelinechannel--small-image-Output:
                componentInputParameter: pipelinechannel--small-image-Output
          taskInfo:
            name: verdict-inconclusive
    inputDefinitions:
      artifacts:
        pipelinechannel--gate-out:
          artifactType:
            schemaTitle: system.Artifact
            schemaVersion: 0.0.1
      parameters:
        pipelinechannel--gate-Output:
          parameterType: STRING
        pipelinechannel--small-image-Output:
          parameterType: STRING
  comp-condition-4:
    dag:
      tasks:
        register:
          cachingOptions: {}
          componentRef:
            name: comp-register
          inputs:
            artifacts:
              annotate:
                componentInputArtifact: pipelinechannel--annotate-out
              gate:
                componentInputArtifact: pipelinechannel--gate-out
              train:
                componentInputArtifact: pipelinechannel--train-out
              validate:
                componentInputArtifact: pipelinechannel--validate-out
            parameters:
              base_image:
                runtimeValue:
                  constant: '{{$.inputs.parameters[''pipelinechannel--small-image-Output'']}}'
              cpu_image:
                componentInputParameter: pipelinechannel--small-image-Output
              image:
                componentInputParameter: pipelinechannel--image
              pipelinechannel--small-image-Output:
                componentInputParameter: pipelinechannel--small-image-Output
              plan:
                componentInputParameter: pipelinechannel--resolve-register
              run_id:
                runtimeValue:
                  constant: '{{$.pipeline_job_uuid}}'
          retryPolicy:
            backoffDuration: 30s
            backoffFactor: 2.0
            backoffMaxDuration: 3024000s
            maxRetryCount: 3
          taskInfo:
            name: register
    inputDefinitions:
      artifacts:
        pipelinechannel--annotate-out:
          artifactType:
            schemaTitle: system.Dataset
            schemaVersion: 0.0.1
        pipelinechannel--gate-out:
          artifactType:
            schemaTitle: system.Artifact
            schemaVersion: 0.0.1
        pipelinechannel--train-out:
          artifactType:
            schemaTitle: system.Model
            schemaVersion: 0.0.1
        pipelinechannel--validate-out:
          artifactType:
            schemaTitle: system.Artifact
            schemaVersion: 0.0.1
      parameters:
        pipelinechannel--gate-Output:
          parameterType: STRING
        pipelinechannel--image:
          parameterType: STRING
        pipelinechannel--resolve-register:
          parameterType: STRING
        pipelinechannel--small-image-Output:
          parameterType: STRING
  comp-condition-branches-1:
    dag:
      tasks:
        condition-2:
          componentRef:
            name: comp-condition-2-2
          inputs:
            artifacts:
              pipelinechannel--gate-out:
                componentInputArtifact: pipelinechannel--gate-out
            parameters:
              pipelinechannel--gate-Output:
                componentInputParameter: pipelinechannel--gate-Output
              pipelinechannel--small-image-Output:
                componentInputParameter: pipelinechannel--small-image-Output
          taskInfo:
            name: condition-2
          triggerPolicy:
            condition: inputs.parameter_values['pipelinechannel--gate-Output'] ==
              'block'
        condition-3:
          componentRef:
            name: comp-condition-3-2
          inputs:
            artifacts:
              pipelinechannel--gate-out:
                componentInputArtifact: pipelinechannel--gate-out
            parameters:
              pipelinechannel--gate-Output:
                componentInputParameter: pipelinechannel--gate-Output
              pipelinechannel--small-image-Output:
                componentInputParameter: pipelinechannel--small-image-Output
          taskInfo:
            name: condition-3
          triggerPolicy:
            condition: '!(inputs.parameter_values[''pipelinechannel--gate-Output'']
              == ''block'') && inputs.parameter_values[''pipelinechannel--gate-Output'']
              == ''inconclusive'''
        condition-4:
          componentRef:
            name: comp-condition-4
          inputs:
            artifacts:
              pipelinechannel--annotate-out:
                componentInputArtifact: pipelinechannel--annotate-out
              pipelinechannel--gate-out:
                componentInputArtifact: pipelinechannel--gate-out
              pipelinechannel--train-out:
                componentInputArtifact: pipelinechannel--train-out
              pipelinechannel--validate-out:
                componentInputArtifact: pipelinechannel--validate-out
            parameters:
              pipelinechannel--gate-Output:
                componentInputParameter: pipelinechannel--gate-Output
              pipelinechannel--image:
                componentInputParameter: pipelinechannel--image
              pipelinechannel--resolve-register:
                componentInputParameter: pipelinechannel--resolve-register
              pipelinechannel--small-image-Output:
                componentInputParameter: pipelinechannel--small-image-Output
          taskInfo:
            name: condition-4
          triggerPolicy:
            condition: '!(inputs.parameter_values[''pipelinechannel--gate-Output'']
              == ''block'') && !(inputs.parameter_values[''pipelinechannel--gate-Output'']
              == ''inconclusive'')'
    inputDefinitions:
      artifacts:
        pipelinechannel--annotate-out:
          artifactType:
            schemaTitle: system.Dataset
            schemaVersion: 0.0.1
        pipelinechannel--gate-out:
          artifactType:
            schemaTitle: system.Artifact
            schemaVersion: 0.0.1
        pipelinechannel--train-out:
          artifactType:
            schemaTitle: system.Model
            schemaVersion: 0.0.1
        pipelinechannel--validate-out:
          artifactType:
            schemaTitle: system.Artifact
            schemaVersion: 0.0.1
      parameters:
        pipelinechannel--gate-Output:
          parameterType: STRING
        pipelinechannel--image:
          parameterType: STRING
        pipelinechannel--resolve-register:
          parameterType: STRING
        pipelinechannel--small-image-Output:
          parameterType: STRING
  comp-condition-branches-1-2:
    dag:
      outputs:
        parameters:
          pipelinechannel--condition-branches-1-oneof-1:
            valueFromOneof:
              parameterSelectors:
              - outputParameterKey: pipelinechannel--choose-image-Output
                producerSubtask: condition-2
              - outputParameterKey: pipelinechannel--choose-image-2-Output
                producerSubtask: condition-3
      tasks:
        condition-2:
          componentRef:
            name: comp-condition-2
          inputs:
            parameters:
              pipelinechannel--cpu_image:
                componentInputParameter: pipelinechannel--cpu_image
              pipelinechannel--image:
                componentInputParameter: pipelinechannel--image
          taskInfo:
            name: condition-2
          triggerPolicy:
            condition: inputs.parameter_values['pipelinechannel--cpu_image'] == ''
        condition-3:
          componentRef:
            name: comp-condition-3
          inputs:
            parameters:
              pipelinechannel--cpu_image:
                componentInputParameter: pipelinechannel--cpu_image
          taskInfo:
            name: condition-3
          triggerPolicy:
            condition: '!(inputs.parameter_values[''pipelinechannel--cpu_image'']
              == '''')'
    inputDefinitions:
      parameters:
        pipelinechannel--cpu_image:
          parameterType: STRING
        pipelinechannel--image:
          parameterType: STRING
    outputDefinitions:
      parameters:
        pipelinechannel--condition-branches-1-oneof-1:
          parameterType: STRING
  comp-curate:
    executorLabel: exec-curate
    inputDefinitions:
      parameters:
        plan:
          description: This stage's plan.
          parameterType: STRING
    outputDefinitions:
      artifacts:
        out:
          artifactType:
            schemaTitle: system.Dataset
            schemaVersion: 0.0.1
        suites:
          artifactType:
            schemaTitle: system.Dataset
            schemaVersion: 0.0.1
  comp-gate:
    executorLabel: exec-gate
    inputDefinitions:
      artifacts:
        annotate:
          artifactType:
            schemaTitle: system.Dataset
            schemaVersion: 0.0.1
          description: The training rows, if this run trained the model.
          isOptional: true
        curate:
          artifactType:
            schemaTitle: system.Dataset
            schemaVersion: 0.0.1
          description: The suites.
        generate:
          artifactType:
            schemaTitle: system.Artifact
            schemaVersion: 0.0.1
          description: The models' responses.
        judge:
          artifactType:
            schemaTitle: system.Artifact
            schemaVersion: 0.0.1
          description: The judge's labels.
      parameters:
        plan:
          description: This stage's plan.
          parameterType: STRING
    outputDefinitions:
      artifacts:
        metrics:
          artifactType:
            schemaTitle: system.Metrics
            schemaVersion: 0.0.1
        out:
          artifactType:
            schemaTitle: system.Artifact
            schemaVersion: 0.0.1
        report:
          artifactType:
            schemaTitle: system.HTML
            schemaVersion: 0.0.1
        summary:
          artifactType:
            schemaTitle: system.Markdown
            schemaVersion: 0.0.1
      parameters:
        Output:
          parameterType: STRING
  comp-generate:
    executorLabel: exec-generate
    inputDefinitions:
      artifacts:
        curate:
          artifactType:
            schemaTitle: system.Dataset
            schemaVersion: 0.0.1
          description: The suites.
        train:
          artifactType:
            schemaTitle: system.Model
            schemaVersion: 0.0.1
          description: The candidate, if this run trained it. Otherwise the plan names
            it.
          isOptional: true
      parameters:
        gpus:
          description: How many GPUs the pod was given.
          parameterType: STRING
        plan:
          description: This stage's plan.
          parameterType: STRING
    outputDefinitions:
      artifacts:
        out:
          artifactType:
            schemaTitle: system.Artifact
            schemaVersion: 0.0.1
  comp-judge:
    executorLabel: exec-judge
    inputDefinitions:
      artifacts:
        curate:
          artifactType:
            schemaTitle: system.Dataset
            schemaVersion: 0.0.1
          description: The suites.
        generate:
          artifactType:
            schemaTitle: system.Artifact
            schemaVersion: 0.0.1
          description: The responses.
      parameters:
        gpus:
          description: How many GPUs the pod was given.
          parameterType: STRING
        plan:
          description: This stage's plan.
          parameterType: STRING
    outputDefinitions:
      artifacts:
        out:
          artifactType:
            schemaTitle: system.Artifact
            schemaVersion: 0.0.1
  comp-place:
    executorLabel: exec-place
    inputDefinitions:
      parameters:
        cpu_image:
          description: The image for a step that does not.
          parameterType: STRING
        gpus:
          description: The pipeline's parameter. It overrides the plan if it is 0
            or more.
          parameterType: NUMBER_INTEGER
        image:
          description: The image for a step that runs a model.
          parameterType: STRING
        memory:
          description: The memory for a step that runs a model.
          parameterType: STRING
        node_selector:
          description: The GPU pool's node selector.
          parameterType: STRUCT
        plan:
          description: That stage's plan.
          parameterType: STRING
        stage:
          description: The step's stage.
          parameterType: STRING
        tolerations:
          description: The GPU pool's tolerations.
          parameterType: LIST
    outputDefinitions:
      parameters:
        cpu:
          parameterType: STRING
        gpus:
          parameterType: STRING
        image:
          parameterType: STRING
        memory:
          parameterType: STRING
        node_selector:
          parameterType: STRUCT
        tolerations:
          parameterType: LIST
  comp-place-2:
    executorLabel: exec-place-2
    inputDefinitions:
      parameters:
        cpu_image:
          description: The image for a step that does not.
          parameterType: STRING
        gpus:
          description: The pipeline's parameter. It overrides the plan if it is 0
            or more.
          parameterType: NUMBER_INTEGER
        image:
          description: The image for a step that runs a model.
          parameterType: STRING
        memory:
          description: The memory for a step that runs a model.
          parameterType: STRING
        node_selector:
          description: The GPU pool's node selector.
          parameterType: STRUCT
        plan:
          description: That stage's plan.
          parameterType: STRING
        stage:
          description: The step's stage.
          parameterType: STRING
        tolerations:
          description: The GPU pool's tolerations.
          parameterType: LIST
    outputDefinitions:
      parameters:
        cpu:
          parameterType: STRING
        gpus:
          parameterType: STRING
        image:
          parameterType: STRING
        memory:
          parameterType: STRING
        node_selector:
          parameterType: STRUCT
        tolerations:
          parameterType: LIST
  comp-place-3:
    executorLabel: exec-place-3
    inputDefinitions:
      parameters:
        cpu_image:
          description: The image for a step that does not.
          parameterType: STRING
        gpus:
          description: The pipeline's parameter. It overrides the plan if it is 0
            or more.
          parameterType: NUMBER_INTEGER
        image:
          description: The image for a step that runs a model.
          parameterType: STRING
        memory:
          description: The memory for a step that runs a model.
          parameterType: STRING
        node_selector:
          description: The GPU pool's node selector.
          parameterType: STRUCT
        plan:
          description: That stage's plan.
          parameterType: STRING
        stage:
          description: The step's stage.
          parameterType: STRING
        tolerations:
          description: The GPU pool's tolerations.
          parameterType: LIST
    outputDefinitions:
      parameters:
        cpu:
          parameterType: STRING
        gpus:
          parameterType: STRING
        image:
          parameterType: STRING
        memory:
          parameterType: STRING
        node_selector:
          parameterType: STRUCT
        tolerations:
          parameterType: LIST
  comp-place-4:
    executorLabel: exec-place-4
    inputDefinitions:
      parameters:
        cpu_image:
          description: The image for a step that does not.
          parameterType: STRING
        gpus:
          description: The pipeline's parameter. It overrides the plan if it is 0
            or more.
          parameterType: NUMBER_INTEGER
        image:
          description: The image for a step that runs a model.
          parameterType: STRING
        memory:
          description: The memory for a step that runs a model.
          parameterType: STRING
        node_selector:
          description: The GPU pool's node selector.
          parameterType: STRUCT
        plan:
          description: That stage's plan.
          parameterType: STRING
        stage:
          description: The step's stage.
          parameterType: STRING
        tolerations:
          description: The GPU pool's tolerations.
          parameterType: LIST
    outputDefinitions:
      parameters:
        cpu:
          parameterType: STRING
        gpus:
          parameterType: STRING
        image:
          parameterType: STRING
        memory:
          parameterType: STRING
        node_selector:
          parameterType: STRUCT
        tolerations:
          parameterType: LIST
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
  comp-require-pass:
    executorLabel: exec-require-pass
    inputDefinitions:
      artifacts:
        gate:
          artifactType:
            schemaTitle: system.Artifact
            schemaVersion: 0.0.1
          description: The gate's folder.
      parameters:
        enabled:
          defaultValue: true
          description: With false, the task succeeds on any verdict.
          isOptional: true
          parameterType: BOOLEAN
        image:
          description: The image that this task runs in.
          parameterType: STRING
  comp-require-pass-2:
    executorLabel: exec-require-pass-2
    inputDefinitions:
      artifacts:
        gate:
          artifactType:
            schemaTitle: system.Artifact
            schemaVersion: 0.0.1
          description: The gate's folder.
      parameters:
        enabled:
          defaultValue: true
          description: With false, the task succeeds on any verdict.
          isOptional: true
          parameterType: BOOLEAN
        image:
          description: The image that this task runs in.
          parameterType: STRING
  comp-require-valid:
    executorLabel: exec-require-valid
    inputDefinitions:
      artifacts:
        validate:
          artifactType:
            schemaTitle: system.Artifact
            schemaVersion: 0.0.1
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
  comp-small-image:
    dag:
      outputs:
        parameters:
          Output:
            valueFromParameter:
              outputParameterKey: pipelinechannel--condition-branches-1-oneof-1
              producerSubtask: condition-branches-1
      tasks:
        condition-branches-1:
          componentRef:
            name: comp-condition-branches-1-2
          inputs:
            parameters:
              pipelinechannel--cpu_image:
                componentInputParameter: cpu_image
              pipelinechannel--image:
                componentInputParameter: image
          taskInfo:
            name: condition-branches-1
    inputDefinitions:
      parameters:
        cpu_image:
          parameterType: STRING
        image:
          parameterType: STRING
    outputDefinitions:
      parameters:
        Output:
          parameterType: STRING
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
  comp-verdict-block:
    executorLabel: exec-verdict-block
    inputDefinitions:
      parameters:
        image:
          parameterType: STRING
  comp-verdict-inconclusive:
    executorLabel: exec-verdict-inconclusive
    inputDefinitions:
      parameters:
        image:
          parameterType: STRING
deploymentSpec:
  executors:
    exec-annotate:
      container:
        args:
        - --executor_input
        - '{{$}}'
        - --function_to_execute
        - annotate
        command:
        - sh
        - -ec
        - 'program_path=$(mktemp -d)


          printf "%s" "$0" > "$program_path/ephemeral_component.py"

          _KFP_RUNTIME=true python3 -m kfp.dsl.executor_main                         --component_module_path                         "$program_path/ephemeral_component.py"                         "$@"

          '
        - "\nimport kfp\nfrom kfp import dsl\nfrom kfp.dsl import *\nfrom typing import\
          \ *\n\ndef annotate(plan: str, gpus: str, curate: Input[Dataset], out: Output[Dataset])\
          \ -> None:\n    \"\"\"Has a teacher write the traces that rows lack.\n\n\
          \    Args:\n        plan: This stage's plan.\n        gpus: How many GPUs\
          \ the pod was given.\n        curate: The curated rows.\n        out: The\
          \ rows with their traces.\n    \"\"\"\n    from sure_pipeline.kubeflow.pod\
          \ import steps\n\n    steps.expect_gpus(gpus)\n    steps.run_step(\"annotate\"\
          , plan, out.path, curate=curate.path)\n\n"
        image: '{{$.inputs.parameters[''pipelinechannel--place-image'']}}'
        resources:
          accelerator:
            resourceCount: '{{$.inputs.parameters[''pipelinechannel--place-gpus'']}}'
            resourceType: '{{$.inputs.parameters[''pipelinechannel--accelerator'']}}'
          resourceCpuLimit: '{{$.inputs.parameters[''pipelinechannel--place-cpu'']}}'
          resourceCpuRequest: '{{$.inputs.parameters[''pipelinechannel--place-cpu'']}}'
          resourceMemoryLimit: '{{$.inputs.parameters[''pipelinechannel--place-memory'']}}'
          resourceMemoryRequest: '{{$.inputs.parameters[''pipelinechannel--place-memory'']}}'
    exec-choose-image:
      container:
        args:
        - --executor_input
        - '{{$}}'
        - --function_to_execute
        - choose_image
        command:
        - sh
        - -ec
        - 'program_path=$(mktemp -d)


          printf "%s" "$0" > "$program_path/ephemeral_component.py"

          _KFP_RUNTIME=true python3 -m kfp.dsl.executor_main                         --component_module_path                         "$program_path/ephemeral_component.py"                         "$@"

          '
        - "\nimport kfp\nfrom kfp import dsl\nfrom kfp.dsl import *\nfrom typing import\
          \ *\n\ndef choose_image(image: str) -> str:\n    \"\"\"Returns its input.\
          \ Only a task's output can stand for one parameter or another.\"\"\"\n \
          \   return image\n\n"
        image: '{{$.inputs.parameters[''pipelinechannel--image'']}}'
        resources:
          cpuLimit: 0.5
          cpuRequest: 0.5
          memoryLimit: 4.294967296
          memoryRequest: 4.294967296
          resourceCpuLimit: 500m
          resourceCpuRequest: 500m
          resourceMemoryLimit: 4Gi
          resourceMemoryRequest: 4Gi
    exec-choose-image-2:
      container:
        args:
        - --executor_input
        - '{{$}}'
        - --function_to_execute
        - choose_image
        command:
        - sh
        - -ec
        - 'program_path=$(mktemp -d)


          printf "%s" "$0" > "$program_path/ephemeral_component.py"

          _KFP_RUNTIME=true python3 -m kfp.dsl.executor_main                         --component_module_path                         "$program_path/ephemeral_component.py"                         "$@"

          '
        - "\nimport kfp\nfrom kfp import dsl\nfrom kfp.dsl import *\nfrom typing import\
          \ *\n\ndef choose_image(image: str) -> str:\n    \"\"\"Returns its input.\
          \ Only a task's output can stand for one parameter or another.\"\"\"\n \
          \   return image\n\n"
        image: '{{$.inputs.parameters[''pipelinechannel--cpu_image'']}}'
        resources:
          cpuLimit: 0.5
          cpuRequest: 0.5
          memoryLimit: 4.294967296
          memoryRequest: 4.294967296
          resourceCpuLimit: 500m
          resourceCpuRequest: 500m
          resourceMemoryLimit: 4Gi
          resourceMemoryRequest: 4Gi
    exec-curate:
      container:
        args:
        - --executor_input
        - '{{$}}'
        - --function_to_execute
        - curate
        command:
        - sh
        - -ec
        - 'program_path=$(mktemp -d)


          printf "%s" "$0" > "$program_path/ephemeral_component.py"

          _KFP_RUNTIME=true python3 -m kfp.dsl.executor_main                         --component_module_path                         "$program_path/ephemeral_component.py"                         "$@"

          '
        - "\nimport kfp\nfrom kfp import dsl\nfrom kfp.dsl import *\nfrom typing import\
          \ *\n\ndef curate(plan: str, out: Output[Dataset], suites: Output[Dataset])\
          \ -> None:\n    \"\"\"Reads the sources, removes duplicates and leaks, and\
          \ splits.\n\n    Args:\n        plan: This stage's plan.\n        out: The\
          \ curated rows and the suites.\n        suites: The suites alone, for the\
          \ steps that need no training rows.\n    \"\"\"\n    from sure_pipeline.kubeflow.pod\
          \ import steps\n\n    steps.run_step(\"curate\", plan, out.path)\n    steps.copy_suites(out.path,\
          \ suites.path)\n\n"
        image: '{{$.inputs.parameters[''pipelinechannel--small-image-Output'']}}'
        resources:
          cpuLimit: 2.0
          cpuRequest: 2.0
          memoryLimit: 17.179869184
          memoryRequest: 17.179869184
          resourceCpuLimit: '2'
          resourceCpuRequest: '2'
          resourceMemoryLimit: 16Gi
          resourceMemoryRequest: 16Gi
    exec-gate:
      container:
        args:
        - --executor_input
        - '{{$}}'
        - --function_to_execute
        - gate
        command:
        - sh
        - -ec
        - 'program_path=$(mktemp -d)


          printf "%s" "$0" > "$program_path/ephemeral_component.py"

          _KFP_RUNTIME=true python3 -m kfp.dsl.executor_main                         --component_module_path                         "$program_path/ephemeral_component.py"                         "$@"

          '
        - "\nimport kfp\nfrom kfp import dsl\nfrom kfp.dsl import *\nfrom typing import\
          \ *\n\ndef gate(\n    plan: str,\n    judge: Input[Artifact],\n    generate:\
          \ Input[Artifact],\n    curate: Input[Dataset],\n    out: Output[Artifact],\n\
          \    summary: Output[Markdown],\n    report: Output[HTML],\n    metrics:\
          \ Output[Metrics],\n    annotate: Input[Dataset] = None,\n) -> str:\n  \
          \  \"\"\"Decides, and writes the report. It succeeds on any verdict, and\
          \ returns it.\n\n    Args:\n        plan: This stage's plan.\n        judge:\
          \ The judge's labels.\n        generate: The models' responses.\n      \
          \  curate: The suites.\n        out: The gate's folder, with the decision.\n\
          \        summary: The summary, for the Kubeflow UI.\n        report: The\
          \ report, for the Kubeflow UI.\n        metrics: The rates, for the Kubeflow\
          \ UI.\n        annotate: The training rows, if this run trained the model.\n\
          \    \"\"\"\n    from sure_pipeline.kubeflow.pod import steps\n\n    steps.run_step(\n\
          \        \"gate\",\n        plan,\n        out.path,\n        annotate=steps.optional_path(annotate),\n\
          \        judge=judge.path,\n        generate=generate.path,\n        curate=curate.path,\n\
          \    )\n    return steps.show_gate(out.path, summary.path, report.path,\
          \ metrics)\n\n"
        image: '{{$.inputs.parameters[''pipelinechannel--small-image-Output'']}}'
        resources:
          cpuLimit: 2.0
          cpuRequest: 2.0
          memoryLimit: 17.179869184
          memoryRequest: 17.179869184
          resourceCpuLimit: '2'
          resourceCpuRequest: '2'
          resourceMemoryLimit: 16Gi
          resourceMemoryRequest: 16Gi
    exec-generate:
      container:
        args:
        - --executor_input
        - '{{$}}'
        - --function_to_execute
        - generate
        command:
        - sh
        - -ec
        - 'program_path=$(mktemp -d)


          printf "%s" "$0" > "$program_path/ephemeral_component.py"

          _KFP_RUNTIME=true python3 -m kfp.dsl.executor_main                         --component_module_path                         "$program_path/ephemeral_component.py"                         "$@"

          '
        - "\nimport kfp\nfrom kfp import dsl\nfrom kfp.dsl import *\nfrom typing import\
          \ *\n\ndef generate(plan: str, gpus: str, curate: Input[Dataset], out: Output[Artifact],\
          \ train: Input[Model] = None) -> None:\n    \"\"\"Has the candidate, and\
          \ each model that it is compared with, answer every suite.\n\n    Args:\n\
          \        plan: This stage's plan.\n        gpus: How many GPUs the pod was\
          \ given.\n        curate: The suites.\n        out: The responses.\n   \
          \     train: The candidate, if this run trained it. Otherwise the plan names\
          \ it.\n    \"\"\"\n    from sure_pipeline.kubeflow.pod import steps\n\n\
          \    steps.expect_gpus(gpus)\n    steps.run_step(\"generate\", plan, out.path,\
          \ train=steps.optional_path(train), curate=curate.path)\n\n"
        image: '{{$.inputs.parameters[''pipelinechannel--place-3-image'']}}'
        resources:
          accelerator:
            resourceCount: '{{$.inputs.parameters[''pipelinechannel--place-3-gpus'']}}'
            resourceType: '{{$.inputs.parameters[''pipelinechannel--accelerator'']}}'
          resourceCpuLimit: '{{$.inputs.parameters[''pipelinechannel--place-3-cpu'']}}'
          resourceCpuRequest: '{{$.inputs.parameters[''pipelinechannel--place-3-cpu'']}}'
          resourceMemoryLimit: '{{$.inputs.parameters[''pipelinechannel--place-3-memory'']}}'
          resourceMemoryRequest: '{{$.inputs.parameters[''pipelinechannel--place-3-memory'']}}'
    exec-judge:
      container:
        args:
        - --executor_input
        - '{{$}}'
        - --function_to_execute
        - judge
        command:
        - sh
        - -ec
        - 'program_path=$(mktemp -d)


          printf "%s" "$0" > "$program_path/ephemeral_component.py"

          _KFP_RUNTIME=true python3 -m kfp.dsl.executor_main                         --component_module_path                         "$program_path/ephemeral_component.py"                         "$@"

          '
        - "\nimport kfp\nfrom kfp import dsl\nfrom kfp.dsl import *\nfrom typing import\
          \ *\n\ndef judge(plan: str, gpus: str, generate: Input[Artifact], curate:\
          \ Input[Dataset], out: Output[Artifact]) -> None:\n    \"\"\"Judges each\
          \ response.\n\n    Args:\n        plan: This stage's plan.\n        gpus:\
          \ How many GPUs the pod was given.\n        generate: The responses.\n \
          \       curate: The suites.\n        out: The labels.\n    \"\"\"\n    from\
          \ sure_pipeline.kubeflow.pod import steps\n\n    steps.expect_gpus(gpus)\n\
          \    steps.run_step(\"judge\", plan, out.path, generate=generate.path, curate=curate.path)\n\
          \n"
        image: '{{$.inputs.parameters[''pipelinechannel--place-4-image'']}}'
        resources:
          accelerator:
            resourceCount: '{{$.inputs.parameters[''pipelinechannel--place-4-gpus'']}}'
            resourceType: '{{$.inputs.parameters[''pipelinechannel--accelerator'']}}'
          resourceCpuLimit: '{{$.inputs.parameters[''pipelinechannel--place-4-cpu'']}}'
          resourceCpuRequest: '{{$.inputs.parameters[''pipelinechannel--place-4-cpu'']}}'
          resourceMemoryLimit: '{{$.inputs.parameters[''pipelinechannel--place-4-memory'']}}'
          resourceMemoryRequest: '{{$.inputs.parameters[''pipelinechannel--place-4-memory'']}}'
    exec-place:
      container:
        args:
        - --executor_input
        - '{{$}}'
        - --function_to_execute
        - place
        command:
        - sh
        - -ec
        - 'program_path=$(mktemp -d)


          printf "%s" "$0" > "$program_path/ephemeral_component.py"

          _KFP_RUNTIME=true python3 -m kfp.dsl.executor_main                         --component_module_path                         "$program_path/ephemeral_component.py"                         "$@"

          '
        - "\nimport kfp\nfrom kfp import dsl\nfrom kfp.dsl import *\nfrom typing import\
          \ *\n\ndef place(\n    stage: str, plan: str, gpus: int, image: str, cpu_image:\
          \ str, memory: str, node_selector: dict, tolerations: list\n) -> NamedTuple(\
          \  # type: ignore[valid-type]\n    \"Placement\", gpus=str, memory=str,\
          \ node_selector=dict, tolerations=list, cpu=str, image=str\n):\n    \"\"\
          \"Says where a step should run, since only its plan shows whether it needs\
          \ a GPU.\n\n    Args:\n        stage: The step's stage.\n        plan: That\
          \ stage's plan.\n        gpus: The pipeline's parameter. It overrides the\
          \ plan if it is 0 or more.\n        image: The image for a step that runs\
          \ a model.\n        cpu_image: The image for a step that does not.\n   \
          \     memory: The memory for a step that runs a model.\n        node_selector:\
          \ The GPU pool's node selector.\n        tolerations: The GPU pool's tolerations.\n\
          \    \"\"\"\n    from sure_pipeline.kubeflow.pod import placement, steps\n\
          \n    pool = placement.Pool(memory, node_selector, tolerations)\n    return\
          \ steps.place_step(stage, plan, gpus=gpus, image=image, cpu_image=cpu_image,\
          \ pool=pool)\n\n"
        image: '{{$.inputs.parameters[''pipelinechannel--small-image-Output'']}}'
        resources:
          cpuLimit: 0.5
          cpuRequest: 0.5
          memoryLimit: 4.294967296
          memoryRequest: 4.294967296
          resourceCpuLimit: 500m
          resourceCpuRequest: 500m
          resourceMemoryLimit: 4Gi
          resourceMemoryRequest: 4Gi
    exec-place-2:
      container:
        args:
        - --executor_input
        - '{{$}}'
        - --function_to_execute
        - place
        command:
        - sh
        - -ec
        - 'program_path=$(mktemp -d)


          printf "%s" "$0" > "$program_path/ephemeral_component.py"

          _KFP_RUNTIME=true python3 -m kfp.dsl.executor_main                         --component_module_path                         "$program_path/ephemeral_component.py"                         "$@"

          '
        - "\nimport kfp\nfrom kfp import dsl\nfrom kfp.dsl import *\nfrom typing import\
          \ *\n\ndef place(\n    stage: str, plan: str, gpus: int, image: str, cpu_image:\
          \ str, memory: str, node_selector: dict, tolerations: list\n) -> NamedTuple(\
          \  # type: ignore[valid-type]\n    \"Placement\", gpus=str, memory=str,\
          \ node_selector=dict, tolerations=list, cpu=str, image=str\n):\n    \"\"\
          \"Says where a step should run, since only its plan shows whether it needs\
          \ a GPU.\n\n    Args:\n        stage: The step's stage.\n        plan: That\
          \ stage's plan.\n        gpus: The pipeline's parameter. It overrides the\
          \ plan if it is 0 or more.\n        image: The image for a step that runs\
          \ a model.\n        cpu_image: The image for a step that does not.\n   \
          \     memory: The memory for a step that runs a model.\n        node_selector:\
          \ The GPU pool's node selector.\n        tolerations: The GPU pool's tolerations.\n\
          \    \"\"\"\n    from sure_pipeline.kubeflow.pod import placement, steps\n\
          \n    pool = placement.Pool(memory, node_selector, tolerations)\n    return\
          \ steps.place_step(stage, plan, gpus=gpus, image=image, cpu_image=cpu_image,\
          \ pool=pool)\n\n"
        image: '{{$.inputs.parameters[''pipelinechannel--small-image-Output'']}}'
        resources:
          cpuLimit: 0.5
          cpuRequest: 0.5
          memoryLimit: 4.294967296
          memoryRequest: 4.294967296
          resourceCpuLimit: 500m
          resourceCpuRequest: 500m
          resourceMemoryLimit: 4Gi
          resourceMemoryRequest: 4Gi
    exec-place-3:
      container:
        args:
        - --executor_input
        - '{{$}}'
        - --function_to_execute
        - place
        command:
        - sh
        - -ec
        - 'program_path=$(mktemp -d)


          printf "%s" "$0" > "$program_path/ephemeral_component.py"

          _KFP_RUNTIME=true python3 -m kfp.dsl.executor_main                         --component_module_path                         "$program_path/ephemeral_component.py"                         "$@"

          '
        - "\nimport kfp\nfrom kfp import dsl\nfrom kfp.dsl import *\nfrom typing import\
          \ *\n\ndef place(\n    stage: str, plan: str, gpus: int, image: str, cpu_image:\
          \ str, memory: str, node_selector: dict, tolerations: list\n) -> NamedTuple(\
          \  # type: ignore[valid-type]\n    \"Placement\", gpus=str, memory=str,\
          \ node_selector=dict, tolerations=list, cpu=str, image=str\n):\n    \"\"\
          \"Says where a step should run, since only its plan shows whether it needs\
          \ a GPU.\n\n    Args:\n        stage: The step's stage.\n        plan: That\
          \ stage's plan.\n        gpus: The pipeline's parameter. It overrides the\
          \ plan if it is 0 or more.\n        image: The image for a step that runs\
          \ a model.\n        cpu_image: The image for a step that does not.\n   \
          \     memory: The memory for a step that runs a model.\n        node_selector:\
          \ The GPU pool's node selector.\n        tolerations: The GPU pool's tolerations.\n\
          \    \"\"\"\n    from sure_pipeline.kubeflow.pod import placement, steps\n\
          \n    pool = placement.Pool(memory, node_selector, tolerations)\n    return\
          \ steps.place_step(stage, plan, gpus=gpus, image=image, cpu_image=cpu_image,\
          \ pool=pool)\n\n"
        image: '{{$.inputs.parameters[''pipelinechannel--small-image-Output'']}}'
        resources:
          cpuLimit: 0.5
          cpuRequest: 0.5
          memoryLimit: 4.294967296
          memoryRequest: 4.294967296
          resourceCpuLimit: 500m
          resourceCpuRequest: 500m
          resourceMemoryLimit: 4Gi
          resourceMemoryRequest: 4Gi
    exec-place-4:
      container:
        args:
        - --executor_input
        - '{{$}}'
        - --function_to_execute
        - place
        command:
        - sh
        - -ec
        - 'program_path=$(mktemp -d)


          printf "%s" "$0" > "$program_path/ephemeral_component.py"

          _KFP_RUNTIME=true python3 -m kfp.dsl.executor_main                         --component_module_path                         "$program_path/ephemeral_component.py"                         "$@"

          '
        - "\nimport kfp\nfrom kfp import dsl\nfrom kfp.dsl import *\nfrom typing import\
          \ *\n\ndef place(\n    stage: str, plan: str, gpus: int, image: str, cpu_image:\
          \ str, memory: str, node_selector: dict, tolerations: list\n) -> NamedTuple(\
          \  # type: ignore[valid-type]\n    \"Placement\", gpus=str, memory=str,\
          \ node_selector=dict, tolerations=list, cpu=str, image=str\n):\n    \"\"\
          \"Says where a step should run, since only its plan shows whether it needs\
          \ a GPU.\n\n    Args:\n        stage: The step's stage.\n        plan: That\
          \ stage's plan.\n        gpus: The pipeline's parameter. It overrides the\
          \ plan if it is 0 or more.\n        image: The image for a step that runs\
          \ a model.\n        cpu_image: The image for a step that does not.\n   \
          \     memory: The memory for a step that runs a model.\n        node_selector:\
          \ The GPU pool's node selector.\n        tolerations: The GPU pool's tolerations.\n\
          \    \"\"\"\n    from sure_pipeline.kubeflow.pod import placement, steps\n\
          \n    pool = placement.Pool(memory, node_selector, tolerations)\n    return\
          \ steps.place_step(stage, plan, gpus=gpus, image=image, cpu_image=cpu_image,\
          \ pool=pool)\n\n"
        image: '{{$.inputs.parameters[''pipelinechannel--small-image-Output'']}}'
        resources:
          cpuLimit: 0.5
          cpuRequest: 0.5
          memoryLimit: 4.294967296
          memoryRequest: 4.294967296
          resourceCpuLimit: 500m
          resourceCpuRequest: 500m
          resourceMemoryLimit: 4Gi
          resourceMemoryRequest: 4Gi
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
        image: '{{$.inputs.parameters[''pipelinechannel--small-image-Output'']}}'
        resources:
          cpuLimit: 2.0
          cpuRequest: 2.0
          memoryLimit: 17.179869184
          memoryRequest: 17.179869184
          resourceCpuLimit: '2'
          resourceCpuRequest: '2'
          resourceMemoryLimit: 16Gi
          resourceMemoryRequest: 16Gi
    exec-require-pass:
      container:
        args:
        - --executor_input
        - '{{$}}'
        - --function_to_execute
        - require_pass
        command:
        - sh
        - -ec
        - 'program_path=$(mktemp -d)


          printf "%s" "$0" > "$program_path/ephemeral_component.py"

          _KFP_RUNTIME=true python3 -m kfp.dsl.executor_main                         --component_module_path                         "$program_path/ephemeral_component.py"                         "$@"

          '
        - "\nimport kfp\nfrom kfp import dsl\nfrom kfp.dsl import *\nfrom typing import\
          \ *\n\ndef require_pass(gate: Input[Artifact], image: str, enabled: bool\
          \ = True) -> None:\n    \"\"\"Fails the run on any verdict but a pass.\n\
          \n    Args:\n        gate: The gate's folder.\n        image: The image\
          \ that this task runs in.\n        enabled: With false, the task succeeds\
          \ on any verdict.\n    \"\"\"\n    from sure_pipeline.kubeflow.pod import\
          \ steps\n\n    if enabled:\n        steps.require_pass(gate.path)\n\n"
        image: '{{$.inputs.parameters[''pipelinechannel--small-image-Output'']}}'
        resources:
          cpuLimit: 0.5
          cpuRequest: 0.5
          memoryLimit: 4.294967296
          memoryRequest: 4.294967296
          resourceCpuLimit: 500m
          resourceCpuRequest: 500m
          resourceMemoryLimit: 4Gi
          resourceMemoryRequest: 4Gi
    exec-require-pass-2:
      container:
        args:
        - --executor_input
        - '{{$}}'
        - --function_to_execute
        - require_pass
        command:
        - sh
        - -ec
        - 'program_path=$(mktemp -d)


          printf "%s" "$0" > "$program_path/ephemeral_component.py"

          _KFP_RUNTIME=true python3 -m kfp.dsl.executor_main                         --component_module_path                         "$program_path/ephemeral_component.py"                         "$@"

          '
        - "\nimport kfp\nfrom kfp import dsl\nfrom kfp.dsl import *\nfrom typing import\
          \ *\n\ndef require_pass(gate: Input[Artifact], image: str, enabled: bool\
          \ = True) -> None:\n    \"\"\"Fails the run on any verdict but a pass.\n\
          \n    Args:\n        gate: The gate's folder.\n        image: The image\
          \ that this task runs in.\n        enabled: With false, the task succeeds\
          \ on any verdict.\n    \"\"\"\n    from sure_pipeline.kubeflow.pod import\
          \ steps\n\n    if enabled:\n        steps.require_pass(gate.path)\n\n"
        image: '{{$.inputs.parameters[''pipelinechannel--small-image-Output'']}}'
        resources:
          cpuLimit: 0.5
          cpuRequest: 0.5
          memoryLimit: 4.294967296
          memoryRequest: 4.294967296
          resourceCpuLimit: 500m
          resourceCpuRequest: 500m
          resourceMemoryLimit: 4Gi
          resourceMemoryRequest: 4Gi
    exec-require-valid:
      container:
        args:
        - --executor_input
        - '{{$}}'
        - --function_to_execute
        - require_valid
        command:
        - sh
        - -ec
        - 'program_path=$(mktemp -d)


          printf "%s" "$0" > "$program_path/ephemeral_component.py"

          _KFP_RUNTIME=true python3 -m kfp.dsl.executor_main                         --component_module_path                         "$program_path/ephemeral_component.py"                         "$@"

          '
        - "\nimport kfp\nfrom kfp import dsl\nfrom kfp.dsl import *\nfrom typing import\
          \ *\n\ndef require_valid(validate: Input[Artifact]) -> None:\n    \"\"\"\
          Fails the run on a failed check, before a training pod is scheduled.\"\"\
          \"\n    from sure_pipeline.kubeflow.pod import steps\n\n    steps.require_valid(validate.path)\n\
          \n"
        image: '{{$.inputs.parameters[''pipelinechannel--small-image-Output'']}}'
        resources:
          cpuLimit: 0.5
          cpuRequest: 0.5
          memoryLimit: 4.294967296
          memoryRequest: 4.294967296
          resourceCpuLimit: 500m
          resourceCpuRequest: 500m
          resourceMemoryLimit: 4Gi
          resourceMemoryRequest: 4Gi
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
        image: '{{$.inputs.parameters[''pipelinechannel--small-image-Output'']}}'
        resources:
          cpuLimit: 2.0
          cpuRequest: 2.0
          memoryLimit: 17.179869184
          memoryRequest: 17.179869184
          resourceCpuLimit: '2'
          resourceCpuRequest: '2'
          resourceMemoryLimit: 16Gi
          resourceMemoryRequest: 16Gi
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
        image: '{{$.inputs.parameters[''pipelinechannel--place-2-image'']}}'
        resources:
          accelerator:
            resourceCount: '{{$.inputs.parameters[''pipelinechannel--place-2-gpus'']}}'
            resourceType: '{{$.inputs.parameters[''pipelinechannel--accelerator'']}}'
          resourceCpuLimit: '{{$.inputs.parameters[''pipelinechannel--place-2-cpu'']}}'
          resourceCpuRequest: '{{$.inputs.parameters[''pipelinechannel--place-2-cpu'']}}'
          resourceMemoryLimit: '{{$.inputs.parameters[''pipelinechannel--place-2-memory'']}}'
          resourceMemoryRequest: '{{$.inputs.parameters[''pipelinechannel--place-2-memory'']}}'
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
        image: '{{$.inputs.parameters[''pipelinechannel--small-image-Output'']}}'
        resources:
          cpuLimit: 2.0
          cpuRequest: 2.0
          memoryLimit: 17.179869184
          memoryRequest: 17.179869184
          resourceCpuLimit: '2'
          resourceCpuRequest: '2'
          resourceMemoryLimit: 16Gi
          resourceMemoryRequest: 16Gi
    exec-verdict-block:
      container:
        args:
        - --executor_input
        - '{{$}}'
        - --function_to_execute
        - verdict_block
        command:
        - sh
        - -ec
        - 'program_path=$(mktemp -d)


          printf "%s" "$0" > "$program_path/ephemeral_component.py"

          _KFP_RUNTIME=true python3 -m kfp.dsl.executor_main                         --component_module_path                         "$program_path/ephemeral_component.py"                         "$@"

          '
        - "\nimport kfp\nfrom kfp import dsl\nfrom kfp.dsl import *\nfrom typing import\
          \ *\n\ndef verdict_block(image: str) -> None:\n    \"\"\"Does nothing, and\
          \ runs only on a block, so that `sure submit` can tell a verdict from a\
          \ fault.\"\"\"\n\n"
        image: '{{$.inputs.parameters[''pipelinechannel--small-image-Output'']}}'
        resources:
          cpuLimit: 0.5
          cpuRequest: 0.5
          memoryLimit: 4.294967296
          memoryRequest: 4.294967296
          resourceCpuLimit: 500m
          resourceCpuRequest: 500m
          resourceMemoryLimit: 4Gi
          resourceMemoryRequest: 4Gi
    exec-verdict-inconclusive:
      container:
        args:
        - --executor_input
        - '{{$}}'
        - --function_to_execute
        - verdict_inconclusive
        command:
        - sh
        - -ec
        - 'program_path=$(mktemp -d)


          printf "%s" "$0" > "$program_path/ephemeral_component.py"

          _KFP_RUNTIME=true python3 -m kfp.dsl.executor_main                         --component_module_path                         "$program_path/ephemeral_component.py"                         "$@"

          '
        - "\nimport kfp\nfrom kfp import dsl\nfrom kfp.dsl import *\nfrom typing import\
          \ *\n\ndef verdict_inconclusive(image: str) -> None:\n    \"\"\"Does nothing,\
          \ and runs only on an inconclusive decision.\"\"\"\n\n"
        image: '{{$.inputs.parameters[''pipelinechannel--small-image-Output'']}}'
        resources:
          cpuLimit: 0.5
          cpuRequest: 0.5
          memoryLimit: 4.294967296
          memoryRequest: 4.294967296
          resourceCpuLimit: 500m
          resourceCpuRequest: 500m
          resourceMemoryLimit: 4Gi
          resourceMemoryRequest: 4Gi
pipelineInfo:
  description: Curates data, trains, evaluates, and registers a model that passes.
  name: sure-retrain
root:
  dag:
    tasks:
      annotate:
        cachingOptions:
          enableCache: true
        componentRef:
          name: comp-annotate
        dependentTasks:
        - curate
        - place
        - resolve
        - small-image
        inputs:
          artifacts:
            curate:
              taskOutputArtifact:
                outputArtifactKey: out
                producerTask: curate
          parameters:
            accelerator_count:
              runtimeValue:
                constant: '{{$.inputs.parameters[''pipelinechannel--place-gpus'']}}'
            accelerator_type:
              runtimeValue:
                constant: '{{$.inputs.parameters[''pipelinechannel--accelerator'']}}'
            base_image:
              runtimeValue:
                constant: '{{$.inputs.parameters[''pipelinechannel--place-image'']}}'
            cpu_limit:
              runtimeValue:
                constant: '{{$.inputs.parameters[''pipelinechannel--place-cpu'']}}'
            cpu_request:
              runtimeValue:
                constant: '{{$.inputs.parameters[''pipelinechannel--place-cpu'']}}'
            gpus:
              taskOutputParameter:
                outputParameterKey: gpus
                producerTask: place
            memory_limit:
              runtimeValue:
                constant: '{{$.inputs.parameters[''pipelinechannel--place-memory'']}}'
            memory_request:
              runtimeValue:
                constant: '{{$.inputs.parameters[''pipelinechannel--place-memory'']}}'
            pipelinechannel--accelerator:
              componentInputParameter: accelerator
            pipelinechannel--place-cpu:
              taskOutputParameter:
                outputParameterKey: cpu
                producerTask: place
            pipelinechannel--place-gpus:
              taskOutputParameter:
                outputParameterKey: gpus
                producerTask: place
            pipelinechannel--place-image:
              taskOutputParameter:
                outputParameterKey: image
                producerTask: place
            pipelinechannel--place-memory:
              taskOutputParameter:
                outputParameterKey: memory
                producerTask: place
            plan:
              taskOutputParameter:
                outputParameterKey: annotate
                producerTask: resolve
        retryPolicy:
          backoffDuration: 30s
          backoffFactor: 2.0
          backoffMaxDuration: 3024000s
          maxRetryCount: 3
        taskInfo:
          name: annotate
      condition-branches-1:
        componentRef:
          name: comp-condition-branches-1
        dependentTasks:
        - annotate
        - gate
        - resolve
        - small-image
        - train
        - validate
        inputs:
          artifacts:
            pipelinechannel--annotate-out:
              taskOutputArtifact:
                outputArtifactKey: out
                producerTask: annotate
            pipelinechannel--gate-out:
              taskOutputArtifact:
                outputArtifactKey: out
                producerTask: gate
            pipelinechannel--train-out:
              taskOutputArtifact:
                outputArtifactKey: out
                producerTask: train
            pipelinechannel--validate-out:
              taskOutputArtifact:
                outputArtifactKey: out
                producerTask: validate
          parameters:
            pipelinechannel--gate-Output:
              taskOutputParameter:
                outputParameterKey: Output
                producerTask: gate
            pipelinechannel--image:
              componentInputParameter: image
            pipelinechannel--resolve-register:
              taskOutputParameter:
                outputParameterKey: register
                producerTask: resolve
            pipelinechannel--small-image-Output:
              taskOutputParameter:
                outputParameterKey: Output
                producerTask: small-image
        taskInfo:
          name: condition-branches-1
      curate:
        cachingOptions:
          enableCache: true
        componentRef:
          name: comp-curate
        dependentTasks:
        - resolve
        - small-image
        inputs:
          parameters:
            base_image:
              runtimeValue:
                constant: '{{$.inputs.parameters[''pipelinechannel--small-image-Output'']}}'
            pipelinechannel--small-image-Output:
              taskOutputParameter:
                outputParameterKey: Output
                producerTask: small-image
            plan:
              taskOutputParameter:
                outputParameterKey: curate
                producerTask: resolve
        retryPolicy:
          backoffDuration: 30s
          backoffFactor: 2.0
          backoffMaxDuration: 3024000s
          maxRetryCount: 3
        taskInfo:
          name: curate
      gate:
        cachingOptions: {}
        componentRef:
          name: comp-gate
        dependentTasks:
        - annotate
        - curate
        - generate
        - judge
        - resolve
        - small-image
        inputs:
          artifacts:
            annotate:
              taskOutputArtifact:
                outputArtifactKey: out
                producerTask: annotate
            curate:
              taskOutputArtifact:
                outputArtifactKey: suites
                producerTask: curate
            generate:
              taskOutputArtifact:
                outputArtifactKey: out
                producerTask: generate
            judge:
              taskOutputArtifact:
                outputArtifactKey: out
                producerTask: judge
          parameters:
            base_image:
              runtimeValue:
                constant: '{{$.inputs.parameters[''pipelinechannel--small-image-Output'']}}'
            pipelinechannel--small-image-Output:
              taskOutputParameter:
                outputParameterKey: Output
                producerTask: small-image
            plan:
              taskOutputParameter:
                outputParameterKey: gate
                producerTask: resolve
        retryPolicy:
          backoffDuration: 30s
          backoffFactor: 2.0
          backoffMaxDuration: 3024000s
          maxRetryCount: 3
        taskInfo:
          name: gate
      generate:
        cachingOptions:
          enableCache: true
        componentRef:
          name: comp-generate
        dependentTasks:
        - curate
        - place-3
        - resolve
        - small-image
        - train
        inputs:
          artifacts:
            curate:
              taskOutputArtifact:
                outputArtifactKey: suites
                producerTask: curate
            train:
              taskOutputArtifact:
                outputArtifactKey: out
                producerTask: train
          parameters:
            accelerator_count:
              runtimeValue:
                constant: '{{$.inputs.parameters[''pipelinechannel--place-3-gpus'']}}'
            accelerator_type:
              runtimeValue:
                constant: '{{$.inputs.parameters[''pipelinechannel--accelerator'']}}'
            base_image:
              runtimeValue:
                constant: '{{$.inputs.parameters[''pipelinechannel--place-3-image'']}}'
            cpu_limit:
              runtimeValue:
                constant: '{{$.inputs.parameters[''pipelinechannel--place-3-cpu'']}}'
            cpu_request:
              runtimeValue:
                constant: '{{$.inputs.parameters[''pipelinechannel--place-3-cpu'']}}'
            gpus:
              taskOutputParameter:
                outputParameterKey: gpus
                producerTask: place-3
            memory_limit:
              runtimeValue:
                constant: '{{$.inputs.parameters[''pipelinechannel--place-3-memory'']}}'
            memory_request:
              runtimeValue:
                constant: '{{$.inputs.parameters[''pipelinechannel--place-3-memory'']}}'
            pipelinechannel--accelerator:
              componentInputParameter: accelerator
            pipelinechannel--place-3-cpu:
              taskOutputParameter:
                outputParameterKey: cpu
                producerTask: place-3
            pipelinechannel--place-3-gpus:
              taskOutputParameter:
                outputParameterKey: gpus
                producerTask: place-3
            pipelinechannel--place-3-image:
              taskOutputParameter:
                outputParameterKey: image
                producerTask: place-3
            pipelinechannel--place-3-memory:
              taskOutputParameter:
                outputParameterKey: memory
                producerTask: place-3
            plan:
              taskOutputParameter:
                outputParameterKey: generate
                producerTask: resolve
        retryPolicy:
          backoffDuration: 30s
          backoffFactor: 2.0
          backoffMaxDuration: 3024000s
          maxRetryCount: 3
        taskInfo:
          name: generate
      judge:
        cachingOptions:
          enableCache: true
        componentRef:
          name: comp-judge
        dependentTasks:
        - curate
        - generate
        - place-4
        - resolve
        - small-image
        inputs:
          artifacts:
            curate:
              taskOutputArtifact:
                outputArtifactKey: suites
                producerTask: curate
            generate:
              taskOutputArtifact:
                outputArtifactKey: out
                producerTask: generate
          parameters:
            accelerator_count:
              runtimeValue:
                constant: '{{$.inputs.parameters[''pipelinechannel--place-4-gpus'']}}'
            accelerator_type:
              runtimeValue:
                constant: '{{$.inputs.parameters[''pipelinechannel--accelerator'']}}'
            base_image:
              runtimeValue:
                constant: '{{$.inputs.parameters[''pipelinechannel--place-4-image'']}}'
            cpu_limit:
              runtimeValue:
                constant: '{{$.inputs.parameters[''pipelinechannel--place-4-cpu'']}}'
            cpu_request:
              runtimeValue:
                constant: '{{$.inputs.parameters[''pipelinechannel--place-4-cpu'']}}'
            gpus:
              taskOutputParameter:
                outputParameterKey: gpus
                producerTask: place-4
            memory_limit:
              runtimeValue:
                constant: '{{$.inputs.parameters[''pipelinechannel--place-4-memory'']}}'
            memory_request:
              runtimeValue:
                constant: '{{$.inputs.parameters[''pipelinechannel--place-4-memory'']}}'
            pipelinechannel--accelerator:
              componentInputParameter: accelerator
            pipelinechannel--place-4-cpu:
              taskOutputParameter:
                outputParameterKey: cpu
                producerTask: place-4
            pipelinechannel--place-4-gpus:
              taskOutputParameter:
                outputParameterKey: gpus
                producerTask: place-4
            pipelinechannel--place-4-image:
              taskOutputParameter:
                outputParameterKey: image
                producerTask: place-4
            pipelinechannel--place-4-memory:
              taskOutputParameter:
                outputParameterKey: memory
                producerTask: place-4
            plan:
              taskOutputParameter:
                outputParameterKey: judge
                producerTask: resolve
        retryPolicy:
          backoffDuration: 30s
          backoffFactor: 2.0
          backoffMaxDuration: 3024000s
          maxRetryCount: 3
        taskInfo:
          name: judge
      place:
        cachingOptions: {}
        componentRef:
          name: comp-place
        dependentTasks:
        - resolve
        - small-image
        inputs:
          parameters:
            base_image:
              runtimeValue:
                constant: '{{$.inputs.parameters[''pipelinechannel--small-image-Output'']}}'
            cpu_image:
              taskOutputParameter:
                outputParameterKey: Output
                producerTask: small-image
            gpus:
              componentInputParameter: gpus
            image:
              componentInputParameter: image
            memory:
              componentInputParameter: memory
            node_selector:
              componentInputParameter: node_selector
            pipelinechannel--small-image-Output:
              taskOutputParameter:
                outputParameterKey: Output
                producerTask: small-image
            plan:
              taskOutputParameter:
                outputParameterKey: annotate
                producerTask: resolve
            stage:
              runtimeValue:
                constant: annotate
            tolerations:
              componentInputParameter: tolerations
        retryPolicy:
          backoffDuration: 30s
          backoffFactor: 2.0
          backoffMaxDuration: 3024000s
          maxRetryCount: 3
        taskInfo:
          name: place-annotate
      place-2:
        cachingOptions: {}
        componentRef:
          name: comp-place-2
        dependentTasks:
        - resolve
        - small-image
        inputs:
          parameters:
            base_image:
              runtimeValue:
                constant: '{{$.inputs.parameters[''pipelinechannel--small-image-Output'']}}'
            cpu_image:
              taskOutputParameter:
                outputParameterKey: Output
                producerTask: small-image
            gpus:
              componentInputParameter: gpus
            image:
              componentInputParameter: image
            memory:
              componentInputParameter: memory
            node_selector:
              componentInputParameter: node_selector
            pipelinechannel--small-image-Output:
              taskOutputParameter:
                outputParameterKey: Output
                producerTask: small-image
            plan:
              taskOutputParameter:
                outputParameterKey: train
                producerTask: resolve
            stage:
              runtimeValue:
                constant: train
            tolerations:
              componentInputParameter: tolerations
        retryPolicy:
          backoffDuration: 30s
          backoffFactor: 2.0
          backoffMaxDuration: 3024000s
          maxRetryCount: 3
        taskInfo:
          name: place-train
      place-3:
        cachingOptions: {}
        componentRef:
          name: comp-place-3
        dependentTasks:
        - resolve
        - small-image
        inputs:
          parameters:
            base_image:
              runtimeValue:
                constant: '{{$.inputs.parameters[''pipelinechannel--small-image-Output'']}}'
            cpu_image:
              taskOutputParameter:
                outputParameterKey: Output
                producerTask: small-image
            gpus:
              componentInputParameter: gpus
            image:
              componentInputParameter: image
            memory:
              componentInputParameter: memory
            node_selector:
              componentInputParameter: node_selector
            pipelinechannel--small-image-Output:
              taskOutputParameter:
                outputParameterKey: Output
                producerTask: small-image
            plan:
              taskOutputParameter:
                outputParameterKey: generate
                producerTask: resolve
            stage:
              runtimeValue:
                constant: generate
            tolerations:
              componentInputParameter: tolerations
        retryPolicy:
          backoffDuration: 30s
          backoffFactor: 2.0
          backoffMaxDuration: 3024000s
          maxRetryCount: 3
        taskInfo:
          name: place-generate
      place-4:
        cachingOptions: {}
        componentRef:
          name: comp-place-4
        dependentTasks:
        - resolve
        - small-image
        inputs:
          parameters:
            base_image:
              runtimeValue:
                constant: '{{$.inputs.parameters[''pipelinechannel--small-image-Output'']}}'
            cpu_image:
              taskOutputParameter:
                outputParameterKey: Output
                producerTask: small-image
            gpus:
              componentInputParameter: gpus
            image:
              componentInputParameter: image
            memory:
              componentInputParameter: memory
            node_selector:
              componentInputParameter: node_selector
            pipelinechannel--small-image-Output:
              taskOutputParameter:
                outputParameterKey: Output
                producerTask: small-image
            plan:
              taskOutputParameter:
                outputParameterKey: judge
                producerTask: resolve
            stage:
              runtimeValue:
                constant: judge
            tolerations:
              componentInputParameter: tolerations
        retryPolicy:
          backoffDuration: 30s
          backoffFactor: 2.0
          backoffMaxDuration: 3024000s
          maxRetryCount: 3
        taskInfo:
          name: place-judge
      require-valid:
        cachingOptions: {}
        componentRef:
          name: comp-require-valid
        dependentTasks:
        - small-image
        - validate
        inputs:
          artifacts:
            validate:
              taskOutputArtifact:
                outputArtifactKey: out
                producerTask: validate
          parameters:
            base_image:
              runtimeValue:
                constant: '{{$.inputs.parameters[''pipelinechannel--small-image-Output'']}}'
            pipelinechannel--small-image-Output:
              taskOutputParameter:
                outputParameterKey: Output
                producerTask: small-image
        taskInfo:
          name: require-valid
      resolve:
        cachingOptions: {}
        componentRef:
          name: comp-resolve
        dependentTasks:
        - small-image
        inputs:
          parameters:
            base_image:
              runtimeValue:
                constant: '{{$.inputs.parameters[''pipelinechannel--small-image-Output'']}}'
            cache_days:
              componentInputParameter: cache_days
            gpus:
              componentInputParameter: gpus
            nodes:
              componentInputParameter: nodes
            overrides:
              componentInputParameter: overrides
            pipelinechannel--small-image-Output:
              taskOutputParameter:
                outputParameterKey: Output
                producerTask: small-image
        retryPolicy:
          backoffDuration: 30s
          backoffFactor: 2.0
          backoffMaxDuration: 3024000s
          maxRetryCount: 3
        taskInfo:
          name: resolve
      small-image:
        cachingOptions: {}
        componentRef:
          name: comp-small-image
        inputs:
          parameters:
            cpu_image:
              componentInputParameter: cpu_image
            image:
              componentInputParameter: image
        taskInfo:
          name: small-image
      train:
        cachingOptions:
          enableCache: true
        componentRef:
          name: comp-train
        dependentTasks:
        - annotate
        - place-2
        - require-valid
        - resolve
        - small-image
        - validate
        inputs:
          artifacts:
            annotate:
              taskOutputArtifact:
                outputArtifactKey: out
                producerTask: annotate
            validate:
              taskOutputArtifact:
                outputArtifactKey: out
                producerTask: validate
          parameters:
            accelerator:
              componentInputParameter: accelerator
            accelerator_count:
              runtimeValue:
                constant: '{{$.inputs.parameters[''pipelinechannel--place-2-gpus'']}}'
            accelerator_type:
              runtimeValue:
                constant: '{{$.inputs.parameters[''pipelinechannel--accelerator'']}}'
            base_image:
              runtimeValue:
                constant: '{{$.inputs.parameters[''pipelinechannel--place-2-image'']}}'
            cpu_limit:
              runtimeValue:
                constant: '{{$.inputs.parameters[''pipelinechannel--place-2-cpu'']}}'
            cpu_request:
              runtimeValue:
                constant: '{{$.inputs.parameters[''pipelinechannel--place-2-cpu'']}}'
            image:
              componentInputParameter: image
            memory:
              componentInputParameter: memory
            memory_limit:
              runtimeValue:
                constant: '{{$.inputs.parameters[''pipelinechannel--place-2-memory'']}}'
            memory_request:
              runtimeValue:
                constant: '{{$.inputs.parameters[''pipelinechannel--place-2-memory'']}}'
            node_selector:
              componentInputParameter: node_selector
            pipelinechannel--accelerator:
              componentInputParameter: accelerator
            pipelinechannel--place-2-cpu:
              taskOutputParameter:
                outputParameterKey: cpu
                producerTask: place-2
            pipelinechannel--place-2-gpus:
              taskOutputParameter:
                outputParameterKey: gpus
                producerTask: place-2
            pipelinechannel--place-2-image:
              taskOutputParameter:
                outputParameterKey: image
                producerTask: place-2
            pipelinechannel--place-2-memory:
              taskOutputParameter:
                outputParameterKey: memory
                producerTask: place-2
            plan:
              taskOutputParameter:
                outputParameterKey: train
                producerTask: resolve
            tolerations:
              componentInputParameter: tolerations
        retryPolicy:
          backoffDuration: 30s
          backoffFactor: 2.0
          backoffMaxDuration: 3024000s
          maxRetryCount: 3
        taskInfo:
          name: train
      validate:
        cachingOptions:
          enableCache: true
        componentRef:
          name: comp-validate
        dependentTasks:
        - annotate
        - curate
        - resolve
        - small-image
        inputs:
          artifacts:
            annotate:
              taskOutputArtifact:
                outputArtifactKey: out
                producerTask: annotate
            curate:
              taskOutputArtifact:
                outputArtifactKey: suites
                producerTask: curate
          parameters:
            base_image:
              runtimeValue:
                constant: '{{$.inputs.parameters[''pipelinechannel--small-image-Output'']}}'
            pipelinechannel--small-image-Output:
              taskOutputParameter:
                outputParameterKey: Output
                producerTask: small-image
            plan:
              taskOutputParameter:
                outputParameterKey: validate
                producerTask: resolve
        retryPolicy:
          backoffDuration: 30s
          backoffFactor: 2.0
          backoffMaxDuration: 3024000s
          maxRetryCount: 3
        taskInfo:
          name: validate
  inputDefinitions:
    parameters:
      accelerator:
        defaultValue: nvidia.com/gpu
        description: The name of the GPU resource.
        isOptional: true
        parameterType: STRING
      cache_days:
        defaultValue: 28.0
        description: How old a step's output may be for a later run to reuse it. With
          0, every step runs.
        isOptional: true
        parameterType: NUMBER_INTEGER
      cpu_image:
        defaultValue: ''
        description: A smaller image of the same release, for the steps that run no
          model. Empty for `image`.
        isOptional: true
        parameterType: STRING
      gpus:
        defaultValue: -1.0
        description: On each training node, and to generate with; -1 for train.gpus.
          With 0, no step asks for a GPU.
        isOptional: true
        parameterType: NUMBER_INTEGER
      image:
        defaultValue: sure-pipeline
        description: The image of the steps. Pin it by digest.
        isOptional: true
        parameterType: STRING
      memory:
        defaultValue: 64Gi
        description: The request and limit of each pod that runs a model, shared memory
          included.
        isOptional: true
        parameterType: STRING
      node_selector:
        defaultValue: {}
        description: Of the GPU pool. Empty for the one in the ConfigMap sure-settings.
        isOptional: true
        parameterType: STRUCT
      nodes:
        defaultValue: -1.0
        description: To train on; -1 for train.nodes.
        isOptional: true
        parameterType: NUMBER_INTEGER
      overrides:
        defaultValue: []
        description: Texts of the form `section.key=value`, applied to params.yaml.
        isOptional: true
        parameterType: LIST
      tolerations:
        defaultValue: []
        description: Of the GPU pool. Empty for those in the ConfigMap sure-settings.
        isOptional: true
        parameterType: LIST
schemaVersion: 2.1.0
sdkVersion: kfp-2.18.2
---
platforms:
  kubernetes:
    deploymentSpec:
      executors:
        exec-annotate:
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
          - medium: Memory
            mountPath: /dev/shm
            volumeName: shm
          nodeSelector:
            nodeSelectorJson:
              taskOutputParameter:
                outputParameterKey: node_selector
                producerTask: place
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
          securityContext:
            runAsNonRoot: true
          tolerations:
          - tolerationJson:
              taskOutputParameter:
                outputParameterKey: tolerations
                producerTask: place
        exec-choose-image:
          activeDeadlineSeconds: '3600'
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
          securityContext:
            runAsNonRoot: true
        exec-choose-image-2:
          activeDeadlineSeconds: '3600'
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
          securityContext:
            runAsNonRoot: true
        exec-curate:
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
          securityContext:
            runAsNonRoot: true
        exec-gate:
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
          securityContext:
            runAsNonRoot: true
        exec-generate:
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
          - medium: Memory
            mountPath: /dev/shm
            volumeName: shm
          nodeSelector:
            nodeSelectorJson:
              taskOutputParameter:
                outputParameterKey: node_selector
                producerTask: place-3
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
          securityContext:
            runAsNonRoot: true
          tolerations:
          - tolerationJson:
              taskOutputParameter:
                outputParameterKey: tolerations
                producerTask: place-3
        exec-judge:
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
          - medium: Memory
            mountPath: /dev/shm
            volumeName: shm
          nodeSelector:
            nodeSelectorJson:
              taskOutputParameter:
                outputParameterKey: node_selector
                producerTask: place-4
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
          securityContext:
            runAsNonRoot: true
          tolerations:
          - tolerationJson:
              taskOutputParameter:
                outputParameterKey: tolerations
                producerTask: place-4
        exec-place:
          activeDeadlineSeconds: '3600'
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
          securityContext:
            runAsNonRoot: true
        exec-place-2:
          activeDeadlineSeconds: '3600'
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
          securityContext:
            runAsNonRoot: true
        exec-place-3:
          activeDeadlineSeconds: '3600'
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
          securityContext:
            runAsNonRoot: true
        exec-place-4:
          activeDeadlineSeconds: '3600'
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
          securityContext:
            runAsNonRoot: true
        exec-register:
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
          securityContext:
            runAsNonRoot: true
        exec-require-pass:
          activeDeadlineSeconds: '3600'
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
          securityContext:
            runAsNonRoot: true
        exec-require-pass-2:
          activeDeadlineSeconds: '3600'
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
          securityContext:
            runAsNonRoot: true
        exec-require-valid:
          activeDeadlineSeconds: '3600'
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
          securityContext:
            runAsNonRoot: true
        exec-resolve:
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
          securityContext:
            runAsNonRoot: true
        exec-train:
          activeDeadlineSeconds: '259200'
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
          - medium: Memory
            mountPath: /dev/shm
            volumeName: shm
          nodeSelector:
            nodeSelectorJson:
              taskOutputParameter:
                outputParameterKey: node_selector
                producerTask: place-2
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
          securityContext:
            runAsNonRoot: true
          tolerations:
          - tolerationJson:
              taskOutputParameter:
                outputParameterKey: tolerations
                producerTask: place-2
        exec-validate:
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
          securityContext:
            runAsNonRoot: true
        exec-verdict-block:
          activeDeadlineSeconds: '3600'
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
          securityContext:
            runAsNonRoot: true
        exec-verdict-inconclusive:
          activeDeadlineSeconds: '3600'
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
          securityContext:
            runAsNonRoot: true
