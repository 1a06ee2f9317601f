PYTHON ?= python3
PREFIX ?= /usr/local
BIN := .venv/bin
BACKENDS := .venv/backends
INTEGRATIONS := .venv/integrations
FORGE_CLI_TESTS := tests/forges/test_gh.py tests/forges/test_glab.py
# The main path of each feature. `make test-rest` has the other files.
CORE_TESTS := tests/properties $(patsubst %,tests/test_%.py,api approval board checkouts continue crashes cycles \
	dependencies docs drivers gate hiding memory questions registry review run sandbox selection stored strategies \
	sync_all sync_context sync_git sync_mcp sync_project sync_skills trust verdicts workflows)

# Not every shell expands the tilde in PREFIX=~/.local.
INTO := $(patsubst ~/%,$(HOME)/%,$(PREFIX))
# ALIAS=agent gives agent-sync a second name. Another program of that name is left alone.
ALIAS_TARGET := ../lib/syncmill/bin/agent-sync
LINK_ALIAS = test "$$(readlink "$(INTO)/bin/$(ALIAS)")" = $(ALIAS_TARGET) || ln -s $(ALIAS_TARGET) "$(INTO)/bin/$(ALIAS)"

.PHONY: install uninstall demo test test-rest lint test-agents test-backends test-runners test-integrations test-install test-faults \
	test-cluster test-toolchains test-forges test-programs lint-workflows docs

docs: .venv/installed-test
	$(BIN)/python docs/generate.py

demo: .venv/installed-test
	$(BIN)/syncmill demo

install:
	$(PYTHON) -m venv "$(INTO)/lib/syncmill"
	"$(INTO)/lib/syncmill/bin/python" -m pip install -q --disable-pip-version-check .
	mkdir -p "$(INTO)/bin"
	ln -sf ../lib/syncmill/bin/syncmill ../lib/syncmill/bin/agent-sync "$(INTO)/bin/"
	$(if $(ALIAS),$(LINK_ALIAS))
	"$(INTO)/lib/syncmill/bin/python" -m syncmill.cli.manual "$(INTO)/share"

uninstall:
	cd "$(INTO)" && test -f lib/syncmill/pyvenv.cfg && rm -r lib/syncmill && for name in syncmill agent-sync; do \
		rm -f bin/$$name share/man/man1/$$name.1 share/bash-completion/completions/$$name \
			share/zsh/site-functions/_$$name share/fish/vendor_completions.d/$$name.fish; \
	done
	find "$(INTO)/bin/" -maxdepth 1 -lname $(ALIAS_TARGET) -delete

test: .venv/installed-test
	$(BIN)/pytest -q -n auto $(CORE_TESTS)

test-rest: .venv/installed-test
	$(BIN)/pytest -q -n auto $(filter-out $(CORE_TESTS),$(wildcard tests/test_*.py))

# The outside programs of the slower suites. CI fetches them while the first suites run.
test-programs: .venv/toolchains/installed $(BACKENDS)/installed $(INTEGRATIONS)/installed .venv/temporal/bin/temporal \
		.venv/forges/bin/gitea
	sh tests/agents/install.sh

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

# Needs Linux, bubblewrap, a C compiler, go, cargo and npm.
test-toolchains: .venv/installed-test .venv/toolchains/installed
	$(BIN)/pytest -q -n auto tests/toolchains

.venv/toolchains/installed: tests/toolchains/install.sh | $(BIN)/python
	PYTHON=$(PYTHON) sh tests/toolchains/install.sh $(abspath .venv/toolchains)
	touch $@

# FAULTS takes --kills, --full-disks, --read-only, --seed, --jobs and --replay.
test-faults: .venv/installed-test
	$(BIN)/pytest -q --jobs 2 tests/faults $(FAULTS)

# Needs micromamba: Toolgraph wants Python 3.12.
test-integrations: .venv/installed-test .venv/installed-phoenix $(INTEGRATIONS)/installed
	$(BIN)/pytest -q tests/integrations

$(INTEGRATIONS)/installed:
	micromamba create --yes --quiet --prefix $(abspath $(INTEGRATIONS)) --channel conda-forge python=3.12 uv
	$(INTEGRATIONS)/bin/uv pip install -q --python $(INTEGRATIONS)/bin/python toolgraph==0.4.0 agent-tracegraph==0.9.0
	touch $@

# Needs micromamba, for the Temporal server.
test-cluster: .venv/installed-test .venv/installed-temporal .venv/temporal/bin/temporal
	$(BIN)/pytest -q -n 4 tests/cluster

.venv/temporal/bin/temporal:
	micromamba create --yes --quiet --prefix $(abspath .venv/temporal) --channel conda-forge temporalio-cli

# Needs micromamba, for Gitea, gh and glab. Those two run where only loopback exists, which needs Linux.
test-forges: .venv/installed-test .venv/forges/bin/gitea
	$(BIN)/pytest -q tests/forges $(addprefix --ignore ,$(FORGE_CLI_TESTS))
	$(BIN)/python tests/agents/with-agents --bin $(BIN) --rules tests/forges/no-rules.json -- \
		$(BIN)/pytest -q $(FORGE_CLI_TESTS)

.venv/forges/bin/gitea:
	micromamba create --yes --quiet --prefix $(abspath .venv/forges) --channel conda-forge gitea=1.25 gh=2 glab=1

test-install:
	PYTHON=$(PYTHON) sh tests/install.sh

lint: .venv/installed-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Needs micromamba.
lint-workflows: | $(BIN)/python
	test -d .venv/actionlint || micromamba create --yes --quiet --prefix $(abspath .venv/actionlint) --channel conda-forge actionlint
	.venv/actionlint/bin/actionlint

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q --disable-pip-version-check -e '.[$*]'
	touch $@
