"""Where a workspace lies, what it sees around it, and how paths to the checkout lead to it."""

import json
import os
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from harness import Cli, Repo, contents, wait_for

_BWRAP = shutil.which("bwrap")


@pytest.fixture
def at_home(home, monkeypatch):
    """A project in ~/code/team, with the state where it is by default."""
    monkeypatch.delenv("SYNCMILL_HOME")
    repo = Repo.create(home / "code/team/My App")
    repo.commit({"a.txt": "a\n", "svc/api/README.md": "api\n"})
    cli = Cli(repo.path, home)
    cli.state = home / ".local/share/syncmill"
    return cli


@pytest.fixture(params=["off", "require"])
def sandbox(request, home, monkeypatch):
    if request.param == "require":
        confine(home, monkeypatch)


def confine(home, monkeypatch):
    if not _BWRAP:
        pytest.skip("bubblewrap is not installed")
    (home / "bin/bwrap").symlink_to(_BWRAP)
    (home / "prompts").mkdir()
    monkeypatch.setenv("SYNCMILL_SANDBOX__MODE", "require")
    monkeypatch.setenv("SYNCMILL_SANDBOX__WRITABLE", json.dumps([str(home / "prompts")]))


def verdicts(run):
    return [candidate["verdict"] for candidate in run["candidates"]]


def test_it_has_the_checkouts_name_and_siblings_and_lies_under_no_dot_folder(at_home, home, sandbox):
    for name in ("code/team/common/lib.txt", "code/libs/far.txt", "code/team/.editorconfig", "notes.txt"):
        (home / name).parent.mkdir(exist_ok=True)
        (home / name).write_text("there\n")
    (home / "code/team/alias").symlink_to("My App/svc")
    at_home.gate(
        "cat ../common/lib.txt ../../libs/far.txt ../.editorconfig ../../../notes.txt",
        "sh -c 'test ! -e made || cat \"../My App/made\" ../alias/api/made'",
    )
    assert verdicts(at_home.run("cat ../common/lib.txt > made; touch svc/api/made")) == ["passed"]
    [workspace] = at_home.workspaces()
    assert workspace.name == "My App" and not any(part.startswith(".") for part in workspace.parts)
    assert not (workspace.parents[2] / ".config").exists()


def test_a_checkout_under_a_dot_folder_gets_a_workspace_under_none(at_home, home):
    at_home.run("touch made")
    Repo(at_home.directory).git("worktree", "add", "-q", str(home / ".trees/other"))
    (home / ".trees/sibling").write_text("there\n")
    at_home.gate("cat ../sibling ../../.trees/sibling")
    assert verdicts(at_home.run("touch made", cwd=home / ".trees/other")) == ["passed"]
    [workspace] = at_home.workspaces()
    assert workspace.parts[-2:] == ("_trees", "other")


def test_what_an_attempt_leaves_beside_it_is_gone_and_the_siblings_are_never_removed(at_home, home):
    (home / "code/team/common").mkdir()
    (home / "code/team/common/lib.txt").write_text("real\n")
    before = contents(home / "code")
    at_home.gate("grep -q real ../common/lib.txt", "test ! -e ../helper")
    run = at_home.run("rm ../common; mkdir ../common; echo fake > ../common/lib.txt; touch ../helper made")
    assert verdicts(run) == ["passed"]
    at_home.configure(workspace={"keep": 0})
    at_home.run("touch made")
    assert contents(home / "code") == before
    assert not list((home / "syncmill-workspaces").glob("*/*"))


def test_a_home_that_is_the_checkout_does_not_snapshot_its_workspaces(at_home, home):
    Repo(home).sh(
        "git init -q; printf 'code\\nprompts\\n.config\\n' > .gitignore; git add .gitignore; git commit -qm Home"
    )
    for _ in range(2):
        run = at_home.run("test ! -e syncmill-workspaces; touch made", cwd=home)
        assert run["candidates"][0]["files"] == ["made"]


@pytest.mark.parametrize("how", [(), ("--detach",)])
def test_the_agent_is_told_which_subfolder_the_user_ran_from(at_home, how):
    at_home.agents(solo="touch made")
    at_home("run", "From the root")
    at_home("run", "Add a line to README.md here", *how, cwd=at_home.directory / "svc/api")
    wait_for(lambda: at_home.json("runs", "list")[0]["state"] == "pending")
    first, second = at_home.prompts("solo")
    assert "subfolder" not in first and "\nsvc/api" in second


