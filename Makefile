PYTHON ?= $(shell command -v python3.11 || echo python3)
VENV := .venv
BIN := $(VENV)/bin
PYTEST := $(BIN)/pytest -n 2 --dist loadgroup
BENCHMARKS ?= ../shared/benchmarks
PYTHON_VERSION ?= 3.11
BUILD := .tools/build
SKINNY := .tools/skinny
VLLM := $(CURDIR)/.tools/vllm/on-path

.PHONY: run wheels test test-slow test-all test-gpu test-containers test-cluster test-vllm test-skinny dist skinny setup lint docs pipelines image image-skinny image-check bench bench-public bench-method bench-data bench-gate bench-serve bench-commands

run: setup
	$(BIN)/sure run $(ARGS)

test: setup
	$(PYTEST) -m "not gpu and not containers and not cluster and not vllm and not skinny and not slow" $(ARGS)

test-slow: setup
	$(PYTEST) -m "not gpu and not containers and not cluster and not vllm and not skinny and slow" $(ARGS)

# Each test runs once.
test-all: test test-slow

# For a GPU machine with no network. INSTALLED is a file with its `pip list --format=freeze`.
wheels: setup
	$(BIN)/python -m scripts.gather_wheels $(INSTALLED) $(PYTHON_VERSION) .wheels

