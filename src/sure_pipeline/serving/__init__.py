"""Serves a gated model through an OpenAI-compatible API that never shows the model's trace."""
