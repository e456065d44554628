PYTHON ?= $(shell command -v python3.11 || echo python3)
VENV := .venv
BIN := $(VENV)/bin

.PHONY: run test setup lint pipelines bench bench-data

run: setup
	$(BIN)/sure run $(ARGS)

test: setup
	$(BIN)/pytest -n 2 --dist loadgroup $(ARGS)

setup: $(VENV)/installed

$(VENV)/installed: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.version_info[:2] == (3, 11) or sys.exit("The pinned versions are for Python 3.11. Run make with PYTHON=/path/to/python3.11.")'
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --constraint constraints.txt --editable '.[dev]'
	@# Builds DeepSpeed's extension now, where it can be built, rather than in the first run.
	$(BIN)/python -c 'from sure_pipeline.training.engine import choose_engine; choose_engine("auto", probe=True)'
	touch $@

lint: setup
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

pipelines: setup
	$(BIN)/python -m pipelines.retrain
	$(BIN)/python -m pipelines.release_gate

bench: setup
	$(BIN)/python benchmarks/generate.py

bench-data: setup
	$(BIN)/python benchmarks/leaks.py
	$(BIN)/python benchmarks/curate.py
