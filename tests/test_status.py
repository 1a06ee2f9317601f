"""Knowing what is going on: `status`, `jobs`, `wait` and notifications, and changing the board."""

import json
import os
import pty
import select
import shlex
import signal
import subprocess

from board_rig import OBEYS, WAITS, Board, closes
from harness import SYNCMILL, Repo, wait_for

ASKS = "echo 'Which database should I use?'"
UNTIL_GO = "while test ! -e ~/go; do sleep 0.05; done"
SECRET = "dummy-0123456789-value"


def obey(cli):
    """Have the agent run the task as a script. No recalled note may come before it in the prompt."""
    cli.agents(solo=OBEYS)
    cli.configure(memory={"max_notes": 0})


def listen(cli):
    """Set a `notify.command`, and return a function that reads the events so far."""
    log = cli.home / "events"
    log.touch()
    cli.configure(notify={"command": ["sh", "-c", 'cat >> "$0"', str(log)]})
    return lambda: [json.loads(line) for line in log.read_text().splitlines()]


def stand_in(cli, name):
    """Put a program on the PATH that saves its arguments, and return a function that reads them."""
    program = cli.home / "bin" / name
    program.write_text('#!/bin/sh\nprintf "%s\\n" "$@" > ~/notice\n')
    program.chmod(0o755)
    return lambda: (cli.home / "notice").read_text().splitlines()


class Window:
    """A terminal that stays open between commands, as one with a shell does."""

    def __init__(self, cli):
        self._directory = cli.directory
        self._ours, self._theirs = pty.openpty()

    def __call__(self, *arguments, **streams):
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), self._theirs) | streams
        environment = os.environ | {"TERM": "xterm", "NO_COLOR": "1"}
        process = subprocess.Popen([*SYNCMILL, *arguments], cwd=self._directory, env=environment, **streams)
        shown = ""
        while process.poll() is None:
            shown += self.read(0.05)
        return shown + self.read()

    def read(self, seconds=0):
        data = b""
        while select.select([self._ours], [], [], seconds)[0]:
            data += os.read(self._ours, 65536)
        return data.decode(errors="replace")

    def close(self):
        os.close(self._ours)
        os.close(self._theirs)


def test_status_wait_and_events_follow_runs_to_every_kind_of_end(cli, home, tmp_path):
    obey(cli)
    events = listen(cli)
    other = Repo.create(tmp_path / "other")
    other.commit({"a": "a\n"})
    done = cli.json("run", "echo new > b.txt", cwd=other.path)["id"]
    asking = cli.json("run", ASKS)["id"]
    failed = cli.json("run", "exit 3", "--detach")["id"]
    assert cli.json("wait", code=1)["id"] == failed
    working = cli.json("run", WAITS, "--detach")
    wait_for((home / "pid").exists)

    status = cli.json("status")
    listed = {name: [work["id"] for work in status[name]] for name in ("running", "needs_input", "review", "stopped")}
    assert listed == {"running": [working["id"]], "needs_input": [asking], "review": [], "stopped": [failed]}
    assert status["ok"] and status["backend"] == "builtin" and status["running"][0]["agents"] == ["solo"]
    everywhere = cli("status", "--all", cwd=home).stdout
    assert "> Which database should I use?" in everywhere
    assert f"syncmill diff {done} --repo {other.path}" in everywhere

    assert cli.json("wait", "--timeout", "0", code=1)["state"] == "running"
    os.kill(working["pid"], signal.SIGKILL)
    assert cli.json("wait", working["id"], code=130)["state"] == "interrupted"
    assert cli.json("status")["running"] == []
    assert cli.json("wait", asking)["question"] == "Which database should I use?"
    cli("discard", asking)
    assert [(event["id"], event["event"], event["state"]) for event in events()] == [
        (done, "ended", "pending"),
        (asking, "needs_input", "needs_input"),
        (failed, "ended", "failed"),
        (working["id"], "ended", "interrupted"),
    ]


