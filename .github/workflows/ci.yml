name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  tests:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    env:
      TORCH_INDEX: https://download.pytorch.org/whl/cpu # The runners have no GPU.
      PIP_COMPILE: 0
    strategy:
      fail-fast: false
      matrix:
        python: ['3.10', '3.14']
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - run: make install
      - run: .venv/bin/pip install triton # For its interpreter. The CPU build comes without.
      - run: make lint test-wheel test test-real

  versions:
    runs-on: ubuntu-latest
    timeout-minutes: 20
    strategy:
      fail-fast: false
      matrix:
        env: [oldest, '3.10', '3.11', '3.12', '3.13', '3.14']
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.env == 'oldest' && '3.10' || matrix.env }}
      - run: make test-matrix ENVS=${{ matrix.env }}
