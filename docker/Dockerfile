# From the repository root:  docker build -f docker/Dockerfile -t noiseprobe:0.2.0 [--build-arg FLAVOR=cpu] .
# The CUDA flavor needs no CUDA base image: torch's wheels contain the libraries, and the node provides the driver.
ARG BASE_IMAGE=python:3.11-slim-bookworm

FROM ${BASE_IMAGE} AS build
ARG FLAVOR=cuda
# pip options for the CPU build of torch only. Set it to an empty string if PIP_OPTIONS locates that wheel.
ARG TORCH_CPU_OPTIONS="--index-url https://download.pytorch.org/whl/cpu"
# pip options for a mirror or a directory of wheels, such as "--no-index --find-links /wheels".
ARG PIP_OPTIONS=""
ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1
WORKDIR /source
COPY constraints.txt pyproject.toml ./
RUN python3 -m venv /opt/noiseprobe \
    && case "$FLAVOR" in \
        cpu) /opt/noiseprobe/bin/pip install $PIP_OPTIONS $TORCH_CPU_OPTIONS --no-deps "$(grep '^torch==' constraints.txt)+cpu" ;; \
        cuda) ;; \
        *) echo "FLAVOR must be cuda or cpu" >&2; exit 1 ;; \
    esac \
    && python3 -c "import tomllib; print(*tomllib.load(open('pyproject.toml', 'rb'))['project']['dependencies'], sep='\n')" > requirements.txt \
    && /opt/noiseprobe/bin/pip install $PIP_OPTIONS --constraint constraints.txt --requirement requirements.txt setuptools
# The source is copied last, so that a change to it does not invalidate the cached dependency layer.
COPY . .
RUN /opt/noiseprobe/bin/pip install --no-index --no-deps --no-build-isolation . && /opt/noiseprobe/bin/pip check

FROM ${BASE_IMAGE}
# The setting `compile` needs g++, because torch compiles its kernels and Triton its launchers at run time.
RUN apt-get update && apt-get install --yes --no-install-recommends g++ && rm -rf /var/lib/apt/lists/*
COPY --from=build /opt/noiseprobe /opt/noiseprobe
# compose.yaml mounts MLflow's volume at /data, and the volume inherits the owner of this directory.
RUN useradd --uid 10001 --user-group --create-home noiseprobe && install -d -o noiseprobe -g noiseprobe /data
# Kubeflow runs `python3`, which must resolve to this environment. HOME must be writable if a cluster sets another UID.
ENV PATH=/opt/noiseprobe/bin:/usr/local/bin:/usr/bin:/bin \
    HOME=/tmp \
    USER=noiseprobe \
    PYTHONUNBUFFERED=1 \
    NVIDIA_DRIVER_CAPABILITIES=compute,utility
USER 10001:10001
WORKDIR /home/noiseprobe
ENTRYPOINT ["noiseprobe"]
CMD ["--help"]