def test_only_a_terminal_that_a_person_reads_is_rung(cli, home):
    obey(cli)
    window = Window(cli)
    shown = window("run", f"{WAITS}; echo x > b.txt # \x1b]0;title\a", "--detach")
    assert "syncmill wait" in shown and "\a" not in shown
    (home / "go").touch()
    run = cli.json("wait")["id"]
    shown = window.read()
    assert shown.startswith(f"\a\x1b]9;syncmill: run {run} in project waits for review: echo")
    assert shown.count("\a") == 1 and shown.count("\x1b") == 2

    assert window("run", "true").count("\a") == 1
    assert "\a" not in window("run", "true", "--json") + window("run", "true", stdout=subprocess.DEVNULL)

    # The next terminal to open gets the name of the one that was closed.
    (home / "go").unlink()
    window("run", f"{WAITS}; echo y > b.txt", "--detach")
    window.close()
    window = Window(cli)
    (home / "go").touch()
    cli("wait")
    assert window.read() == ""

    cli.configure(notify={"bell": False, "desktop": False})
    shown = window("run", "true")
    assert "\a" not in shown and "\x1b]9" not in shown
    window.close()


def test_the_notice_reaches_the_terminal_that_shows_tmux(cli, tmux):
    obey(cli)
    client = tmux.terminal(["tmux", "attach", "-t", "other"], cli.directory)
    wait_for(tmux.watched)
    command = shlex.join(["env", f"SYNCMILL_HOME={cli.state}", *SYNCMILL, "run", "true", "-r", str(cli.directory)])
    tmux("new-window", "-d", "-t", "other", f"{command}; sleep 60")
    client.see("\x1b]9;syncmill: run ")
    assert "1" in tmux("list-windows", "-t", "other", "-F", "#{window_bell_flag}")


def test_a_notice_holds_only_text_and_no_secret(cli, repo):
    cli.agents(solo='printf "%s" "-u <b>Use</b> $MY_TOKEN or \\"a\\\\b\\"?"')
    events = listen(cli)
    repo.commit({"syncmill.toml": '[notify]\ncommand = ["false"]\n'})
    notice = stand_in(cli, "notify-send")
    cli("run", f"Log in with {SECRET}", env={"MY_TOKEN": SECRET})
    (event,) = events()
    assert SECRET not in json.dumps(event) + "".join(notice())
    assert notice()[1:3] == ["--", event["title"]]
    assert notice()[3].startswith("-u &lt;b&gt;Use&lt;/b&gt; ") and notice()[3].endswith('"a\\\\b"?')

    stand_in(cli, "osascript")
    cli("run", "Log in")
    assert notice()[-2:] == [events()[1]["title"], events()[1]["message"]]
    assert "Use" not in "".join(notice()[:-1])


def test_a_notifier_that_fails_costs_one_warning(cli):
    cli.agents(solo="echo new > b.txt")
    for command, cause in (["false"], "exited with 1"), (["nowhere"], "no such program"), (["sleep", "60"], "stopped"):
        cli.configure(notify={"command": command, "timeout_seconds": 1 if "sleep" in command else 30})
        done = cli("run", "Do it", "--json")
        (warning,) = [line for line in done.stderr.splitlines() if "notify.command" in line]
        assert cause in warning and json.loads(done.stdout)["state"] == "pending"


