"""All that talks to a cluster. Private.

Pipelines that users have uploaded call these names in whichever image they are given, so each must stay.
"""

from sure_pipeline.engines.kubeflow.steps import (
    machine_overrides,
    pin,
    place,
    require_pass,
    require_valid,
    run_step,
    show_gate,
    train,
)

__all__ = ["machine_overrides", "pin", "place", "require_pass", "require_valid", "run_step", "show_gate", "train"]
