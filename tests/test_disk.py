"""`clean` shows what every project takes, and frees all but work. Large untracked files are named, and limited."""

import json
import os
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

from harness import Repo, contents, wait_for
from stored.make import Mounted
from syncmill.system.space import Meter, Space, can_clone

MIB = 1 << 20


@pytest.fixture
def installed(repo):
    repo.commit({"package.json": "{}", ".gitignore": "node_modules\n"})
    (repo.path / "node_modules").mkdir()
    (repo.path / "node_modules/big").write_bytes(os.urandom(2 * MIB))


def projects(cli, *options):
    """Clean from outside any repository, and return each project by its folder's name."""
    found = cli.json("clean", *options, cwd=cli.home)["projects"]
    return {project["id"].rpartition("-")[0]: project for project in found}


def states(cli):
    return {run["id"]: run["state"] for run in cli.json("runs", "list")}


def test_clean_frees_workspaces_and_discarded_runs_and_keeps_every_kind_of_work(cli, repo, installed, monkeypatch):
    monkeypatch.delenv("SYNCMILL_HOME")  # so that the workspaces' files lie apart from the state
    applied = cli.run("echo applied > b.txt")["id"]
    cli("apply")
    unwanted, also_unwanted, edited, pending = (cli.run(f"echo {n} > new.txt")["id"] for n in range(4))
    opened = cli("open", pending).stdout.strip()
    Repo(repo.path / opened).write("mine.txt", "typed by hand\n")
    tried = cli("exec", edited, "--", "pwd").stdout.strip()

    assert "no run 'zzzz'" in cli.error("discard", unwanted, "zzzz") and states(cli)[unwanted] == "pending"
    assert [run["id"] for run in cli.json("discard", unwanted, edited, f"{unwanted}-1")] == [unwanted, edited]
    partly = cli("discard", applied, also_unwanted, code=1)
    assert partly.stdout == f"Discarded run {also_unwanted}.\n" and f"run {applied} is applied" in partly.stderr
    Repo(repo.path / tried).write("late.txt", "typed after the discard\n")

    pool = cli.home / "syncmill-workspaces"
    before = contents(pool)
    planned = projects(cli, "--dry-run")["project"]
    assert contents(pool) == before and planned["work"] == ["1 pending run", "1 opened trial"]
    if not can_clone(pool):
        assert planned["workspaces"] > 2 * MIB and planned["trials"] > 4 * MIB and planned["freed"] > 4 * MIB
    assert planned["shared"] > 0  # the repository's own objects
    assert "MiB for all projects" in cli("doctor").stdout or can_clone(pool)

    assert projects(cli)["project"]["freed"] == pytest.approx(planned["freed"], abs=MIB / 2)
    assert "keeps 1 pending run, 1 opened trial" in cli("clean").stdout
    assert len(list(pool.glob("*/*"))) == 1 and Repo(repo.path / opened).read("mine.txt") == "typed by hand\n"
    assert states(cli) == {applied: "applied", edited: "discarded", pending: "pending"}
    assert "typed after the discard" in cli("diff", f"{edited}-2").stdout
    cli("undo")
    cli("apply", f"{pending}-1")
    assert (repo.read("b.txt"), repo.read("new.txt")) == ("b\n", "3\n")
    assert cli.run("test -s node_modules/big; echo again > b.txt")["winner"]


def test_clean_leaves_a_live_run_and_the_unsaved_edits_of_a_dead_one(cli, home):
    cli.agents(solo=f"echo half > b.txt; touch {home}/working; sleep 60")
    process = cli.background("run", "Do it")
    wait_for((home / "working").exists)
    assert "a job is working there" in cli("clean").stdout
    process.kill()
    process.communicate()
    wait_for(lambda: not cli.json("clean")["projects"][0]["is_busy"])
    assert projects(cli)["project"]["work"] == ["1 unfinished run"]
    assert "+half" in cli("diff").stdout


