# PIPELINE DEFINITION
# Name: sure-retrain
# Description: Curates data, trains, evaluates, and registers a model that passes.
# Inputs:
#    accelerator: str [Default: 'nvidia.com/gpu']
#    cache_days: int [Default: 28.0]
#    cpu_image: str [Default: '']
#    data: str [Default: '']
#    gpus: int [Default: -1.0]
#    image: str [Default: 'sure-pipeline']
#    memory: str [Default: '']
#    model: str [Default: '']
#    node_selector: dict [Default: {}]
#    nodes: int [Default: -1.0]
#    overrides: list [Default: []]
#    tolerations: list [Default: []]
components:
  comp-annotate:
    executorLabel: exec-annotate
    inputDefinitions:
      artifacts:
        plans:
          artifactType:
            schemaTitle: system.Artifact
            schemaVersion: 0.0.1
          description: The run's settings, from `resolve`.
        rows:
          artifactType:
            schemaTitle: system.Dataset
            schemaVersion: 0.0.1
          description: The curated rows.
    outputDefinitions:
      artifacts:
        dataset:
          artifactType:
            schemaTitle: system.Dataset
            schemaVersion: 0.0.1
  comp-condition-2:
    dag:
      tasks:
        verdict-block:
          cachingOptions: {}
          componentRef:
            name: comp-verdict-block
          inputs:
            artifacts:
              decision:
                componentInputArtifact: pipelinechannel--gate-decision
            parameters:
              base_image:
                runtimeValue:
                  constant: '{{$.inputs.parameters[''pipelinechannel--resolve-cpu_image'']}}'
              image:
                componentInputParameter: pipelinechannel--resolve-cpu_image
              pipelinechannel--resolve-cpu_image:
                componentInputParameter: pipelinechannel--resolve-cpu_image
          retryPolicy:
            backoffDuration: 30s
            backoffFactor: 2.0
            backoffMaxDuration: 3024000s
            maxRetryCount: 3
          taskInfo:
            name: verdict-block
    inputDefinitions:
      artifacts:
        pipelinechannel--gate-decision:
          artifactType:
            schemaTitle: system.Artifact
            schemaVersion: 0.0.1
      parameters:
        pipelinechannel--gate-verdict:
          parameterType: STRING
        pipelinechannel--resolve-cpu_image:
          parameterType: STRING
  comp-condition-3:
    dag:
      tasks:
        verdict-inconclusive:
          cachingOptions: {}
          componentRef:
            name: comp-verdict-inconclusive
          inputs:
            artifacts:
              decision:
                componentInputArtifact: pipelinechannel--gate-decision
            parameters:
              base_image:
                runtimeValue:
                  constant: '{{$.inputs.parameters[''pipelinechannel--resolve-cpu_image'']}}'
              image:
                componentInputParameter: pipelinechannel--resolve-cpu_image
              pipelinechannel--resolve-cpu_image:
                componentInputParameter: pipelinechannel--resolve-cpu_image
          retryPolicy:
            backoffDuration: 30s
            backoffFactor: 2.0
            backoffMaxDuration: 3024000s
            maxRetryCount: 3
          taskInfo:
            name: verdict-inconclusive
    inputDefinitions:
      artifacts:
        pipelinechannel--gate-decision:
          artifactType:
            schemaTitle: system.Artifact
            schemaVersion: 0.0.1
      parameters:
        pipelinechannel--gate-verdict:
          parameterType: STRING
        pipelinechannel--resolve-cpu_image:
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
              dataset:
                componentInputArtifact: pipelinechannel--annotate-dataset
              decision:
                componentInputArtifact: pipelinechannel--gate-decision
              model:
                componentInputArtifact: pipelinechannel--train-model
              plans:
                componentInputArtifact: pipelinechannel--resolve-plans
              validation:
                componentInputArtifact: pipelinechannel--validate-validation
            parameters:
              base_image:
                runtimeValue:
                  constant: '{{$.inputs.parameters[''pipelinechannel--resolve-cpu_image'']}}'
              cpu_image:
                componentInputParameter: pipelinechannel--resolve-cpu_image
              image:
                componentInputParameter: pipelinechannel--image
              pipelinechannel--resolve-cpu_image:
                componentInputParameter: pipelinechannel--resolve-cpu_image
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
        pipelinechannel--annotate-dataset:
          artifactType:
            schemaTitle: system.Dataset
            schemaVersion: 0.0.1
        pipelinechannel--gate-decision:
          artifactType:
            schemaTitle: system.Artifact
            schemaVersion: 0.0.1
        pipelinechannel--resolve-plans:
          artifactType:
            schemaTitle: system.Artifact
            schemaVersion: 0.0.1
        pipelinechannel--train-model:
          artifactType:
            schemaTitle: system.Model
            schemaVersion: 0.0.1
        pipelinechannel--validate-validation:
          artifactType:
            schemaTitle: system.Artifact
            schemaVersion: 0.0.1
      parameters:
        pipelinechannel--gate-verdict:
          parameterType: STRING
        pipelinechannel--image:
          parameterType: STRING
        pipelinechannel--resolve-cpu_image:
          parameterType: STRING
  comp-condition-branches-1:
    dag:
      tasks:
        condition-2:
          componentRef:
            name: comp-condition-2
          inputs:
            artifacts:
              pipelinechannel--gate-decision:
                componentInputArtifact: pipelinechannel--gate-decision
            parameters:
              pipelinechannel--gate-verdict:
                componentInputParameter: pipelinechannel--gate-verdict
              pipelinechannel--resolve-cpu_image:
                componentInputParameter: pipelinechannel--resolve-cpu_image
          taskInfo:
            name: condition-2
          triggerPolicy:
            condition: inputs.parameter_values['pipelinechannel--gate-verdict'] ==
              'block'
        condition-3:
          componentRef:
            name: comp-condition-3
          inputs:
            artifacts:
              pipelinechannel--gate-decision:
                componentInputArtifact: pipelinechannel--gate-decision
            parameters:
              pipelinechannel--gate-verdict:
                componentInputParameter: pipelinechannel--gate-verdict
              pipelinechannel--resolve-cpu_image:
                componentInputParameter: pipelinechannel--resolve-cpu_image
          taskInfo:
            name: condition-3
          triggerPolicy:
            condition: '!(inputs.parameter_values[''pipelinechannel--gate-verdict'']
              == ''block'') && inputs.parameter_values[''pipelinechannel--gate-verdict'']
              == ''inconclusive'''
        condition-4:
          componentRef:
            name: comp-condition-4
          inputs:
            artifacts:
              pipelinechannel--annotate-dataset:
                componentInputArtifact: pipelinechannel--annotate-dataset
              pipelinechannel--gate-decision:
                componentInputArtifact: pipelinechannel--gate-decision
              pipelinechannel--resolve-plans:
                componentInputArtifact: pipelinechannel--resolve-plans
              pipelinechannel--train-model:
                componentInputArtifact: pipelinechannel--train-model
              pipelinechannel--validate-validation:
                componentInputArtifact: pipelinechannel--validate-validation
            parameters:
              pipelinechannel--gate-verdict:
                componentInputParameter: pipelinechannel--gate-verdict
              pipelinechannel--image:
                componentInputParameter: pipelinechannel--image
              pipelinechannel--resolve-cpu_image:
                componentInputParameter: pipelinechannel--resolve-cpu_image
          taskInfo:
            name: condition-4
          triggerPolicy:
            condition: '!(inputs.parameter_values[''pipelinechannel--gate-verdict'']
              == ''block'') && !(inputs.parameter_values[''pipelinechannel--gate-verdict'']
              == ''inconclusive'')'
    inputDefinitions:
      artifacts:
        pipelinechannel--annotate-dataset:
          artifactType:
            schemaTitle: system.Dataset
            schemaVersion: 0.0.1
        pipelinechannel--gate-decision:
          artifactType:
            schemaTitle: system.Artifact
            schemaVersion: 0.0.1
        pipelinechannel--resolve-plans:
          artifactType:
            schemaTitle: system.Artifact
            schemaVersion: 0.0.1
        pipelinechannel--train-model:
          artifactType:
            schemaTitle: system.Model
            schemaVersion: 0.0.1
        pipelinechannel--validate-validation:
          artifactType:
            schemaTitle: system.Artifact
            schemaVersion: 0.0.1
      parameters:
        pipelinechannel--gate-verdict:
          parameterType: STRING
        pipelinechannel--image:
          parameterType: STRING
        pipelinechannel--resolve-cpu_image:
          parameterType: STRING
  comp-curate:
    executorLabel: exec-curate
    inputDefinitions:
      artifacts:
        plans:
          artifactType:
            schemaTitle: system.Artifact
            schemaVersion: 0.0.1
          description: The run's settings, from `resolve`.
    outputDefinitions:
      artifacts:
        rows:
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
  comp-require-valid:
    executorLabel: exec-require-valid
    inputDefinitions:
      artifacts:
        validation:
          artifactType:
            schemaTitle: system.Artifact
            schemaVersion: 0.0.1
          description: The result of each check, from `validate`.
  comp-resolve:
    executorLabel: exec-resolve
    inputDefinitions:
      parameters:
        accelerator:
          defaultValue: nvidia.com/gpu
          description: The name of the GPU resource.
          isOptional: true
          parameterType: STRING
        cache_days:
          defaultValue: 28.0
          description: How long a stage's output is kept after its last use. With
            0, every stage runs.
          isOptional: true
          parameterType: NUMBER_INTEGER
        cpu_image:
          defaultValue: ''
          description: The image of the others. Empty for `image`.
          isOptional: true
          parameterType: STRING
        data:
          defaultValue: ''
          description: The training data. Empty for the sources in params.yaml.
          isOptional: true
          parameterType: STRING
        gpus:
          defaultValue: -1.0
          description: The GPUs on a node; -1 for train.gpus.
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
          description: The base model. Empty for the one in params.yaml.
          isOptional: true
          parameterType: STRING
        node_selector:
          defaultValue: {}
          description: The GPU pool's node selector.
          isOptional: true
          parameterType: STRUCT
        nodes:
          defaultValue: -1.0
          description: The nodes to train on; -1 for train.nodes.
          isOptional: true
          parameterType: NUMBER_INTEGER
        overrides:
          defaultValue: []
          description: Texts of the form `section.key=value`, applied to params.yaml.
          isOptional: true
          parameterType: LIST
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
      parameters:
        annotate_cpus:
          parameterType: STRING
        annotate_gpus:
          parameterType: STRING
        annotate_image:
          parameterType: STRING
        annotate_memory:
          parameterType: STRING
        annotate_node_selector:
          parameterType: STRUCT
        annotate_tolerations:
          parameterType: LIST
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
        train_cpus:
          parameterType: STRING
        train_gpus:
          parameterType: STRING
        train_image:
          parameterType: STRING
        train_memory:
          parameterType: STRING
        train_node_selector:
          parameterType: STRUCT
        train_tolerations:
          parameterType: LIST
  comp-train:
    executorLabel: exec-train
    inputDefinitions:
      artifacts:
        dataset:
          artifactType:
            schemaTitle: system.Dataset
            schemaVersion: 0.0.1
          description: The training rows.
        plans:
          artifactType:
            schemaTitle: system.Artifact
            schemaVersion: 0.0.1
          description: The run's settings, from `resolve`.
        validation:
          artifactType:
            schemaTitle: system.Artifact
            schemaVersion: 0.0.1
          description: Their validation, which they must have passed.
    outputDefinitions:
      artifacts:
        metrics:
          artifactType:
            schemaTitle: system.Metrics
            schemaVersion: 0.0.1
        model:
          artifactType:
            schemaTitle: system.Model
            schemaVersion: 0.0.1
  comp-validate:
    executorLabel: exec-validate
    inputDefinitions:
      artifacts:
        dataset:
          artifactType:
            schemaTitle: system.Dataset
            schemaVersion: 0.0.1
          description: The training rows.
        plans:
          artifactType:
            schemaTitle: system.Artifact
            schemaVersion: 0.0.1
          description: The run's settings, from `resolve`.
        suites:
          artifactType:
            schemaTitle: system.Dataset
            schemaVersion: 0.0.1
          description: The test items, which the rows must not overlap.
    outputDefinitions:
      artifacts:
        metrics:
          artifactType:
            schemaTitle: system.Metrics
            schemaVersion: 0.0.1
        validation:
          artifactType:
            schemaTitle: system.Artifact
            schemaVersion: 0.0.1
  comp-verdict-block:
    executorLabel: exec-verdict-block
    inputDefinitions:
      artifacts:
        decision:
          artifactType:
            schemaTitle: system.Artifact
            schemaVersion: 0.0.1
          description: The gate's folder.
      parameters:
        image:
          description: The image that this task runs in.
          parameterType: STRING
  comp-verdict-inconclusive:
    executorLabel: exec-verdict-inconclusive
    inputDefinitions:
      artifacts:
        decision:
          artifactType:
            schemaTitle: system.Artifact
            schemaVersion: 0.0.1
          description: The gate's folder.
      parameters:
        image:
          description: The image that this task runs in.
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
          \ *\n\ndef annotate(plans: Input[Artifact], rows: Input[Dataset], dataset:\
          \ Output[Dataset]) -> None:\n    \"\"\"Has a teacher write the traces that\
          \ rows lack.\n\n    Args:\n        plans: The run's settings, from `resolve`.\n\
          \        rows: The curated rows.\n        dataset: The rows with their traces.\
          \ Its subfolder `dataset` opens with `datasets.load_dataset`.\n    \"\"\"\
          \n    from sure_pipeline.kubeflow.pod import steps\n\n    steps.run_step(\"\
          annotate\", plans.path, dataset.path, curate=rows.path)\n\n"
        image: '{{$.inputs.parameters[''pipelinechannel--resolve-annotate_image'']}}'
        resources:
          accelerator:
            resourceCount: '{{$.inputs.parameters[''pipelinechannel--resolve-annotate_gpus'']}}'
            resourceType: '{{$.inputs.parameters[''pipelinechannel--accelerator'']}}'
          resourceCpuLimit: '{{$.inputs.parameters[''pipelinechannel--resolve-annotate_cpus'']}}'
          resourceCpuRequest: '{{$.inputs.parameters[''pipelinechannel--resolve-annotate_cpus'']}}'
          resourceMemoryLimit: '{{$.inputs.parameters[''pipelinechannel--resolve-annotate_memory'']}}'
          resourceMemoryRequest: '{{$.inputs.parameters[''pipelinechannel--resolve-annotate_memory'']}}'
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
          \ *\n\ndef curate(plans: Input[Artifact], rows: Output[Dataset], suites:\
          \ Output[Dataset]) -> None:\n    \"\"\"Reads the sources, removes duplicates\
          \ and leaks, and splits.\n\n    Args:\n        plans: The run's settings,\
          \ from `resolve`.\n        rows: The curated training rows.\n        suites:\
          \ The test items.\n    \"\"\"\n    from sure_pipeline.kubeflow.pod import\
          \ steps\n\n    steps.run_step(\"curate\", plans.path, rows.path)\n    steps.copy_suites(rows.path,\
          \ suites.path)\n\n"
        image: '{{$.inputs.parameters[''pipelinechannel--resolve-cpu_image'']}}'
        resources:
          cpuLimit: 2.0
          cpuRequest: 0.5
          memoryLimit: 17.179869184
          memoryRequest: 2.147483648
          resourceCpuLimit: '2'
          resourceCpuRequest: 500m
          resourceMemoryLimit: 16Gi
          resourceMemoryRequest: 2Gi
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
        image: '{{$.inputs.parameters[''pipelinechannel--resolve-cpu_image'']}}'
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
        image: '{{$.inputs.parameters[''pipelinechannel--resolve-generate_image'']}}'
        resources:
          accelerator:
            resourceCount: '{{$.inputs.parameters[''pipelinechannel--resolve-generate_gpus'']}}'
            resourceType: '{{$.inputs.parameters[''pipelinechannel--accelerator'']}}'
          resourceCpuLimit: '{{$.inputs.parameters[''pipelinechannel--resolve-generate_cpus'']}}'
          resourceCpuRequest: '{{$.inputs.parameters[''pipelinechannel--resolve-generate_cpus'']}}'
          resourceMemoryLimit: '{{$.inputs.parameters[''pipelinechannel--resolve-generate_memory'']}}'
          resourceMemoryRequest: '{{$.inputs.parameters[''pipelinechannel--resolve-generate_memory'']}}'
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
        image: '{{$.inputs.parameters[''pipelinechannel--resolve-judge_image'']}}'
        resources:
          accelerator:
            resourceCount: '{{$.inputs.parameters[''pipelinechannel--resolve-judge_gpus'']}}'
            resourceType: '{{$.inputs.parameters[''pipelinechannel--accelerator'']}}'
          resourceCpuLimit: '{{$.inputs.parameters[''pipelinechannel--resolve-judge_cpus'']}}'
          resourceCpuRequest: '{{$.inputs.parameters[''pipelinechannel--resolve-judge_cpus'']}}'
          resourceMemoryLimit: '{{$.inputs.parameters[''pipelinechannel--resolve-judge_memory'']}}'
          resourceMemoryRequest: '{{$.inputs.parameters[''pipelinechannel--resolve-judge_memory'']}}'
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
        image: '{{$.inputs.parameters[''pipelinechannel--resolve-cpu_image'']}}'
        resources:
          cpuLimit: 2.0
          cpuRequest: 0.5
          memoryLimit: 17.179869184
          memoryRequest: 2.147483648
          resourceCpuLimit: '2'
          resourceCpuRequest: 500m
          resourceMemoryLimit: 16Gi
          resourceMemoryRequest: 2Gi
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
          \ *\n\ndef require_valid(validation: Input[Artifact]) -> None:\n    \"\"\
          \"Fails the run on a failed check, before a training pod is scheduled.\n\
          \n    Args:\n        validation: The result of each check, from `validate`.\n\
          \    \"\"\"\n    from sure_pipeline.kubeflow.pod import steps\n\n    steps.require_valid(validation.path)\n\
          \n"
        image: '{{$.inputs.parameters[''pipelinechannel--resolve-cpu_image'']}}'
        resources:
          cpuLimit: 1.0
          cpuRequest: 0.25
          memoryLimit: 4.294967296
          memoryRequest: 1.073741824
          resourceCpuLimit: '1'
          resourceCpuRequest: 250m
          resourceMemoryLimit: 4Gi
          resourceMemoryRequest: 1Gi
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
          \ *\n\ndef resolve(\n    plans: Output[Artifact],\n    model: str = \"\"\
          ,\n    data: str = \"\",\n    overrides: list = [],\n    nodes: int = -1,\n\
          \    cache_days: int = 28,\n    image: str = \"sure-pipeline\",\n    cpu_image:\
          \ str = \"\",\n    gpus: int = -1,\n    accelerator: str = \"nvidia.com/gpu\"\
          ,\n    memory: str = \"\",\n    node_selector: dict = {},\n    tolerations:\
          \ list = [],\n) -> NamedTuple(  # type: ignore[valid-type]\n    \"Placements\"\
          ,\n    cpu_image=str,\n    annotate_image=str,\n    annotate_gpus=str,\n\
          \    annotate_cpus=str,\n    annotate_memory=str,\n    annotate_node_selector=dict,\n\
          \    annotate_tolerations=list,\n    train_image=str,\n    train_gpus=str,\n\
          \    train_cpus=str,\n    train_memory=str,\n    train_node_selector=dict,\n\
          \    train_tolerations=list,\n    generate_image=str,\n    generate_gpus=str,\n\
          \    generate_cpus=str,\n    generate_memory=str,\n    generate_node_selector=dict,\n\
          \    generate_tolerations=list,\n    judge_image=str,\n    judge_gpus=str,\n\
          \    judge_cpus=str,\n    judge_memory=str,\n    judge_node_selector=dict,\n\
          \    judge_tolerations=list,\n):\n    \"\"\"Checks the prerequisites, pins\
          \ a plan for each later stage, and says where each should run.\n\n    Args:\n\
          \        plans: The settings of every later stage.\n        model: The base\
          \ model. Empty for the one in params.yaml.\n        data: The training data.\
          \ Empty for the sources in params.yaml.\n        overrides: Texts of the\
          \ form `section.key=value`, applied to params.yaml.\n        nodes: The\
          \ nodes to train on; -1 for train.nodes.\n        cache_days: How long a\
          \ stage's output is kept after its last use. With 0, every stage runs.\n\
          \        image: The image of the steps that run a model.\n        cpu_image:\
          \ The image of the others. Empty for `image`.\n        gpus: The GPUs on\
          \ a node; -1 for train.gpus.\n        accelerator: The name of the GPU resource.\n\
          \        memory: The memory of each pod that runs a model.\n        node_selector:\
          \ The GPU pool's node selector.\n        tolerations: The GPU pool's tolerations.\n\
          \n    Returns:\n        The image for steps that run no model, and what\
          \ the pod of each stage that may run one should ask for.\n    \"\"\"\n \
          \   from sure_pipeline.kubeflow.pod import planning\n\n    hardware = {\n\
          \        \"image\": image,\n        \"cpu_image\": cpu_image,\n        \"\
          gpus\": gpus,\n        \"accelerator\": accelerator,\n        \"memory\"\
          : memory,\n        \"node_selector\": node_selector,\n        \"tolerations\"\
          : tolerations,\n    }\n    return planning.resolve(\n        plans.path,\
          \ hardware, model=model, data=data, overrides=overrides, nodes=nodes, cache_days=cache_days\n\
          \    )\n\n"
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
          \ *\n\ndef train(\n    plans: Input[Artifact],\n    dataset: Input[Dataset],\n\
          \    validation: Input[Artifact],\n    model: Output[Model],\n    metrics:\
          \ Output[Metrics],\n) -> None:\n    \"\"\"Fine-tunes the base model: here,\
          \ or in a TrainJob if it takes several nodes.\n\n    Args:\n        plans:\
          \ The run's settings, from `resolve`.\n        dataset: The training rows.\n\
          \        validation: Their validation, which they must have passed.\n  \
          \      model: The trained model, in the subfolder `model`.\n        metrics:\
          \ The training's size, last loss and held-out scores.\n    \"\"\"\n    from\
          \ sure_pipeline.kubeflow.pod import results, steps\n\n    steps.run_step(\"\
          train\", plans.path, model.path, annotate=dataset.path, validate=validation.path)\n\
          \    results.show_training(model.path, metrics)\n\n"
        image: '{{$.inputs.parameters[''pipelinechannel--resolve-train_image'']}}'
        resources:
          accelerator:
            resourceCount: '{{$.inputs.parameters[''pipelinechannel--resolve-train_gpus'']}}'
            resourceType: '{{$.inputs.parameters[''pipelinechannel--accelerator'']}}'
          resourceCpuLimit: '{{$.inputs.parameters[''pipelinechannel--resolve-train_cpus'']}}'
          resourceCpuRequest: '{{$.inputs.parameters[''pipelinechannel--resolve-train_cpus'']}}'
          resourceMemoryLimit: '{{$.inputs.parameters[''pipelinechannel--resolve-train_memory'']}}'
          resourceMemoryRequest: '{{$.inputs.parameters[''pipelinechannel--resolve-train_memory'']}}'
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
          \ *\n\ndef validate(\n    plans: Input[Artifact],\n    dataset: Input[Dataset],\n\
          \    suites: Input[Dataset],\n    validation: Output[Artifact],\n    metrics:\
          \ Output[Metrics],\n) -> None:\n    \"\"\"Checks the data set. It succeeds\
          \ on a failed check too, so that its report is kept.\n\n    Args:\n    \
          \    plans: The run's settings, from `resolve`.\n        dataset: The training\
          \ rows.\n        suites: The test items, which the rows must not overlap.\n\
          \        validation: The result of each check, and the report.\n       \
          \ metrics: The numbers of rows and of checks.\n    \"\"\"\n    from sure_pipeline.kubeflow.pod\
          \ import results, steps\n\n    steps.run_step(\"validate\", plans.path,\
          \ validation.path, annotate=dataset.path, curate=suites.path)\n    results.show_validation(validation.path,\
          \ metrics)\n\n"
        image: '{{$.inputs.parameters[''pipelinechannel--resolve-cpu_image'']}}'
        resources:
          cpuLimit: 2.0
          cpuRequest: 0.5
          memoryLimit: 17.179869184
          memoryRequest: 2.147483648
          resourceCpuLimit: '2'
          resourceCpuRequest: 500m
          resourceMemoryLimit: 16Gi
          resourceMemoryRequest: 2Gi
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
          \ *\n\ndef verdict_block(decision: Input[Artifact], image: str) -> None:\n\
          \    \"\"\"Fails the run. It starts only on a block, so its name tells the\
          \ verdict to the UI and to `sure submit`.\n\n    Args:\n        decision:\
          \ The gate's folder.\n        image: The image that this task runs in.\n\
          \    \"\"\"\n    from sure_pipeline.kubeflow.pod import steps\n\n    steps.require_pass(decision.path)\n\
          \n"
        image: '{{$.inputs.parameters[''pipelinechannel--resolve-cpu_image'']}}'
        resources:
          cpuLimit: 1.0
          cpuRequest: 0.25
          memoryLimit: 4.294967296
          memoryRequest: 1.073741824
          resourceCpuLimit: '1'
          resourceCpuRequest: 250m
          resourceMemoryLimit: 4Gi
          resourceMemoryRequest: 1Gi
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
          \ *\n\ndef verdict_inconclusive(decision: Input[Artifact], image: str) ->\
          \ None:\n    \"\"\"Fails the run. It starts only on an inconclusive decision.\n\
          \n    Args:\n        decision: The gate's folder.\n        image: The image\
          \ that this task runs in.\n    \"\"\"\n    from sure_pipeline.kubeflow.pod\
          \ import steps\n\n    steps.require_pass(decision.path)\n\n"
        image: '{{$.inputs.parameters[''pipelinechannel--resolve-cpu_image'']}}'
        resources:
          cpuLimit: 1.0
          cpuRequest: 0.25
          memoryLimit: 4.294967296
          memoryRequest: 1.073741824
          resourceCpuLimit: '1'
          resourceCpuRequest: 250m
          resourceMemoryLimit: 4Gi
          resourceMemoryRequest: 1Gi
pipelineInfo:
  description: Curates data, trains, evaluates, and registers a model that passes.
  name: sure-retrain
root:
  dag:
    tasks:
      annotate:
        cachingOptions: {}
        componentRef:
          name: comp-annotate
        dependentTasks:
        - curate
        - resolve
        inputs:
          artifacts:
            plans:
              taskOutputArtifact:
                outputArtifactKey: plans
                producerTask: resolve
            rows:
              taskOutputArtifact:
                outputArtifactKey: rows
                producerTask: curate
          parameters:
            accelerator_count:
              runtimeValue:
                constant: '{{$.inputs.parameters[''pipelinechannel--resolve-annotate_gpus'']}}'
            accelerator_type:
              runtimeValue:
                constant: '{{$.inputs.parameters[''pipelinechannel--accelerator'']}}'
            base_image:
              runtimeValue:
                constant: '{{$.inputs.parameters[''pipelinechannel--resolve-annotate_image'']}}'
            cpu_limit:
              runtimeValue:
                constant: '{{$.inputs.parameters[''pipelinechannel--resolve-annotate_cpus'']}}'
            cpu_request:
              runtimeValue:
                constant: '{{$.inputs.parameters[''pipelinechannel--resolve-annotate_cpus'']}}'
            memory_limit:
              runtimeValue:
                constant: '{{$.inputs.parameters[''pipelinechannel--resolve-annotate_memory'']}}'
            memory_request:
              runtimeValue:
                constant: '{{$.inputs.parameters[''pipelinechannel--resolve-annotate_memory'']}}'
            pipelinechannel--accelerator:
              componentInputParameter: accelerator
            pipelinechannel--resolve-annotate_cpus:
              taskOutputParameter:
                outputParameterKey: annotate_cpus
                producerTask: resolve
            pipelinechannel--resolve-annotate_gpus:
              taskOutputParameter:
                outputParameterKey: annotate_gpus
                producerTask: resolve
            pipelinechannel--resolve-annotate_image:
              taskOutputParameter:
                outputParameterKey: annotate_image
                producerTask: resolve
            pipelinechannel--resolve-annotate_memory:
              taskOutputParameter:
                outputParameterKey: annotate_memory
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
        - train
        - validate
        inputs:
          artifacts:
            pipelinechannel--annotate-dataset:
              taskOutputArtifact:
                outputArtifactKey: dataset
                producerTask: annotate
            pipelinechannel--gate-decision:
              taskOutputArtifact:
                outputArtifactKey: decision
                producerTask: gate
            pipelinechannel--resolve-plans:
              taskOutputArtifact:
                outputArtifactKey: plans
                producerTask: resolve
            pipelinechannel--train-model:
              taskOutputArtifact:
                outputArtifactKey: model
                producerTask: train
            pipelinechannel--validate-validation:
              taskOutputArtifact:
                outputArtifactKey: validation
                producerTask: validate
          parameters:
            pipelinechannel--gate-verdict:
              taskOutputParameter:
                outputParameterKey: verdict
                producerTask: gate
            pipelinechannel--image:
              componentInputParameter: image
            pipelinechannel--resolve-cpu_image:
              taskOutputParameter:
                outputParameterKey: cpu_image
                producerTask: resolve
        taskInfo:
          name: condition-branches-1
      curate:
        cachingOptions: {}
        componentRef:
          name: comp-curate
        dependentTasks:
        - resolve
        inputs:
          artifacts:
            plans:
              taskOutputArtifact:
                outputArtifactKey: plans
                producerTask: resolve
          parameters:
            base_image:
              runtimeValue:
                constant: '{{$.inputs.parameters[''pipelinechannel--resolve-cpu_image'']}}'
            pipelinechannel--resolve-cpu_image:
              taskOutputParameter:
                outputParameterKey: cpu_image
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
        inputs:
          artifacts:
            dataset:
              taskOutputArtifact:
                outputArtifactKey: dataset
                producerTask: annotate
            judgements:
              taskOutputArtifact:
                outputArtifactKey: judgements
                producerTask: judge
            plans:
              taskOutputArtifact:
                outputArtifactKey: plans
                producerTask: resolve
            responses:
              taskOutputArtifact:
                outputArtifactKey: responses
                producerTask: generate
            suites:
              taskOutputArtifact:
                outputArtifactKey: suites
                producerTask: curate
          parameters:
            base_image:
              runtimeValue:
                constant: '{{$.inputs.parameters[''pipelinechannel--resolve-cpu_image'']}}'
            pipelinechannel--resolve-cpu_image:
              taskOutputParameter:
                outputParameterKey: cpu_image
                producerTask: resolve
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
        - curate
        - resolve
        - train
        inputs:
          artifacts:
            model:
              taskOutputArtifact:
                outputArtifactKey: model
                producerTask: train
            plans:
              taskOutputArtifact:
                outputArtifactKey: plans
                producerTask: resolve
            suites:
              taskOutputArtifact:
                outputArtifactKey: suites
                producerTask: curate
          parameters:
            accelerator_count:
              runtimeValue:
                constant: '{{$.inputs.parameters[''pipelinechannel--resolve-generate_gpus'']}}'
            accelerator_type:
              runtimeValue:
                constant: '{{$.inputs.parameters[''pipelinechannel--accelerator'']}}'
            base_image:
              runtimeValue:
                constant: '{{$.inputs.parameters[''pipelinechannel--resolve-generate_image'']}}'
            cpu_limit:
              runtimeValue:
                constant: '{{$.inputs.parameters[''pipelinechannel--resolve-generate_cpus'']}}'
            cpu_request:
              runtimeValue:
                constant: '{{$.inputs.parameters[''pipelinechannel--resolve-generate_cpus'']}}'
            memory_limit:
              runtimeValue:
                constant: '{{$.inputs.parameters[''pipelinechannel--resolve-generate_memory'']}}'
            memory_request:
              runtimeValue:
                constant: '{{$.inputs.parameters[''pipelinechannel--resolve-generate_memory'']}}'
            pipelinechannel--accelerator:
              componentInputParameter: accelerator
            pipelinechannel--resolve-generate_cpus:
              taskOutputParameter:
                outputParameterKey: generate_cpus
                producerTask: resolve
            pipelinechannel--resolve-generate_gpus:
              taskOutputParameter:
                outputParameterKey: generate_gpus
                producerTask: resolve
            pipelinechannel--resolve-generate_image:
              taskOutputParameter:
                outputParameterKey: generate_image
                producerTask: resolve
            pipelinechannel--resolve-generate_memory:
              taskOutputParameter:
                outputParameterKey: generate_memory
                producerTask: resolve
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
        - curate
        - generate
        - resolve
        inputs:
          artifacts:
            plans:
              taskOutputArtifact:
                outputArtifactKey: plans
                producerTask: resolve
            responses:
              taskOutputArtifact:
                outputArtifactKey: responses
                producerTask: generate
            suites:
              taskOutputArtifact:
                outputArtifactKey: suites
                producerTask: curate
          parameters:
            accelerator_count:
              runtimeValue:
                constant: '{{$.inputs.parameters[''pipelinechannel--resolve-judge_gpus'']}}'
            accelerator_type:
              runtimeValue:
                constant: '{{$.inputs.parameters[''pipelinechannel--accelerator'']}}'
            base_image:
              runtimeValue:
                constant: '{{$.inputs.parameters[''pipelinechannel--resolve-judge_image'']}}'
            cpu_limit:
              runtimeValue:
                constant: '{{$.inputs.parameters[''pipelinechannel--resolve-judge_cpus'']}}'
            cpu_request:
              runtimeValue:
                constant: '{{$.inputs.parameters[''pipelinechannel--resolve-judge_cpus'']}}'
            memory_limit:
              runtimeValue:
                constant: '{{$.inputs.parameters[''pipelinechannel--resolve-judge_memory'']}}'
            memory_request:
              runtimeValue:
                constant: '{{$.inputs.parameters[''pipelinechannel--resolve-judge_memory'']}}'
            pipelinechannel--accelerator:
              componentInputParameter: accelerator
            pipelinechannel--resolve-judge_cpus:
              taskOutputParameter:
                outputParameterKey: judge_cpus
                producerTask: resolve
            pipelinechannel--resolve-judge_gpus:
              taskOutputParameter:
                outputParameterKey: judge_gpus
                producerTask: resolve
            pipelinechannel--resolve-judge_image:
              taskOutputParameter:
                outputParameterKey: judge_image
                producerTask: resolve
            pipelinechannel--resolve-judge_memory:
              taskOutputParameter:
                outputParameterKey: judge_memory
                producerTask: resolve
        retryPolicy:
          backoffDuration: 30s
          backoffFactor: 2.0
          backoffMaxDuration: 3024000s
          maxRetryCount: 3
        taskInfo:
          name: judge
      require-valid:
        cachingOptions: {}
        componentRef:
          name: comp-require-valid
        dependentTasks:
        - resolve
        - validate
        inputs:
          artifacts:
            validation:
              taskOutputArtifact:
                outputArtifactKey: validation
                producerTask: validate
          parameters:
            base_image:
              runtimeValue:
                constant: '{{$.inputs.parameters[''pipelinechannel--resolve-cpu_image'']}}'
            pipelinechannel--resolve-cpu_image:
              taskOutputParameter:
                outputParameterKey: cpu_image
                producerTask: resolve
        retryPolicy:
          backoffDuration: 30s
          backoffFactor: 2.0
          backoffMaxDuration: 3024000s
          maxRetryCount: 3
        taskInfo:
          name: require-valid
      resolve:
        cachingOptions: {}
        componentRef:
          name: comp-resolve
        inputs:
          parameters:
            accelerator:
              componentInputParameter: accelerator
            base_image:
              runtimeValue:
                constant: '{{$.inputs.parameters[''pipelinechannel--image'']}}'
            cache_days:
              componentInputParameter: cache_days
            cpu_image:
              componentInputParameter: cpu_image
            data:
              componentInputParameter: data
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
            nodes:
              componentInputParameter: nodes
            overrides:
              componentInputParameter: overrides
            pipelinechannel--image:
              componentInputParameter: image
            tolerations:
              componentInputParameter: tolerations
        retryPolicy:
          backoffDuration: 30s
          backoffFactor: 2.0
          backoffMaxDuration: 3024000s
          maxRetryCount: 3
        taskInfo:
          name: resolve
      train:
        cachingOptions: {}
        componentRef:
          name: comp-train
        dependentTasks:
        - annotate
        - require-valid
        - resolve
        - validate
        inputs:
          artifacts:
            dataset:
              taskOutputArtifact:
                outputArtifactKey: dataset
                producerTask: annotate
            plans:
              taskOutputArtifact:
                outputArtifactKey: plans
                producerTask: resolve
            validation:
              taskOutputArtifact:
                outputArtifactKey: validation
                producerTask: validate
          parameters:
            accelerator_count:
              runtimeValue:
                constant: '{{$.inputs.parameters[''pipelinechannel--resolve-train_gpus'']}}'
            accelerator_type:
              runtimeValue:
                constant: '{{$.inputs.parameters[''pipelinechannel--accelerator'']}}'
            base_image:
              runtimeValue:
                constant: '{{$.inputs.parameters[''pipelinechannel--resolve-train_image'']}}'
            cpu_limit:
              runtimeValue:
                constant: '{{$.inputs.parameters[''pipelinechannel--resolve-train_cpus'']}}'
            cpu_request:
              runtimeValue:
                constant: '{{$.inputs.parameters[''pipelinechannel--resolve-train_cpus'']}}'
            memory_limit:
              runtimeValue:
                constant: '{{$.inputs.parameters[''pipelinechannel--resolve-train_memory'']}}'
            memory_request:
              runtimeValue:
                constant: '{{$.inputs.parameters[''pipelinechannel--resolve-train_memory'']}}'
            pipelinechannel--accelerator:
              componentInputParameter: accelerator
            pipelinechannel--resolve-train_cpus:
              taskOutputParameter:
                outputParameterKey: train_cpus
                producerTask: resolve
            pipelinechannel--resolve-train_gpus:
              taskOutputParameter:
                outputParameterKey: train_gpus
                producerTask: resolve
            pipelinechannel--resolve-train_image:
              taskOutputParameter:
                outputParameterKey: train_image
                producerTask: resolve
            pipelinechannel--resolve-train_memory:
              taskOutputParameter:
                outputParameterKey: train_memory
                producerTask: resolve
        retryPolicy:
          backoffDuration: 30s
          backoffFactor: 2.0
          backoffMaxDuration: 3024000s
          maxRetryCount: 3
        taskInfo:
          name: train
      validate:
        cachingOptions: {}
        componentRef:
          name: comp-validate
        dependentTasks:
        - annotate
        - curate
        - resolve
        inputs:
          artifacts:
            dataset:
              taskOutputArtifact:
                outputArtifactKey: dataset
                producerTask: annotate
            plans:
              taskOutputArtifact:
                outputArtifactKey: plans
                producerTask: resolve
            suites:
              taskOutputArtifact:
                outputArtifactKey: suites
                producerTask: curate
          parameters:
            base_image:
              runtimeValue:
                constant: '{{$.inputs.parameters[''pipelinechannel--resolve-cpu_image'']}}'
            pipelinechannel--resolve-cpu_image:
              taskOutputParameter:
                outputParameterKey: cpu_image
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
        description: How long a stage's output is kept after its last use. With 0,
          every stage runs.
        isOptional: true
        parameterType: NUMBER_INTEGER
      cpu_image:
        defaultValue: ''
        description: A smaller image of the same release, for the steps that run no
          model. Empty for `image`.
        isOptional: true
        parameterType: STRING
      data:
        defaultValue: ''
        description: The training data, as a path or `hub:ID`. Empty for the sources
          in params.yaml.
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
        defaultValue: ''
        description: Of each pod that runs a model, shared memory included. Empty
          for that in the ConfigMap of settings.
        isOptional: true
        parameterType: STRING
      model:
        defaultValue: ''
        description: The base model, as a Hub id with an optional `@REVISION`, or
          a folder. Empty for that of params.yaml.
        isOptional: true
        parameterType: STRING
      node_selector:
        defaultValue: {}
        description: Of the GPU pool. Empty for the one in the ConfigMap of settings.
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
        description: Of the GPU pool. Empty for those in the ConfigMap of settings.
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
                outputParameterKey: annotate_node_selector
                producerTask: resolve
          podMetadata:
            labels:
              sure-pipeline/name: sure
              sure-pipeline/stage: annotate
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
                outputParameterKey: annotate_tolerations
                producerTask: resolve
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
          podMetadata:
            labels:
              sure-pipeline/name: sure
              sure-pipeline/stage: curate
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
                producerTask: resolve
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
                producerTask: resolve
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
                producerTask: resolve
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
                producerTask: resolve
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
          podMetadata:
            labels:
              sure-pipeline/name: sure
              sure-pipeline/stage: validate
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
          podMetadata:
            labels:
              sure-pipeline/name: sure
              sure-pipeline/stage: resolve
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
                outputParameterKey: train_node_selector
                producerTask: resolve
          podMetadata:
            labels:
              sure-pipeline/name: sure
              sure-pipeline/stage: train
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
                outputParameterKey: train_tolerations
                producerTask: resolve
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
          podMetadata:
            labels:
              sure-pipeline/name: sure
              sure-pipeline/stage: validate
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
          podMetadata:
            labels:
              sure-pipeline/name: sure
              sure-pipeline/stage: verdict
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
          podMetadata:
            labels:
              sure-pipeline/name: sure
              sure-pipeline/stage: verdict
          securityContext:
            runAsNonRoot: true
