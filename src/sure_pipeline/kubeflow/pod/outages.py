"""Tries a step's work again after an outage of a server that it depends on, such as a teacher or the registry.

Kubeflow cannot do this, because its launcher ends every failure with the same exit code, bad input included. So the
pipeline has Kubeflow retry only a pod that was lost, and the step itself retries after an outage.
"""

import socket
import time
from collections.abc import Callable
from typing import TypeVar

import urllib3

from sure_pipeline.core.errors import SureError, is_outage_status, list_with_causes
from sure_pipeline.core.progress import format_duration, say
from sure_pipeline.kubeflow.pod import mounts

SECONDS_BEFORE_RETRIES = (30, 120, 480)
# `ResponseError` is what urllib3 raises when it has itself given up on a status such as 503.
_NETWORK_ERRORS = (ConnectionError, TimeoutError, socket.gaierror, urllib3.exceptions.ResponseError)
Result = TypeVar("Result")


def retry_after_outage(work: Callable[[], Result]) -> Result:
    """Does the work. In a pod, it waits and starts again if an outage ends it. The last attempt's error is raised."""
    if mounts.in_pod():
        for seconds in SECONDS_BEFORE_RETRIES:
            try:
                return work()
            except Exception as error:
                if not _is_outage(error):
                    raise
                cause = str(error) if isinstance(error, SureError) else type(error).__name__
                say(f"  Warning: a server is down, so this step tries again in {format_duration(seconds)}. {cause}")
            time.sleep(seconds)
    return work()


def _is_outage(error: BaseException) -> bool:
    """Returns whether an error, or any of its causes, shows a server that is unreachable, overloaded or failing.

    The clients of MLflow, the Hub and DVC's remotes each have their own types of error, but share those causes.
    """
    for cause in list_with_causes(error):
        if isinstance(cause, SureError) and cause.is_outage:
            return True
        if isinstance(cause, _NETWORK_ERRORS):
            return True
        response = getattr(cause, "response", None)
        if is_outage_status(getattr(response, "status_code", None)):
            return True
    return False
