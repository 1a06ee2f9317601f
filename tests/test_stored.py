"""What each release stored opens whole, and can be worked on. See stored/make.py."""

import json
import os
import sys
import tarfile
from pathlib import Path

import pytest

from harness import Repo
from stored.make import PYTHON, Mounted

SAMPLES = sorted(Path(__file__).with_name("stored").glob("*.tar.xz"))


def known_part(now, then):
    """A later release may add fields."""
    if isinstance(now, dict) and isinstance(then, dict):
        return {key: known_part(value, then[key]) for key, value in now.items() if key in then}
    if isinstance(now, list) and isinstance(then, list) and len(now) == len(then):
        return [*map(known_part, now, then)]
    return now


@pytest.mark.skipif(sys.platform != "linux", reason="needs mounts")
@pytest.mark.parametrize("sample", SAMPLES, ids=lambda path: path.name.removesuffix(".tar.xz"))
def test_a_home_from_a_release_opens_whole_and_work_goes_on(tmp_path, tools, sample):
    root = tmp_path / "sample"
    with tarfile.open(sample) as archive:
        archive.extractall(root, filter="tar")
    expected = json.loads((root / "expected.json").read_text())
    ids, answers = expected["ids"], expected["answers"]
    is_the_oldest = sample.name == "0.3.0.tar.xz"
    with Mounted(root, os.environ["PATH"], tools / "scanner", expected.get("pulls", ())) as syncmill:
        # The blocks of 0.3.0 have an old layout, so they are stale until the next sync.
        synced = answers.pop("sync status")
        assert syncmill("sync", "status", code=int(is_the_oldest))["problems"] == synced["problems"]
        for question, answer in answers.items():
            assert known_part(syncmill(*question.split()), answer) == answer, question

        go_on_with_runs(syncmill, ids)
        if not is_the_oldest:
            go_on_with_talks_and_commits(syncmill, ids)
            go_on_with_shared_set_ups(syncmill)
        syncmill("sync")
        assert known_part(syncmill("sync", "status")["files"], synced["files"]) == synced["files"]
        assert "British" in (root / "home/.codex/AGENTS.md").read_text()
        syncmill("sync", "revert")
        assert (root / "home/.codex/AGENTS.md").read_text() == "- Ask before adding a dependency.\n"


def go_on_with_runs(syncmill, ids):
    project = syncmill.directory / "project"
    assert syncmill("memory", "search", "harbour gauge")[0]["text"] == "The harbour gauge reads in metres"
    syncmill("apply", ids["pending"])
    syncmill("undo", ids["applied"])
    assert (project / "two.txt").read_text() == "two\ntwo\n" and not (project / "one.txt").exists()
    assert syncmill("room", "round", ids["room"], "Again")["state"] == "pending"
    assert syncmill("workflow", "run", ids["planned"])["state"] == "pending"
    assert [item["id"] for item in syncmill("board", "run", "-a", "two")["items"]] == [ids["waiting"]]
    syncmill("session", "close", ids["session"])
    assert syncmill("runs", "show")["candidates"][0]["files"] == ["typed.txt"]


def go_on_with_talks_and_commits(syncmill, ids):
    """Use the records that came with 0.4.0. The repository's gate runs only because its approval is stored."""
    assert syncmill("continue", ids["needs_input"], "In metres")["candidates"][0]["files"] == ["unit.txt"]
    (message,) = syncmill("runs", "show", ids["steered"])["messages"]
    assert (message["text"], message["deliveries"][0]["agent"]) == ("Use tabs.", "listener")
    assert syncmill("runs", "show", ids["handed_over"])["candidates"][1]["files"] == ["begun.txt", "two.txt"]
    assert "Odd numbers are rounded down" in syncmill("pr", ids["reviewed"], "--dry-run")["body"]

    (trial,) = syncmill("open", "--list")
    syncmill.run("sh", "-c", 'echo later > "$0/later.txt"', trial["path"])
    syncmill("open", ids["tried"], "--release")
    assert syncmill("runs", "show", ids["tried"])["candidates"][-1]["files"] == ["later.txt", "mine.txt", "two.txt"]

    syncmill("undo", ids["committed"])
    assert syncmill.run("git", "log", "--format=%s") == "Start\n"
    syncmill("continue", ids["published"], "Add to it")
    pushed = syncmill("pr")
    assert (pushed["number"], pushed["created"], pushed["files"]) == (1, False, ["one.txt"])
    assert "Add to it" in syncmill.forge.pulls[0]["body"]


def go_on_with_shared_set_ups(syncmill):
    """Edit a repository block, receive the shared folder on a new machine, and take a project's copies out."""
    home = Repo(syncmill.directory / "home")
    home.replace("dotfiles/plain/AGENTS.md", "- Never force-push.\n", "- Never force-push.\n- Rebase first.\n")
    syncmill("sync")
    assert "Rebase first" in home.read(".codex/AGENTS.md")

    other = Repo(syncmill.directory / "other")
    other.write(".codex/AGENTS.md", "")
    other.write(".config/syncmill/config.toml", 'sync.shared = "/mnt/home/dotfiles/syncmill"\n')
    syncmill.run("env", "HOME=/mnt/other", PYTHON, "-m", "syncmill", "sync")
    assert "Name things well" in other.read(".codex/AGENTS.md")

    syncmill("sync", "project", "--revert")
    assert not (syncmill.directory / "project/AGENTS.md").exists()
