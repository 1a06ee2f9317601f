"""Crashes at the exact points where the fault harness found that something was lost or left behind."""

import json
import shutil
import sqlite3
from contextlib import closing

from syncmill.system.files import scratch_directory


def git_that(cli, does, *, at):
    """A git that misbehaves once. `$GIT "$@"` in what it does runs the real one."""
    once, git = cli.home / "once", cli.home / "bin/git"
    once.touch()
    trap = f'case " $* " in *" {at} "*) if rm {once} 2> /dev/null; then {does}; fi; esac'
    git.write_text(f'#!/bin/sh\nGIT={shutil.which("git")}\n{trap}\nexec $GIT "$@"\n')
    git.chmod(0o755)


def test_an_answer_is_not_paid_for_again_when_only_its_capture_was_cut_short(cli):
    cli.agents(solo="echo new > new.txt")
    plan = {"goal": "Go", "nodes": [{"id": "only", "agent": "solo", "prompt": "Do it"}], "final_node": "only"}
    cli("workflow", "plan", "--file", "-", stdin=json.dumps(plan))
    git_that(cli, "kill -9 $PPID", at="update-index --add")
    cli("workflow", "run", code=-9)
    assert [each["files"] for each in cli.json("workflow", "resume")["candidates"]] == [["new.txt"]]
    assert len(cli.prompts("solo")) == 1


def test_edits_wait_in_their_workspace_while_the_disk_is_full(cli):
    cli.agents(solo="echo new > new.txt")
    git_that(cli, "touch ~/once; echo 'fatal: No space left on device' >&2; exit 128", at="update-index --add")
    assert "cannot be saved yet" in cli.error("run", "Do it")
    (cli.home / "bin/git").unlink()
    (candidate,) = cli.json("runs", "show")["candidates"]
    assert (candidate["status"], candidate["files"]) == ("completed", ["new.txt"])


def test_a_branch_that_was_made_and_not_recorded_is_taken_up(cli, repo):
    cli.agents(solo="echo $$ > new.txt")
    run = cli.json("run", "Do it", "-s", "compete", "-a", "solo", "-a", "solo")
    git_that(cli, '$GIT "$@"; kill -9 $PPID; exit', at="update-ref")
    cli("apply", f"{run['id']}-1", "--branch", "result", code=-9)
    assert cli.error("apply", f"{run['id']}-2", "--branch", "result") == "the branch result already exists"
    assert cli.json("apply", f"{run['id']}-1", "--branch", "result")["state"] == "applied"
    cli("undo")
    assert repo.git("branch", "--list", "result") == ""


def test_scratch_folders_of_the_dead_are_cleared_and_no_others(tmp_path):
    dead, mine, link = (tmp_path / f"syncmill-{name}" for name in ("0123456789ab", "notes", "ba9876543210"))
    with scratch_directory(tmp_path) as living:
        (dead / "prompt").mkdir(parents=True)
        mine.mkdir()
        link.symlink_to(mine)
        with scratch_directory(tmp_path) as another:
            assert set(tmp_path.glob("syncmill-*")) == {living, another, mine, link}


def test_a_folder_made_just_before_a_crash_goes_with_a_revert(small):
    small.write(".claude/skills/notes/SKILL.md", "---\nname: notes\ndescription: Take notes\n---\nTake them.\n")
    small.sync("revert")
    before = set(small.path.glob(".*/*/"))
    with closing(sqlite3.connect(small.cli.state / "state.db", isolation_level=None)) as database:
        database.execute("CREATE TRIGGER crash BEFORE UPDATE ON journal BEGIN SELECT missing(); END")
        small.sync("skills", "sync", code=1)
        database.execute("DROP TRIGGER crash")
    small.sync("skills", "sync")
    assert set(small.path.glob(".*/*/")) > before
    small.sync("revert")
    assert set(small.path.glob(".*/*/")) == before


def test_a_revert_that_is_run_again_keeps_typed_text_once(small):
    small.sync()
    small.replace(".gemini/GEMINI.md", "<!-- syncmill:end", "\n- Typed inside the block.\n<!-- syncmill:end")
    small.sync()
    with closing(sqlite3.connect(small.cli.state / "state.db", isolation_level=None)) as database:
        is_last = "new.name = 'canon' AND json_extract(new.record, '$.written') = '{}'"
        database.execute(f"CREATE TRIGGER crash BEFORE INSERT ON sync WHEN {is_last} BEGIN SELECT json('!'); END")
        small.sync("revert", code=1)
        database.execute("DROP TRIGGER crash")
    small.sync("revert")
    assert small.read(".gemini/GEMINI.md").count("Typed inside") == 1


def test_the_state_home_is_ignored_by_git_after_a_crash_while_it_was_made(cli):
    cli.state.mkdir()
    (cli.state / ".gitignore").touch()
    cli("runs", "list")
    assert (cli.state / ".gitignore").read_text() == "*\n"
