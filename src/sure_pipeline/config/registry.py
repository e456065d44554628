"""The section `registry`."""

from sure_pipeline.config.section import Name, Section


class RegistryConfig(Section):
    uri: str | None = None
    name: Name = "sure"
