"""A thin Kubeflow Pipelines component for each stage. Each calls the function that DVC calls.

The first component, `resolve` or `select`, writes the artifact `plans`, which has the settings of every later stage.

KFP copies a component's source into the compiled pipeline, so each imports what it needs in its body.
Within a condition, a parameter reaches a task only as an input, so each component there takes its image as one.
"""

from kfp import dsl

# The pipeline replaces this image at run time; the package is already installed in it.
component = dsl.component(base_image="sure-pipeline", install_kfp_package=False)
