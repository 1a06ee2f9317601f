"""What each release stored opens whole, and can be worked on. See stored/make.py."""

import json
import os
import sys
import tarfile
from pathlib import Path

import pytest

from stored.make import Mounted


def known_part(now, then):
    """A later release may add fields."""
    if isinstance(now, dict) and isinstance(then, dict):
        return {key: known_part(value, then[key]) for key, value in now.items() if key in then}
    if isinstance(now, list) and isinstance(then, list) and len(now) == len(then):
        return [*map(known_part, now, then)]
    return now


@pytest.mark.skipif(sys.platform != "linux", reason="needs mounts")
@pytest.mark.parametrize("version", ["0.3.0"])
def test_a_home_from_a_release_opens_whole_and_work_goes_on(tmp_path, tools, version):
    with tarfile.open(Path(__file__).with_name("stored") / f"{version}.tar.xz") as archive:
        archive.extractall(root := tmp_path / "sample", filter="tar")
    syncmill = Mounted(root, os.environ["PATH"], tools / "scanner")
    ids, answers = json.loads((root / "expected.json").read_text()).values()
    # The blocks have a new layout, so they are stale until the next sync.
    synced = answers.pop("sync status")
    assert syncmill("sync", "status", code=1)["problems"] == synced["problems"]
    for question, answer in answers.items():
        assert known_part(syncmill(*question.split()), answer) == answer, question

    assert syncmill("memory", "search", "harbour gauge")[0]["text"] == "The harbour gauge reads in metres"
    syncmill("apply", ids["pending"])
    syncmill("undo", ids["applied"])
    assert (root / "project/two.txt").read_text() == "two\ntwo\n" and not (root / "project/one.txt").exists()
    assert syncmill("room", "round", ids["room"], "Again")["state"] == "pending"
    assert syncmill("workflow", "run", ids["planned"])["state"] == "pending"
    assert [item["id"] for item in syncmill("board", "run", "-a", "two")["items"]] == [ids["waiting"]]
    syncmill("session", "close", ids["session"])
    assert syncmill("runs", "show")["candidates"][0]["files"] == ["typed.txt"]
    syncmill("sync")
    assert syncmill("sync", "status")["files"] == synced["files"]
    assert "British" in (root / "home/.codex/AGENTS.md").read_text()
    syncmill("sync", "revert")
    assert (root / "home/.codex/AGENTS.md").read_text() == "- Ask before adding a dependency.\n"
