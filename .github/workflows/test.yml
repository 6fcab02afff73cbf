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
