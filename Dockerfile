# docker build -t IMAGE .                           CUDA, with DeepSpeed, flash-attn and vLLM
# docker build -t IMAGE --build-arg DEVICE=cpu .    without the CUDA toolkit, flash-attn and vLLM
# docker build -t IMAGE --target skinny .           for served models only: no torch, DVC or Kubeflow
ARG DEVICE=cuda
ARG BASE=debian:12.12-slim
# Of the same CUDA release as the pinned torch.
ARG TOOLKIT=nvidia/cuda:13.0.1-devel-ubuntu22.04

FROM ${TOOLKIT} AS toolkit

FROM ${BASE} AS python
RUN apt-get update \
 && apt-get install -y --no-install-recommends ca-certificates git python3-venv \
 && rm -rf /var/lib/apt/lists/*

FROM python AS wheels
WORKDIR /source
COPY LICENSE README.md pyproject.toml constraints.txt params.yaml params.schema.json policy.yaml dvc.yaml ./
COPY components components
COPY data data
COPY manifests manifests
COPY pipelines pipelines
COPY profiles profiles
COPY scripts scripts
COPY src src
RUN python3 -m venv /opt/build \
 && /opt/build/bin/pip install --no-cache-dir --constraint constraints.txt hatchling \
 && /opt/build/bin/python -m scripts.build_wheels dist

FROM python AS skinny
COPY --from=wheels /source/constraints.txt /source/dist/sure_pipeline_skinny-*.whl /tmp/wheel/
RUN python3 -m venv /opt/venv \
 && /opt/venv/bin/pip install --no-cache-dir --constraint /tmp/wheel/constraints.txt /tmp/wheel/*.whl \
 && useradd --create-home --uid 1000 sure && install -d -o sure -g sure /workspace
USER 1000:1000
WORKDIR /workspace
ENV PATH=/opt/venv/bin:/usr/local/bin:/usr/bin:/bin HOME=/home/sure HF_HOME=/workspace/.sure/cache/huggingface \
    PYTHONUNBUFFERED=1 PYTHONSAFEPATH=1
CMD ["sure", "--help"]

FROM python AS cpu
# DeepSpeed compiles its extensions when it first needs them, so the compiler stays.
RUN apt-get update \
 && apt-get install -y --no-install-recommends fonts-dejavu-core g++ openssh-client python3-dev tesseract-ocr \
 && rm -rf /var/lib/apt/lists/*
ENV PATH=/opt/venv/bin:/usr/local/bin:/usr/bin:/usr/sbin:/bin

FROM cpu AS cuda
COPY --from=toolkit /usr/local/cuda-13.0 /usr/local/cuda
# GKE mounts the driver's libraries at /usr/local/nvidia.
ENV PATH=${PATH}:/usr/local/cuda/bin CUDA_HOME=/usr/local/cuda LD_LIBRARY_PATH=/usr/local/nvidia/lib64 \
    NVIDIA_DRIVER_CAPABILITIES=compute,utility

FROM cpu AS cpu-engines
RUN mkdir /opt/vllm

# vLLM pins a torch of its own, so it gets an environment of its own.
FROM cuda AS cuda-engines
RUN python3 -m venv /opt/vllm && /opt/vllm/bin/pip install --no-cache-dir vllm==0.36.0

FROM ${DEVICE}-engines AS engines

FROM ${DEVICE} AS build
ARG DEVICE
# Each compiler job of flash-attn takes several gigabytes.
ARG MAX_JOBS=4
# A100 and H100. Add 100 or 120 for Blackwell; each takes as long again to compile.
ARG FLASH_ATTN_CUDA_ARCHS="80;90"
# For DEVICE=cpu: the URL of an index with PyTorch's CPU builds, which leaves out about 4 GB of CUDA libraries.
ARG TORCH_INDEX=
WORKDIR /source
# Before the source, so that a change to it does not compile flash-attn again.
COPY constraints.txt ./
COPY docker docker
RUN python3 -m venv /opt/venv \
 && if [ -n "${TORCH_INDEX}" ]; then pip install --no-cache-dir --no-deps --index-url "${TORCH_INDEX}" --constraint constraints.txt torch torchvision; fi \
 && pip install --no-cache-dir --constraint constraints.txt torch einops ninja packaging psutil setuptools wheel \
 && if [ "${DEVICE}" = cuda ]; then docker/flash-attn; fi
COPY pyproject.toml ./
# Triton only compiles kernels for GPUs.
RUN python3 -c 'import tomllib; print(*tomllib.load(open("pyproject.toml", "rb"))["project"]["dependencies"], sep="\n")' >requirements.txt \
 && pip install --no-cache-dir --constraint constraints.txt --requirement requirements.txt \
 && if [ "${DEVICE}" = cpu ]; then pip uninstall --yes triton; fi

# Apart from the libraries, so that a new release is a small layer for a node to pull.
FROM build AS package
COPY --from=wheels /source/dist/sure_pipeline-*.whl /tmp/wheel/
RUN pip install --no-cache-dir --no-deps --prefix /opt/package /tmp/wheel/*.whl

FROM ${DEVICE}
COPY --from=engines /opt/vllm /opt/vllm
COPY --from=build /opt/venv /opt/venv
COPY --from=package /opt/package /opt/venv
ENV PATH=${PATH}:/opt/vllm/bin
RUN useradd --create-home --uid 1000 sure && install -d -o sure -g sure /workspace
# A number, since Kubernetes cannot tell that a name is not root.
USER 1000:1000
WORKDIR /workspace
ENV HOME=/home/sure HF_HOME=/workspace/.sure/cache/huggingface DVC_SITE_CACHE_DIR=/tmp/dvc PYTHONUNBUFFERED=1
# Kubeflow starts each step with `python3 -m`, which would otherwise import any package that is on the shared volume.
ENV PYTHONSAFEPATH=1
CMD ["sure", "--help"]
