"""Each toolchain works offline and with no settings, on the user's packages and after the set-up that `init` writes."""

import json
import os

import pytest

from harness import contents

from .projects import IGNORED, PROJECTS

CACHES = ".cache .npm .yarn .cargo go .local/share/pnpm .local/share/uv".split()
WITH_SETUP = [name for name, project in PROJECTS.items() if project.setup]


@pytest.fixture
def project(request, repo, registry):
    project = PROJECTS[request.param]
    repo.write(".gitignore", IGNORED)
    for name, text in project.files.items():
        repo.write(name, text.replace("REGISTRY", registry.url))
    repo.sh(project.install)
    repo.commit()
    return project


def use_gate(repo, commands):
    repo.write("syncmill.toml", f"[gate]\ncommands = {json.dumps(commands)}\n")


def run_agent(cli, script):
    """One run by a scripted agent. The harness's own agents save their prompts, which the sandbox refuses."""
    cli.configure(agents={"solo": {"command": ["sh", "-ec", script]}}, agent_priority=["solo"])
    return cli.json("run", "Do the task", code=None)


def verdict(cli, project, new):
    run = run_agent(cli, f"sed -i 's/1 + 1/{new}/' {project.code}")
    assert all(check["passed"] for check in run["baseline"]), logs(cli)
    (candidate,) = run["candidates"]
    assert candidate["files"] == [project.code]
    return candidate["verdict"]


def logs(cli):
    return "\n".join(f"{path}:\n{path.read_text()[-1500:]}" for path in cli.state.glob("projects/*/logs/*/[gs]*.log"))


def what_the_user_has(cli, repo):
    """The checkout, and unless the sandbox is off, every cache."""
    is_off = os.environ["SYNCMILL_SANDBOX__MODE"] == "off"
    places = [".cache/pypoetry/virtualenvs"] if is_off else CACHES
    return contents(repo.path), [contents(cli.home / place) for place in places]


def installed(cli, project):
    """The project's package in each workspace, known by what a new copy of it would change."""
    paths = list((cli.state / "workspaces").glob(project.package))
    assert paths
    return {path: (path.stat().st_ino, path.stat().st_ctime_ns) for path in paths}


def check_runs(cli, repo, project):
    """Right code passes and broken code fails, with nothing installed twice and nothing of the user's changed."""
    before = what_the_user_has(cli, repo)
    assert verdict(cli, project, "2") == "passed", logs(cli)
    packages = installed(cli, project)
    assert verdict(cli, project, "3") == "failed"
    # A failure has the base checked again, in one more workspace.
    assert packages.items() <= installed(cli, project).items(), logs(cli)
    assert what_the_user_has(cli, repo) == before


@pytest.mark.parametrize("project", PROJECTS, indirect=True)
def test_with_what_init_writes(cli, repo, project):
    _, caches = what_the_user_has(cli, repo)
    written = cli.json("init")
    assert what_the_user_has(cli, repo)[1] == caches
    assert (written["gate"], written["setup"]) == (project.gate, project.setup), logs(cli)
    assert written["tried"]["works"] and written["tried"]["summary"].endswith("passed."), logs(cli)
    check_runs(cli, repo, project)


@pytest.mark.parametrize("project", WITH_SETUP, indirect=True)
def test_with_copies_of_the_users_packages(cli, repo, project):
    use_gate(repo, project.gate)
    check_runs(cli, repo, project)


@pytest.mark.parametrize("has_setup", [False, True])
@pytest.mark.parametrize("project", ["uv", "poetry", "pnpm"], indirect=True)
def test_without_the_sandbox_an_edited_package_reaches_neither_the_user_nor_the_gate(
    cli, repo, project, has_setup, monkeypatch
):
    monkeypatch.setenv("SYNCMILL_SANDBOX__MODE", "off")
    use_gate(repo, project.gate)
    cli.configure(workspace={"setup": project.setup if has_setup else []})
    if project.code.endswith(".py"):
        manager = project.gate[0].split()[0]
        edit = f"echo 'ONE = 5' > \"$({manager} run python -c 'import one; print(one.__file__)')\""
    else:
        edit = "echo 'module.exports = 5' > packages/app/node_modules/one/index.js"
    before = what_the_user_has(cli, repo)
    (candidate,) = run_agent(cli, f"{edit}; sed -i 's/1 + 1/10/' {project.code}")["candidates"]
    assert candidate["verdict"] == "failed"
    assert candidate["tests"]["broken"], logs(cli)
    assert what_the_user_has(cli, repo) == before


@pytest.mark.parametrize("project", ["pip-extension", "npm-built-sibling"], indirect=True)
def test_a_gate_that_builds_nothing_gets_the_users_build_only_for_the_same_sources(cli, repo, project):
    use_gate(repo, project.gate[1:])
    assert verdict(cli, project, "3") == "failed"
    assert run_agent(cli, "echo note >> a.txt")["candidates"][0]["verdict"] == "passed"


def test_the_setup_of_uv_builds_an_extension_again_when_its_source_changes(cli, repo):
    project = PROJECTS["pip-extension"]
    repo.commit(project.files | {".gitignore": IGNORED})
    repo.sh("uv add -q --dev pytest one; printf '[tool.uv]\\npackage = true\\n' >> pyproject.toml; uv sync -q")
    repo.commit()
    written = cli.json("init")
    assert written["gate"] == ["uv run pytest -q"] and written["setup"], logs(cli)
    assert [verdict(cli, project, new) for new in ("3", "2")] == ["failed", "passed"], logs(cli)


@pytest.mark.parametrize("project", ["npm"], indirect=True)
def test_init_leaves_out_a_setup_that_fails_where_the_copy_works(cli, repo, project):
    repo.sh("npm cache clean --force")
    shown = cli("init").stdout
    assert "No set-up, so workspaces get a copy of your installed packages: the set-up command `npm ci" in shown
    assert "Tried it: 1 test passed." in shown
    assert "setup" not in repo.read("syncmill.toml")
