# PIPELINE DEFINITION
# Name: sure-release-gate
# Description: Evaluates a checkpoint, and fails unless it passes. Registers nothing.
# Inputs:
#    base: str [Default: '']
#    image: str [Default: 'sure-pipeline']
#    model: str
#    overrides: str [Default: '[]']
#    suites: str [Default: '[]']
components:
  comp-gate:
    executorLabel: exec-gate
    inputDefinitions:
      artifacts:
        annotate:
          artifactType:
            schemaTitle: system.Dataset
            schemaVersion: 0.0.1
          isOptional: true
        curate:
          artifactType:
            schemaTitle: system.Dataset
            schemaVersion: 0.0.1
        generate:
          artifactType:
            schemaTitle: system.Artifact
            schemaVersion: 0.0.1
        judge:
          artifactType:
            schemaTitle: system.Artifact
            schemaVersion: 0.0.1
      parameters:
        plan:
          parameterType: STRING
    outputDefinitions:
      artifacts:
        out:
          artifactType:
            schemaTitle: system.Artifact
            schemaVersion: 0.0.1
        summary:
          artifactType:
            schemaTitle: system.Markdown
            schemaVersion: 0.0.1
  comp-generate:
    executorLabel: exec-generate
    inputDefinitions:
      artifacts:
        curate:
          artifactType:
            schemaTitle: system.Dataset
            schemaVersion: 0.0.1
        train:
          artifactType:
            schemaTitle: system.Model
            schemaVersion: 0.0.1
          isOptional: true
      parameters:
        plan:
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
        generate:
          artifactType:
            schemaTitle: system.Artifact
            schemaVersion: 0.0.1
      parameters:
        plan:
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
  comp-select:
    executorLabel: exec-select
    inputDefinitions:
      parameters:
        base:
          parameterType: STRING
        model:
          parameterType: STRING
        overrides:
          parameterType: STRING
        suites:
          parameterType: STRING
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
          \ *\n\ndef gate(\n    plan: str,\n    judge: Input[Artifact],\n    generate:\
          \ Input[Artifact],\n    curate: Input[Dataset],\n    out: Output[Artifact],\n\
          \    summary: Output[Markdown],\n    annotate: Input[Dataset] = None,\n\
          ) -> None:\n    \"\"\"Decides, and writes the report. It succeeds on any\
          \ verdict.\"\"\"\n    from sure_pipeline.engines import kubeflow\n\n   \
          \ inputs = {\"judge\": judge.path, \"generate\": generate.path, \"curate\"\
          : curate.path}\n    kubeflow.run_step(\"gate\", plan, out.path, annotate=annotate\
          \ and annotate.path, **inputs)\n    kubeflow.show(out.path, \"summary.md\"\
          , summary.path)\n\n"
        image: '{{$.inputs.parameters[''pipelinechannel--image'']}}'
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
          \ *\n\ndef generate(plan: str, curate: Input[Dataset], out: Output[Artifact],\
          \ train: Input[Model] = None) -> None:\n    \"\"\"Has every arm answer every\
          \ suite.\"\"\"\n    from sure_pipeline.engines.kubeflow import run_step\n\
          \n    run_step(\"generate\", plan, out.path, train=train and train.path,\
          \ curate=curate.path)\n\n"
        image: '{{$.inputs.parameters[''pipelinechannel--image'']}}'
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
          \ *\n\ndef judge(plan: str, generate: Input[Artifact], curate: Input[Dataset],\
          \ out: Output[Artifact]) -> None:\n    \"\"\"Judges each response.\"\"\"\
          \n    from sure_pipeline.engines.kubeflow import run_step\n\n    run_step(\"\
          judge\", plan, out.path, generate=generate.path, curate=curate.path)\n\n"
        image: '{{$.inputs.parameters[''pipelinechannel--image'']}}'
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
          \ *\n\ndef require_pass(gate: Input[Artifact]) -> None:\n    \"\"\"Fails\
          \ the run on any verdict but a pass.\"\"\"\n    from sure_pipeline.engines\
          \ import kubeflow\n\n    kubeflow.require_pass(gate.path)\n\n"
        image: '{{$.inputs.parameters[''pipelinechannel--image'']}}'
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
          \ *\n\ndef select(\n    model: str,\n    base: str,\n    suites: str,\n\
          \    overrides: str,\n    out: Output[Dataset],\n    generate: OutputPath(str),\
          \  # type: ignore[valid-type]\n    judge: OutputPath(str),  # type: ignore[valid-type]\n\
          \    gate: OutputPath(str),  # type: ignore[valid-type]\n) -> None:\n  \
          \  \"\"\"Pins a checkpoint that was trained elsewhere, and reads the suites.\"\
          \"\"\n    import json\n\n    from sure_pipeline.engines import kubeflow\n\
          \n    options = {\"model\": model, \"base\": base, \"suites\": json.loads(suites),\
          \ \"overrides\": json.loads(overrides)}\n    kubeflow.pin(\"select\", options,\
          \ out.path, {\"generate\": generate, \"judge\": judge, \"gate\": gate})\n\
          \n"
        image: '{{$.inputs.parameters[''pipelinechannel--image'']}}'
pipelineInfo:
  description: Evaluates a checkpoint, and fails unless it passes. Registers nothing.
  name: sure-release-gate
root:
  dag:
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
                constant: '{{$.inputs.parameters[''pipelinechannel--image'']}}'
            pipelinechannel--image:
              componentInputParameter: image
            plan:
              taskOutputParameter:
                outputParameterKey: gate
                producerTask: select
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
            curate:
              taskOutputArtifact:
                outputArtifactKey: out
                producerTask: select
          parameters:
            base_image:
              runtimeValue:
                constant: '{{$.inputs.parameters[''pipelinechannel--image'']}}'
            pipelinechannel--image:
              componentInputParameter: image
            plan:
              taskOutputParameter:
                outputParameterKey: generate
                producerTask: select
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
            curate:
              taskOutputArtifact:
                outputArtifactKey: out
                producerTask: select
            generate:
              taskOutputArtifact:
                outputArtifactKey: out
                producerTask: generate
          parameters:
            base_image:
              runtimeValue:
                constant: '{{$.inputs.parameters[''pipelinechannel--image'']}}'
            pipelinechannel--image:
              componentInputParameter: image
            plan:
              taskOutputParameter:
                outputParameterKey: judge
                producerTask: select
        taskInfo:
          name: judge
      require-pass:
        cachingOptions: {}
        componentRef:
          name: comp-require-pass
        dependentTasks:
        - gate
        inputs:
          artifacts:
            gate:
              taskOutputArtifact:
                outputArtifactKey: out
                producerTask: gate
          parameters:
            base_image:
              runtimeValue:
                constant: '{{$.inputs.parameters[''pipelinechannel--image'']}}'
            pipelinechannel--image:
              componentInputParameter: image
        taskInfo:
          name: require-pass
      select:
        cachingOptions: {}
        componentRef:
          name: comp-select
        inputs:
          parameters:
            base:
              componentInputParameter: base
            base_image:
              runtimeValue:
                constant: '{{$.inputs.parameters[''pipelinechannel--image'']}}'
            model:
              componentInputParameter: model
            overrides:
              componentInputParameter: overrides
            pipelinechannel--image:
              componentInputParameter: image
            suites:
              componentInputParameter: suites
        taskInfo:
          name: select
  inputDefinitions:
    parameters:
      base:
        defaultValue: ''
        description: The base model, if the checkpoint does not name it.
        isOptional: true
        parameterType: STRING
      image:
        defaultValue: sure-pipeline
        description: An image with sure-pipeline installed, whose working folder is
          the workspace.
        isOptional: true
        parameterType: STRING
      model:
        description: A folder, a Hub id, or a registered version or alias.
        parameterType: STRING
      overrides:
        defaultValue: '[]'
        description: A JSON list of `section.key=value` texts, applied to params.yaml.
        isOptional: true
        parameterType: STRING
      suites:
        defaultValue: '[]'
        description: A JSON list of `benchmark=path` texts, added to the workspace's
          suites.
        isOptional: true
        parameterType: STRING
schemaVersion: 2.1.0
sdkVersion: kfp-2.18.2
