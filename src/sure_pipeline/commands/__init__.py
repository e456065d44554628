"""One module for each job outside a pipeline run. The CLI and `api` call these."""
