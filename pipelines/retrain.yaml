# PIPELINE DEFINITION
# Name: sure-retrain
# Description: Curates data, trains, evaluates, and registers a model that passes.
# Inputs:
#    image: str [Default: 'sure-pipeline']
#    overrides: str [Default: '[]']
components:
  comp-annotate:
    executorLabel: exec-annotate
    inputDefinitions:
      artifacts:
        curate:
          artifactType:
            schemaTitle: system.Dataset
            schemaVersion: 0.0.1
      parameters:
        plan:
          parameterType: STRING
    outputDefinitions:
      artifacts:
        out:
          artifactType:
            schemaTitle: system.Dataset
            schemaVersion: 0.0.1
  comp-curate:
    executorLabel: exec-curate
    inputDefinitions:
      parameters:
        plan:
          parameterType: STRING
    outputDefinitions:
      artifacts:
        out:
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
  comp-register:
    executorLabel: exec-register
    inputDefinitions:
      artifacts:
        annotate:
          artifactType:
            schemaTitle: system.Dataset
            schemaVersion: 0.0.1
        gate:
          artifactType:
            schemaTitle: system.Artifact
            schemaVersion: 0.0.1
        train:
          artifactType:
            schemaTitle: system.Model
            schemaVersion: 0.0.1
        validate:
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
        overrides:
          parameterType: STRING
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
        plan:
          parameterType: STRING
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
        curate:
          artifactType:
            schemaTitle: system.Dataset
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
          \ *\n\ndef annotate(plan: str, curate: Input[Dataset], out: Output[Dataset])\
          \ -> None:\n    \"\"\"Has a teacher write the traces that rows lack.\"\"\
          \"\n    from sure_pipeline.engines.kubeflow import run_step\n\n    run_step(\"\
          annotate\", plan, out.path, curate=curate.path)\n\n"
        image: '{{$.inputs.parameters[''pipelinechannel--image'']}}'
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
          \ *\n\ndef curate(plan: str, out: Output[Dataset]) -> None:\n    \"\"\"\
          Reads the sources, removes duplicates and leaks, and splits.\"\"\"\n   \
          \ from sure_pipeline.engines.kubeflow import run_step\n\n    run_step(\"\
          curate\", plan, out.path)\n\n"
        image: '{{$.inputs.parameters[''pipelinechannel--image'']}}'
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
          \    out: Output[Artifact],\n) -> None:\n    \"\"\"Registers a model that\
          \ passed, and fails on any other verdict.\"\"\"\n    from sure_pipeline.engines.kubeflow\
          \ import run_step\n\n    run_step(\n        \"register\", plan, out.path,\
          \ gate=gate.path, train=train.path, annotate=annotate.path, validate=validate.path\n\
          \    )\n\n"
        image: '{{$.inputs.parameters[''pipelinechannel--image'']}}'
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
          \"\n    from sure_pipeline.engines import kubeflow\n\n    kubeflow.require_valid(validate.path)\n\
          \n"
        image: '{{$.inputs.parameters[''pipelinechannel--image'']}}'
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
          \ *\n\ndef resolve(\n    overrides: str,\n    out: Output[Artifact],\n \
          \   curate: OutputPath(str),  # type: ignore[valid-type]\n    annotate:\
          \ OutputPath(str),  # type: ignore[valid-type]\n    validate: OutputPath(str),\
          \  # type: ignore[valid-type]\n    train: OutputPath(str),  # type: ignore[valid-type]\n\
          \    generate: OutputPath(str),  # type: ignore[valid-type]\n    judge:\
          \ OutputPath(str),  # type: ignore[valid-type]\n    gate: OutputPath(str),\
          \  # type: ignore[valid-type]\n    register: OutputPath(str),  # type: ignore[valid-type]\n\
          ) -> None:\n    \"\"\"Checks the prerequisites, and pins a plan for each\
          \ later stage.\"\"\"\n    import json\n\n    from sure_pipeline.engines\
          \ import kubeflow\n\n    early = {\"curate\": curate, \"annotate\": annotate,\
          \ \"validate\": validate, \"train\": train}\n    late = {\"generate\": generate,\
          \ \"judge\": judge, \"gate\": gate, \"register\": register}\n    kubeflow.pin(\"\
          resolve\", {\"overrides\": json.loads(overrides)}, out.path, early | late)\n\
          \n"
        image: '{{$.inputs.parameters[''pipelinechannel--image'']}}'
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
          \ *\n\ndef train(plan: str, annotate: Input[Dataset], validate: Input[Artifact],\
          \ out: Output[Model]) -> None:\n    \"\"\"Fine-tunes the base model.\"\"\
          \"\n    from sure_pipeline.engines.kubeflow import run_step\n\n    run_step(\"\
          train\", plan, out.path, annotate=annotate.path, validate=validate.path)\n\
          \n"
        image: '{{$.inputs.parameters[''pipelinechannel--image'']}}'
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
          \ on a failed check too, so that its report is kept.\"\"\"\n    from sure_pipeline.engines.kubeflow\
          \ import run_step\n\n    run_step(\"validate\", plan, out.path, annotate=annotate.path,\
          \ curate=curate.path)\n\n"
        image: '{{$.inputs.parameters[''pipelinechannel--image'']}}'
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
        - resolve
        inputs:
          artifacts:
            curate:
              taskOutputArtifact:
                outputArtifactKey: out
                producerTask: curate
          parameters:
            base_image:
              runtimeValue:
                constant: '{{$.inputs.parameters[''pipelinechannel--image'']}}'
            pipelinechannel--image:
              componentInputParameter: image
            plan:
              taskOutputParameter:
                outputParameterKey: annotate
                producerTask: resolve
        taskInfo:
          name: annotate
      curate:
        cachingOptions:
          enableCache: true
        componentRef:
          name: comp-curate
        dependentTasks:
        - resolve
        inputs:
          parameters:
            base_image:
              runtimeValue:
                constant: '{{$.inputs.parameters[''pipelinechannel--image'']}}'
            pipelinechannel--image:
              componentInputParameter: image
            plan:
              taskOutputParameter:
                outputParameterKey: curate
                producerTask: resolve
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
            annotate:
              taskOutputArtifact:
                outputArtifactKey: out
                producerTask: annotate
            curate:
              taskOutputArtifact:
                outputArtifactKey: out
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
                constant: '{{$.inputs.parameters[''pipelinechannel--image'']}}'
            pipelinechannel--image:
              componentInputParameter: image
            plan:
              taskOutputParameter:
                outputParameterKey: gate
                producerTask: resolve
        taskInfo:
          name: gate
      generate:
        cachingOptions:
          enableCache: true
        componentRef:
          name: comp-generate
        dependentTasks:
        - curate
        - resolve
        - train
        inputs:
          artifacts:
            curate:
              taskOutputArtifact:
                outputArtifactKey: out
                producerTask: curate
            train:
              taskOutputArtifact:
                outputArtifactKey: out
                producerTask: train
          parameters:
            base_image:
              runtimeValue:
                constant: '{{$.inputs.parameters[''pipelinechannel--image'']}}'
            pipelinechannel--image:
              componentInputParameter: image
            plan:
              taskOutputParameter:
                outputParameterKey: generate
                producerTask: resolve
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
        - resolve
        inputs:
          artifacts:
            curate:
              taskOutputArtifact:
                outputArtifactKey: out
                producerTask: curate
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
                producerTask: resolve
        taskInfo:
          name: judge
      register:
        cachingOptions: {}
        componentRef:
          name: comp-register
        dependentTasks:
        - annotate
        - gate
        - resolve
        - train
        - validate
        inputs:
          artifacts:
            annotate:
              taskOutputArtifact:
                outputArtifactKey: out
                producerTask: annotate
            gate:
              taskOutputArtifact:
                outputArtifactKey: out
                producerTask: gate
            train:
              taskOutputArtifact:
                outputArtifactKey: out
                producerTask: train
            validate:
              taskOutputArtifact:
                outputArtifactKey: out
                producerTask: validate
          parameters:
            base_image:
              runtimeValue:
                constant: '{{$.inputs.parameters[''pipelinechannel--image'']}}'
            pipelinechannel--image:
              componentInputParameter: image
            plan:
              taskOutputParameter:
                outputParameterKey: register
                producerTask: resolve
        taskInfo:
          name: register
      require-valid:
        cachingOptions: {}
        componentRef:
          name: comp-require-valid
        dependentTasks:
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
                constant: '{{$.inputs.parameters[''pipelinechannel--image'']}}'
            pipelinechannel--image:
              componentInputParameter: image
        taskInfo:
          name: require-valid
      resolve:
        cachingOptions: {}
        componentRef:
          name: comp-resolve
        inputs:
          parameters:
            base_image:
              runtimeValue:
                constant: '{{$.inputs.parameters[''pipelinechannel--image'']}}'
            overrides:
              componentInputParameter: overrides
            pipelinechannel--image:
              componentInputParameter: image
        taskInfo:
          name: resolve
      train:
        cachingOptions:
          enableCache: true
        componentRef:
          name: comp-train
        dependentTasks:
        - annotate
        - require-valid
        - resolve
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
            base_image:
              runtimeValue:
                constant: '{{$.inputs.parameters[''pipelinechannel--image'']}}'
            pipelinechannel--image:
              componentInputParameter: image
            plan:
              taskOutputParameter:
                outputParameterKey: train
                producerTask: resolve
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
        inputs:
          artifacts:
            annotate:
              taskOutputArtifact:
                outputArtifactKey: out
                producerTask: annotate
            curate:
              taskOutputArtifact:
                outputArtifactKey: out
                producerTask: curate
          parameters:
            base_image:
              runtimeValue:
                constant: '{{$.inputs.parameters[''pipelinechannel--image'']}}'
            pipelinechannel--image:
              componentInputParameter: image
            plan:
              taskOutputParameter:
                outputParameterKey: validate
                producerTask: resolve
        taskInfo:
          name: validate
  inputDefinitions:
    parameters:
      image:
        defaultValue: sure-pipeline
        description: An image with sure-pipeline installed, whose working folder is
          the workspace.
        isOptional: true
        parameterType: STRING
      overrides:
        defaultValue: '[]'
        description: A JSON list of `section.key=value` texts, applied to params.yaml.
        isOptional: true
        parameterType: STRING
schemaVersion: 2.1.0
sdkVersion: kfp-2.18.2
