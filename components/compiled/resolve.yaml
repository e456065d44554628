# PIPELINE DEFINITION
# Name: resolve
# Description: Checks the prerequisites, pins a plan for each later stage, and says where each should run.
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
# Outputs:
#    annotate_cpus: str
#    annotate_gpus: str
#    annotate_image: str
#    annotate_memory: str
#    annotate_node_selector: dict
#    annotate_tolerations: list
#    cpu_image: str
#    generate_cpus: str
#    generate_gpus: str
#    generate_image: str
#    generate_memory: str
#    generate_node_selector: dict
#    generate_tolerations: list
#    judge_cpus: str
#    judge_gpus: str
#    judge_image: str
#    judge_memory: str
#    judge_node_selector: dict
#    judge_tolerations: list
#    plans: system.Artifact
#    train_cpus: str
#    train_gpus: str
#    train_image: str
#    train_memory: str
#    train_node_selector: dict
#    train_tolerations: list
components:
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
deploymentSpec:
  executors:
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
        image: sure-pipeline
pipelineInfo:
  name: resolve
root:
  dag:
    outputs:
      artifacts:
        plans:
          artifactSelectors:
          - outputArtifactKey: plans
            producerSubtask: resolve
      parameters:
        annotate_cpus:
          valueFromParameter:
            outputParameterKey: annotate_cpus
            producerSubtask: resolve
        annotate_gpus:
          valueFromParameter:
            outputParameterKey: annotate_gpus
            producerSubtask: resolve
        annotate_image:
          valueFromParameter:
            outputParameterKey: annotate_image
            producerSubtask: resolve
        annotate_memory:
          valueFromParameter:
            outputParameterKey: annotate_memory
            producerSubtask: resolve
        annotate_node_selector:
          valueFromParameter:
            outputParameterKey: annotate_node_selector
            producerSubtask: resolve
        annotate_tolerations:
          valueFromParameter:
            outputParameterKey: annotate_tolerations
            producerSubtask: resolve
        cpu_image:
          valueFromParameter:
            outputParameterKey: cpu_image
            producerSubtask: resolve
        generate_cpus:
          valueFromParameter:
            outputParameterKey: generate_cpus
            producerSubtask: resolve
        generate_gpus:
          valueFromParameter:
            outputParameterKey: generate_gpus
            producerSubtask: resolve
        generate_image:
          valueFromParameter:
            outputParameterKey: generate_image
            producerSubtask: resolve
        generate_memory:
          valueFromParameter:
            outputParameterKey: generate_memory
            producerSubtask: resolve
        generate_node_selector:
          valueFromParameter:
            outputParameterKey: generate_node_selector
            producerSubtask: resolve
        generate_tolerations:
          valueFromParameter:
            outputParameterKey: generate_tolerations
            producerSubtask: resolve
        judge_cpus:
          valueFromParameter:
            outputParameterKey: judge_cpus
            producerSubtask: resolve
        judge_gpus:
          valueFromParameter:
            outputParameterKey: judge_gpus
            producerSubtask: resolve
        judge_image:
          valueFromParameter:
            outputParameterKey: judge_image
            producerSubtask: resolve
        judge_memory:
          valueFromParameter:
            outputParameterKey: judge_memory
            producerSubtask: resolve
        judge_node_selector:
          valueFromParameter:
            outputParameterKey: judge_node_selector
            producerSubtask: resolve
        judge_tolerations:
          valueFromParameter:
            outputParameterKey: judge_tolerations
            producerSubtask: resolve
        train_cpus:
          valueFromParameter:
            outputParameterKey: train_cpus
            producerSubtask: resolve
        train_gpus:
          valueFromParameter:
            outputParameterKey: train_gpus
            producerSubtask: resolve
        train_image:
          valueFromParameter:
            outputParameterKey: train_image
            producerSubtask: resolve
        train_memory:
          valueFromParameter:
            outputParameterKey: train_memory
            producerSubtask: resolve
        train_node_selector:
          valueFromParameter:
            outputParameterKey: train_node_selector
            producerSubtask: resolve
        train_tolerations:
          valueFromParameter:
            outputParameterKey: train_tolerations
            producerSubtask: resolve
    tasks:
      resolve:
        cachingOptions:
          enableCache: true
        componentRef:
          name: comp-resolve
        inputs:
          parameters:
            accelerator:
              componentInputParameter: accelerator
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
            tolerations:
              componentInputParameter: tolerations
        taskInfo:
          name: resolve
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
schemaVersion: 2.1.0
sdkVersion: kfp-2.18.2
