# PIPELINE DEFINITION
# Name: sure-release-gate
# Description: Evaluates a checkpoint, and returns the verdict and the gate's folder. Registers nothing.
# Inputs:
#    accelerator: str [Default: 'nvidia.com/gpu']
#    base: str [Default: '']
#    cpu_image: str [Default: '']
#    fail_unless_pass: bool [Default: True]
#    gpus: int [Default: -1.0]
#    image: str [Default: 'sure-pipeline']
#    memory: str [Default: '']
#    model: str
#    node_selector: dict [Default: {}]
#    overrides: list [Default: []]
#    suites: list [Default: []]
#    to_register: bool [Default: False]
#    tolerations: list [Default: []]
# Outputs:
#    decision: system.Artifact
#    plans: system.Artifact
#    verdict: str
components:
  comp-gate:
    executorLabel: exec-gate
    inputDefinitions:
      artifacts:
        dataset:
          artifactType:
            schemaTitle: system.Dataset
            schemaVersion: 0.0.1
          description: The training rows, if this run trained the model.
          isOptional: true
        judgements:
          artifactType:
            schemaTitle: system.Dataset
            schemaVersion: 0.0.1
          description: The judge's labels.
        plans:
          artifactType:
            schemaTitle: system.Artifact
            schemaVersion: 0.0.1
          description: The run's settings, from `resolve` or `select`.
        responses:
          artifactType:
            schemaTitle: system.Dataset
            schemaVersion: 0.0.1
          description: The models' responses to them.
        suites:
          artifactType:
            schemaTitle: system.Dataset
            schemaVersion: 0.0.1
          description: The test items.
      parameters:
        run_id:
          description: Kubeflow's id for the run, by which `sure download` finds the
            gate's folder.
          parameterType: STRING
    outputDefinitions:
      artifacts:
        decision:
          artifactType:
            schemaTitle: system.Artifact
            schemaVersion: 0.0.1
        metrics:
          artifactType:
            schemaTitle: system.Metrics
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
        verdict:
          description: pass, block or inconclusive.
          parameterType: STRING
  comp-generate:
    executorLabel: exec-generate
    inputDefinitions:
      artifacts:
        model:
          artifactType:
            schemaTitle: system.Model
            schemaVersion: 0.0.1
          description: The candidate, if this run trained it. Otherwise the plans
            name it.
          isOptional: true
        plans:
          artifactType:
            schemaTitle: system.Artifact
            schemaVersion: 0.0.1
          description: The run's settings, from `resolve` or `select`.
        suites:
          artifactType:
            schemaTitle: system.Dataset
            schemaVersion: 0.0.1
          description: The test items.
    outputDefinitions:
      artifacts:
        responses:
          artifactType:
            schemaTitle: system.Dataset
            schemaVersion: 0.0.1
  comp-judge:
    executorLabel: exec-judge
    inputDefinitions:
      artifacts:
        plans:
          artifactType:
            schemaTitle: system.Artifact
            schemaVersion: 0.0.1
          description: The run's settings, from `resolve` or `select`.
        responses:
          artifactType:
            schemaTitle: system.Dataset
            schemaVersion: 0.0.1
          description: The models' responses to them.
        suites:
          artifactType:
            schemaTitle: system.Dataset
            schemaVersion: 0.0.1
          description: The test items.
    outputDefinitions:
      artifacts:
        judgements:
          artifactType:
            schemaTitle: system.Dataset
            schemaVersion: 0.0.1
  comp-require-pass:
    executorLabel: exec-require-pass
    inputDefinitions:
      artifacts:
        decision:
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
          description: The image of the others. Empty for `image`.
          isOptional: true
          parameterType: STRING
        gpus:
          defaultValue: -1.0
          description: The GPUs to generate with. -1 gives one, or none if the settings
            ask for none.
          isOptional: true
          parameterType: NUMBER_INTEGER
        image:
          defaultValue: sure-pipeline
          description: The image of the steps that run a model.
          isOptional: true
          parameterType: STRING
        memory:
          defaultValue: ''
          description: The memory of each pod that runs a model.
          isOptional: true
          parameterType: STRING
        model:
          defaultValue: ''
          description: A folder, a Hub id, or a registered version or alias. Empty
            if `checkpoint` is given.
          isOptional: true
          parameterType: STRING
        node_selector:
          defaultValue: {}
          description: The GPU pool's node selector.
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
        to_register:
          defaultValue: false
          description: Whether to keep a copy of the model, so that it can be registered
            if it passes.
          isOptional: true
          parameterType: BOOLEAN
        tolerations:
          defaultValue: []
          description: The GPU pool's tolerations.
          isOptional: true
          parameterType: LIST
    outputDefinitions:
      artifacts:
        plans:
          artifactType:
            schemaTitle: system.Artifact
            schemaVersion: 0.0.1
        test_items:
          artifactType:
            schemaTitle: system.Dataset
            schemaVersion: 0.0.1
      parameters:
        cpu_image:
          parameterType: STRING
        generate_cpus:
          parameterType: STRING
        generate_gpus:
          parameterType: STRING
        generate_image:
          parameterType: STRING
        generate_memory:
          parameterType: STRING
        generate_node_selector:
          parameterType: STRUCT
        generate_tolerations:
          parameterType: LIST
        judge_cpus:
          parameterType: STRING
        judge_gpus:
          parameterType: STRING
        judge_image:
          parameterType: STRING
        judge_memory:
          parameterType: STRING
        judge_node_selector:
          parameterType: STRUCT
        judge_tolerations:
          parameterType: LIST
