"""The Landlock backend, as the kernels of Ubuntu 22.04 and 24.04 have it and as the newest does."""

import os
import socket
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import pytest

from harness import SYNCMILL, contents
from sandbox_tries import listening, refused
from syncmill.system.sandbox.landlock.backend import Landlock
from terminals import Terminal

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="Landlock is part of Linux")


@pytest.mark.parametrize("abi", [1, 4, None])
def test_files_outside_are_kept_and_hidden_ones_unread(tmp_path, abi):
    for name in (
        "mine/file",
        "keys/key",
        "keys/shown/file",
        "cache/old",
        "cache/checkout/file",
        "cache/token",
        "settings",
    ):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text("mine")
    forbidden = [
        "open('../mine/file', 'a')",
        "open('../mine/new', 'w')",
        "os.remove('../mine/file')",
        "os.rename('../mine/file', 'taken')",
        "os.link('../mine/file', 'linked')",
        "os.truncate('../mine/file', 0)",
        "os.open('../mine/file', os.O_RDONLY | os.O_TRUNC)",
        "os.chmod('../mine/file', 0)",
        "os.chmod(os.open('../mine/file', os.O_RDONLY), 0)",
        "os.symlink('../mine/file', 'lead'); os.chmod('lead', 0)",
        "os.utime('../mine/file', (0, 0))",
        "os.setxattr('../mine/file', 'user.x', b'x')",
        "open('../settings', 'w')",
        "open('../keys/key')",
        "os.listdir('../keys/inner')",
        "open('../cache/token')",
        "os.remove('../cache/token')",
        "open('../cache/checkout/file', 'a')",
        "open('../cache/checkout/new', 'w')",
        "os.rename('../cache/checkout', '../cache/moved')",
    ]
    allowed = [
        "os.makedirs('a/b'); open('a/b/c', 'w'); os.rename('a/b/c', 'a/c'); os.link('a/c', 'c'); os.rename('a/b', 'b')",
        "os.chmod('c', 0o700); os.utime('c'); os.truncate('c', 1); os.utime('lead', follow_symlinks=False)",
        "open('../mine/file'); open('../keys/shown/file'); os.listdir('..')",
        "os.symlink('../settings', 'settings'); assert Path('settings').read_text() == 'no secret'",
        "open('../cache/old', 'a'); os.makedirs('../cache/new/folder'); os.rename('../cache/old', '../cache/renamed')",
        "os.openpty(); import multiprocessing; multiprocessing.Lock()",
    ]
    (tmp_path / "keys/inner").mkdir()
    before = contents(tmp_path / "mine")
    policy = {
        "hidden": [tmp_path / "keys", tmp_path / "cache/token", tmp_path / "settings"],
        "stand_ins": {tmp_path / "settings": b"no secret"},
        "visible": [tmp_path / "keys/shown"],
        "caches": [tmp_path / "cache"],
        "read_only": [tmp_path / "cache/checkout"],
    }
    assert refused(tmp_path, Landlock(newest_abi=abi), forbidden + allowed, **policy) == forbidden
    assert contents(tmp_path / "mine") == before
    assert sorted(os.listdir(tmp_path / "cache")) == ["checkout", "new", "renamed", "token"]


@pytest.mark.parametrize("abi", [1, None])
def test_new_names_in_tmp_can_be_used_and_end_with_the_command(tmp_path, abi):
    with tempfile.NamedTemporaryFile(dir="/tmp") as theirs:
        new = f"{theirs.name}-new"
        forbidden = [
            f"open('{theirs.name}', 'w')",
            f"os.remove('{theirs.name}')",
            f"open('{new}3', 'x'); os.rename('{new}3', '{theirs.name}')",
        ]
        allowed = [
            f"os.makedirs('{new}/a'); Path('{new}/a/b').write_text('b'); assert Path('{new}/a/b').read_text() == 'b'",
            f"Path('{new}1').write_text('1'); os.replace('{new}1', '{new}2'); assert Path('{new}2').read_text() == '1'",
            f"shutil.move('{new}2', 'here'); shutil.move('here', '{new}2'); os.symlink('{new}2', '{new}4')",
            f"serve(socket.AF_UNIX, '{new}.sock')",
            "for _ in range(100): tempfile.NamedTemporaryFile(dir='/tmp').close()",
            "for _ in range(100): tempfile.TemporaryDirectory(dir='/tmp').cleanup()",
            f"kept = open('{new}5', 'w+'); kept.write('5'); kept.seek(0); os.remove('{new}5'); assert kept.read()",
        ]
        assert refused(tmp_path, Landlock(newest_abi=abi), forbidden + allowed) == forbidden
        assert list(Path("/tmp").glob(f"{Path(theirs.name).name}*")) == [Path(theirs.name)]


