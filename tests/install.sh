#!/bin/sh
# Installs the committed tree from a wheel and from a git URL, and runs the demo with each; then tries `make install`.
set -eu
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
url="git+file://$(git rev-parse --show-toplevel)@$(git rev-parse HEAD)"

try() {
    "$scratch/venv/bin/pip" install -q --disable-pip-version-check "$1"
    (cd "$scratch" && env -i PATH="$PATH" HOME="$scratch" venv/bin/syncmill demo 2>&1) | grep "wins on evidence"
    "$scratch/venv/bin/pip" uninstall -q -y syncmill
}

"${PYTHON:-python3}" -m venv "$scratch/venv"
"$scratch/venv/bin/pip" wheel -q --disable-pip-version-check --no-deps -w "$scratch" "$url"
try "$scratch"/syncmill-*.whl
try "$url"

prefix="$scratch/a prefix"
make -s install PREFIX="$prefix" ALIAS=agent
"$prefix/bin/agent" --version
"$prefix/bin/agent-sync" --version
test -s "$prefix/share/man/man1/syncmill.1"
make -s uninstall PREFIX="$prefix"
test -z "$(find "$prefix" ! -type d)"
