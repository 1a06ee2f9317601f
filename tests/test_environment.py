"""The variables in a workspace: the paths that lead there, and its ports."""

import os
from pathlib import Path

import pytest

from harness import Repo, wait_for


def seen(cli, variables, script="", **options):
    """The environment that an agent gets, with its workspace."""
    reply = cli.run(f"{script}\nenv > ~/seen; pwd -P", env=variables, **options)["candidates"][0]["reply"]
    lines = (cli.home / "seen").read_text().splitlines()
    return dict(line.split("=", 1) for line in lines if "=" in line), reply


def test_every_spelling_of_the_checkout_leads_to_the_workspace(cli, repo, home, tmp_path):
    (home / "link").symlink_to(repo.path)
    (tmp_path / "above").symlink_to(tmp_path)
    (home / "inner").symlink_to(repo.path / "src")
    forms = {
        "APP_ROOT": "{}",
        "APP_FILE": "{}/src/c.txt",
        "APP_NEW": "{}/not/there",
        "APP_LIST": "/usr/lib:{0}/src/:{0}",
        "APP_URL": "file://{}/a.txt?raw",
        "APP_DATABASE": "sqlite:///{}/dev.sqlite3",
        "APP_FLAGS": "-I{0}/src --config={0}/a.txt",
        "APP_JSON": '{{"root":"{}"}}',
        "PATH": "{}/src:" + os.environ["PATH"],
        "PWD": "{}",
    }
    others = {"APP_SIBLING": f"{repo.path}-old/x", "APP_WEB": f"https://example.invalid{repo.path}"}
    for spelling in (repo.path, home / "link", tmp_path / "above/project"):
        variables = {name: form.format(spelling) for name, form in forms.items()}
        found, workspace = seen(cli, variables | others | {"APP_INNER": f"{home}/inner/c.txt", "APP_HOME": "~/link"})
        assert {name: found[name] for name in forms} == {name: form.format(workspace) for name, form in forms.items()}
        assert (found["APP_INNER"], found["APP_HOME"]) == (f"{workspace}/src/c.txt", workspace)
        assert {name: found[name] for name in others} == others


def test_a_checkout_with_a_space_in_its_path(cli, tmp_path):
    repo = Repo.create(tmp_path / "my code" / "app")
    repo.commit({"a b.txt": "x\n"})
    variables = {"APP_ARGS": f"{repo.path}/a b.txt -v", "APP_URL": (repo.path / "a b.txt").as_uri()}
    found, workspace = seen(cli, variables, cwd=repo.path)
    assert found["APP_ARGS"] == f"{workspace}/a b.txt -v"
    assert found["APP_URL"] == Path(workspace, "a b.txt").as_uri()


def test_what_git_ignores_and_the_workspace_lacks_is_still_the_users(cli, repo):
    repo.commit({".gitignore": "/data\n*.csv\n/bin/tool\n/logs\n", "samples/.gitkeep": "", "bin/script": "#!/bin/sh"})
    repo.sh("mkdir data logs; touch data/x samples/y.csv logs/old; echo 'echo ran' > bin/tool; chmod +x bin/tool")
    kept = {"APP_DATA": f"{repo.path}/data", "APP_SAMPLES": f"{repo.path}/samples", "APP_X": f"{repo.path}/data/x"}
    written = {"LOG_DIR": f"{repo.path}/logs", "APP_TRACE": f"{repo.path}/logs/new"}
    path = {"PATH": f"{repo.path}/bin:{os.environ['PATH']}"}
    found, workspace = seen(cli, kept | written | path, 'test "$(tool)" = ran; touch "$APP_TRACE"')
    assert {name: found[name] for name in kept} == kept
    assert (found["LOG_DIR"], found["APP_TRACE"]) == (f"{workspace}/logs", f"{workspace}/logs/new")
    assert found["PATH"].startswith(f"{workspace}/bin:{repo.path}/bin:")


def test_a_file_that_the_candidate_deleted_is_not_found_in_the_checkout(cli, repo):
    cli.gate("sh -c 'test -f $APP_FILE || test -d $APP_FOLDER'", repairs=0)
    variables = {"APP_FILE": f"{repo.path}/b.txt", "APP_FOLDER": f"{repo.path}/src"}
    assert cli.run("rm -r b.txt src", env=variables, code=1)["candidates"][0]["verdict"] == "failed"


