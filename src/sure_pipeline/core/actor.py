"""Says who or what is running this command, for the registry's records. Nothing checks the answer."""

import getpass
import os

from sure_pipeline.core import env

# For each CI system, the variable that names the person behind a job, and the one that identifies the job.
_CI_VARIABLES = {
    "GitHub Actions": ("GITHUB_ACTOR", "GITHUB_RUN_ID"),
    "GitLab CI": ("GITLAB_USER_LOGIN", "CI_JOB_ID"),
}


def describe_actor() -> str:
    """Returns `SURE_STARTED_BY` if it is set, or else a CI job with the person who started it, or else the login."""
    if os.environ.get(env.STARTED_BY):
        return os.environ[env.STARTED_BY]

    for system, (person_variable, job_variable) in _CI_VARIABLES.items():
        if os.environ.get(person_variable) and os.environ.get(job_variable):
            return f"{os.environ[person_variable]}, in {system} job {os.environ[job_variable]}"

    try:
        return getpass.getuser()
    except KeyError:  # A container's user may have no name.
        return f"user {os.getuid()}"


def read_origin() -> dict[str, str]:
    """Returns the id of the pipeline run and its container image. Either is "" if the run has none."""
    return {"run_id": os.environ.get(env.RUN_ID, ""), "image": os.environ.get(env.IMAGE, "")}
