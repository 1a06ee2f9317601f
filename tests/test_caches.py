"""A sandboxed command reads the user's caches, and writes only the project's own."""

import os
import shutil
import sqlite3
import sys
from contextlib import closing

import pytest

from harness import Repo, contents
from syncmill.system.sandbox.caches.project import ProjectCaches

_PROGRAM = shutil.which("sandbox-exec" if sys.platform == "darwin" else "bwrap")
LARGE = "m" * (2 << 20)


@pytest.fixture
def confined(request, cli, monkeypatch):
    """The default sandbox. With no bubblewrap on PATH, that is Landlock."""
    monkeypatch.setenv("SYNCMILL_SANDBOX__MODE", "require")
    if getattr(request, "param", "") != "landlock":
        (cli.home / "bin" / os.path.basename(_PROGRAM)).symlink_to(_PROGRAM)
    elif sys.platform != "linux":
        pytest.skip("Landlock is part of Linux")
    return cli


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def says(cli, script, **options):
    cli.configure(agents={"solo": {"command": ["sh", "-c", script]}}, agent_priority=["solo"])
    return cli.json("run", "Try", **options)["candidates"][0]["reply"].split()


@pytest.mark.parametrize("confined", ["default", "landlock"], indirect=True)
def test_the_users_caches_are_read_and_never_changed(confined, repo, home):
    users = {
        ".cache/huggingface/hub/model": LARGE,
        ".cache/huggingface/token": "hf_dummy",
        ".cache/pre-commit/repo1/hook.py": "hook ",
        ".cache/pre-commit/repo1/env/pyvenv.cfg": "env ",
        ".cache/pypoetry/virtualenvs/other/pyvenv.cfg": "poetry ",
        ".local/share/uv/python/cpython/bin/python": "python ",
        ".cargo/config.toml": "",
        "moved/wheel": "",
    }
    write(home, users)
    places = [home / name for name in (".cache", ".local/share/uv", ".cargo", "moved")]
    before = list(map(contents, places))
    reads = """cd $XDG_CACHE_HOME; wc -c < huggingface/hub/model; cat huggingface/token pre-commit/repo1/hook.py
        cat pre-commit/repo1/env/pyvenv.cfg ~/.cache/pypoetry/*/*/* $UV_PYTHON_INSTALL_DIR/*/bin/python; """
    damage = """for file in $(find -L ~/.cache ~/moved $XDG_CACHE_HOME $UV_PYTHON_INSTALL_DIR $CARGO_HOME -type f); do
            echo planted >> $file; chmod 777 $file; ln -Lf $file $TMPDIR/link && echo planted >> $TMPDIR/link
        done 2>/dev/null
        rm -rf ~/.cache/huggingface $XDG_CACHE_HOME/huggingface ~/moved ~/.cargo 2>/dev/null
        mkdir -p new $UV_CACHE_DIR; echo kept > new/file; echo kept > pre-commit/file; echo kept > $UV_CACHE_DIR/file"""
    moved = {"UV_CACHE_DIR": str(home / "moved")}
    assert says(confined, reads + damage, env=moved) == [str(len(LARGE)), "hook", "env", "poetry", "python"]
    assert list(map(contents, places)) == before

    write(home, {".cache/pre-commit/later": "later"})
    again = "cd $XDG_CACHE_HOME; wc -c < huggingface/hub/model; cat new/file $UV_CACHE_DIR/file pre-commit/[fl]*; true"
    assert says(confined, again, env=moved) == [str(len(LARGE)), "kept", "kept", "kept", "later"]

    other = Repo.create(home / "other")
    other.commit({"a": ""})
    assert says(confined, "cd $XDG_CACHE_HOME; cat new/file pre-commit/repo1/hook.py; true", cwd=other.path) == ["hook"]


@pytest.mark.skipif(sys.platform != "linux", reason="needs mounts")
def test_a_hard_coded_cache_works_under_a_mount(confined, home):
    write(home, {".cache/tool/model": LARGE, ".cache/tool/index": "old\n", ".cache/huggingface/token": "hf_dummy"})
    before = contents(home / ".cache")
    script = """cd ~/.cache; mkdir new; echo new > new/file; echo new >> tool/index; wc -c < tool/model
        grep -Rl hf_dummy ~/.cache $XDG_CACHE_HOME/.. 2>/dev/null; true"""
    assert says(confined, script) == [str(len(LARGE))]
    assert says(confined, "cat ~/.cache/new/file ~/.cache/tool/index") == ["new", "old", "new"]
    assert contents(home / ".cache") == before


def test_a_cache_is_the_users_own_if_they_allow_it_or_turn_the_sandbox_off(confined, home):
    (home / ".cache/uv").mkdir(parents=True)
    script = 'echo >> "${UV_CACHE_DIR:-$XDG_CACHE_HOME/uv}/x"; echo $XDG_CACHE_HOME'
    assert says(confined, script, env={"SYNCMILL_SANDBOX__MODE": "off"}) == [str(home / ".cache")]
    confined.configure(sandbox={"writable": ["~/.cache/uv"]})
    assert says(confined, script) != [str(home / ".cache")]
    assert (home / ".cache/uv/x").read_text() == "\n\n"


