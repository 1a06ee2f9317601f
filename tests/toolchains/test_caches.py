"""The project's own caches follow the user's, and the real package managers can add to them."""

import json
import os
import sys

import pytest

import harness

from .projects import BERRY, CARGO, GO, IGNORED, METADATA, NPM_CI
from .test_toolchains import run_agent, what_the_user_has

NODE = {"package.json": json.dumps({"name": "calc", "version": "1.0.0"})}
NEEDS_ONE = "node -e 'require(\"one\")'"
PYTHON = {"pyproject.toml": METADATA}
EMPTY_CRATE = {"Cargo.toml": CARGO["calc/Cargo.toml"].replace('one = "1"', ""), "src/lib.rs": ""}
# The files, what the user has run, how a package is added, and what then needs it in the cache.
TOOLS = {
    "uv": (PYTHON, "uv add iniconfig", "uv add one", "uv sync --frozen --offline"),
    "npm": (NODE, "npm install", "npm install one", f"{NPM_CI}; {NEEDS_ONE}"),
    "pnpm": (NODE, "pnpm add one-by-peer", "pnpm add one", f"pnpm install --frozen-lockfile --offline; {NEEDS_ONE}"),
    "yarn-classic": (NODE, "yarn add one-by-peer", "yarn add one", f"yarn install --offline; {NEEDS_ONE}"),
    "yarn-pnp": (NODE, BERRY, "yarn add one@1.0.0", f"yarn install --immutable; yarn {NEEDS_ONE}"),
    "cargo": (EMPTY_CRATE, "cargo fetch", "cargo add one@1; cargo fetch", "cargo build --offline"),
    "go": (GO, "true", "go mod tidy", "go test ./..."),
}


@pytest.fixture(params=TOOLS)
def tool(request, repo):
    files, install, add, use = TOOLS[request.param]
    repo.commit(files | {".gitignore": IGNORED})
    repo.sh(install)
    repo.sh("git add -A; git commit -qm Install --allow-empty")
    return add, use


@pytest.fixture(params=["bubblewrap", "landlock"])
def backend(request, home, programs, monkeypatch):
    if request.param == "landlock":
        (home / "programs").mkdir()
        for program in programs.iterdir():
            if program.name != "bwrap":
                (home / "programs" / program.name).symlink_to(program)
        monkeypatch.setenv("PATH", os.environ["PATH"].replace(str(programs), str(home / "programs")))


def succeeds(cli, script):
    (candidate,) = run_agent(cli, f"{script}; echo done; touch new")["candidates"]
    assert candidate["reply"].endswith("done"), candidate["error"]


def test_a_package_that_the_user_installs_later_is_there_offline(cli, repo, tool, backend):
    add, use = tool
    succeeds(cli, "true")
    repo.sh(add)
    before = what_the_user_has(cli, repo)
    succeeds(cli, f"rm -rf .venv node_modules .pnp.* .yarn; {use}")
    assert what_the_user_has(cli, repo) == before


def test_a_package_that_an_agent_adds_stays_in_the_projects_cache(cli, repo, tool, backend, monkeypatch):
    add, use = tool
    before = what_the_user_has(cli, repo)
    with monkeypatch.context() as online:
        online.setattr(harness, "SYNCMILL", harness.SYNCMILL[3:])
        succeeds(cli, add)
    assert what_the_user_has(cli, repo) == before
    cli("apply")
    succeeds(cli, f"rm -rf .venv node_modules .pnp.* .yarn; {use}")


def test_uv_finds_the_users_python(cli, home, backend):
    version = ".".join(map(str, sys.version_info[:3]))
    python = home / f".local/share/uv/python/cpython-{version}-linux-{os.uname().machine}-gnu/bin/python{version[:4]}"
    python.parent.mkdir(parents=True)
    python.symlink_to(os.path.realpath(sys.executable))
    succeeds(cli, "uv python find --managed-python")
