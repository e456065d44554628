# PIPELINE DEFINITION
# Name: select
# Description: Pins a checkpoint that was trained elsewhere, reads the suites, and says where each later stage should run.
# Inputs:
#    accelerator: str [Default: 'nvidia.com/gpu']
#    base: str [Default: '']
#    checkpoint: system.Model
#    cpu_image: str [Default: '']
#    gpus: int [Default: -1.0]
#    image: str [Default: 'sure-pipeline']
#    memory: str [Default: '']
#    model: str [Default: '']
#    node_selector: dict [Default: {}]
#    overrides: list [Default: []]
#    suites: list [Default: []]
#    to_register: bool [Default: False]
#    tolerations: list [Default: []]
# Outputs:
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
#    test_items: system.Dataset
components:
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
        image: sure-pipeline
pipelineInfo:
  name: select
root:
  dag:
    outputs:
      artifacts:
        plans:
          artifactSelectors:
          - outputArtifactKey: plans
            producerSubtask: select
        test_items:
          artifactSelectors:
          - outputArtifactKey: test_items
            producerSubtask: select
      parameters:
        cpu_image:
          valueFromParameter:
            outputParameterKey: cpu_image
            producerSubtask: select
        generate_cpus:
          valueFromParameter:
            outputParameterKey: generate_cpus
            producerSubtask: select
        generate_gpus:
          valueFromParameter:
            outputParameterKey: generate_gpus
            producerSubtask: select
        generate_image:
          valueFromParameter:
            outputParameterKey: generate_image
            producerSubtask: select
        generate_memory:
          valueFromParameter:
            outputParameterKey: generate_memory
            producerSubtask: select
        generate_node_selector:
          valueFromParameter:
            outputParameterKey: generate_node_selector
            producerSubtask: select
        generate_tolerations:
          valueFromParameter:
            outputParameterKey: generate_tolerations
            producerSubtask: select
        judge_cpus:
          valueFromParameter:
            outputParameterKey: judge_cpus
            producerSubtask: select
        judge_gpus:
          valueFromParameter:
            outputParameterKey: judge_gpus
            producerSubtask: select
        judge_image:
          valueFromParameter:
            outputParameterKey: judge_image
            producerSubtask: select
        judge_memory:
          valueFromParameter:
            outputParameterKey: judge_memory
            producerSubtask: select
        judge_node_selector:
          valueFromParameter:
            outputParameterKey: judge_node_selector
            producerSubtask: select
        judge_tolerations:
          valueFromParameter:
            outputParameterKey: judge_tolerations
            producerSubtask: select
    tasks:
      select:
        cachingOptions:
          enableCache: true
        componentRef:
          name: comp-select
        inputs:
          artifacts:
            checkpoint:
              componentInputArtifact: checkpoint
          parameters:
            accelerator:
              componentInputParameter: accelerator
            base:
              componentInputParameter: base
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
            suites:
              componentInputParameter: suites
            to_register:
              componentInputParameter: to_register
            tolerations:
              componentInputParameter: tolerations
        taskInfo:
          name: select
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
        description: A folder, a Hub id, or a registered version or alias. Empty if
          `checkpoint` is given.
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
schemaVersion: 2.1.0
sdkVersion: kfp-2.18.2