def test_the_checkouts_paths_in_a_task_lead_to_the_workspace(at_home, home):
    root = at_home.directory
    Repo(root).commit({".gitignore": "*.log\n"})
    (root / "crash.log").write_text("only the user has this\n")
    (home / "link").symlink_to(root)
    escaped = str(root).replace(" ", "\\ ")
    moved = [f"{root}/a.txt", f"{root}/new.txt", "~/code/team/My App/a.txt", f"{home}/link/a.txt", f"{escaped}/a.txt"]
    kept = [f"{root}/crash.log", f"{root}-old/a.txt", f"{root}.bak"]
    at_home.agents(solo="touch made")
    task = f"See {', '.join(moved + kept)}; 请看{root}/a.txt in {root}."
    run = at_home.json("run", task, env={"PWD": str(home / "link")})
    [workspace] = at_home.workspaces()
    there = [f"{workspace}/{name}" for name in ("a.txt", "new.txt", "a.txt", "a.txt", "a.txt")]
    assert at_home.prompts("solo")[0].strip() == f"See {', '.join(there + kept)}; 请看{workspace}/a.txt in {workspace}."
    assert run["prompt"] == task


def test_in_the_sandbox_a_path_that_nothing_can_rewrite_leads_to_the_candidate(cli, repo, home, tmp_path, monkeypatch):
    confine(home, monkeypatch)
    (tmp_path / "e2e").mkdir()
    (tmp_path / "e2e/check.sh").write_text('cd -P "$(dirname "$0")" && ! grep broken ../project/a.txt\n')
    repo.commit({"check.sh": f"cd {repo.path} && touch scratch && ! grep broken a.txt\n"})
    cli.gate("sh check.sh", "sh ../e2e/check.sh", repairs=0)
    before = contents(repo.path, with_git=True)
    assert verdicts(cli.run("echo fine >> a.txt")) == ["passed"]
    run = cli.run("echo broken >> a.txt", code=1)
    assert [check["passed"] for check in run["candidates"][0]["checks"]] == [False, False]
    assert contents(repo.path, with_git=True) == before


def test_a_sockets_path_fits_in_the_sandboxs_temporary_folder(cli, home, monkeypatch):
    confine(home, monkeypatch)
    (home / ("t" * 60)).mkdir()
    cli.gate("python -c 'import multiprocessing; multiprocessing.Manager().shutdown()'")
    assert verdicts(cli.run("touch made", env={"TMPDIR": str(home / ("t" * 60))})) == ["passed"]


def test_a_baseline_that_passes_no_test_is_named_before_an_agent_starts(cli, repo):
    repo.commit({".gitignore": "data\n", "test_it.py": "def test_it():\n    open('data')\n"})
    repo.write("data", "ignored\n")
    cli.gate("python -m pytest -q", repairs=0)
    cli.agents(solo="touch made")
    shown = cli("run", "Do it", code=None).stderr
    assert shown.index("`syncmill doctor --gate`") < shown.index("solo]")
    cli.configure(workspace={"include": ["data"]})
    assert "doctor" not in cli("run", "Do it").stderr


def as_of_the_old_pool(cli):
    """Make the one workspace, and its conversation, as release 0.3.0 left them."""
    [workspace] = cli.workspaces()
    [record] = cli.state.glob("workspaces/*/1/.state/location")
    old = record.parents[1] / "My_App"
    workspace.rename(old)
    record.unlink()
    for session in (cli.home / "sessions").iterdir():
        session.write_text(json.dumps({"cwd": str(old), "turns": 1}))
    with closing(sqlite3.connect(cli.state / "state.db")) as database, database:
        database.execute("UPDATE calls SET record = json_remove(record, '$.conversation.folder')")
    return old


def test_a_conversation_of_the_old_pool_goes_on_there_and_is_gated_in_the_new(at_home, home):
    at_home.fake_claude(f"pwd >> {home}/began; echo more >> a.txt")
    at_home.gate("sh -c 'pwd | grep -qv /[.]'")
    at_home("run", "Begin", "-a", "claude")
    old = as_of_the_old_pool(at_home)
    for task in ("Go on", "Go on again"):
        run = at_home.json("continue", task)
        assert (verdicts(run), run["notices"]) == (["passed"], [])
    assert [Path(line) for line in (home / "began").read_text().splitlines()[1:]] == [old, old]
    assert os.listdir(old.parent) == [".state"]
