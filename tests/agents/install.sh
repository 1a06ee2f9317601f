#!/bin/sh
# Install the pinned agent CLIs (3 GB), and a Node and a Python that can run them, into a cache outside the repository.
set -eu

packages="@anthropic-ai/claude-code@2.1.358 @openai/codex@0.177.3 @moonshot-ai/kimi-code@2.1.0
@google/gemini-cli@0.72.0 opencode-ai@1.19.5 @qwen-code/qwen-code@0.24.4"
[ "$(uname -m)" = aarch64 ] && platform=linux-arm64 || platform=linux-x64
# The packages for one platform hold the programs themselves, so these need no install script.
more_packages="@github/copilot@1.0.102 @earendil-works/pi-coding-agent@1.11.0 @cline/cli-$platform@3.0.76
@kilocode/cli-$platform@7.7.9 @factory/cli-$platform@0.225.2"
vibe=mistral-vibe==3.0.2
cache=${SYNCMILL_AGENTS_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/syncmill-agents}
PATH=$cache/node/bin:$PATH

fail() {
    echo "Error: $1" >&2
    echo "Hint: $2" >&2
    exit 1
}

node_is_recent() {
    node -e 'const [major, minor] = process.versions.node.split(".").map(Number)
             process.exit(major > 22 || (major == 22 && minor >= 19) ? 0 : 1)' 2>/dev/null
}

[ "$(uname -s)" = Linux ] ||
    fail "the real-CLI tests need Linux namespaces" "\`make test test-rest\` needs none."
for tool in unshare ip; do
    (PATH=/usr/bin:/bin:/usr/sbin:/sbin && command -v $tool >/dev/null) ||
        fail "\`$tool\` is missing" "install the util-linux and iproute2 packages."
done
[ "$(id -u)" = 0 ] && as_root= || as_root=--map-root-user
unshare --net --pid --mount-proc --kill-child $as_root true ||
    fail "this user cannot create namespaces" "allow unprivileged user namespaces, or run as root."

if ! node_is_recent; then
    command -v micromamba >/dev/null ||
        fail "the agent CLIs need Node 22.19 or later" "install it, or install micromamba to have it fetched."
    echo "Installing Node into $cache/node"
    rm -rf "$cache/node"
    micromamba create --yes --quiet --prefix "$cache/node" --channel conda-forge "nodejs>=22.19"
fi

# The stamp is written last, so an interrupted install is repeated.
stamp=$cache/clis/installed
if [ "$(cat "$stamp" 2>/dev/null)" != "$packages" ]; then
    command -v npm >/dev/null || fail "\`npm\` is missing" "install the npm that goes with your Node."
    echo "Installing the agent CLIs into $cache/clis"
    # shellcheck disable=SC2086  # one word per package
    npm install --prefix "$cache/clis" --ignore-scripts --save-exact --no-audit --no-fund $packages
    # These two ship a placeholder until their own script links in the native binary. OpenCode's also starts it,
    # which makes folders in the home.
    for script in @anthropic-ai/claude-code/install.cjs opencode-ai/postinstall.mjs; do
        env -i PATH="$PATH" HOME="$cache/home" node "$cache/clis/node_modules/$script"
    done
    echo "$packages" >"$stamp"
fi

more=$cache/more-clis
if [ "$(cat "$more/installed" 2>/dev/null)" != "$more_packages $vibe" ]; then
    echo "Installing more agent CLIs into $more"
    # shellcheck disable=SC2086  # one word per package
    npm install --prefix "$more" --ignore-scripts --save-exact --no-audit --no-fund $more_packages
    rm -rf "${more:?}/python" "${more:?}/bin"
    if python3 -c 'import sys; sys.exit(sys.version_info < (3, 12))'; then
        python3 -m venv "$more/python"
    else
        command -v micromamba >/dev/null ||
            fail "Vibe needs Python 3.12 or later" "install it, or install micromamba to have it fetched."
        micromamba create --yes --quiet --prefix "$more/python" --channel conda-forge python=3.12 pip
    fi
    # Building a package from its source would run its code.
    "$more/python/bin/python" -m pip install --quiet --only-binary :all: "$vibe"
    mkdir "$more/bin"
    ln -s "$more/node_modules/.bin/copilot" "$more/node_modules/.bin/pi" "$more/node_modules/.bin/cline" \
        "$more/node_modules/@kilocode/cli-$platform/bin/kilo" "$more/node_modules/@factory/cli-$platform/bin/droid" \
        "$more/python/bin/vibe" "$more/python/bin/vibe-acp" "$more/bin"
    echo "$more_packages $vibe" >"$more/installed"
fi