def test_the_homes_of_syncmill_and_of_the_agents_are_not_bent(cli, repo):
    repo.commit({".gitignore": "/.state\n/.codex/auth.json\n", ".codex/config.toml": ""})
    repo.write(".codex/auth.json", "{}")
    homes = {"SYNCMILL_HOME": ".state", "CODEX_HOME": ".codex", "CLAUDE_CONFIG_DIR": "src", "XDG_STATE_HOME": "src"}
    variables = {name: str(repo.path / folder) for name, folder in homes.items()}
    found, _ = seen(cli, variables, "test ! -e .codex/auth.json")
    assert {name: found[name] for name in variables} == variables


def test_paths_in_an_included_file_lead_to_the_workspace(cli, repo):
    repo.commit({".gitignore": ".env\ndata\n*.db\n"})
    repo.sh("mkdir data; touch data/x; echo seed > dev.db")
    text = 'CODE="{0}/src"\r\nDATA={1}/data\r\nURL=sqlite:///{0}/dev.db\r\n'
    (repo.path / ".env").write_bytes(text.format(repo.path, repo.path).encode())
    cli.configure(workspace={"include": [".env"]})
    _, workspace = seen(cli, {}, "cp .env ~/copy; grep -q seed dev.db")
    assert (cli.home / "copy").read_bytes().decode() == text.format(workspace, repo.path)
    assert cli.json("runs", "show")["candidates"][0]["left_out"] == []


def test_the_state_of_a_shell_hook_stays_behind(cli, repo):
    found, _ = seen(cli, {"DIRENV_DIR": f"-{repo.path}", "DIRENV_DIFF": "x", "__MISE_DIFF": "x", "MISE_ENV": "test"})
    assert [name for name in found if "DIRENV" in name or "MISE" in name] == ["MISE_ENV"]


PORTS = "sh -c 'echo $(pwd -P) $SYNCMILL_PORT $SYNCMILL_PORT_LAST >> ~/ports'"


def test_each_workspace_of_each_project_keeps_ports_of_its_own(cli, tmp_path):
    other = Repo.create(tmp_path / "other")
    other.commit({"a": ""})
    cli.agents(one=f"{PORTS}; touch one", two=f"{PORTS}; touch two")
    cli.configure(workspace={"setup": [PORTS]}, gate={"commands": [PORTS]})
    for directory in (cli.directory, other.path, cli.directory):
        cli("run", "-s", "compete", "Work", cwd=directory, env={"SYNCMILL_PORT": "1", "SYNCMILL_PORT_LAST": "2"})
    ranges = [line.split() for line in set((cli.home / "ports").read_text().splitlines())]
    assert len(ranges) == len({workspace for workspace, _, _ in ranges}) >= 4
    ports = [port for _, first, last in ranges for port in range(int(first), int(last) + 1)]
    assert len(ports) == len(set(ports)) == 20 * len(ranges)
    assert min(ports) >= 1024 and max(ports) < 32768


@pytest.mark.parametrize("is_one_gone", [True, False])
def test_ports_are_taken_over_only_from_a_workspace_that_is_gone(cli, home, is_one_gone):
    (cli.state / "ports").mkdir(parents=True)
    for first in range(20000, 30000, 20):
        (cli.state / "ports" / str(first)).symlink_to(home / "gone" if is_one_gone and first == 21000 else home)
    if is_one_gone:
        assert [seen(cli, {})[0]["SYNCMILL_PORT"] for _ in range(2)] == ["21000", "21000"]
    else:
        cli.agents(solo="touch x")
        assert "port ranges belong to other workspaces" in cli("run", "Work", code=1).stdout


def test_the_ports_of_an_outer_workspace_are_no_settings(cli):
    plain = cli("agents")
    nested = cli("agents", env={"SYNCMILL_PORT": "20000", "SYNCMILL_PORT_LAST": "20019"})
    assert (nested.stdout, nested.stderr) == (plain.stdout, plain.stderr)


def test_a_session_has_the_ports_of_its_workspace(cli, home, tmux):
    cli.configure(agents={"solo": {"command": ["sh", "-c", f"{PORTS}; sleep 60"]}}, workspace={"setup": [PORTS]})
    cli.json("session", "open", "solo")
    wait_for(lambda: len((home / "ports").read_text().splitlines()) == 2)
    in_setup, in_session = (home / "ports").read_text().splitlines()
    assert in_session == in_setup and len(in_session.split()) == 3


def test_broken_settings_of_mise_and_direnv_do_not_stop_a_run(cli, home):
    broken = {"direnv/direnv.toml": "whitelist = 1", "mise/config.toml": "settings.trusted_config_paths = 1"}
    for name, text in broken.items():
        Repo(home / ".config").write(name, text)
    (home / ".local/state/mise").mkdir(parents=True)
    found, _ = seen(cli, {})
    assert "DIRENV_CONFIG" not in found and "MISE_TRUSTED_CONFIG_PATHS" not in found
