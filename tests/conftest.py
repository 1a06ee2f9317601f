"""Every test gets a throw-away home and a cleared environment, with no real agent on its PATH."""

import os
import shutil
import signal
import sys
import tempfile
from pathlib import Path

import pytest

from agent_home import AgentHome
from harness import Cli, Repo
from terminals import Tmux
from warm_start import WarmStart

_TOOLS = """bash basename cat chmod cp cut dirname env false find git git-lfs git-upload-pack git-receive-pack
grep head ln ls make mkdir mkfifo mv printf ps pwd readlink rm rmdir sed seq setsid sh sleep sort tail test tmux
touch tr true uname wc yes
mount unshare"""
_FOUND = {name: path for name in _TOOLS.split() if (path := shutil.which(name))}
_GITCONFIG = """\
[user]
name = Test User
email = user@example.invalid
[init]
defaultBranch = main
[protocol "file"]
allow = always
"""

# A run in the background or under nohup ignores these, and every process that a test starts would too.
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGHUP, signal.SIG_DFL)


def pytest_addoption(parser):
    parser.addoption("--cold", action="store_true", help="start a new interpreter for every command")
    parser.addoption("--seeds", type=int, default=1, help="how many scenes of two machines to simulate")


@pytest.fixture(scope="session", autouse=True)
def warm_start(request):
    Cli.warm_start = None if request.config.getoption("cold") else WarmStart()
    yield
    if Cli.warm_start:
        Cli.warm_start.end()


@pytest.fixture(scope="session")
def tools(tmp_path_factory):
    directory = tmp_path_factory.mktemp("tools")
    for name, path in _FOUND.items():
        (directory / name).symlink_to(path)
    (directory / "scanner").mkdir(0o700)
    for name in ("python", "python3"):
        (directory / name).write_text(f'#!/bin/sh\nexec "{sys.executable}" "$@"\n')
        (directory / name).chmod(0o755)
    return directory


@pytest.fixture(autouse=True)
def home(tmp_path, tools, monkeypatch):
    home = tmp_path / "home"
    for name in ("bin", "tmp", ".config/syncmill"):
        (home / name).mkdir(parents=True)
    (home / ".gitconfig").write_text(_GITCONFIG)
    for name in list(os.environ):
        if not name.startswith("PYTEST_"):
            monkeypatch.delenv(name)
    variables = {
        "HOME": home,
        "PATH": f"{home / 'bin'}:{tools}",
        "XDG_CONFIG_HOME": home / ".config",
        "XDG_DATA_HOME": home / ".local/share",
        "XDG_CACHE_HOME": home / ".cache",
        "XDG_STATE_HOME": home / ".local/state",
        "SYNCMILL_HOME": home / "state",
        "TMPDIR": home / "tmp",
        "TMUX_TMPDIR": home / "tmp",
        "KF_RULE_CACHE_DIR": tools / "scanner",
        # Scripted agents leave their traces in the home. test_sandbox.py and the real CLIs' tests have it on.
        "SYNCMILL_SANDBOX__MODE": "off",
        # test_approval.py takes this away.
        "SYNCMILL_TRUST": "1",
        "LANG": "C.UTF-8",
        "GIT_CONFIG_NOSYSTEM": "1",
        "GIT_CEILING_DIRECTORIES": tmp_path,
    }
    for name, value in variables.items():
        monkeypatch.setenv(name, str(value))
    monkeypatch.chdir(tmp_path)
    return home


@pytest.fixture
def repo(tmp_path: Path) -> Repo:
    repo = Repo.create(tmp_path / "project")
    repo.commit({"a.txt": "".join(f"line {n}\n" for n in range(1, 21)), "b.txt": "b\n", "src/c.txt": "c\n"})
    return repo


@pytest.fixture
def cli(repo: Repo, home: Path):
    cli = Cli(repo.path, home)
    yield cli
    cli.end_background()


@pytest.fixture
def tmux(monkeypatch):
    """A running server of the test's own, with a stale environment. A socket's path has to be short."""
    if not shutil.which("tmux"):
        pytest.skip("tmux is not installed")
    with tempfile.TemporaryDirectory(dir="/tmp") as directory:
        monkeypatch.setenv("TMUX_TMPDIR", directory)
        tmux = Tmux(os.environ | {"SYNCMILL_HOME": f"{directory}/stale", "STALE": "1", "SHELL": shutil.which("sh")})
        tmux("new-session", "-d", "-s", "other", "sh")
        yield tmux
        tmux.end()


@pytest.fixture
def mara(cli):
    return AgentHome(cli)


@pytest.fixture
def small(cli):
    """Only Claude, Codex and Gemini, each with a rule of its own."""
    home = AgentHome(cli, furnished=False)
    home.write(".claude/CLAUDE.md", "# Me\n\n## Style\n\n- Write British English in prose.\n")
    home.write(".codex/AGENTS.md", "- Ask before adding a dependency.\n")
    home.write(".gemini/GEMINI.md", "- Keep the answers short.\n")
    return home
