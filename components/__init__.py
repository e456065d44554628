"""A thin Kubeflow Pipelines component for each stage. Each calls the function that DVC calls.

A stage takes a *plan*: the JSON that `resolve` or `select` wrote for it, with all the settings that it uses. An input
artifact is named for the stage that wrote it.

KFP copies a component's source into the compiled pipeline, so each imports what it needs in its body.
Within a condition, a parameter reaches a task only as an input, so each component there takes `image`.
"""

from kfp import dsl

# The pipeline replaces this image at run time; the package is already installed in it.
component = dsl.component(base_image="sure-pipeline", install_kfp_package=False)
