name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  linux:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - uses: mamba-org/setup-micromamba@v2
      - name: Allow the user namespaces that the sandbox and the tests need
        run: sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
      - name: Every make target, with the real agents, test runners and toolchains
        run: .ci/run

  macos:
    runs-on: macos-latest
    timeout-minutes: 40
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.13"
      - run: brew install git git-lfs tmux
      # A forked process may not use the system's frameworks there.
      - run: make test test-rest test-install
        env:
          PYTEST_ADDOPTS: --cold
