"""The pool, pruning, and the database."""

import os
import sqlite3
import stat
import time
from contextlib import closing

import pytest

from harness import Repo, contents
from syncmill.state.database import Database


def test_a_warm_workspace_keeps_nothing_of_its_last_use(cli, repo, tmp_path):
    repo.commit({".gitignore": "*.log\n", "linked/sub/f": "f\n", "locked/f": "f\n"})
    outside = Repo.create(tmp_path / "outside/sub")
    cli.run(f"""echo x > x.log; echo y > y; git init -q src; mkfifo src/pipe; chmod 600 b.txt; echo z >> a.txt
        rm -r linked; ln -s {outside.path.parent} linked; git config user.name Other; git branch other; chmod 555 locked""")
    (workspace,) = cli.workspaces()
    untouched = (workspace / ".gitignore").stat().st_ino
    run = cli.run("git config user.name; git branch --format='%(refname:short)'; find . -name .git")
    assert run["candidates"][0]["reply"] == "Test User\nmain\n./.git"
    assert contents(workspace) == contents(repo.path)
    assert (workspace / ".gitignore").stat().st_ino == untouched
    assert (outside.path / ".git").is_dir()


def test_a_workspace_that_has_rested_keeps_nothing_either(cli, repo):
    """Only the directories that have changed since the last reset are cleaned, which takes some seconds to tell."""
    repo.commit({".gitignore": "*.log\n", "deep/er/f": "f\n", "old/er/f": "f\n", "quiet/f": "f\n"})
    cli.run("true")
    time.sleep(2.1)
    for litter in ("mkdir -p deep/er/new top; touch deep/er/new/x.log top/x.log x.log", "touch old/er/x.log"):
        cli.run(litter)
        if "old" in litter:
            repo.git("rm", "-rq", "old/er")
        cli.run("true")
        assert contents(cli.workspaces()[0]) == contents(repo.path)


def test_a_workspace_is_rebuilt_when_line_endings_change(cli, repo):
    cli.run("true")
    repo.git("config", "core.autocrlf", "true")
    assert cli.run("wc -c < b.txt")["candidates"][0]["reply"] == "3"


def test_an_agent_may_delete_its_whole_workspace(cli):
    assert cli.run('rm -rf "$PWD"', code=1)["candidates"][0]["status"] == "failed"
    assert cli.run("touch x")["state"] == "pending"


def test_files_that_git_cannot_save_are_kept_aside(cli, repo):
    repo.sh(
        "git config filter.bad.clean false; git config filter.bad.required true; echo '*.bad filter=bad' > .gitattributes"
    )
    run = cli.run("echo precious > x.bad", code=1)
    ((name, path),) = cli.json("recover", "--list")["kept"].items()
    assert path in run["candidates"][0]["outcome"] and contents(path)["x.bad"][1] == b"precious\n"
    assert cli.json("recover", "--discard", name)["kept"] == {}
    assert cli.run("touch x")["state"] == "pending"


def test_the_pool_is_capped_and_expires_in_every_project(cli, tmp_path):
    cli.configure(workspace={"keep": 2})
    cli.run("sleep 0.3", "-s", "compete", *["-a", "solo"] * 3)
    assert len(cli.workspaces()) == 2
    os.utime(next(cli.state.glob("workspaces/*/1.lock")), (0, 0))
    cli("runs", "prune", cwd=Repo.create(tmp_path / "other").path)
    assert [path.parent.name for path in cli.workspaces()] == ["2"]


def test_pending_results_are_never_pruned(cli, repo):
    cli.configure(runs={"keep_last": 1})
    pending, unwanted = cli.run("echo keep > x"), cli.run("echo unwanted-secret > y")
    assert cli.json("discard")["state"] == "discarded"
    last = cli.run("true")
    assert [run["id"] for run in cli.json("runs", "list")] == [last["id"], pending["id"]]
    assert [run["id"] for run in cli.json("runs", "prune", "--keep", "0", "--dry-run")] == [last["id"]]
    assert len(cli.json("runs", "list")) == 2
    cli("runs", "prune", "--keep", "0")
    store = Repo(next(cli.state.glob("projects/*/store.git")))
    assert store.git("cat-file", "--batch-all-objects", "--batch-check").count("blob") == 4
    store.git("fsck")
    assert not list(cli.state.glob(f"**/{unwanted['id']}"))
    cli("apply")
    assert repo.read("x") == "keep\n"


def test_compaction_frees_the_packs_that_the_user_dropped(cli, repo):
    for turn in range(3):
        repo.commit({"b.txt": f"{turn}\n"})
        repo.git("gc", "-q")
        cli.run("touch x")
    cli("runs", "prune")
    assert sorted(pack.stat().st_nlink for pack in cli.state.glob("projects/*/store.git/objects/pack/*.pack")) == [1, 2]
    assert cli.run("git log --format=%s | wc -l")["candidates"][0]["reply"] == "4"


def test_another_repository_of_the_same_name_is_another_project(cli, tmp_path):
    run = cli.run("touch x")
    other = Repo.create(tmp_path / "elsewhere/project")
    assert cli.error("apply", run["id"], cwd=other.path) == f"this project has no run '{run['id']}'"


def test_state_is_private(cli):
    cli.run("touch x")
    assert {stat.S_IMODE(path.stat().st_mode) & 0o077 for path in (cli.state, cli.state / "state.db")} == {0}


def test_a_newer_schema_is_refused_untouched(cli):
    cli.run("touch x")
    with closing(sqlite3.connect(cli.state / "state.db")) as database:
        database.execute("PRAGMA user_version = 999")
    before = (cli.state / "state.db").read_bytes()
    assert "written by a newer syncmill" in cli.error("runs", "list")
    assert (cli.state / "state.db").read_bytes() == before


def test_migrations_run_once_and_all_or_nothing(tmp_path):
    first, second = (("CREATE TABLE t (a)", "INSERT INTO t VALUES (1)"), ("ALTER TABLE t ADD COLUMN b DEFAULT 2",))
    Database(tmp_path / "x.db", [first]).close()
    with pytest.raises(sqlite3.OperationalError):
        Database(tmp_path / "x.db", [first, second, ("nonsense",)])
    with closing(Database(tmp_path / "x.db", [first, second])) as database:
        assert database.execute("SELECT * FROM t").fetchall() == [(1, 2)]