.wheels/site: $(wildcard .wheels/*.whl)
	rm -rf $@
	$(PYTHON) -m pip install --quiet --no-index --no-deps --no-compile --target $@ $^
	$(PYTHON) -W ignore -m compileall -qq -j 0 $@ src || true

# Without an environment of our own, the next two targets take the Python that is there, with any wheels on top.
ifeq ($(shell test ! -e $(VENV)/installed && $(PYTHON) -c 'import importlib.util as u; u.find_spec("torch").name' 2>/dev/null && echo yes),yes)
ANY_SETUP := $(if $(wildcard .wheels/*.whl),.wheels/site)
ANY_PYTHON := PYTHONPATH="$(CURDIR)/src:$(CURDIR)/.wheels/site$${PYTHONPATH:+:$$PYTHONPATH}" $(PYTHON)
else
ANY_SETUP := setup
ANY_PYTHON := $(BIN)/python
endif

test-gpu: $(ANY_SETUP)
	SURE_REQUIRE_GPU=1 $(ANY_PYTHON) -m pytest --confcutdir tests/gpu tests/gpu $(ARGS)

# llama.cpp and vLLM are timed where `.ci/servers` and `.ci/vllm-cpu` have installed them, or where they are on PATH.
bench: $(ANY_SETUP)
	PATH="$$PATH:$(VLLM):$(CURDIR)/.tools/llama/bin:$(CURDIR)/.tools/llama-converter" $(ANY_PYTHON) benchmarks/speed.py $(ARGS)

setup: $(VENV)/installed

$(VENV)/installed: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.version_info[:2] == (3, 11) or sys.exit("The pinned versions are for Python 3.11. Run make with PYTHON=/path/to/python3.11.")'
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --no-compile --constraint constraints.txt --editable '.[dev]'
	@# pip would compile on one core, and the libraries' own tests too. Like pip, this ignores a file that does not compile.
	$(BIN)/python -W ignore -m compileall -qq -j 0 -x '/site-packages/.+/tests/' $(VENV)/lib || true
	@# Builds DeepSpeed's extension now, where it can be built, rather than in the first run.
	$(BIN)/python -c 'from sure_pipeline.training.backend import TrainConfig, choose_backend; choose_backend(TrainConfig(), try_building=True)'
	@# The tests start hundreds of processes, which may not be allowed to write bytecode themselves.
	$(BIN)/python -m compileall -q src
	touch $@

# It builds in an environment of its own, so that the skinny wheel can be had without installing torch.
dist:
	rm -rf dist
	$(PYTHON) -m venv $(BUILD)
	$(BUILD)/bin/pip install --quiet --constraint constraints.txt hatchling
	$(BUILD)/bin/python -m scripts.build_wheels dist

# Installs the skinny wheel into an environment of its own.
skinny: dist
	$(PYTHON) -m venv --clear $(SKINNY)
	$(SKINNY)/bin/pip install --quiet --no-compile --constraint constraints.txt dist/sure_pipeline_skinny-*.whl

test-skinny: setup skinny
	SURE_TEST_SKINNY="$(CURDIR)/$(SKINNY)" $(BIN)/pytest -m skinny tests/skinny $(ARGS)

lint: setup
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: setup
	$(BIN)/python -m scripts.generate_reference

pipelines: setup
	$(BIN)/python -m components.compile
	$(BIN)/python -m pipelines.retrain
	$(BIN)/python -m pipelines.release_gate
	$(BIN)/python -m pipelines.alerts
	$(BIN)/python -m pipelines.kustomization

# The CPU image, built and run without a Docker engine. BUILD_ARGS and RUN_ARGS go to buildah.
image:
	buildah bud --layers --isolation chroot --build-arg DEVICE=cpu $(BUILD_ARGS) --tag sure-pipeline:cpu .
	container=$$(buildah from --pull-never sure-pipeline:cpu); trap 'buildah rm $$container' EXIT; \
	buildah run --isolation chroot $(RUN_ARGS) $$container -- sh -c 'test $$(id -u) != 0 && sure init && sure run --until curate'

image-skinny:
	buildah bud --layers --isolation chroot --target skinny $(BUILD_ARGS) --tag sure-pipeline:skinny .
	container=$$(buildah from --pull-never sure-pipeline:skinny); trap 'buildah rm $$container' EXIT; \
	buildah run --isolation chroot $(RUN_ARGS) $$container -- sh -c 'test $$(id -u) != 0 && sure init && sure models list'

# Needs Podman. Without DOCKER_HOST, the tests start its service themselves.
test-containers: setup image
	$(BIN)/pytest -m containers $(ARGS)

# On a real Kubeflow, give ENDPOINT=URL NAMESPACE=NAME IMAGE=REF. Without them, it runs on a local stand-in.
test-cluster: setup
	SURE_TEST_ENDPOINT="$(ENDPOINT)" SURE_TEST_NAMESPACE="$(NAMESPACE)" SURE_TEST_IMAGE="$(IMAGE)" $(BIN)/pytest -m cluster tests/cluster $(ARGS)

# Needs `vllm` on PATH, or the CPU build that `.ci/vllm-cpu` installs.
test-vllm: setup
	$(BIN)/python -c 'from sure_pipeline.models import pins; pins.download_from_hub("HuggingFaceTB/SmolVLM-256M-Instruct", None)'
	PATH="$$PATH:$(VLLM)" $(BIN)/pytest -m vllm tests/vllm $(ARGS)

# Compiles what it can of the CUDA image's flash-attn in a few minutes.
image-check: setup
	PATH="$(CURDIR)/$(BIN):$$PATH" docker/flash-attn --check

bench-public: setup
	$(BIN)/sure run --until train
	$(BIN)/python benchmarks/public.py $(BENCHMARKS) .sure/public quickstart=artifacts/train/model $(ARGS)

bench-method: setup
	$(BIN)/sure run --until train
	$(BIN)/python benchmarks/method.py .sure/method $(ARGS)

bench-data: setup
	$(BIN)/python benchmarks/leaks.py
	$(BIN)/python benchmarks/curate.py
	$(BIN)/python benchmarks/footprint.py

# It serves the version that `make run` registered.
bench-serve: setup
	PATH="$$PATH:$(CURDIR)/.tools/llama/bin:$(CURDIR)/.tools/llama-converter" $(BIN)/python benchmarks/serve.py
	$(BIN)/python benchmarks/serve_memory.py

bench-commands: setup
	$(BIN)/python benchmarks/commands.py

bench-gate: setup
	$(BIN)/python benchmarks/false_passes.py
	$(BIN)/python benchmarks/report.py
