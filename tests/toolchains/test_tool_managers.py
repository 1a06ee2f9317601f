"""The real mise and direnv, with the sandbox on: a workspace trusts what the checkout does, and nothing else."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from harness import contents
from syncmill.system.locks import Lock

# Read on import, because every test runs with a cleared environment.
_OUTSIDE = dict(os.environ)
_MISE = Path(__file__).parents[2] / ".venv/mise"
TASKS = '[env]\nHERE = "{{config_root}}"\n[tasks.test]\nrun = \'test "$HERE" = "$(pwd -P)"\'\n'


@pytest.fixture(scope="session")
def mise():
    with Lock.wait(_MISE.with_suffix(".lock")):
        if not (_MISE / "bin/mise").exists():
            install = [
                "micromamba",
                "create",
                "--yes",
                "--quiet",
                "--prefix",
                _MISE,
                "--channel",
                "conda-forge",
                "mise",
            ]
            subprocess.run(install, env=_OUTSIDE, check=True)
    return _MISE / "bin/mise"


@pytest.fixture(autouse=True)
def offline(cli, home, mise, monkeypatch):
    """Takes the place of the package managers' fixture: these tests install nothing."""
    (home / "bin/mise").symlink_to(mise)
    for name in ("direnv", "bwrap"):
        program = shutil.which(name, path=_OUTSIDE["PATH"])
        assert program, f"install {name}"
        (home / "bin" / name).symlink_to(program)
    cli.configure(sandbox={"writable": [str(home / "prompts")]})
    monkeypatch.setenv("MISE_OFFLINE", "1")
    monkeypatch.setenv("SYNCMILL_SANDBOX__MODE", "require")


def passes(cli, *commands, **options):
    """Whether each command passes as a gate, on the checkout's files."""
    cli.gate(*commands, repairs=0)
    return [check["passed"] for check in cli.run("touch new", code=None, **options)["baseline"]]


def verdict(cli, script):
    return cli.run(script, code=None)["candidates"][0]["verdict"]


def settings(home, name, text):
    path = home / ".config" / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


@pytest.mark.parametrize("sandbox", ["require", "off"])
def test_mise_trusts_the_same_folders_and_its_records_are_not_written(cli, repo, home, sandbox, monkeypatch):
    monkeypatch.setenv("SYNCMILL_SANDBOX__MODE", sandbox)
    repo.commit({".gitignore": "*.local.toml\n", "mise.toml": TASKS, "yes/.mise.toml": TASKS, "no/mise.toml": TASKS})
    repo.write("mise.local.toml", '[env]\nLOCAL = "1"\n')
    repo.sh("mise trust; cd yes; mise trust")
    before = contents(home / ".local/state/mise")
    cli.gate("mise run test", "mise exec -- sh -c 'test $LOCAL'", "mise -C yes run test", "sh -c '! mise -C no env'")
    # What the agent trusts for itself is forgotten before the gate.
    assert verdict(cli, "mise run test; cd no; mise trust; mise run test; touch new") == "passed"
    assert contents(home / ".local/state/mise") == before


def test_mise_stops_trusting_when_the_user_does(cli, repo):
    repo.commit({"mise.toml": TASKS})
    assert passes(cli, "mise run test") == [False]
    repo.sh("mise trust")
    assert passes(cli, "mise run test") == [True]
    repo.sh("mise trust --untrust")
    assert passes(cli, "mise run test") == [False]


def test_a_setup_that_runs_mise_trust(cli, repo, home):
    repo.commit({"mise.toml": TASKS})
    cli.configure(workspace={"setup": ["mise trust", "mise run test"]})
    assert passes(cli, "mise run test") == [True]
    assert not (home / ".local/state/mise").exists()


def test_mise_trusts_by_the_users_setting_and_above_the_checkout(cli, repo, home, tmp_path):
    repo.commit({"mise.toml": TASKS, "deep/er/mise.toml": TASKS})
    settings(home, "mise/config.toml", f'[settings]\ntrusted_config_paths = ["{repo.path}"]\n')
    (tmp_path / "mise.toml").write_text('[env]\nABOVE = "1"\n')
    repo.sh("cd ..; mise trust")
    assert passes(cli, "mise -C deep/er run test", "mise exec -- sh -c 'test $ABOVE'") == [True, True]


def test_mise_passes_over_what_the_user_has_it_ignore(cli, repo):
    repo.commit({"mise.toml": TASKS})
    repo.sh("mise trust --ignore")
    assert passes(cli, "mise exec -- sh -c 'test -z $HERE'") == [True]


def test_a_paranoid_mise_does_not_trust_a_changed_file(cli, repo, home):
    repo.commit({"mise.toml": TASKS})
    settings(home, "mise/config.toml", "[settings]\nparanoid = true\n")
    repo.sh("mise trust; mise run test")
    assert passes(cli, "mise run test") == [True]
    assert verdict(cli, "echo '# more' >> mise.toml") == "failed"


