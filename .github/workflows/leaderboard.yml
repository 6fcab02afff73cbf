# Publishing needs Settings > Pages > Source set to "GitHub Actions".
name: Leaderboard

on:
  push:
    branches: [main]
    paths: ["ncdbench/**", "splits/**", "leaderboards/**", "docs/**", mkdocs.yml, Makefile, constraints.txt, .github/workflows/leaderboard.yml]
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: leaderboard

jobs:
  measure:
    runs-on: ubuntu-latest
    timeout-minutes: 360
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
      - name: Keep data, weights and views outside the checkout
        run: |
          {
            echo "NCDBENCH_DATA=$RUNNER_TEMP/downloads/data"
            echo "HF_HOME=$RUNNER_TEMP/downloads/weights"
            echo "NCDBENCH_CACHE=$RUNNER_TEMP/views"
          } >> "$GITHUB_ENV"
      - name: Cache data and weights
        uses: actions/cache@v5
        with:
          path: ${{ runner.temp }}/downloads
          key: downloads-${{ hashFiles('ncdbench/data/cifar.py', 'ncdbench/models/catalogue.py', 'ncdbench/config/presets.py') }}
      # No restore-keys: views that older code made must never reach a leaderboard.
      - name: Cache stored views
        uses: actions/cache@v5
        with:
          path: ${{ runner.temp }}/views
          key: views-${{ hashFiles('ncdbench/data/*.py', 'ncdbench/models/*.py', 'ncdbench/config/presets.py', 'ncdbench/sweeping/plans/*.toml', 'constraints.txt') }}
      - run: make leaderboard DATA=cifar100-mini
      - run: make docs page
      - uses: actions/upload-pages-artifact@v5
        with:
          path: site

  publish:
    needs: measure
    runs-on: ubuntu-latest
    permissions:
      pages: write
      id-token: write
    environment:
      name: github-pages
      url: ${{ steps.deploy.outputs.page_url }}
    steps:
      - id: deploy
        uses: actions/deploy-pages@v5