def test_a_board_has_one_row_and_one_event_for_each_item(cli, home):
    board = Board(cli)
    events = listen(cli)
    first = board.add(f"{UNTIL_GO}; echo 1 > one")
    second = board.add(f"{UNTIL_GO}; echo 2 > two; {closes(state='blocked', blocked_reason='No key')}")
    last = board.add("echo 3 > three", first)
    job = cli.json("board", "run", "--loop", "--parallel", "2", "--detach")["id"]
    wait_for(lambda: len(cli.prompts("solo")) == 2)
    _, *rows = cli("jobs").stdout.splitlines()
    assert sorted(row.split()[2] for row in rows) == sorted([first, second])
    assert all("solo" in row and "while test" in row for row in rows)
    assert cli.error("board", "remove", first, "--force") == f"item {first} is running"
    assert cli.error("board", "edit", first, "Other") == f"item {first} is running"
    (home / "go").touch()
    assert cli.json("wait", last)["owner"] == f"board {last}"
    assert len(cli.json("wait", job, code=1)["items"]) == 3
    assert sorted(event["owner"] for event in events()) == sorted(f"board {name}" for name in (first, second, last))
    [blocked] = [event for event in events() if event["event"] == "needs_input"]
    assert (blocked["question"], blocked["next"]) == ("No key", f"syncmill board show {second}")
    status = cli.json("status")
    assert [(work["id"], work["question"]) for work in status["needs_input"]] == [(second, "No key")]
    assert {work["id"] for work in status["review"]} == {first, last}


def test_an_item_can_be_edited_and_removed(cli):
    board = Board(cli)
    root = board.add("ecoh 1 > one")
    middle = board.add("echo 2 > two", root)
    leaf = board.add("echo 3 > three", middle)
    assert cli.error("board", "edit", root, " ") == "the task is empty"
    window = Window(cli)
    for editor, shown in (("false", "exit code 1"), ("cp /dev/null", "is empty"), ("sed -i.old s/ecoh/echo/", root)):
        Repo(cli.directory).git("config", "core.editor", editor)
        assert shown in window("board", "edit", root)
    window.close()
    assert board[root]["task"] == "echo 1 > one"
    assert cli.error("board", "remove", middle) == f"item {middle} is needed by {leaf}"
    assert cli.json("board", "remove", middle, "--force")["dependants"] == [leaf]
    assert cli.error("board", "run", "--id", leaf) == f"item {leaf} waits for {root} (planned)"
    assert cli.error("wait", leaf) == f"item {leaf} has no run, and nothing is working on it"
    cli("board", "run", "--loop")
    (run,) = cli.json("board", "remove", leaf)["runs"]
    assert [item["id"] for item in cli.json("board", "list")] == [root]
    assert len(board[board.add("A new item inherits no history")]["history"]) == 1
    cli("apply", run)
    assert (cli.directory / "one").exists() and (cli.directory / "three").exists()


def test_a_room_is_one_piece_of_work(cli):
    cli.agents(one="echo one >> b.txt", two="echo two >> b.txt")
    events = listen(cli)
    room = cli.json("room", "create", "Try it", "-a", "one", "-a", "two")["id"]
    cli("room", "round", room, "--detach")
    run = cli.json("wait", room)["id"]
    assert [event["id"] for event in events()] == [run]
    assert cli.error("room", "diff", room) == f"room {room} has no selection"
    cli("room", "select", room, "two")
    assert "+two" in cli("room", "diff", room).stdout
    assert "+one" in cli("room", "diff", room, "--candidate", "one").stdout
    (work,) = cli.json("status")["review"]
    assert (work["id"], work["agents"], work["next"]) == (room, ["two"], f"syncmill room apply {room}")
    cli("room", "close", room)
    assert cli.json("status")["review"] == []


def test_a_workflow_is_announced_once_and_not_for_each_node(cli):
    cli.agents(solo="echo more >> b.txt")
    events = listen(cli)
    nodes = [
        {"id": "a", "agent": "solo", "prompt": "One"},
        {"id": "b", "agent": "solo", "prompt": "Two", "needs": ["a"]},
    ]
    plan = json.dumps({"goal": "Build it", "nodes": nodes, "final_node": "b"})
    workflow = cli.json("workflow", "plan", "--file", "-", stdin=plan)["id"]
    assert [(work["id"], work["state"]) for work in cli.json("status")["review"]] == [(workflow, "planned")]
    cli("workflow", "run", workflow, "--detach")
    assert len(cli.json("wait", workflow)["calls"]) == 2
    assert [event["owner"] for event in events()] == [f"workflow {workflow}"]
    assert [(work["id"], work["state"]) for work in cli.json("status")["review"]] == [(workflow, "pending")]
