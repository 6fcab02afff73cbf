name: Test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: test-${{ github.ref }}
  cancel-in-progress: true

jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
          cache: pip
          cache-dependency-path: constraints.txt
      - name: Install the CPU build of PyTorch, before make installs the rest
        run: |
          python -m venv .venv
          .venv/bin/pip install -c constraints.txt --no-deps torch torchvision --index-url https://download.pytorch.org/whl/cpu
      - run: make lint
      - run: make test

  lowest-versions:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: pip install uv
      - run: uv pip install --system --torch-backend cpu --resolution lowest-direct -e ".[dev]"
      - run: OMP_NUM_THREADS=1 pytest -q -n 2

  first-steps:
    strategy:
      fail-fast: false
      matrix:
        system: [macos-latest, windows-latest]
    runs-on: ${{ matrix.system }}
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
          cache: pip
          cache-dependency-path: constraints.txt
      - run: python -m pip install -c constraints.txt ".[heic,int8]" pytest
      - name: Leave only the installed package
        run: rm -r ncdbench splits
        shell: bash
      - run: ncdbench --version
      - run: python -m pytest -q tests/test_first_steps.py tests/clustering/test_neighbours.py
