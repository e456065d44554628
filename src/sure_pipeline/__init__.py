"""Make a vision-language model safer, and measure it before release.

The public interface is the `sure` command, `sure_pipeline.api`, `params.yaml` and the stored formats.
Every other module is private and may change in any release.
"""

import os

__all__ = ["__version__"]
__version__ = "0.1.0"

# Each library reads its switch when it is imported, so they are set before any is.
_LIBRARY_SWITCHES = {
    "DO_NOT_TRACK": "1",
    "DVC_NO_ANALYTICS": "1",
    "GX_ANALYTICS_ENABLED": "false",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    # Stages report their own progress; the libraries' bars and notices would bury it.
    "HF_DATASETS_DISABLE_PROGRESS_BARS": "1",
    "HF_HUB_DISABLE_PROGRESS_BARS": "1",
    "MLFLOW_LOGGING_LEVEL": "ERROR",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",  # Its links would spoil the output of `--json`.
    # By default an MLflow server that is down is retried for minutes.
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "3",
    "TRANSFORMERS_VERBOSITY": "error",
}
for _name, _value in _LIBRARY_SWITCHES.items():
    os.environ.setdefault(_name, _value)

# On CUDA, transformers would download kernels from the Hub as it loads a model. They are unpinned code, and without a
# network the load fails. Unlike the switches above, this one overrides the user's environment.
os.environ["USE_HUB_KERNELS"] = "0"
