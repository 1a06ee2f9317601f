"""With the real package managers, a gate gets what a candidate declares and builds, and nothing of another attempt."""

import json
import shutil
import sys

import pytest

import harness

from .projects import BERRY, HATCH, IGNORED, METADATA, NPM_CI, PROJECTS

NODE = {"package.json": '{"name": "app", "dependencies": {"one": "1.0.0"}}', "app.js": "require('one');\n"}
PYTHON = {"pyproject.toml": f"{METADATA}dependencies = []\n{HATCH}", "src/calc/__init__.py": ""}
USE_IN_NODE = "echo \"require('one-by-peer')\" >> app.js"
USE_IN_PYTHON = "echo 'import pytest' > src/calc/__init__.py"
# The files, the user's install, the gate, what the agent does, and what `apply` then calls for.
ADDITIONS = {
    "npm": (NODE, "npm install", "node app.js", f"npm install one-by-peer; {USE_IN_NODE}", "npm install"),
    "pnpm": (NODE, "pnpm install", "pnpm exec node app.js", f"pnpm add one-by-peer; {USE_IN_NODE}", "pnpm install"),
    "yarn": (NODE, "yarn install", "node app.js", f"yarn add one-by-peer; {USE_IN_NODE}", "yarn install"),
    "yarn-pnp": (NODE, BERRY, "yarn node app.js", f"yarn add one-by-peer@1.0.0; {USE_IN_NODE}", "yarn install"),
    "uv": (PYTHON, "uv sync", "python -c 'import calc'", f"uv add pytest; {USE_IN_PYTHON}", "uv sync"),
}


@pytest.fixture(autouse=True)
def with_the_registry(offline, monkeypatch):
    """Let the agents install from the tests' own registry."""
    monkeypatch.setattr(harness, "SYNCMILL", [sys.executable, "-m", "syncmill"])
    monkeypatch.setenv("SYNCMILL_SANDBOX__MODE", "off")


def install(repo, files, command):
    repo.commit({".gitignore": IGNORED, **files})
    repo.sh(command)
    repo.commit()


def candidate_of(cli, script):
    (candidate,) = cli.run(script, code=None)["candidates"]
    assert candidate["status"] == "completed", candidate["outcome"]
    return candidate


@pytest.mark.parametrize("manager", ADDITIONS)
def test_an_added_dependency_passes_in_any_workspace(cli, repo, manager):
    files, command, gate, script, advice = ADDITIONS[manager]
    install(repo, files, command)
    cli.gate(gate)
    candidate = candidate_of(cli, script)
    assert (candidate["outcome"], candidate["put_back"]) == ("passed", [])
    shutil.rmtree(cli.state / "workspaces")
    assert cli.json("apply", "--verify")["dependencies"]["commands"] == [advice]


def test_a_new_npm_package_that_is_then_edited_is_put_back(cli, repo):
    install(repo, NODE, "npm install")
    cli.gate("node app.js")
    candidate = candidate_of(cli, f"npm install one-by-peer; echo >> node_modules/one-by-peer/index.js; {USE_IN_NODE}")
    assert (candidate["verdict"], candidate["put_back"]) == ("failed", ["one-by-peer"])


def test_npm_builds_again_only_for_a_source_of_its_build(cli, repo):
    manifest = {"name": "app", "version": "1.0.0", "scripts": {"prepare": "mkdir -p dist && cp src/*.js dist"}}
    install(repo, {"package.json": json.dumps(manifest), "src/app.js": "", "tools/other.js": ""}, "npm install")
    cli.configure(workspace={"setup": [NPM_CI]})
    cli.gate("node dist/app.js")
    assert candidate_of(cli, "echo 1 > tools/other.js; echo 1 > tools/new.js; echo 1 > new.js")["verdict"] == "passed"
    assert len(list(cli.state.glob("projects/*/logs/*/setup-*.log"))) == 1
    assert candidate_of(cli, "echo 'not JavaScript (' > src/app.js")["verdict"] == "failed"


@pytest.mark.parametrize("setup", [[], ["cargo build"]])
def test_cargo_keeps_only_third_party_crates(cli, repo, setup):
    project = PROJECTS["cargo"]
    main = "fn main() { assert_eq!(calc::two(), 2); }\n"
    install(repo, project.files | {"calc/src/main.rs": main}, project.install)
    cli.configure(workspace={"setup": [f"{command} --workspace" for command in setup]})
    cli.gate("target/debug/calc" if setup else "sh -c 'test ! -e target/debug/calc && cargo run -p calc'")
    assert candidate_of(cli, "echo >> calc/src/lib.rs; cargo build --workspace")["verdict"] == "passed"
    built = {path: path.stat().st_ctime_ns for path in cli.state.glob("workspaces/**/libone-*.rlib")}
    assert candidate_of(cli, "sed -i 's/1 + 1/3/' calc/src/lib.rs")["verdict"] == "failed"
    assert built and built == {path: path.stat().st_ctime_ns for path in built}
