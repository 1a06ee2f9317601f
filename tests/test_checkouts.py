"""The right run in the right checkout: left-out ids, a project's identity, undo, and work that has gone since."""

import os
import shutil
import sqlite3
import subprocess

import pytest

from harness import SYNCMILL, Repo, contents

FIX = "sed -i 's/^line 5$/five/' a.txt; echo new > new.txt"


def listed(cli, path):
    return [run["id"] for run in cli.json("runs", "list", cwd=path)]


def test_a_left_out_id_never_means_a_board_workers_run(cli, repo):
    cli.agents(solo='touch "$(grep -o "for-[a-z]*" "$PROMPT" | tail -n 1)"')
    cli("board", "add", "for-board")
    cli("board", "run")
    assert "you have started no run in this checkout" in cli.error("apply")
    mine = cli.json("run", "for-me")
    cli("board", "add", "for-queue")
    cli("board", "run")
    assert cli.json("runs", "show")["id"] == mine["id"]
    assert "Task: for-me" in cli("apply").stdout
    workers = listed(cli, repo.path)[0]
    cli("select", f"{workers}-1")
    assert cli.json("apply")["files"] == ["for-queue"]


def test_each_worktree_has_its_own_default_run_and_its_own_undo(cli, repo, tmp_path):
    linked = tmp_path / "linked"
    repo.git("worktree", "add", "-q", linked)
    theirs = cli.run("touch theirs", cwd=linked)
    mine = cli.run("touch mine")
    cli("apply", cwd=linked)
    cli("apply")
    assert cli.error("undo", theirs["id"]) == f"run {theirs['id']} was applied in {linked}"
    repo.git("worktree", "move", linked, tmp_path / "moved")
    assert cli.json("undo", cwd=tmp_path / "moved")["files"] == ["theirs"]
    assert f"run {mine['id']} was applied in" in cli.error("undo", cwd=tmp_path / "moved")
    assert (repo.path / "mine").exists()


@pytest.mark.parametrize("template", [[], ["--template="]], ids=["usual", "no template"])
def test_a_project_follows_its_repository_and_not_its_path(cli, tmp_path, template):
    repo = Repo.create(tmp_path / "first", *template)
    repo.commit({"a.txt": "a\n"})
    runs = [cli.run("touch x", cwd=repo.path)["id"]]
    cli("apply", cwd=repo.path)
    repo.commit()
    old = repo.path.rename(tmp_path / "old")
    Repo(tmp_path).git("clone", "-q", *template, old, repo.path)
    assert listed(cli, repo.path) == []
    assert listed(cli, shutil.copytree(old, tmp_path / "copy")) == []
    assert cli.json("undo", cwd=old)["files"] == ["x"]
    assert (repo.path / "x").exists()

    # As `mv` does it between file systems.
    moved = shutil.copytree(old, tmp_path / "disk/moved")
    shutil.rmtree(old)
    assert listed(cli, moved) == runs
    shutil.rmtree(moved)
    Repo(tmp_path).git("clone", "-q", *template, repo.path, moved)
    assert listed(cli, moved) == []


def test_undo_goes_by_the_order_of_the_applies(cli):
    first = cli.run("touch x")
    cli("apply")
    second = cli.run("touch y")
    cli("apply")
    with sqlite3.connect(cli.state / "state.db") as database:
        database.execute("UPDATE events SET time = time + 7200 WHERE run = ?", [first["id"]])
    assert cli.json("undo")["id"] == second["id"]


@pytest.mark.parametrize(
    ("away", "back"),
    [
        ("git stash -q", "git stash pop -q"),
        ("git switch -qc fix; git add -A; git commit -qm Fix; git switch -q main", "git switch -q fix"),
    ],
)
def test_work_that_has_left_the_files_is_not_undone_and_is_carried_on(cli, repo, away, back):
    run = cli.run(FIX)
    cli("apply")
    repo.sh(away)
    before = contents(repo.path)
    assert "is not in your files" in cli.error("undo")
    assert contents(repo.path) == before
    cli.agents(solo="grep five a.txt > doc; cat new.txt >> doc")
    assert "its work is not in your files" in cli.json("continue", "Document it")["notices"][0]
    cli("apply")
    assert "five" in repo.read("a.txt") and repo.read("doc") == "five\nnew\n"
    cli("undo")
    repo.sh(back)
    assert cli.json("undo", run["id"])["files"] == ["a.txt", "new.txt"]


def test_the_users_own_edits_to_applied_work_stand(cli, repo):
    cli.run(FIX)
    cli("apply")
    repo.sh("sed -i s/five/FIVE/ a.txt; rm new.txt")
    cli.agents(solo="grep FIVE a.txt > doc")
    run = cli.json("continue", "Document it")
    assert run["candidates"][0]["files"] == ["doc"] and "(new.txt)" in run["notices"][0]


def test_the_board_and_apply_see_that_applied_work_is_gone(cli, repo):
    cli.agents(solo=FIX)
    cli.gate("true")
    item = cli.json("board", "add", "Fix it")["id"]
    cli("board", "run")
    (run,) = listed(cli, repo.path)
    cli("apply", run)
    repo.git("stash", "-u")
    assert cli.json("board", "show", item)["code"] == "unapplied"
    cli("apply", run)
    assert cli.json("board", "show", item)["code"] == "applied"
    repo.git("stash", "-u")
    assert cli.json("discard", run)["state"] == "discarded"


def test_a_change_of_branch_is_told(cli, repo):
    run = cli.run("touch x")
    assert run["started_on"] == "main"
    repo.git("switch", "-qc", "release")
    told = f"Run {run['id']} began on the branch main, and you are now on the branch release."
    assert told in cli("apply").stderr
    assert told in cli.json("continue", "Do more")["notices"]


def test_files_that_cannot_be_read_stop_no_run_and_lose_no_candidate(cli, repo):
    # Root ignores permissions, unless it gives up those capabilities.
    setpriv = shutil.which("setpriv", path="/usr/bin:/bin")
    if os.geteuid() == 0 and not setpriv:
        pytest.skip("needs setpriv")
    unprivileged = [setpriv, "--bounding-set=-dac_override,-dac_read_search"] if os.geteuid() == 0 else []
    repo.sh("mkdir data; echo x > data/db; echo x > dump; chmod 0 data dump b.txt")
    cli.agents(solo="mkdir -p d/e; echo x | cat > d/e/f; echo x > locked; echo x >> src/c.txt; chmod 0 locked d/e src")
    for arguments in (["run", "Lock it"], ["run", "And again"], ["apply"]):
        done = subprocess.run([*unprivileged, *SYNCMILL, *arguments], cwd=repo.path, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
    repo.sh("chmod 700 data")
    run = cli.json("runs", "show")
    assert run["notices"][0].endswith("b.txt, data/, dump")
    assert run["candidates"][0]["files"] == ["d/e/f", "locked", "src/c.txt"]


def test_applying_a_follow_up_names_the_task_that_the_work_began_with(cli):
    cli.run("echo more >> b.txt")
    cli("continue", "Tidy up")
    assert "Task: Do the task" in cli("apply").stdout
