"""A gated model behind an OpenAI-compatible API that never shows its trace. Private."""
