"""The section `registry`."""

from typing import Annotated

from pydantic import Field

from sure_pipeline.config.section import Name, Section


class RegistryConfig(Section):
    # A database's own URI would leave the weights on the disk of whichever machine registered them.
    uri: Annotated[str, Field(pattern=r"^https?://[^@]+$")] | None = None
    name: Name = "sure"
    data_remote: str | None = None
    """The name or URL of a DVC remote. Left out, the workspace's default one, if it has one."""
    signing_key: str | None = None
    public_key: str | None = None
    repromote: bool = False