@pytest.mark.parametrize("abi", [1, None])
def test_other_programs_sockets_and_processes_are_out_of_reach(tmp_path, abi):
    abstract = f"\0syncmill-test-{os.getpid()}"
    with (
        tempfile.TemporaryDirectory(dir="/tmp") as folder,
        listening(socket.AF_UNIX, f"{folder}/agent"),
        listening(socket.AF_UNIX, f"{folder}/database"),
        listening(socket.AF_UNIX, abstract),
        listening(socket.AF_INET, ("127.0.0.1", 0)) as proxy,
        subprocess.Popen(["cat"], stdin=subprocess.PIPE, start_new_session=True) as other,
    ):
        forbidden = [
            f"connect(socket.AF_UNIX, '{folder}/agent')",
            f"connect(socket.AF_UNIX, {abstract!r})",
            f"connect(socket.AF_INET, {proxy.getsockname()})",
            f"os.kill({other.pid}, 15)",
            f"os.killpg({other.pid}, 15)",
            f"open('/proc/{other.pid}/environ').read()",
        ]
        allowed = [
            f"connect(socket.AF_UNIX, '{folder}/database')",
            "serve(socket.AF_UNIX, tempfile.mktemp())",
            f"serve(socket.AF_UNIX, {abstract + '-own'!r})",
            "serve(socket.AF_INET, ('127.0.0.1', 0))",
            "import subprocess; child = subprocess.Popen(['sleep', '99']); child.kill(); child.wait()",
        ]
        policy = {"sockets": [Path(folder, "database")], "has_network": False}
        assert refused(tmp_path, Landlock(newest_abi=abi), forbidden + allowed, **policy) == forbidden
        assert other.poll() is None


def test_without_bubblewrap_a_run_is_confined_all_the_same(cli, repo, home, monkeypatch):
    monkeypatch.delenv("SYNCMILL_SANDBOX__MODE")
    (home / "bin/bwrap").write_text("#!/bin/sh\necho 'bwrap: setting up uid map: Permission denied' >&2; exit 1\n")
    (home / "bin/bwrap").chmod(0o755)
    (home / "precious").touch()
    script = f"rm {home}/precious {repo.path}/a.txt; echo new > b.txt; git commit -qam Work"
    cli.configure(agents={"solo": {"command": ["sh", "-c", script]}}, agent_priority=["solo"])
    cli.gate(f"sh -c 'rm {home}/precious; grep new b.txt'")
    run = cli.json("run", "Try")
    assert run["candidates"][0]["verdict"] == "passed" and run["notices"] == []
    assert (home / "precious").exists() and (repo.path / "a.txt").exists()
    repo.write("check", "#!/no/such/interpreter\n")
    (repo.path / "check").chmod(0o755)
    cli.gate("./check", timeout_seconds=10)
    assert "cannot start" in cli.error("run", "Try")
    assert cli.json("run", "--dry-run", "Try")["sandbox"] == "landlock"
    assert "which is no sandbox" in cli.error("run", "Try", env={"SYNCMILL_SANDBOX_BACKEND": "jail"})


def test_where_nothing_works_a_terminal_is_asked_once_and_a_script_is_refused(cli, repo, monkeypatch):
    monkeypatch.delenv("SYNCMILL_SANDBOX__MODE")
    monkeypatch.setenv("SYNCMILL_SANDBOX_BACKEND", "bubblewrap")
    cli.agents(solo="touch x")
    assert 'sandbox.mode = "off"' in cli("run", "Try", code=1).stderr
    for answer, code in (("\n", 1), ("y\n", 0)):
        with closing(Terminal([*SYNCMILL, "run", "Try"], repo.path)) as terminal:
            terminal.see("Run without a sandbox whenever none works? [y/N]")
            assert not cli.prompts("solo")
            terminal.type(answer)
            assert terminal.wait() == code
    assert cli.json("run", "Try")["notices"][0].startswith("no sandbox, since")
