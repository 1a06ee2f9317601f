PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint test-agents

demo: .venv/installed-test
	$(BIN)/syncmill demo

test: .venv/installed-test
	$(BIN)/pytest -q -n auto --ignore tests/agents

test-agents: .venv/installed-test
	sh tests/agents/install.sh
	$(BIN)/pytest -q tests/agents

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
