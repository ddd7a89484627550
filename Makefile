PYTHON ?= python3
BIN := .venv/bin
LOWEST := .venv/lowest
# Where .ci/tools puts the real servers and linters that some tests use. Without them those tests skip.
export PROMPTREG_TOOLS ?= $(HOME)/.cache/promptreg-dev
# Tests start promptreg hundreds of times, and without bytecode each start compiles it anew.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo demo-app quick test test-slow test-lowest lint docs pictures benchmarks

demo: .venv/local
	@$(BIN)/python docs/demo.py

demo-app: .venv/local
	@$(BIN)/python docs/demo.py app

# The files of tests that cover the most for their time. They need no model, browser or other tool.
QUICK := accepts answers apps bless casefiles checks engine formats gate make_case symbols upgrade

quick: lint
	$(BIN)/python tests/offline.py $(BIN)/pytest -q -m "not slow" -n 4 --dist loadfile $(QUICK:%=tests/test_%.py)

test: lint .venv/models
	@$(BIN)/python -m compileall -q promptreg  # an app's processes write no bytecode
	$(BIN)/python tests/offline.py $(BIN)/pytest -m "not online and not slow" -n 4 --dist loadfile --no-loadscope-reorder

test-slow: .venv/models
	$(BIN)/pytest -q -m online
	$(BIN)/python tests/offline.py $(BIN)/pytest -q -m "not online and slow" -n 2

# The offline tests on the oldest release of each library that pyproject.toml allows, whatever the test tools ask for.
test-lowest:
	$(PYTHON) -m venv --clear $(LOWEST)
	$(LOWEST)/bin/pip install --quiet --editable ".[dev]" uv
	$(LOWEST)/bin/uv pip compile --quiet pyproject.toml --resolution lowest-direct --no-deps -o $(LOWEST)/versions.txt
	$(LOWEST)/bin/pip install --quiet --no-warn-conflicts --requirement $(LOWEST)/versions.txt
	$(LOWEST)/bin/python tests/offline.py $(LOWEST)/bin/pytest -m "not online" -n 4 --dist loadfile

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/dev
	$(BIN)/python docs/generate.py

pictures: .venv/dev
	$(BIN)/python tests/offline.py $(BIN)/python docs/pictures.py

# GGUF=PATH adds those that need a real model of about 3B.
benchmarks: .venv/dev
	.ci/tools promptfoo
	$(BIN)/python benchmarks/gate.py
	$(BIN)/python benchmarks/calls.py
	$(BIN)/python benchmarks/rounds.py
	$(BIN)/python benchmarks/prefix_cache.py
	$(BIN)/python benchmarks/questions.py
	$(BIN)/python benchmarks/blame.py
	$(BIN)/python benchmarks/suggest.py
	$(BIN)/python benchmarks/fix.py
	$(if $(GGUF),$(BIN)/python benchmarks/rewrites.py $(GGUF))
	$(BIN)/python benchmarks/apps.py
	$(BIN)/python benchmarks/refactor.py
	$(BIN)/python benchmarks/recorder.py
	$(BIN)/python benchmarks/services.py
	$(BIN)/python benchmarks/edits.py
	$(BIN)/python benchmarks/edits.py 1
	$(BIN)/python benchmarks/mining.py
	$(BIN)/python benchmarks/history.py
	$(BIN)/python tests/offline.py $(BIN)/python benchmarks/page.py
	$(BIN)/python tests/offline.py $(BIN)/python benchmarks/parity.py
	$(BIN)/python tests/offline.py $(BIN)/python benchmarks/speed.py all

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/local: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable ".[local]"
	@touch $@

.venv/models: .venv/dev
	$(BIN)/python tests/fetch_models.py
	@touch $@

.venv/dev: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable ".[local,semantic,dev]" "torch==2.13.0"
	@touch $@ .venv/local
