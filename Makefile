PYTHON ?= python3
BIN := .venv/bin
BACKENDS := .venv/backends

.PHONY: demo test lint test-agents test-backends test-runners test-install

demo: .venv/installed-test
	$(BIN)/syncmill demo

test: .venv/installed-test
	$(BIN)/pytest -q -n auto --ignore tests/agents --ignore tests/backends --ignore tests/runners

test-agents: .venv/installed-test
	sh tests/agents/install.sh
	$(BIN)/pytest -q -n 2 tests/agents

# Needs micromamba: many builds of Python cannot load SQLite extensions, and conda-forge's can.
test-backends: $(BACKENDS)/installed
	$(BACKENDS)/bin/pytest -q -n auto tests/backends

$(BACKENDS)/bin/python:
	micromamba create --yes --quiet --prefix $(abspath $(BACKENDS)) --channel conda-forge python=3.12 pip

$(BACKENDS)/installed: pyproject.toml | $(BACKENDS)/bin/python
	$(BACKENDS)/bin/python -m pip install -q --disable-pip-version-check -e '.[test,embeddings,memtomem,mem0,langgraph]'
	touch $@

# Needs go, cargo and npm.
test-runners: .venv/installed-test
	npm install --prefix .venv/runners --silent --no-audit --no-fund jest@30 vitest@3
	$(BIN)/pytest -q -n auto tests/runners

test-install:
	PYTHON=$(PYTHON) sh tests/install.sh

lint: .venv/installed-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q --disable-pip-version-check -e '.[$*]'
	touch $@
