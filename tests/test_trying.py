"""`exec` and `open`: a candidate's files to try, and the user's edits there as a candidate."""

import os
import shutil
import signal
import socket
import sys
from pathlib import Path

import pytest

from board_rig import Board, newest_run
from harness import SYNCMILL, is_running, wait_for, writes


@pytest.fixture
def sandboxed(monkeypatch):
    monkeypatch.delenv("SYNCMILL_SANDBOX__MODE")


def made(cli, *run):
    return [(made["agent"], made["files"]) for made in cli.json("runs", "show", *run)["candidates"]]


def test_exec_runs_in_the_sandbox_and_only_edits_make_a_candidate(cli, repo, home, sandboxed):
    repo.commit({".gitignore": "node_modules\n", "package.json": "{}"})
    repo.write("node_modules/.bin/tool", "#!/bin/sh\ncat greeting.txt -\necho $API_TOKEN\nexit 7\n")
    (repo.path / "node_modules/.bin/tool").chmod(0o755)
    first = cli.run(writes({"greeting.txt": "hi\n"}), "--sandbox", "off")["winner"]
    secret = {"API_TOKEN": "dummy-0123456789"}
    assert cli("exec", "--", "tool", stdin="typed\n", env=secret, code=7).stdout == "hi\ntyped\n\n"
    assert cli("exec", first, "--no-sandbox", "--", "tool", env=secret, code=7).stdout == "hi\ndummy-0123456789\n"
    assert "cannot run absent" in cli("exec", "--", "absent", code=127).stderr

    products = dict.fromkeys(["dist/app.js", ".coverage", "htmlcov/index.html", "junit.xml", "src/run.log"], "x")
    cli("exec", "--", "sh", "-c", f"{writes(products)}; cp /bin/true program; touch {home}/escaped; true")
    assert not (home / "escaped").exists()
    assert made(cli) == [("solo", ["greeting.txt"])]

    edit = cli("exec", "--json", first, "--", "sh", "-c", "echo again >> greeting.txt; echo x > new.txt; echo said")
    second = f"{first[:4]}-2"
    assert "said" in edit.stderr and f'"edits": "{second}"' in edit.stdout
    assert made(cli)[1] == ("user", ["greeting.txt", "new.txt"])
    assert cli("exec", first, "--", "cat", "greeting.txt").stdout == "hi\n"
    assert cli("exec", second, "--", "cat", "greeting.txt", "dist/app.js").stdout == "hi\nagain\nx"

    cli("discard")
    cli("runs", "prune", "--keep", "0")
    assert cli.json("runs", "list") == cli.json("open", "--list") == []


def test_edits_in_an_open_directory_are_never_lost_or_overlooked(cli, repo):
    cli.gate("test -f mine.txt")
    run = cli.run(writes({"greeting.txt": "hi\n"}), code=1)
    first, second, third = (f"{run['id']}-{number}" for number in (1, 2, 3))
    path = Path(cli("open", "--path").stdout.removesuffix("\n"))
    (path / "mine.txt").write_text("mine\n")
    assert cli.error("apply") == f"you have edited {first}, and those edits are in {second} alone"
    assert cli.error("continue", "Go on") == cli.error("apply")
    assert cli.json("open", first)["path"] == cli.json("open", first, cwd=path)["path"] == str(path)
    assert "mine" not in cli("diff", first).stdout
    assert cli.json("gate", second)["winner"] == second

    cli.agents(solo="cp mine.txt seen.txt")
    follow_up = cli.json("continue", "Go on")
    assert follow_up["candidates"][0]["files"] == ["greeting.txt", "mine.txt", "seen.txt"]
    assert "the user has changed: mine.txt" in cli.prompts("solo")[-1]
    (path / "late.txt").write_text("late\n")
    assert cli.error("apply") == f"you have edited {second}, and those edits are in {third} alone"

    cli("discard")
    cli("discard", run["id"])
    cli("runs", "prune", "--keep", "0")
    shutil.rmtree(path)
    assert cli.json("open", first)["edits"] == third and (path / "late.txt").exists()
    (path / "last.txt").write_text("last\n")
    (path / "notes.log").write_text("by hand\n")
    [released] = cli.json("open", first, "--release")
    assert not path.exists() and Path(released["rescued"], "notes.log").read_text() == "by hand\n"
    cli("select", released["edits"])
    cli("apply")
    assert [repo.read(f"{name}.txt") for name in ("mine", "late", "last")] == ["mine\n", "late\n", "last\n"]
    [record] = cli.json("stats")
    assert (record["agent"], record["attempts"], record["applied"]) == ("solo", 2, 0)


