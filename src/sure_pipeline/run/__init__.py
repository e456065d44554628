"""The graph of the pipeline's stages, their plans (settings), and the code that runs them. Not a public API."""
