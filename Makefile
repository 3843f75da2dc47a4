PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
UV := $(BIN)/uv pip install --quiet --python $(VENV)

# The tests start tokfuzz hundreds of times, which takes twice as long if no bytecode may be cached.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: fuzz test test-integration test-heavy lint docs known lock

# Status 1 means that the campaign found something, which is its job.
fuzz: $(VENV)/.run
	$(BIN)/tokfuzz run -b riptoken -b tokenizers --time 15s || test $$? -eq 1

test: $(VENV)/.dev
	$(BIN)/pytest --numprocesses 2

test-integration: $(VENV)/.dev
	$(BIN)/pytest -m integration --numprocesses 2 --dist loadfile

test-heavy: $(VENV)/.dev
	$(BIN)/pytest -m heavy

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

known: $(VENV)/.dev
	$(BIN)/pytest tests/known -m ""

docs: $(VENV)/.dev
	$(BIN)/python docs/generate.py

lock: $(BIN)/uv
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate \
		--all-extras pyproject.toml requirements-dev.in --output-file requirements-dev.txt

$(BIN)/uv:
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --constraint requirements-dev.txt uv

$(VENV)/.run: pyproject.toml requirements-dev.txt | $(BIN)/uv
	$(UV) --constraint requirements-dev.txt --editable '.[backends]'
	touch $@

$(VENV)/.dev: $(VENV)/.run
	$(UV) --requirement requirements-dev.txt
	touch $@
