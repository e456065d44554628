# PIPELINE DEFINITION
# Name: sure-release-gate
# Description: Evaluates a checkpoint, and returns the verdict and the gate's folder. Registers nothing.
# Inputs:
#    accelerator: str [Default: 'nvidia.com/gpu']
#    base: str [Default: '']
#    cpu_image: str [Default: '']
#    fail_unless_pass: bool [Default: True]
#    gpus: int [Default: 1.0]
#    image: str [Default: 'sure-pipeline']
#    memory: str [Default: '64Gi']
#    model: str
#    node_selector: dict [Default: {}]
#    overrides: list [Default: []]
#    suites: list [Default: []]
#    tolerations: list [Default: []]
# Outputs:
#    decision: system.Artifact
#    verdict: str
components:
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
  comp-condition-branches-1:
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
            name: comp-condition-branches-1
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
deploymentSpec:
  executors:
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
        env:
        - name: SURE_AD_HOC
          value: '1'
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
        env:
        - name: SURE_AD_HOC
          value: '1'
        image: '{{$.inputs.parameters[''pipelinechannel--place-image'']}}'
        resources:
          accelerator:
            resourceCount: '{{$.inputs.parameters[''pipelinechannel--place-gpus'']}}'
            resourceType: '{{$.inputs.parameters[''pipelinechannel--accelerator'']}}'
          resourceCpuLimit: '{{$.inputs.parameters[''pipelinechannel--place-cpu'']}}'
          resourceCpuRequest: '{{$.inputs.parameters[''pipelinechannel--place-cpu'']}}'
          resourceMemoryLimit: '{{$.inputs.parameters[''pipelinechannel--place-memory'']}}'
          resourceMemoryRequest: '{{$.inputs.parameters[''pipelinechannel--place-memory'']}}'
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
        env:
        - name: SURE_AD_HOC
          value: '1'
        image: '{{$.inputs.parameters[''pipelinechannel--place-2-image'']}}'
        resources:
          accelerator:
            resourceCount: '{{$.inputs.parameters[''pipelinechannel--place-2-gpus'']}}'
            resourceType: '{{$.inputs.parameters[''pipelinechannel--accelerator'']}}'
          resourceCpuLimit: '{{$.inputs.parameters[''pipelinechannel--place-2-cpu'']}}'
          resourceCpuRequest: '{{$.inputs.parameters[''pipelinechannel--place-2-cpu'']}}'
          resourceMemoryLimit: '{{$.inputs.parameters[''pipelinechannel--place-2-memory'']}}'
          resourceMemoryRequest: '{{$.inputs.parameters[''pipelinechannel--place-2-memory'']}}'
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
        env:
        - name: SURE_AD_HOC
          value: '1'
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
pipelineInfo:
  description: Evaluates a checkpoint, and returns the verdict and the gate's folder.
    Registers nothing.
  name: sure-release-gate