def test_status_and_every_kind_of_apply_know_of_edits(cli, repo):
    cli.agents(solo=writes({"greeting.txt": "hi\n"}))
    room = cli.json("room", "create", "Greet", "-a", "solo")["id"]
    cli("room", "round", room)
    cli("room", "select", room, "solo")
    run = cli.json("runs", "show")["id"]
    path = Path(cli.json("open")["path"])
    (path / "mine.txt").write_text("mine\n")
    assert cli.error("room", "apply", room) == f"you have edited {run}-1, and those edits are in {run}-2 alone"
    (path / "mine.txt").write_text("better\n")
    [work] = cli.json("status")["review"]
    assert (work["id"], work["edits"], work["next"]) == (room, f"{run}-3", f"syncmill diff {run}-3")

    assert f"Your own edits in {run}-3 are not in it" in cli.json("apply", f"{run}-1")["doubts"][-1]
    assert cli.json("status")["review"] == []
    (path / "mine.txt").write_text("after the apply\n")
    assert f"Your own edits are in {run}-4 alone" in cli("status", "--all").stdout


def test_a_board_item_builds_on_edits_that_are_selected_and_tells_of_others(cli):
    board = Board(cli)
    first = board.add("echo 1 > one")
    early, late = board.add("echo 2 > two", first), board.add("cp mine three", first)
    cli("board", "run", "--id", first)
    run = newest_run(cli)
    Path(cli.json("open", run)["path"], "mine").write_text("mine\n")
    cli("board", "update", first, "--state", "done")
    assert f"without your edits in {run}-2" in cli("board", "run", "--id", early).stderr
    assert f"edits are in {run}-2 alone" in cli.error("apply", run)
    cli("select", f"{run}-2")
    cli("board", "run", "--id", late)
    assert cli.json("apply", newest_run(cli))["files"] == ["mine", "one", "three"]


def test_a_server_is_reachable_sees_an_editors_late_save_and_gets_signals(cli, home, sandboxed):
    first = cli.run(writes({"page.txt": "old"}), "--sandbox", "off")["winner"]
    script = """
import signal, socket, sys
signal.signal(signal.SIGTERM, lambda *_: sys.exit(42))
server = socket.create_server(("127.0.0.1", 0))
print(server.getsockname()[1], flush=True)
while True:
    server.accept()[0].sendall(open("page.txt", "rb").read())
"""
    server = cli.background("exec", "--", sys.executable, "-c", script)
    port = int(server.stdout.readline())
    (home / "editor").write_text(
        '(until test -f ~/save; do sleep 0.02; done; printf new > "$1/page.txt"; touch ~/saved) > /dev/null 2>&1 &'
    )
    cli("open", "--editor", env={"EDITOR": f"sh {home}/editor"})
    (home / "save").touch()
    wait_for((home / "saved").exists)
    with socket.create_connection(("127.0.0.1", port)) as connection:
        assert connection.recv(10) == b"new"
    assert cli.error("open", "--release") == f"a command is still running in the directory of {first}"
    assert "+new" in cli("diff", "--candidate", "user").stdout
    server.terminate()
    assert server.wait(30) == 42


def test_a_shell_has_a_terminal_of_its_own_and_its_edits_outlive_a_kill(cli, repo, tmux, sandboxed):
    cli.run(writes({"greeting.txt": "hi\n"}), "--sandbox", "off")
    terminal = tmux.terminal(["env", "SHELL=sh", *SYNCMILL, "open"], repo.path / "src")
    terminal.see("in the sandbox")
    terminal.type(f"{sys.executable} -c 'import os; print(*os.get_terminal_size())'\n")
    terminal.see("160 50")
    terminal.type("echo x > typed.txt; sh -c 'echo a$((1+1)); exec sleep 100'\n")
    terminal.see("a2")
    terminal.type("\x03")
    terminal.type("echo b$?\n")
    terminal.see("b130")
    [guard] = os.popen(f"ps -o pid= --ppid {terminal.process.pid}").read().split()
    terminal.process.send_signal(signal.SIGKILL)
    wait_for(lambda: not is_running(guard))
    assert made(cli)[1] == ("user", ["greeting.txt", "src/typed.txt"])


def test_a_reopened_session_works_on_the_candidate_and_the_common_verbs_see_it(cli, repo, home, tmux):
    cli.configure(agents={"shell": {"command": ["sh"]}}, agent_priority=["shell"])
    run = cli.json("run", "echo hi > greeting.txt")
    session = cli.json("session", "open", "--from", run["id"])
    assert (session["candidate"], session["resumes"]) == (run["winner"], None)
    tmux.type(session["name"], "cp greeting.txt copy.txt; touch ~/done")
    wait_for((home / "done").exists)
    assert cli.json("session", "open", "--from", run["winner"])["id"] == session["id"]
    assert [found["id"] for found in cli.json("session", "list")] == [session["id"]]
    assert [found["state"] for found in cli.json("session", "stop")] == ["stopped"]
    assert made(cli)[1] == ("user", ["copy.txt", "greeting.txt"])
    assert cli.json("session", "attach", session["id"][:3])["state"] == "detached"
    assert cli.json("session", "close")["checkpoint"]["id"] == run["id"]
    assert cli.json("open", "--list") == cli.json("session", "list") == []
    cli("apply", f"{run['id']}-2")
    assert repo.read("copy.txt") == "hi\n"
