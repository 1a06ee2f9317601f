"""Renames that change only case, which git overlooks under core.ignorecase."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from harness import Cli, Repo, contents

_FUSERMOUNT = shutil.which("fusermount")
_FILES = {"Util.py": "x = 1\n", "Lib/A.py": "a\n", "Lib/deep/b.py": "b\n", ".gitignore": "*.LOG\n"}
LIST = "find . -name .git -prune -o -type f -print | LC_ALL=C sort"


def mv(old, new):
    return f"mv {old} between; mv between {new}"


@pytest.fixture
def caseless(tmp_path):
    """A folder in which names ignore case."""
    folder = tmp_path / "caseless"
    folder.mkdir()
    if (tmp_path / "CASELESS").exists():
        yield folder
        return
    if not _FUSERMOUNT:
        pytest.skip("fusermount is not installed")
    (tmp_path / "backing").mkdir()
    command = [sys.executable, Path(__file__).with_name("caseless.py"), tmp_path / "backing", folder]
    environment = {"PATH": os.path.dirname(_FUSERMOUNT)}
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=environment) as server:
        try:
            if not server.stdout.readline():
                pytest.skip("FUSE cannot be mounted here")
            yield folder
        finally:
            server.terminate()
            server.stdout.read()  # which ends when fusermount has unmounted it


@pytest.fixture(params=["caseless", "tmp_path"])
def place(request):
    """Where the checkout and its workspaces lie. A repository that is copied from a Mac keeps the setting anywhere."""
    return request.getfixturevalue(request.param)


@pytest.fixture
def repo(place):
    repo = Repo.create(place / "project", "--template=")
    repo.git("config", "core.ignorecase", "true")
    repo.commit(_FILES)
    return repo


@pytest.fixture
def cli(repo, home, place):
    cli = Cli(repo.path, home)
    cli.configure(workspace={"root": str(place / "pool")})
    return cli


def names(repo):
    return sorted(contents(repo.path))


only_caseless = pytest.mark.parametrize("place", ["caseless"], indirect=True)


def test_a_rename_is_captured_diffed_applied_and_undone(cli, repo):
    before = contents(repo.path)
    run = cli.run(f"{mv('Util.py', 'util.py')}; {mv('Lib', 'lib')}; {mv('lib/A.py', 'lib/a.py')}; echo y >> util.py")
    renamed = ["lib/a.py", "lib/deep/b.py", "util.py"]
    assert run["candidates"][0]["files"] == ["Lib/A.py", "Lib/deep/b.py", "Util.py", *renamed]
    assert run["candidates"][0]["left_out"] == []
    assert "rename from Lib/deep/b.py\nrename to lib/deep/b.py\n" in cli("diff").stdout
    cli("apply")
    assert names(repo) == [".gitignore", *renamed] and repo.read("util.py") == "x = 1\ny\n"
    cli("undo")
    assert contents(repo.path) == before


@only_caseless
def test_ignored_files_move_with_their_folder(cli, repo):
    repo.write("Lib/deep/mine.log", "mine\n")
    before = contents(repo.path)
    cli.run(mv("Lib", "lib"))
    cli("apply")
    assert names(repo) == [".gitignore", "Util.py", "lib/A.py", "lib/deep/b.py", "lib/deep/mine.log"]
    cli("undo")
    assert contents(repo.path) == before


@only_caseless
def test_an_undo_keeps_an_edit_to_the_renamed_file(cli, repo):
    cli.run(mv("Util.py", "util.py"))
    cli("apply")
    repo.write("util.py", "mine\n")
    assert "util.py" in cli.error("undo")
    cli("undo", "--markers", code=None)
    assert "util.py" in names(repo) and repo.read("util.py") == "mine\n"


def test_the_users_own_rename_is_in_the_snapshot_and_their_ignore_rules_still_ignore_case(cli, repo):
    repo.sh(f"{mv('Util.py', 'util.py')}; {mv('Lib', 'lib')}; touch lib/new.py x.log")
    run = cli.run(f"{LIST}; echo more >> lib/A.py")
    listed = ["./.gitignore", "./lib/A.py", "./lib/deep/b.py", "./lib/new.py", "./util.py"]
    assert run["candidates"][0]["reply"].split() == listed
    assert run["candidates"][0]["files"] == ["lib/A.py"]
    cli("apply")
    assert repo.read("lib/A.py") == "a\nmore\n"


@only_caseless
def test_two_spellings_of_a_folder_in_the_history_are_no_rename(cli, repo):
    blob = repo.git("rev-parse", "HEAD:Util.py")
    repo.sh(f"git update-index --add --cacheinfo 100644,{blob},lib/c.py; git commit -qm Both; git checkout -q .")
    assert cli.run("echo y >> Util.py")["candidates"][0]["files"] == ["Util.py"]
    cli("apply", "--branch", "result")
    assert repo.git("diff", "--name-only", "HEAD", "result") == "Util.py"


@pytest.mark.skipif(sys.platform != "linux", reason="needs names that differ in case")
@pytest.mark.parametrize("place", ["tmp_path"], indirect=True)
def test_a_new_file_that_git_takes_for_a_tracked_one_is_named(cli):
    assert cli.run("echo new > util.py")["candidates"][0]["left_out"] == ["util.py"]


def test_the_gate_sees_a_rename_and_the_next_run_does_not(cli, home):
    (home / "list").write_text(f"{LIST} > {home}/gated")
    cli.gate(f"sh {home}/list")
    cli.run(f"{mv('Util.py', 'util.py')}; {mv('Lib', 'lib')}; {mv('lib/deep', 'lib/Deep')}; touch lib/Deep/x.log")
    assert (home / "gated").read_text().split() == ["./.gitignore", "./lib/A.py", "./lib/Deep/b.py", "./util.py"]
    listed = cli.run(LIST)["candidates"][0]["reply"].split()
    assert listed == ["./.gitignore", "./Lib/A.py", "./Lib/deep/b.py", "./Util.py"]


@only_caseless
def test_an_apply_says_how_to_stage_a_rename(cli, repo):
    cli.run(f"{mv('Util.py', 'util.py')}; {mv('Lib', 'lib')}")
    (advice,) = cli.json("apply")["doubts"]
    repo.sh(advice.split("`")[1])
    assert repo.git("ls-files").split() == [".gitignore", "lib/A.py", "lib/deep/b.py", "util.py"]
