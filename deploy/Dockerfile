# One image serves Ray's nodes and MLflow's server. Build it from the repository's root:
#
#   docker build -f deploy/Dockerfile --target cuda -t posetune:cuda .
#   docker build -f deploy/Dockerfile --target cpu --build-arg TORCH_INDEX=URL -t posetune:cpu .

FROM python:3.14-slim-trixie AS system
# KubeRay's own health checks call wget. torch compiles some kernels as it runs, which takes g++.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends g++ wget \
    && rm -rf /var/lib/apt/lists/*
# Without that file in its home, Ray asks cloud metadata addresses where it is.
RUN useradd --uid 1000 --user-group --create-home posetune \
    && echo 'provider: {type: local}' > /home/posetune/ray_bootstrap_config.yaml
ENV MLFLOW_DISABLE_TELEMETRY=true \
    PIP_CONSTRAINT=/opt/posetune/constraints.txt \
    PIP_NO_CACHE_DIR=1 \
    PIP_ROOT_USER_ACTION=ignore \
    PYTHONUNBUFFERED=1 \
    RAY_USAGE_STATS_ENABLED=0
COPY constraints.txt /opt/posetune/
WORKDIR /home/posetune
CMD ["posetune", "--help"]

FROM system AS wheel
COPY . /source
RUN pip wheel --no-deps --wheel-dir /wheel /source

FROM system AS cpu
# An index of torch's CPU-only wheels. Without one the image works, but carries CUDA's libraries.
ARG TORCH_INDEX
RUN pip install --no-deps ${TORCH_INDEX:+--index-url "$TORCH_INDEX"} torch torchvision
RUN --mount=from=wheel,source=/wheel,target=/wheel pip install "$(echo /wheel/*.whl)[server]"
USER 1000:1000

FROM system AS cuda
# torch's wheels bring CUDA, cuDNN and NCCL. The node brings the driver.
# GKE mounts it under /usr/local/nvidia.
ENV LD_LIBRARY_PATH=/usr/local/nvidia/lib64 \
    NVIDIA_DRIVER_CAPABILITIES=compute,utility \
    PATH=$PATH:/usr/local/nvidia/bin
RUN pip install torch torchvision
RUN --mount=from=wheel,source=/wheel,target=/wheel pip install "$(echo /wheel/*.whl)[server]"
USER 1000:1000