deploymentSpec:
  executors:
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
          \ *\n\ndef gate(\n    plans: Input[Artifact],\n    suites: Input[Dataset],\n\
          \    responses: Input[Dataset],\n    judgements: Input[Dataset],\n    run_id:\
          \ str,\n    decision: Output[Artifact],\n    summary: Output[Markdown],\n\
          \    report: Output[HTML],\n    metrics: Output[Metrics],\n    dataset:\
          \ Input[Dataset] = None,\n) -> NamedTuple(\"Outputs\", verdict=str):  #\
          \ type: ignore[valid-type]\n    \"\"\"Decides, and writes the report. It\
          \ succeeds on any verdict.\n\n    Args:\n        plans: The run's settings,\
          \ from `resolve` or `select`.\n        suites: The test items.\n       \
          \ responses: The models' responses to them.\n        judgements: The judge's\
          \ labels.\n        run_id: Kubeflow's id for the run, by which `sure download`\
          \ finds the gate's folder.\n        decision: The gate's folder, with decision.json\
          \ and report.html.\n        summary: The summary, for the Kubeflow UI.\n\
          \        report: The report, for the Kubeflow UI.\n        metrics: The\
          \ rates, for the Kubeflow UI.\n        dataset: The training rows, if this\
          \ run trained the model.\n\n    Returns:\n        verdict: pass, block or\
          \ inconclusive.\n    \"\"\"\n    from sure_pipeline.kubeflow.pod import\
          \ results, steps\n\n    steps.run_step(\n        \"gate\",\n        plans.path,\n\
          \        decision.path,\n        annotate=steps.optional_path(dataset),\n\
          \        judge=judgements.path,\n        generate=responses.path,\n    \
          \    curate=suites.path,\n    )\n    results.keep_gate(decision.path, run_id)\n\
          \    return (results.show_gate(decision.path, summary.path, report.path,\
          \ metrics),)\n\n"
        env:
        - name: SURE_AD_HOC
          value: '1'
        image: '{{$.inputs.parameters[''pipelinechannel--select-cpu_image'']}}'
        resources:
          cpuLimit: 2.0
          cpuRequest: 0.5
          memoryLimit: 17.179869184
          memoryRequest: 2.147483648
          resourceCpuLimit: '2'
          resourceCpuRequest: 500m
          resourceMemoryLimit: 16Gi
          resourceMemoryRequest: 2Gi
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
          \ *\n\ndef generate(\n    plans: Input[Artifact], suites: Input[Dataset],\
          \ responses: Output[Dataset], model: Input[Model] = None\n) -> None:\n \
          \   \"\"\"Has the candidate, and each model that it is compared with, answer\
          \ every suite.\n\n    Args:\n        plans: The run's settings, from `resolve`\
          \ or `select`.\n        suites: The test items.\n        responses: Each\
          \ model's response to each item.\n        model: The candidate, if this\
          \ run trained it. Otherwise the plans name it.\n    \"\"\"\n    from sure_pipeline.kubeflow.pod\
          \ import steps\n\n    steps.run_step(\"generate\", plans.path, responses.path,\
          \ train=steps.optional_path(model), curate=suites.path)\n\n"
        env:
        - name: SURE_AD_HOC
          value: '1'
        image: '{{$.inputs.parameters[''pipelinechannel--select-generate_image'']}}'
        resources:
          accelerator:
            resourceCount: '{{$.inputs.parameters[''pipelinechannel--select-generate_gpus'']}}'
            resourceType: '{{$.inputs.parameters[''pipelinechannel--accelerator'']}}'
          resourceCpuLimit: '{{$.inputs.parameters[''pipelinechannel--select-generate_cpus'']}}'
          resourceCpuRequest: '{{$.inputs.parameters[''pipelinechannel--select-generate_cpus'']}}'
          resourceMemoryLimit: '{{$.inputs.parameters[''pipelinechannel--select-generate_memory'']}}'
          resourceMemoryRequest: '{{$.inputs.parameters[''pipelinechannel--select-generate_memory'']}}'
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
          \ *\n\ndef judge(\n    plans: Input[Artifact], suites: Input[Dataset], responses:\
          \ Input[Dataset], judgements: Output[Dataset]\n) -> None:\n    \"\"\"Judges\
          \ each response.\n\n    Args:\n        plans: The run's settings, from `resolve`\
          \ or `select`.\n        suites: The test items.\n        responses: The\
          \ models' responses to them.\n        judgements: The judge's label for\
          \ each response.\n    \"\"\"\n    from sure_pipeline.kubeflow.pod import\
          \ steps\n\n    steps.run_step(\"judge\", plans.path, judgements.path, generate=responses.path,\
          \ curate=suites.path)\n\n"
        env:
        - name: SURE_AD_HOC
          value: '1'
        image: '{{$.inputs.parameters[''pipelinechannel--select-judge_image'']}}'
        resources:
          accelerator:
            resourceCount: '{{$.inputs.parameters[''pipelinechannel--select-judge_gpus'']}}'
            resourceType: '{{$.inputs.parameters[''pipelinechannel--accelerator'']}}'
          resourceCpuLimit: '{{$.inputs.parameters[''pipelinechannel--select-judge_cpus'']}}'
          resourceCpuRequest: '{{$.inputs.parameters[''pipelinechannel--select-judge_cpus'']}}'
          resourceMemoryLimit: '{{$.inputs.parameters[''pipelinechannel--select-judge_memory'']}}'
          resourceMemoryRequest: '{{$.inputs.parameters[''pipelinechannel--select-judge_memory'']}}'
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
          \ *\n\ndef require_pass(decision: Input[Artifact], image: str, enabled:\
          \ bool = True) -> None:\n    \"\"\"Fails the run on any verdict but a pass.\n\
          \n    Args:\n        decision: The gate's folder.\n        image: The image\
          \ that this task runs in.\n        enabled: With false, the task succeeds\
          \ on any verdict.\n    \"\"\"\n    from sure_pipeline.kubeflow.pod import\
          \ steps\n\n    if enabled:\n        steps.require_pass(decision.path)\n\n"
        image: '{{$.inputs.parameters[''pipelinechannel--select-cpu_image'']}}'
        resources:
          cpuLimit: 1.0
          cpuRequest: 0.25
          memoryLimit: 4.294967296
          memoryRequest: 1.073741824
          resourceCpuLimit: '1'
          resourceCpuRequest: 250m
          resourceMemoryLimit: 4Gi
          resourceMemoryRequest: 1Gi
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
          \ *\n\ndef select(\n    plans: Output[Artifact],\n    test_items: Output[Dataset],\n\
          \    model: str = \"\",\n    checkpoint: Input[Model] = None,\n    base:\
          \ str = \"\",\n    suites: list = [],\n    overrides: list = [],\n    to_register:\
          \ bool = False,\n    image: str = \"sure-pipeline\",\n    cpu_image: str\
          \ = \"\",\n    gpus: int = -1,\n    accelerator: str = \"nvidia.com/gpu\"\
          ,\n    memory: str = \"\",\n    node_selector: dict = {},\n    tolerations:\
          \ list = [],\n) -> NamedTuple(  # type: ignore[valid-type]\n    \"Placements\"\
          ,\n    cpu_image=str,\n    generate_image=str,\n    generate_gpus=str,\n\
          \    generate_cpus=str,\n    generate_memory=str,\n    generate_node_selector=dict,\n\
          \    generate_tolerations=list,\n    judge_image=str,\n    judge_gpus=str,\n\
          \    judge_cpus=str,\n    judge_memory=str,\n    judge_node_selector=dict,\n\
          \    judge_tolerations=list,\n):\n    \"\"\"Pins a checkpoint that was trained\
          \ elsewhere, reads the suites, and says where each later stage should run.\n\
          \n    Args:\n        plans: The settings of every later stage.\n       \
          \ test_items: The suites, for the `suites` input of later stages.\n    \
          \    model: A folder, a Hub id, or a registered version or alias. Empty\
          \ if `checkpoint` is given.\n        checkpoint: The model, as a folder\
          \ that another step wrote.\n        base: The base model, if the checkpoint\
          \ does not name it.\n        suites: Texts of the form `benchmark=path`,\
          \ added to the workspace's suites.\n        overrides: Texts of the form\
          \ `section.key=value`, applied to params.yaml.\n        to_register: Whether\
          \ to keep a copy of the model, so that it can be registered if it passes.\n\
          \        image: The image of the steps that run a model.\n        cpu_image:\
          \ The image of the others. Empty for `image`.\n        gpus: The GPUs to\
          \ generate with. -1 gives one, or none if the settings ask for none.\n \
          \       accelerator: The name of the GPU resource.\n        memory: The\
          \ memory of each pod that runs a model.\n        node_selector: The GPU\
          \ pool's node selector.\n        tolerations: The GPU pool's tolerations.\n\
          \n    Returns:\n        The image for steps that run no model, and what\
          \ the pod of each stage that may run one should ask for.\n    \"\"\"\n \
          \   from sure_pipeline.kubeflow.pod import planning, steps\n\n    hardware\
          \ = {\n        \"image\": image,\n        \"cpu_image\": cpu_image,\n  \
          \      \"gpus\": gpus,\n        \"accelerator\": accelerator,\n        \"\
          memory\": memory,\n        \"node_selector\": node_selector,\n        \"\
          tolerations\": tolerations,\n    }\n    return planning.select(\n      \
          \  plans.path,\n        test_items.path,\n        hardware,\n        model=model,\n\
          \        checkpoint=steps.optional_path(checkpoint),\n        base=base,\n\
          \        suites=suites,\n        overrides=overrides,\n        to_register=to_register,\n\
          \    )\n\n"
        env:
        - name: SURE_AD_HOC
          value: '1'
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
  description: Evaluates a checkpoint, and returns the verdict and the gate's folder.
    Registers nothing.
  name: sure-release-gate
root:
  dag:
    outputs:
      artifacts:
        decision:
          artifactSelectors:
          - outputArtifactKey: decision
            producerSubtask: gate
        plans:
          artifactSelectors:
          - outputArtifactKey: plans
            producerSubtask: select
      parameters:
        verdict:
          valueFromParameter:
            outputParameterKey: verdict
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
        inputs:
          artifacts:
            judgements:
              taskOutputArtifact:
                outputArtifactKey: judgements
                producerTask: judge
            plans:
              taskOutputArtifact:
                outputArtifactKey: plans
                producerTask: select
            responses:
              taskOutputArtifact:
                outputArtifactKey: responses
                producerTask: generate
            suites:
              taskOutputArtifact:
                outputArtifactKey: test_items
                producerTask: select
          parameters:
            base_image:
              runtimeValue:
                constant: '{{$.inputs.parameters[''pipelinechannel--select-cpu_image'']}}'
            pipelinechannel--select-cpu_image:
              taskOutputParameter:
                outputParameterKey: cpu_image
                producerTask: select
            run_id:
              runtimeValue:
                constant: '{{$.pipeline_job_uuid}}'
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
        - select
        inputs:
          artifacts:
            plans:
              taskOutputArtifact:
                outputArtifactKey: plans
                producerTask: select
            suites:
              taskOutputArtifact:
                outputArtifactKey: test_items
                producerTask: select
          parameters:
            accelerator_count:
              runtimeValue:
                constant: '{{$.inputs.parameters[''pipelinechannel--select-generate_gpus'']}}'
            accelerator_type:
              runtimeValue:
                constant: '{{$.inputs.parameters[''pipelinechannel--accelerator'']}}'
            base_image:
              runtimeValue:
                constant: '{{$.inputs.parameters[''pipelinechannel--select-generate_image'']}}'
            cpu_limit:
              runtimeValue:
                constant: '{{$.inputs.parameters[''pipelinechannel--select-generate_cpus'']}}'
            cpu_request:
              runtimeValue:
                constant: '{{$.inputs.parameters[''pipelinechannel--select-generate_cpus'']}}'
            memory_limit:
              runtimeValue:
                constant: '{{$.inputs.parameters[''pipelinechannel--select-generate_memory'']}}'
            memory_request:
              runtimeValue:
                constant: '{{$.inputs.parameters[''pipelinechannel--select-generate_memory'']}}'
            pipelinechannel--accelerator:
              componentInputParameter: accelerator
            pipelinechannel--select-generate_cpus:
              taskOutputParameter:
                outputParameterKey: generate_cpus
                producerTask: select
            pipelinechannel--select-generate_gpus:
              taskOutputParameter:
                outputParameterKey: generate_gpus
                producerTask: select
            pipelinechannel--select-generate_image:
              taskOutputParameter:
                outputParameterKey: generate_image
                producerTask: select
            pipelinechannel--select-generate_memory:
              taskOutputParameter:
                outputParameterKey: generate_memory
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
        - select
        inputs:
          artifacts:
            plans:
              taskOutputArtifact:
                outputArtifactKey: plans
                producerTask: select
            responses:
              taskOutputArtifact:
                outputArtifactKey: responses
                producerTask: generate
            suites:
              taskOutputArtifact:
                outputArtifactKey: test_items
                producerTask: select
          parameters:
            accelerator_count:
              runtimeValue:
                constant: '{{$.inputs.parameters[''pipelinechannel--select-judge_gpus'']}}'
            accelerator_type:
              runtimeValue:
                constant: '{{$.inputs.parameters[''pipelinechannel--accelerator'']}}'
            base_image:
              runtimeValue:
                constant: '{{$.inputs.parameters[''pipelinechannel--select-judge_image'']}}'
            cpu_limit:
              runtimeValue:
                constant: '{{$.inputs.parameters[''pipelinechannel--select-judge_cpus'']}}'
            cpu_request:
              runtimeValue:
                constant: '{{$.inputs.parameters[''pipelinechannel--select-judge_cpus'']}}'
            memory_limit:
              runtimeValue:
                constant: '{{$.inputs.parameters[''pipelinechannel--select-judge_memory'']}}'
            memory_request:
              runtimeValue:
                constant: '{{$.inputs.parameters[''pipelinechannel--select-judge_memory'']}}'
            pipelinechannel--accelerator:
              componentInputParameter: accelerator
            pipelinechannel--select-judge_cpus:
              taskOutputParameter:
                outputParameterKey: judge_cpus
                producerTask: select
            pipelinechannel--select-judge_gpus:
              taskOutputParameter:
                outputParameterKey: judge_gpus
                producerTask: select
            pipelinechannel--select-judge_image:
              taskOutputParameter:
                outputParameterKey: judge_image
                producerTask: select
            pipelinechannel--select-judge_memory:
              taskOutputParameter:
                outputParameterKey: judge_memory
                producerTask: select
        retryPolicy:
          backoffDuration: 30s
          backoffFactor: 2.0
          backoffMaxDuration: 3024000s
          maxRetryCount: 3
        taskInfo:
          name: judge
      require-pass:
        cachingOptions: {}
        componentRef:
          name: comp-require-pass
        dependentTasks:
        - gate
        - select
        inputs:
          artifacts:
            decision:
              taskOutputArtifact:
                outputArtifactKey: decision
                producerTask: gate
          parameters:
            base_image:
              runtimeValue:
                constant: '{{$.inputs.parameters[''pipelinechannel--select-cpu_image'']}}'
            enabled:
              componentInputParameter: fail_unless_pass
            image:
              taskOutputParameter:
                outputParameterKey: cpu_image
                producerTask: select
            pipelinechannel--select-cpu_image:
              taskOutputParameter:
                outputParameterKey: cpu_image
                producerTask: select
        retryPolicy:
          backoffDuration: 30s
          backoffFactor: 2.0
          backoffMaxDuration: 3024000s
          maxRetryCount: 3
        taskInfo:
          name: require-pass
      select:
        cachingOptions: {}
        componentRef:
          name: comp-select
        inputs:
          parameters:
            accelerator:
              componentInputParameter: accelerator
            base:
              componentInputParameter: base
            base_image:
              runtimeValue:
                constant: '{{$.inputs.parameters[''pipelinechannel--image'']}}'
            cpu_image:
              componentInputParameter: cpu_image
            gpus:
              componentInputParameter: gpus
            image:
              componentInputParameter: image
            memory:
              componentInputParameter: memory
            model:
              componentInputParameter: model
            node_selector:
              componentInputParameter: node_selector
            overrides:
              componentInputParameter: overrides
            pipelinechannel--image:
              componentInputParameter: image
            suites:
              componentInputParameter: suites
            to_register:
              componentInputParameter: to_register
            tolerations:
              componentInputParameter: tolerations
        retryPolicy:
          backoffDuration: 30s
          backoffFactor: 2.0
          backoffMaxDuration: 3024000s
          maxRetryCount: 3
        taskInfo:
          name: select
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
        defaultValue: -1.0
        description: To generate with. With 0, no step asks for a GPU. -1 gives one,
          or none if the settings ask for none.
        isOptional: true
        parameterType: NUMBER_INTEGER
      image:
        defaultValue: sure-pipeline
        description: The image of the steps. Pin it by digest.
        isOptional: true
        parameterType: STRING
      memory:
        defaultValue: ''
        description: Of each pod that runs a model, shared memory included. Empty
          for that in the ConfigMap of settings.
        isOptional: true
        parameterType: STRING
      model:
        description: A folder, a Hub id, or a registered version or alias.
        parameterType: STRING
      node_selector:
        defaultValue: {}
        description: Of the GPU pool. Empty for the one in the ConfigMap of settings.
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
      to_register:
        defaultValue: false
        description: Whether to keep a copy of the model, which `register_gated` can
          register if it passes.
        isOptional: true
        parameterType: BOOLEAN
      tolerations:
        defaultValue: []
        description: Of the GPU pool. Empty for those in the ConfigMap of settings.
        isOptional: true
        parameterType: LIST
  outputDefinitions:
    artifacts:
      decision:
        artifactType:
          schemaTitle: system.Artifact
          schemaVersion: 0.0.1
      plans:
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
          podMetadata:
            labels:
              sure-pipeline/name: sure
              sure-pipeline/stage: gate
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
                outputParameterKey: generate_node_selector
                producerTask: select
          podMetadata:
            labels:
              sure-pipeline/name: sure
              sure-pipeline/stage: generate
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
                outputParameterKey: generate_tolerations
                producerTask: select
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
                outputParameterKey: judge_node_selector
                producerTask: select
          podMetadata:
            labels:
              sure-pipeline/name: sure
              sure-pipeline/stage: judge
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
                outputParameterKey: judge_tolerations
                producerTask: select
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
          podMetadata:
            labels:
              sure-pipeline/name: sure
              sure-pipeline/stage: verdict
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
          podMetadata:
            labels:
              sure-pipeline/name: sure
              sure-pipeline/stage: select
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
