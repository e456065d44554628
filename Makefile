PYTHON ?= $(shell command -v python3.11 || echo python3)
VENV := .venv
BIN := $(VENV)/bin
BENCHMARKS ?= ../shared/benchmarks
WORKSPACE ?= ../sure-cpu-full

.PHONY: run test test-gpu setup lint pipelines image image-check bench bench-public bench-data bench-gate

run: setup
	$(BIN)/sure run $(ARGS)

test: setup
	$(BIN)/pytest -n 2 --dist loadgroup -m "not gpu" $(ARGS)

test-gpu: setup
	$(BIN)/pip install --constraint constraints.txt --no-build-isolation flash-attn
	SURE_REQUIRE_GPU=1 $(BIN)/pytest -m gpu $(ARGS)

setup: $(VENV)/installed

$(VENV)/installed: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.version_info[:2] == (3, 11) or sys.exit("The pinned versions are for Python 3.11. Run make with PYTHON=/path/to/python3.11.")'
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --constraint constraints.txt --editable '.[dev]'
	@# Builds DeepSpeed's extension now, where it can be built, rather than in the first run.
	$(BIN)/python -c 'from sure_pipeline.training.backend import TrainConfig, choose_backend; choose_backend(TrainConfig(), probe=True)'
	touch $@

lint: setup
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

pipelines: setup
	$(BIN)/python -m pipelines.retrain
	$(BIN)/python -m pipelines.release_gate

# The CPU image, built and run without a Docker engine. BUILD_ARGS and RUN_ARGS go to buildah.
image:
	buildah bud --isolation chroot --build-arg DEVICE=cpu $(BUILD_ARGS) --tag sure-pipeline:cpu .
	container=$$(buildah from --pull-never sure-pipeline:cpu); trap 'buildah rm $$container' EXIT; \
	buildah run --isolation chroot $(RUN_ARGS) $$container -- sh -c 'test $$(id -u) != 0 && sure init && sure run --until curate'

# Resolves the CUDA image's pins together, and compiles nothing.
image-check: setup
	FLASH_ATTENTION_SKIP_CUDA_BUILD=TRUE $(BIN)/pip install --dry-run --no-build-isolation --constraint constraints.txt '.[gpu]'

bench: setup
	$(BIN)/python benchmarks/speed.py

bench-public: setup
	$(BIN)/python benchmarks/public.py $(BENCHMARKS) $(WORKSPACE)

bench-data: setup
	$(BIN)/python benchmarks/leaks.py
	$(BIN)/python benchmarks/curate.py

bench-gate: setup
	$(BIN)/python benchmarks/false_passes.py
