# PIPELINE DEFINITION
# Name: gate
# Description: Decides, and writes the report. It succeeds on any verdict, and returns it.
# Inputs:
#    annotate: system.Dataset
#    curate: system.Dataset
#    generate: system.Artifact
#    judge: system.Artifact
#    plan: str
# Outputs:
#    Output: str
#    metrics: system.Metrics
#    out: system.Artifact
#    report: system.HTML
#    summary: system.Markdown
components:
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
        image: sure-pipeline
pipelineInfo:
  name: gate
root:
  dag:
    outputs:
      artifacts:
        metrics:
          artifactSelectors:
          - outputArtifactKey: metrics
            producerSubtask: gate
        out:
          artifactSelectors:
          - outputArtifactKey: out
            producerSubtask: gate
        report:
          artifactSelectors:
          - outputArtifactKey: report
            producerSubtask: gate
        summary:
          artifactSelectors:
          - outputArtifactKey: summary
            producerSubtask: gate
      parameters:
        Output:
          valueFromParameter:
            outputParameterKey: Output
            producerSubtask: gate
    tasks:
      gate:
        cachingOptions:
          enableCache: true
        componentRef:
          name: comp-gate
        inputs:
          artifacts:
            annotate:
              componentInputArtifact: annotate
            curate:
              componentInputArtifact: curate
            generate:
              componentInputArtifact: generate
            judge:
              componentInputArtifact: judge
          parameters:
            plan:
              componentInputParameter: plan
        taskInfo:
          name: gate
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
schemaVersion: 2.1.0
sdkVersion: kfp-2.18.2