root:
  dag:
    outputs:
      artifacts:
        decision:
          artifactSelectors:
          - outputArtifactKey: out
            producerSubtask: gate
      parameters:
        verdict:
          valueFromParameter:
            outputParameterKey: Output
            producerSubtask: gate
    tasks:
      gate:
        cachingOptions: {}
        componentRef:
          name: comp-gate
        dependentTasks:
        - generate
        - judge
        - select
        - small-image
        inputs:
          artifacts:
            curate:
              taskOutputArtifact:
                outputArtifactKey: out
                producerTask: select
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
                producerTask: select
        retryPolicy:
          backoffDuration: 30s
          backoffFactor: 2.0
          backoffMaxDuration: 3024000s
          maxRetryCount: 3
        taskInfo:
          name: gate
      generate:
        cachingOptions: {}
        componentRef:
          name: comp-generate
        dependentTasks:
        - place
        - select
        - small-image
        inputs:
          artifacts:
            curate:
              taskOutputArtifact:
                outputArtifactKey: out
                producerTask: select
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
                outputParameterKey: generate
                producerTask: select
        retryPolicy:
          backoffDuration: 30s
          backoffFactor: 2.0
          backoffMaxDuration: 3024000s
          maxRetryCount: 3
        taskInfo:
          name: generate
      judge:
        cachingOptions: {}
        componentRef:
          name: comp-judge
        dependentTasks:
        - generate
        - place-2
        - select
        - small-image
        inputs:
          artifacts:
            curate:
              taskOutputArtifact:
                outputArtifactKey: out
                producerTask: select
            generate:
              taskOutputArtifact:
                outputArtifactKey: out
                producerTask: generate
          parameters:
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
            gpus:
              taskOutputParameter:
                outputParameterKey: gpus
                producerTask: place-2
            memory_limit:
              runtimeValue:
                constant: '{{$.inputs.parameters[''pipelinechannel--place-2-memory'']}}'
            memory_request:
              runtimeValue:
                constant: '{{$.inputs.parameters[''pipelinechannel--place-2-memory'']}}'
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
                outputParameterKey: judge
                producerTask: select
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
        - select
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
                producerTask: select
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
      place-2:
        cachingOptions: {}
        componentRef:
          name: comp-place-2
        dependentTasks:
        - select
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
                producerTask: select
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
      require-pass:
        cachingOptions: {}
        componentRef:
          name: comp-require-pass
        dependentTasks:
        - gate
        - small-image
        inputs:
          artifacts:
            gate:
              taskOutputArtifact:
                outputArtifactKey: out
                producerTask: gate
          parameters:
            base_image:
              runtimeValue:
                constant: '{{$.inputs.parameters[''pipelinechannel--small-image-Output'']}}'
            enabled:
              componentInputParameter: fail_unless_pass
            image:
              taskOutputParameter:
                outputParameterKey: Output
                producerTask: small-image
            pipelinechannel--small-image-Output:
              taskOutputParameter:
                outputParameterKey: Output
                producerTask: small-image
        taskInfo:
          name: require-pass
      select:
        cachingOptions: {}
        componentRef:
          name: comp-select
        dependentTasks:
        - small-image
        inputs:
          parameters:
            base:
              componentInputParameter: base
            base_image:
              runtimeValue:
                constant: '{{$.inputs.parameters[''pipelinechannel--small-image-Output'']}}'
            model:
              componentInputParameter: model
            overrides:
              componentInputParameter: overrides
            pipelinechannel--small-image-Output:
              taskOutputParameter:
                outputParameterKey: Output
                producerTask: small-image
            suites:
              componentInputParameter: suites
        retryPolicy:
          backoffDuration: 30s
          backoffFactor: 2.0
          backoffMaxDuration: 3024000s
          maxRetryCount: 3
        taskInfo:
          name: select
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
  inputDefinitions:
    parameters:
      accelerator:
        defaultValue: nvidia.com/gpu
        description: The name of the GPU resource.
        isOptional: true
        parameterType: STRING
      base:
        defaultValue: ''
        description: The base model, if the checkpoint does not name it.
        isOptional: true
        parameterType: STRING
      cpu_image:
        defaultValue: ''
        description: A smaller image of the same release, for the steps that run no
          model. Empty for `image`.
        isOptional: true
        parameterType: STRING
      fail_unless_pass:
        defaultValue: true
        description: Set it to false only if the outer pipeline checks the verdict
          itself.
        isOptional: true
        parameterType: BOOLEAN
      gpus:
        defaultValue: 1.0
        description: To generate with. With 0, no step asks for a GPU.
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
      model:
        description: A folder, a Hub id, or a registered version or alias.
        parameterType: STRING
      node_selector:
        defaultValue: {}
        description: Of the GPU pool. Empty for the one in the ConfigMap sure-settings.
        isOptional: true
        parameterType: STRUCT
      overrides:
        defaultValue: []
        description: Texts of the form `section.key=value`, applied to params.yaml.
        isOptional: true
        parameterType: LIST
      suites:
        defaultValue: []
        description: Texts of the form `benchmark=path`, added to the workspace's
          suites.
        isOptional: true
        parameterType: LIST
      tolerations:
        defaultValue: []
        description: Of the GPU pool. Empty for those in the ConfigMap sure-settings.
        isOptional: true
        parameterType: LIST
  outputDefinitions:
    artifacts:
      decision:
        artifactType:
          schemaTitle: system.Artifact
          schemaVersion: 0.0.1
    parameters:
      verdict:
        parameterType: STRING
schemaVersion: 2.1.0
sdkVersion: kfp-2.18.2
---
platforms:
  kubernetes:
    deploymentSpec:
      executors:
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
        exec-select:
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
