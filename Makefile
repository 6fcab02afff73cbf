PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready
DATA ?= plankton plants grocery omniglot caltech101 birds100 cifar100-mini leaderboards/splits/cars196.json
PLANS ?= leaderboard long-tail
RESULTS := leaderboards/results
BIRDS ?= birds100

.PHONY: demo test test-weights lint check-install docs leaderboard cars cifar100 akt-copy open continual ci tables page bench gpu-check gpu-suite gpu-bench gpu-recipe

demo: $(READY)
	$(BIN)/ncdbench sweep demo --parallel 2 --out runs/demo
	$(BIN)/ncdbench report runs/demo

test: $(READY)
	OMP_NUM_THREADS=1 $(BIN)/pytest -q -n 2

test-weights: $(READY)
	$(BIN)/pytest -q --real-weights tests/test_real_weights.py

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

check-install: $(READY)
	PYTHON=$(abspath $(BIN))/python bash .ci/check-install

docs: $(READY)
	$(BIN)/mkdocs build --strict

leaderboard: $(READY)
	for plan in $(PLANS); do \
		$(BIN)/ncdbench sweep $$plan $(addprefix --data ,$(DATA)) --parallel 2 --out runs/$$plan && \
		$(BIN)/python -m benchmarks.recorded keep runs/$$plan $(RESULTS)/$$plan.jsonl || exit; done
	$(MAKE) tables

cars cifar100 akt-copy open continual ci: $(READY)
	$(BIN)/ncdbench sweep $(or $(wildcard leaderboards/$@.toml),$@) --parallel 2 --out runs/$@
	$(BIN)/python -m benchmarks.recorded keep runs/$@ $(RESULTS)/$@.jsonl
	$(MAKE) tables

tables: $(READY)
	$(BIN)/python -m benchmarks.tables

page: $(READY)
	$(BIN)/ncdbench report $(filter-out %/ci.jsonl %/akt-copy.jsonl,$(wildcard $(RESULTS)/*.jsonl)) \
		--published --out site/leaderboard/index.html

bench: $(READY)
	$(BIN)/python -m benchmarks.speed --data $(BIRDS) $(if $(JSON),--json $(JSON)) $(BENCH)
	$(BIN)/python -m benchmarks.precision $(BIRDS)

# A part that fails does not stop the others. Each can be run again by its own name.
gpu-check: $(READY)
	@$(BIN)/python -c "import sys, torch; torch.cuda.is_available() or sys.exit('PyTorch finds no CUDA device.')"
	@failed=; for part in gpu-suite gpu-bench gpu-recipe; do $(MAKE) $$part || failed="$$failed $$part"; done; \
		test -z "$$failed" || { echo "Failed:$$failed" >&2; exit 1; }

gpu-suite: $(READY)
	OMP_NUM_THREADS=1 $(BIN)/pytest -q -n 2 --device=cuda

gpu-bench: $(READY)
	$(BIN)/python -m benchmarks.speed --data $(BIRDS) --device cuda --batch 128 $(if $(JSON),--json $(JSON)) $(BENCH)

# EPOCHS caps the recipe's 200 epochs of pretraining too.
gpu-recipe: $(READY)
	status=0; for method in uno ours-class; do \
		$(BIN)/ncdbench discover --data cifar100-50 --method $$method --device cuda --out runs/gpu-check \
		$(if $(EPOCHS),--epochs $(EPOCHS) --pretrain-epochs $$(($(EPOCHS) < 200 ? $(EPOCHS) : 200))) || status=1; done; \
		$(BIN)/ncdbench report runs/gpu-check --published && exit $$status

$(READY): pyproject.toml constraints.txt
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet -c constraints.txt -e ".[dev]"
	touch $@
