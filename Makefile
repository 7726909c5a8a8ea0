PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.installed
CONDA := $(firstword $(shell command -v micromamba || command -v mamba || command -v conda))
SERVERS := minio-server kubernetes-helm kubernetes-server kubernetes-client etcd

.PHONY: demo test pytest lint install servers pipelines image-test gpu

demo: $(READY)
	$(BIN)/noiseprobe demo

test: lint pytest

pytest: $(READY) servers
	$(BIN)/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder

# mypy and import-linter cannot follow setuptools' mapping of components/ and pipelines/, so they read a copy in the
# installed layout.
lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	rm -rf build/typed && mkdir -p build/typed
	cp -R src/noiseprobe build/typed && cp -R components pipelines build/typed/noiseprobe
	$(BIN)/mypy build/typed/noiseprobe
	PYTHONPATH=build/typed $(BIN)/lint-imports --no-cache --no-logo
	$(BIN)/lychee --offline --include-fragments --no-progress '*.md' 'docs/**/*.md'

install: $(READY)

# The tests that need a server which is not here are skipped, and say how to get it. With CI=true they fail instead.
servers: .tools/.installed

.tools/.installed:
ifneq ($(CONDA),)
	-rm -rf .tools && $(CONDA) create --yes --quiet --prefix $(CURDIR)/.tools --override-channels --channel conda-forge $(SERVERS) && touch $@
else
	@echo "No micromamba, mamba or conda to install $(SERVERS) with; using any that are on PATH."
endif

pipelines: $(READY)
	$(BIN)/noiseprobe pipeline compile --out pipelines/compiled

gpu: $(READY)
	$(BIN)/python -c 'import torch; print(torch.cuda.get_device_name())'
	$(BIN)/pytest -m gpu
	$(BIN)/python -m benchmarks.denoiser --compile
	$(BIN)/python -m benchmarks.speed --sd14 128 --batches 1 16 64 --compile
	$(BIN)/python -m benchmarks.training --sd14
	$(BIN)/python -m benchmarks.small_sets.timing --batches 1 4

image-test: $(READY)
	docker/test-image.sh

$(READY): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --constraint constraints.txt --editable '.[dev]'
	touch $@