def test_a_shim_runs_the_version_that_an_ignored_file_names(cli, repo, home):
    for version in ("18.0.0", "20.0.0"):
        program = home / f".local/share/mise/installs/node/{version}/bin/node"
        program.parent.mkdir(parents=True)
        program.write_text(f'#!/bin/sh\ntest "$1" = {version}\n')
        program.chmod(0o755)
    repo.commit({".gitignore": ".tool-versions\n", "mise.toml": TASKS})
    settings(home, "mise/config.toml", '[tools]\nnode = "18.0.0"\n')
    repo.sh("echo node 20.0.0 > .tool-versions; mise trust; mise reshim")
    path = f"{home}/.local/share/mise/shims:{os.environ['PATH']}"
    assert passes(cli, "node 20.0.0", "node 18.0.0", env={"PATH": path}) == [True, False]


IS_HERE = """sh -c 'test "$HERE" = "$(pwd -P)"'"""


def test_direnv_allows_the_same_files_and_its_records_are_not_written(cli, repo, home):
    repo.commit({".gitignore": "/.envrc\n.env\n", "no/.envrc": "true\n", "old/.envrc": "true\n"})
    settings(home, "direnv/direnvrc", "use_mine() { export MINE=1; }\n")
    repo.write(".envrc", f"use mine\ndotenv\nexport HERE={repo.path}\n")
    repo.sh("echo SECRET=1 > .env; direnv allow; direnv allow old; echo : >> old/.envrc")
    before = contents(home / ".local/share/direnv")
    loaded = "direnv exec . sh -c 'test $MINE$SECRET = 11'"
    commands = (f"direnv exec . {IS_HERE}", loaded, "direnv exec no true", "direnv exec old true")
    assert passes(cli, *commands) == [True, True, False, False]
    assert contents(home / ".local/share/direnv") == before


def test_direnv_does_not_load_a_file_that_the_agent_changed(cli, repo):
    repo.commit({".envrc": "export HERE=$PWD\n"})
    repo.sh("direnv allow")
    cli.gate(f"direnv exec . {IS_HERE}", repairs=0)
    script = "direnv exec . printf before; echo 'touch loaded' >> .envrc; direnv exec . printf after || true"
    (candidate,) = cli.run(script, code=1)["candidates"]
    assert (candidate["reply"], candidate["files"], candidate["verdict"]) == ("before", [".envrc"], "failed")


def test_a_changed_file_can_be_allowed_anew_where_there_is_no_sandbox(cli, repo):
    repo.commit({".envrc": "export A=1\n"})
    repo.sh("direnv allow")
    script = "echo export A=2 > .envrc; direnv allow; direnv exec . sh -c 'echo $A'"
    assert cli.run(script, "--sandbox", "off")["candidates"][0]["reply"] == "2"


@pytest.mark.parametrize("how", ["prefix", "exact", "above"])
def test_direnv_goes_by_the_users_whitelist_and_a_file_above_the_checkout(cli, repo, home, tmp_path, how):
    if how == "above":
        repo.sh("cd ..; echo export A=1 > .envrc; direnv allow")
    else:
        repo.commit({".envrc": "export A=1\n"})
        settings(home, "direnv/direnv.toml", f'[global]\nstrict_env = true\n[whitelist]\n{how} = ["{repo.path}"]\n')
    assert passes(cli, "direnv exec . sh -c 'test $A'") == [True]


@pytest.mark.parametrize("hook", ["direnv export bash", "mise hook-env -s bash"])
def test_a_hook_in_the_agents_shell_keeps_the_workspaces_environment(cli, repo, hook):
    repo.commit({".gitignore": "node_modules\n", "mise.toml": TASKS, ".envrc": "export HERE=$PWD\nPATH_add src\n"})
    repo.sh("mkdir -p node_modules/.bin; echo 'echo $0' > node_modules/.bin/tool; chmod +x node_modules/.bin/tool")
    repo.sh("mise trust; direnv allow")
    load = f'eval "$({hook})"'
    users_shell = ["bash", "-c", f'eval "$(mise activate bash --no-hook-env)"; {load}; env -0']
    printed = subprocess.check_output(users_shell, cwd=repo.path, text=True)
    variables = dict(line.split("=", 1) for line in printed.split("\0")[:-1])
    assert variables["HERE"] == str(repo.path)
    reply = cli.run(f"bash -c '{load}; pwd -P; echo $HERE; tool; echo $PATH'", env=variables)["candidates"][0]["reply"]
    workspace, here, tool, path = reply.splitlines()
    assert (here, tool) == (workspace, f"{workspace}/node_modules/.bin/tool")
    assert str(repo.path) + "/" not in path