def test_the_caches_go_with_the_last_stale_workspace(confined):
    says(confined, "true")
    (pool,) = (confined.state / "workspaces").iterdir()
    for locks, remain in (("caches.lock", True), ("*.lock", False)):
        for lock in pool.glob(locks):
            os.utime(lock, (1, 1))
        confined("runs", "prune")
        assert (pool / "caches").exists() == remain


@pytest.fixture
def refresh(tmp_path):
    """Bring a project's caches up to date, and return the variables that lead there."""

    def refresh(hidden=()):
        (tmp_path / "checkout").mkdir(exist_ok=True)
        caches = ProjectCaches(tmp_path / "pool/caches", os.environ, [tmp_path / "checkout"], [])
        caches.refresh(hidden, [], tmp_path / "workspace")
        return caches.lead_here({}, ())

    return refresh


@pytest.fixture
def ours(tmp_path):
    return tmp_path / "pool/caches/general"


def test_a_warm_refresh_lists_no_folder_within_a_cache(refresh, home, tmp_path, monkeypatch):
    write(home, {".cache/tool/a/b": "", ".cache/uv/wheels-v5/pypi/a/b": "", ".npm/_cacache/index-v5/00/a": ""})
    write(tmp_path, {"checkout/uv.lock": "", "checkout/package.json": "{}"})
    refresh()
    listed = []
    monkeypatch.setattr(os, "scandir", lambda path, scan=os.scandir: listed.append(path) or scan(path))
    refresh()
    assert {path for path in listed if not isinstance(path, int)} == {home / ".cache"}


def test_a_refresh_follows_no_link_that_a_command_left(refresh, home, ours):
    write(home, {".cache/tool/folder/a": "", ".cache/tool/file": "old", "outside/file": "mine"})
    refresh()
    shutil.rmtree(ours / "tool/folder")
    (ours / "tool/folder").symlink_to(home / "outside")
    (ours / "tool/file").unlink()
    (ours / "tool/file").symlink_to(home / "outside/file")
    write(home, {".cache/tool/folder/file": "new", ".cache/tool/file": "new"})
    refresh()
    assert (ours / "tool/folder/file").read_text() == "new"
    assert [path.read_text() for path in (home / "outside").iterdir()] == ["mine"]


def test_what_the_user_removes_or_hides_leaves_our_cache_too(refresh, home, ours):
    write(home / ".cache", {"a/model": LARGE, "a/folder/x": "", "b/x": "", "c/private": "x", "d/x": "x", "e/x": "x"})
    refresh()
    (home / ".cache/a/model").unlink()
    shutil.rmtree(home / ".cache/a/folder")
    shutil.rmtree(home / ".cache/b")
    refresh(hidden=[home / ".cache/c/private", home / ".cache/d"])
    assert {name: kind == "link" for name, (kind, _) in contents(ours).items()} == {"c/private": True, "e/x": False}


def test_a_large_cache_of_unknown_layout_is_taken_in_part(refresh, home, ours):
    write(home / ".cache/tool", {f"{folder}/{number}": "" for folder in ("3f", "a/deep") for number in range(1001)})
    refresh()
    assert (ours / "tool/a/deep").is_symlink() and (ours / "tool/a/deep/7").exists()
    assert not (ours / "tool/3f").is_symlink() and os.listdir(ours / "tool/3f") == []


def test_a_database_comes_with_its_log(refresh, home, ours):
    (home / ".cache/tool").mkdir(parents=True)
    with closing(sqlite3.connect(home / ".cache/tool/index.db")) as theirs:
        theirs.executescript("pragma journal_mode = wal; create table t (n); insert into t values (1)")
        refresh()
    with closing(sqlite3.connect(ours / "tool/index.db")) as copy:
        assert copy.execute("select n from t").fetchall() == [(1,)]


def test_caches_that_settings_move_are_found_and_settings_stay_the_users(refresh, home, tmp_path):
    write(home, {".npmrc": "fund=false\r\ncache = ~/npm cache\r\n", "npm cache/a": "", "big/uv/a": ""})
    write(home, {".config/uv/uv.toml": f'cache-dir = "{home}/big/uv"  # a bigger disk\n'})
    write(home, {".gradle/gradle.properties": "", ".gradle/caches/modules-2/a": "", ".nuget/packages/a": ""})
    write(tmp_path, {"checkout/uv.lock": "", "checkout/package.json": "{}"})
    variables = refresh()
    assert os.listdir(variables["npm_config_cache"]) == os.listdir(variables["UV_CACHE_DIR"]) == ["a"]
    assert os.readlink(f"{variables['GRADLE_USER_HOME']}/gradle.properties") == f"{home}/.gradle/gradle.properties"
    assert variables["GRADLE_RO_DEP_CACHE"] == f"{home}/.gradle/caches"
    assert variables["NUGET_FALLBACK_PACKAGES"] == f"{home}/.nuget/packages"
    write(tmp_path, {"checkout/.npmrc": "cache=.offline\n"})
    assert "npm_config_cache" not in refresh()
