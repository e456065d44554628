# PIPELINE DEFINITION
# Name: gate
# Description: Decides, and writes the report. It succeeds on any verdict.
# Inputs:
#    dataset: system.Dataset
#    judgements: system.Dataset
#    plans: system.Artifact
#    responses: system.Dataset
#    run_id: str
#    suites: system.Dataset
# Outputs:
#    decision: system.Artifact
#    metrics: system.Metrics
#    report: system.HTML
#    summary: system.Markdown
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
        image: sure-pipeline
pipelineInfo:
  name: gate
root:
  dag:
    outputs:
      artifacts:
        decision:
          artifactSelectors:
          - outputArtifactKey: decision
            producerSubtask: gate
        metrics:
          artifactSelectors:
          - outputArtifactKey: metrics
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
        verdict:
          valueFromParameter:
            outputParameterKey: verdict
            producerSubtask: gate
    tasks:
      gate:
        cachingOptions:
          enableCache: true
        componentRef:
          name: comp-gate
        inputs:
          artifacts:
            dataset:
              componentInputArtifact: dataset
            judgements:
              componentInputArtifact: judgements
            plans:
              componentInputArtifact: plans
            responses:
              componentInputArtifact: responses
            suites:
              componentInputArtifact: suites
          parameters:
            run_id:
              componentInputParameter: run_id
        taskInfo:
          name: gate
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
schemaVersion: 2.1.0
sdkVersion: kfp-2.18.2