def test_only_a_repository_that_is_deleted_and_left_no_work_loses_its_store(cli, tmp_path):
    cli.agents(solo="echo new > new.txt")
    places = ("deleted", "replaced", "renamed", "waiting", "mount/unmounted", "volumes/disk/unplugged")
    for place in places:
        other = Repo.create(tmp_path / place)
        other.commit({"a.txt": place})
        cli("run", "Do it", cwd=other.path)
        if place != "waiting":
            cli("apply", cwd=other.path)
    cli("memory", "add", "Mind the gap", cwd=tmp_path / "deleted")
    for place in ("deleted", "replaced", "waiting"):
        shutil.rmtree(tmp_path / place)
    Repo.create(tmp_path / "replaced")
    (tmp_path / "renamed").rename(tmp_path / "new-name")
    away = tmp_path / "volumes/away"
    (tmp_path / "volumes/disk").rename(away)
    (tmp_path / "mount/unmounted").rename(away / "unmounted")

    assert [name for name, project in projects(cli, "-r", tmp_path / "new-name").items() if project["freed"]] == [
        "renamed"
    ]
    assert {name: project["repository"] for name, project in projects(cli).items()} == {
        **dict.fromkeys(["deleted", "replaced", "waiting"], "deleted"),
        **dict.fromkeys(["unmounted", "unplugged"], "unreachable"),
        "renamed": "present",
    }
    left = projects(cli, "--dry-run")
    assert set(left) == {"renamed", "waiting", "unmounted", "unplugged"} and cli.workspaces() == []
    assert b"Mind the gap" in b"".join(path.read_bytes() for path in cli.state.glob("memory.db*"))
    assert f"clean --forget {left['waiting']['id']}" in cli("clean").stdout
    assert "is still at" in cli.error("clean", "--forget", "renamed")
    assert "fits" in cli.error("clean", "--forget", "un")
    cli("clean", "--forget", "waiting", "--dry-run")
    assert projects(cli, "--forget", "waiting")["waiting"]["is_forgotten"] and "waiting" not in projects(cli)
    (away / "unmounted").rename(tmp_path / "mount/unmounted")
    cli("undo", cwd=tmp_path / "mount/unmounted")
    assert not (tmp_path / "mount/unmounted/new.txt").exists()


def test_a_hard_link_counts_once_and_as_ours_only_if_every_link_is(tmp_path):
    ours = tmp_path / "ours"
    ours.mkdir()
    for name, link, size in (("a", ours / "b", MIB), ("c", tmp_path / "theirs", 2 * MIB)):
        (ours / name).write_bytes(os.urandom(size))
        os.link(ours / name, link)
    (ours / "out").symlink_to(tmp_path)
    space = Space()
    Meter().add(ours, space)
    assert (space.own // MIB, space.shared // MIB) == (1, 2)


def test_what_a_set_up_installs_shares_blocks_and_no_writes(cli, repo, installed):
    if not can_clone(repo.path):
        pytest.skip("the temporary folder is on no file system that clones; give --basetemp on Btrfs or XFS")
    original = (repo.path / "node_modules/big").read_bytes()
    (cli.home / "package").write_bytes(original)
    script = (
        f"mkdir node_modules; head -c {len(original)} {cli.home}/package > node_modules/big; echo >> {cli.home}/set-ups"
    )
    cli.configure(workspace={"setup": [f"sh -c '{script}'"]})
    cli.run("echo 1 > b.txt")
    project = projects(cli, "--dry-run")["project"]
    assert project["shared"] >= 2 * MIB > project["workspaces"]
    cli.run("echo spoilt 1<> node_modules/big; echo 2 > b.txt")
    assert (repo.path / "node_modules/big").read_bytes() == original and (cli.home / "set-ups").read_text() == "\n"


def test_large_untracked_files_are_named_and_refused_past_the_limit(cli, repo):
    def sparse(name, size):
        repo.write(name, "")
        os.truncate(repo.path / name, size)

    pending = cli.run("echo new > b.txt")["id"]
    sparse("data/dump.sql", 21 * MIB)
    assert "data/dump.sql (21 MiB)" in cli("run", "Do it", "--dry-run").stdout
    said = cli("run", "Do it").stderr
    assert said.index("data/dump.sql (21 MiB)") < said.index("Run ")

    subprocess.run(["git", "init", "-q", "nested"], cwd=repo.path, check=True)
    for number in range(70):
        sparse(f"nested/frames/{number}.raw", 15 * MIB)
    stored = contents(cli.state / "projects")
    refusal = "over `workspace.max_untracked_bytes` (1.0 GiB): nested/frames/ (1.0 GiB)"
    assert refusal in cli.error("run", "Do it") and contents(cli.state / "projects") == stored
    assert refusal in cli("run", "Do it", "--dry-run").stdout
    repo.write(".git/info/exclude", "nested\n")
    cli.configure(workspace={"max_untracked_bytes": MIB})
    cli("apply", pending)
    assert repo.read("b.txt") == "new\n"


@pytest.mark.skipif(sys.platform != "linux", reason="needs mounts")
def test_a_session_a_room_and_an_apply_of_an_earlier_release_outlast_a_clean(tmp_path, tools):
    root = tmp_path / "sample"
    with tarfile.open(Path(__file__).with_name("stored") / "0.3.0.tar.xz") as archive:
        archive.extractall(root, filter="tar")
    syncmill = Mounted(root, os.environ["PATH"], tools / "scanner")
    ids = json.loads((root / "expected.json").read_text())["ids"]
    (project,) = syncmill("clean")["projects"]
    assert project["repository"] == "present" and "1 open session" in project["work"]
    syncmill("undo", ids["applied"])
    assert syncmill("room", "round", ids["room"], "Again")["state"] == "pending"
    syncmill("session", "close", ids["session"])
    assert syncmill("runs", "show")["candidates"][0]["files"] == ["typed.txt"]
