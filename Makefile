PYTHON ?= python3
# An index to take PyTorch from, such as https://download.pytorch.org/whl/cpu. See docs/install.md.
export TORCH_INDEX ?=
VENV := .venv
BIN := $(VENV)/bin
INSTALLED := $(VENV)/.installed
SEED ?= 0
# The environments of test-matrix, such as `oldest 3.14`. By default, all.
ENVS ?=

.PHONY: install demo demo-all gpu-check test test-gpu test-real test-wheel test-matrix lint

install: $(INSTALLED)

$(INSTALLED): pyproject.toml setup.py
	$(PYTHON) -m venv $(VENV)
	tools/install.sh $(BIN)/python --editable '.[dev,search,serve]'
	touch $@

demo: $(INSTALLED)
	$(BIN)/mmovar demo --seed $(SEED)

demo-all: $(INSTALLED)
	$(BIN)/mmovar demo --all --seed $(SEED)

gpu-check: $(INSTALLED)
	$(BIN)/mmovar gpu-check

test: $(INSTALLED)
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile

test-gpu: $(INSTALLED)
	MMOVAR_TEST_GPU=1 $(BIN)/pytest tests/ops tests/layers tests/training/test_optimisation.py tests/tasks/test_on_a_gpu.py

test-real: $(INSTALLED)
	$(BIN)/pytest tests/real

test-wheel: $(INSTALLED)
	tests/wheel.sh $(BIN)/python

test-matrix:
	tests/matrix/run.sh $(ENVS)

lint: $(INSTALLED)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
