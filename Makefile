PYTHON ?= python3
UV := .tools/bin/uv
BIN := .venv/bin
LOCK := $(UV) pip compile --quiet --universal --python-version 3.11 --generate-hashes --no-header --no-annotate

# Tests start hundreds of processes, and each would compile cloche anew.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: install dev run test test-slow lint bench lock

install: .venv/.installed

dev: .venv/.dev

# The machine is checked before the install, so that one which can run no sandbox downloads next to nothing.
run: | $(BIN)/python
	PYTHONPATH=src $(BIN)/python scripts/check_machine.py
	@$(MAKE) --no-print-directory --silent install
	$(BIN)/cloche ask "What is the total revenue of each region? Save a bar chart of it." examples/sales.csv --out out

test: dev
	$(BIN)/pytest -n 2 -m "not slow"

test-slow: dev
	$(BIN)/pytest -n 2 -m slow

lint: dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# For example: make bench ARGS="jupyter crowd --scale 0.1"
bench: .venv/.bench
	$(BIN)/python -m benchmarks.speed $(ARGS)

lock: $(UV)
	$(LOCK) pyproject.toml --all-extras --group dev -o requirements/dev.lock
	$(LOCK) pyproject.toml --extra embedded --constraint requirements/dev.lock -o requirements/install.lock
	$(LOCK) --group bench --constraint requirements/dev.lock -o requirements/bench.lock
	$(LOCK) src/cloche/runtimes/standard.in --only-binary :all: -o src/cloche/runtimes/standard.lock
	$(PYTHON) scripts/lock_on_demand.py $(UV)
	$(LOCK) requirements/frameworks.in -o requirements/frameworks.lock
	$(LOCK) requirements/provider.in -o requirements/provider.lock

$(UV):
	$(PYTHON) scripts/fetch_uv.py .tools

$(BIN)/python: | $(UV)
	$(UV) venv --quiet --python $(PYTHON) .venv

.venv/.installed: requirements/install.lock pyproject.toml | $(BIN)/python
	$(UV) pip install --python $(BIN)/python --compile-bytecode --require-hashes -r $<
	$(UV) pip install --quiet --python $(BIN)/python --no-deps --editable .
	$(BIN)/python -m compileall -q src
	touch $@

.venv/.dev: requirements/dev.lock .venv/.installed
	$(UV) pip install --python $(BIN)/python --compile-bytecode --require-hashes -r $<
	touch $@

.venv/.bench: requirements/bench.lock .venv/.dev
	$(UV) pip install --python $(BIN)/python --compile-bytecode --require-hashes -r $<
	touch $@
