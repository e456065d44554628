"""The section `registry`."""

from typing import Annotated

from pydantic import Field

from sure_pipeline.config.section import Name, Section


class RegistryConfig(Section):
    """The section `registry`: where models that pass are stored as versions, and how those are signed."""

    # Only an HTTP server is accepted, with no user or password in its URL. Given a database's URI, MLflow would leave
    # the weights on the disk of whichever machine registered them.
    uri: Annotated[str, Field(pattern=r"^https?://[^@]+$")] | None = None
    """An MLflow server. By default, the registry is a SQLite database in the workspace."""
    name: Name = "sure"
    """The registered model's name, and that of the MLflow experiment."""
    data_remote: str | None = None
    """The name or URL of the DVC remote that keeps the training data. By default, the workspace's default remote."""
    signing_key: str | None = None
    """A file with an elliptic-curve private key in PEM form, which signs versions and approvals."""
    public_key: str | None = None
    """A file with the public half of `signing_key`. If it is set, a version without a valid signature is refused."""
    repromote: bool = False
    """Lets a model that was rolled back become the champion (the current version) again."""
