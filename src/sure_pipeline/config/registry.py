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
    """Lets a model that was rolled back become the champion (the current version) again. It counts only when given
    with `--set`. If any run used it before the rollback, a new reason in `accept_weaker_terms` is needed too."""
    accept_weaker_terms: Annotated[str, Field(pattern=r"^[^\n\r]*\S[^\n\r]*$", max_length=2000)] | None = None
    """A reason, in one line. It lets one run replace its alias's terms with weaker ones, as by dropping a suite or
    loosening a limit. The version and its card record it. Give it with `--set`, since each reason works only once."""

    @property
    def address(self) -> "RegistryConfig":
        """Only the settings that say where the versions and their data are, so that no other one reruns a stage."""
        return RegistryConfig(uri=self.uri, name=self.name, data_remote=self.data_remote)
