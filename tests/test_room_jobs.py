"""Rooms whose processes are watched, stopped and killed."""

import os
import shutil
import signal
import sqlite3
from contextlib import closing

import pytest

from harness import is_running, wait_for

WAITS = "echo partial >> x; echo 'thinking #(touch ~/ran)'; echo $$ > ~/t; mv ~/t ~/pid; while test ! -e ~/go; do sleep 0.05; done"


@pytest.fixture
def playing(cli, home):
    """A detached round in which one member has passed, one has failed the gate, and one is at work."""
    cli.gate("test ! -e bad", repairs=0)
    cli.agents(good="touch fine", poor="touch bad", slow=WAITS)
    room = cli.json("room", "create", "Work")["id"]
    job = cli.json("room", "round", room, "--detach")
    wait_for((home / "pid").exists)
    wait_for(lambda: sum(bool(each["checks"]) for each in cli.json("room", "candidates", room)) == 2)
    yield room, job
    (home / "go").touch()
    wait_for(lambda: not is_running(job["pid"]))


@pytest.mark.parametrize("killed", [True, False])
def test_an_interrupted_round_is_finished_without_paying_twice(cli, home, playing, killed):
    room, job = playing
    if killed:
        os.kill(job["pid"], signal.SIGKILL)
        wait_for(lambda: not is_running(job["pid"]))
        assert [each["state"] for each in cli.json("room", "recover")] == ["recovery_required"]
    else:
        assert cli.json("stop", room)["state"] == "interrupted"
    assert not is_running((home / "pid").read_text().strip())
    assert cli.json("room", "prune", env={"SYNCMILL_ROOMS__KEEP_ROOMS": "0"}) == []
    (home / "go").touch()
    run = cli.json("room", "round", room)
    assert (run["id"], run["state"]) == (job["id"], "pending")
    assert [len(cli.prompts(name)) for name in ("good", "poor", "slow")] == [1, 1, 2]
    assert "+partial\n+partial\n" in cli("room", "diff", run["candidates"][-1]["id"]).stdout


@pytest.mark.parametrize(("most", "calls"), [(2, [1, 1, 1]), (3, [1, 1, 2])])
def test_a_resumed_round_counts_its_finished_calls_against_the_budget(cli, home, playing, most, calls):
    room, _ = playing
    cli("stop", room)
    (home / "go").touch()
    cli.configure(budget={"max_calls": most})
    cli("room", "round", room)
    assert [len(cli.prompts(name)) for name in ("good", "poor", "slow")] == calls


def test_a_live_round_is_left_alone(cli, home, playing):
    room, job = playing
    assert cli.json("room", "recover", room)["state"] == "running"
    for refused in (("round", room), ("select", room, "good"), ("close", room)):
        assert cli.error("room", *refused) == f"room {room} is busy in another process"
    following = cli.background("logs", room, "--follow")
    assert following.stdout.readline()
    (home / "go").touch()
    assert following.stdout.read().endswith(f"Run {job['id']} is pending.\n")
    assert len(cli.prompts("slow")) == 1


def test_an_apply_that_crashed_is_recovered(cli, repo):
    cli.agents(solo="touch x")
    room = cli.json("room", "create", "Work")["id"]
    cli("room", "select", room, cli.json("room", "round", room)["winner"])
    with closing(sqlite3.connect(cli.state / "state.db", isolation_level=None)) as database:
        database.execute("CREATE TRIGGER crash BEFORE UPDATE ON journal BEGIN SELECT missing(); END")
        cli("room", "apply", room, code=1)
        database.execute("DROP TRIGGER crash")
    assert cli.json("room", "show", room)["state"] == "recovery_required"
    assert cli.json("room", "recover", room)["state"] == "applied" and (repo.path / "x").exists()


def test_attach_shows_each_member_and_takes_no_text_for_a_format(cli, repo, home, tmux):
    cli.directory = repo.path.rename(repo.path.with_name("odd #(touch ran) $HOME;"))
    cli.agents(quick="echo all-done", slow=WAITS)
    room = cli.json("room", "create", "#(touch ~/ran)")["id"]
    playing = cli.background("room", "round", room)
    wait_for((home / "pid").exists)
    assert not shutil.which("syncmill")
    session = cli.json("room", "attach", room)["session"]
    assert session in cli("room", "attach", room, "--round", "1").stdout
    assert tmux("list-panes", "-t", session, "-F", "#{pane_title}") == "1: quick\n2: slow\n"
    wait_for(lambda: "thinking #(touch ~/ran)" in tmux("capture-pane", "-p", "-t", f"{session}:.1"))
    wait_for(lambda: "all-done" in tmux("capture-pane", "-p", "-t", f"{session}:.0"))
    (home / "go").touch()
    assert playing.wait() == 0
    cli("room", "close", room)
    wait_for(lambda: session not in tmux("list-sessions"))
    assert not list(home.parent.rglob("ran"))
