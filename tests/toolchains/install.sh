#!/bin/sh
# Installs the package managers that these tests run, and the wheels that their registry serves, into a folder.
set -eu
into=$1
"${PYTHON:-python3}" -m venv "$into/python"
"$into/python/bin/pip" install -q --disable-pip-version-check uv 'poetry>=2,<3'
"$into/python/bin/pip" download -q --disable-pip-version-check --only-binary :all: --dest "$into/wheels" \
    pytest colorama setuptools wheel hatchling editables poetry-core
npm install --prefix "$into/node" --silent --no-audit --no-fund pnpm@12 yarn@1 berry@npm:@yarnpkg/cli-dist@4
