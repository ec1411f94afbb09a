PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
INSTALLED := $(VENV)/.installed
SEED ?= 0

.PHONY: install demo demo-all test test-wheel lint

install: $(INSTALLED)

# The OpenMMLab packages pull in desktop OpenCV, which needs libGL; the headless build must go in last.
$(INSTALLED): pyproject.toml setup.py
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --upgrade pip
	$(BIN)/pip install --editable '.[dev]'
	$(BIN)/pip install --force-reinstall --no-deps opencv-python-headless
	touch $@

demo: $(INSTALLED)
	$(BIN)/mmovar demo --seed $(SEED)

demo-all: $(INSTALLED)
	$(BIN)/mmovar demo --all --seed $(SEED)

test: $(INSTALLED)
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile

test-wheel: $(INSTALLED)
	tests/wheel.sh $(BIN)/python

lint: $(INSTALLED)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
