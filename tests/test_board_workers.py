"""Workers that race, die, are stopped, and meet limits."""

import os
import signal
from pathlib import Path

import pytest

from board_rig import OBEYS, WAITS, Board, newest_run
from harness import is_running, wait_for


@pytest.fixture
def board(cli, home):
    yield Board(cli)
    (home / "go").touch()


def test_racing_processes_run_each_item_once(cli, board, home):
    items = [board.add(f"echo {number} >> ~/ran; touch x") for number in range(12)]
    workers = [cli.background("board", "run", "--loop") for _ in range(4)]
    assert [(worker.communicate()[1].count("Error"), worker.returncode) for worker in workers] == [(0, 0)] * 4
    assert sorted(map(int, (home / "ran").read_text().split())) == list(range(12))
    assert board.column("state", *items) == ["review"] * 12


def test_parallel_workers_wait_for_a_fork_and_merge_at_a_join(cli, board):
    root = board.add("touch root")
    meet = "cp root {0}; touch ~/{0}; while test ! -e ~/{1}; do sleep 0.05; done"
    sides = [board.add(meet.format(*names), root) for names in (("left", "right"), ("right", "left"))]
    board.add("cat left right > joined", *sides)
    shift = cli.json("board", "run", "--loop", "--parallel", 2)
    assert [item["clean_pass"] for item in shift["items"]] == [True] * 4 and shift["calls"] == 4


def test_a_killed_workers_run_is_resumed_and_a_live_one_is_left_alone(cli, board, home):
    cli.agents(first="touch broken", second=OBEYS)
    item = board.add(f"touch partial; {WAITS}")
    worker = cli.background("board", "run")
    wait_for((home / "pid").exists)
    assert cli.json("board", "run", "--loop")["items"] == []
    assert cli.error("board", "update", item, "--state", "planned") == f"item {item} is running"
    run = board[item]["run"]
    worker.kill()
    worker.communicate()
    assert board[item]["abandoned"]
    assert [each["state"] for each in cli.json("board", "list")] == ["planned"]
    assert not is_running((home / "pid").read_text().strip())

    (home / "go").touch()
    cli("board", "run")
    assert (board[item]["state"], board[item]["runs"]) == ("review", [run])
    assert (len(cli.prompts("first")), len(cli.prompts("second"))) == (1, 2)
    attempts = [(each["status"], each["files"]) for each in cli.json("runs", "show", newest_run(cli))["candidates"]]
    assert attempts == [("completed", ["broken"]), ("interrupted", ["partial"]), ("completed", ["partial"])]
    assert cli.json("board", "stats")["reclaimed"] == 1


def test_an_attempt_killed_at_its_gate_is_not_paid_for_again(cli, board, home):
    (home / "gate.sh").write_text(f"test -e x || exit 0; {WAITS}")
    cli.gate(f"sh {home}/gate.sh")
    item = board.add("touch x")
    worker = cli.background("board", "run")
    wait_for((home / "pid").exists)
    worker.kill()
    worker.communicate()
    (home / "go").touch()
    cli("board", "run")
    assert board[item]["clean_pass"] and len(cli.prompts("solo")) == 1


@pytest.mark.parametrize(("parallel", "ending"), [(1, "stop"), (2, "stop"), (2, "stop --force"), (2, "kill")])
def test_ending_a_detached_loop_ends_its_agents_and_requeues_its_item(cli, board, home, parallel, ending):
    item = board.add(f"touch partial; {WAITS}")
    later = board.add("touch later", item)
    job = cli.json("board", "run", "--loop", "--parallel", parallel, "--detach")
    wait_for((home / "pid").exists)
    if ending == "kill":
        os.kill(job["pid"], signal.SIGKILL)
        assert f"Item {item}: touch partial" in cli("logs", job["id"], "--follow").stdout
    else:
        cli(*ending.split(), job["id"])
    assert not is_running((home / "pid").read_text().strip()) and cli.json("jobs") == []
    assert [(each["id"], each["state"]) for each in cli.json("board", "list")] == [
        (later, "planned"),
        (item, "planned"),
    ]
    assert "b/partial" in cli("diff", newest_run(cli)).stdout


def test_a_limit_rests_one_agent_and_an_unknown_price_stays_unknown(cli, board, home):
    cli.fake_claude("echo 'Usage limit reached. Try again in 3 hours.'")
    recording = Path(__file__).with_name("recordings") / "codex/success-edit.stdout"
    (home / "bin/codex").write_text(
        f'#!/bin/sh\ncase "$*" in *"mcp list"*) echo []; exit;; esac\ntouch x; cat {recording}'
    )
    (home / "bin/codex").chmod(0o755)
    cli.configure(agent_priority=["claude", "codex"])
    for number in range(3):
        board.add(f"Task {number}")
    total = cli("board", "run", "--loop").stdout.splitlines()[-1]
    assert total == "Total: 3 items, 4 calls, 5,000 tokens in and 200 out, cost $0.25 + unknown"
    assert len(cli.claude_calls()) == 1

    items = [board.add("One more"), board.add("And another")]
    assert "Error: no agent can work now" in cli("board", "run", "--loop", "-a", "claude", code=1).stderr
    assert board.column("state", *items) == ["planned"] * 2 and len(cli.claude_calls()) == 2
