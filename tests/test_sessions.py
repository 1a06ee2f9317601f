"""Interactive sessions in a real tmux. The agent is a shell, so a test can type at it."""

import json
import os
import re
import shutil
import signal
from pathlib import Path

import pytest

from harness import SYNCMILL, Repo, contents, is_running, wait_for
from syncmill.system.tmux import Pane, Tmux


@pytest.fixture(autouse=True)
def shell_agent(cli):
    cli.configure(agents={"shell": {"command": ["sh"], "unset_env": ["WITHHELD"]}}, agent_priority=["shell"])


@pytest.fixture
def say(tmux, home):
    """Type a line at a session's agent, and wait until it is done."""

    def typed(session, line):
        tmux.type(session["name"], f"{line}\ntouch ~/done")
        wait_for((home / "done").exists)
        (home / "done").unlink()

    return typed


def files_of(run):
    return run["candidates"][0]["files"]


@pytest.mark.parametrize("stale_server", [True, False])
def test_the_agent_gets_this_shells_environment_and_tmux_does_not(cli, home, tmux, say, stale_server):
    if not stale_server:
        tmux.kill()
    variables = {"API_KEY": "hunter2 $(x);", "WITHHELD": "1", "CLAUDECODE": "1", "TERM": "outer", "COLUMNS": "7"}
    session = cli.json("session", "start", env=variables)
    say(session, "env > ~/env")
    got = dict(line.split("=", 1) for line in (home / "env").read_text().splitlines())
    assert (got["API_KEY"], got["SYNCMILL_HOME"], got["PWD"]) == ("hunter2 $(x);", str(cli.state), str(cli.directory))
    assert not {"STALE", "WITHHELD", "CLAUDECODE", "COLUMNS"} & got.keys()
    assert got["TERM"] != "outer" and got["TMUX"].startswith(session["socket"])
    known = tmux("show-environment", "-g") + tmux("show-environment", "-t", session["name"])
    assert "hunter2" not in known + tmux("list-panes", "-a", "-F", "#{pane_start_command}")
    assert not [name for name, (_, content) in contents(cli.state).items() if b"hunter2" in content]


def test_direct_sessions_belong_to_their_checkout(cli, repo, home, tmux, say):
    other = Repo.create(repo.path.parent / "odd #(touch ran) $HOME;" / "project").path
    cli.configure(
        monitor={"session_prefix": "my.#(touch ran)"}, agents={"shell": {"command": ["sh"], "enabled": False}}
    )
    assert cli.error("session", "start") == "attaching needs a terminal"
    ours, theirs = cli.json("session", "start", "shell"), cli.json("session", "open", "--workspace=direct", cwd=other)
    assert ours["name"] == f"my___touch_ran_-shell-{ours['id']}"
    say(theirs, "touch made")
    assert (other / "made").exists() and not list(home.parent.rglob("ran"))
    assert [each["id"] for each in cli.json("session", "list", cwd=home)] == [theirs["id"], ours["id"]]
    assert cli.error("session", "stop", "shell", cwd=home).startswith("that fits the sessions")

    terminal = tmux.terminal([*SYNCMILL, "session", "start"], repo.path / "src")
    wait_for(lambda: tmux.watched() == ours["name"])
    assert [(each["id"], each["state"]) for each in cli.json("session", "list")] == [(ours["id"], "attached")]
    terminal.type("\x02d")
    assert terminal.wait() == 0 and f"syncmill session attach {ours['id']}" in terminal.shown

    tmux("rename-session", "-t", ours["name"], "renamed")
    say({"name": "renamed"}, "trap '' HUP; echo $$ > ~/pid")
    tmux.type("renamed", "exec sleep 300")
    assert [each["state"] for each in cli.json("session", "stop", "--all")] == ["stopped"]
    wait_for(lambda: not is_running((home / "pid").read_text().strip()))
    assert cli.error("session", "attach", "shell") == "there is no session 'shell' here"
    assert cli.json("session", "attach", theirs["name"])["state"] == "detached"


def test_an_agent_that_fails_leaves_its_words_and_bad_input_leaves_nothing(cli, home, tmux, tools):
    broken = {"command": ["sh", "-c", "echo please log in; read line; exit 3"]}
    cli.configure(agents={"broken": broken, "server": {"acp": ["sh"]}})
    session = cli.json("session", "start", "broken")
    tmux.type(session["name"], "")
    wait_for(lambda: cli.json("session", "list")[0]["state"] == "failed")
    wait_for(lambda: "Detach to leave" in tmux.screen(session["name"]))
    assert "please log in" in tmux.screen(session["name"])
    assert cli.json("session", "start", "broken")["state"] == "detached"
    assert cli.error("session", "open", "server", "--json") == "server is an ACP server, which has no screen"
    assert "not installed" in cli.error("session", "open", "codex", "--json")
    assert "set-up command" in cli.error("session", "open", "--json", env={"SYNCMILL_WORKSPACE__SETUP": '["false"]'})
    (home / "bin/git").symlink_to(tools / "git")
    assert cli.error("session", "open", "--json", env={"PATH": str(home / "bin")}) == "tmux is not installed"
    assert cli.json("session", "isolated-list") == []


def test_an_agent_that_ends_well_never_counts_as_failed(home, tmux):
    """tmux 3.3 misses about one exit in fifteen."""
    server = Tmux()
    for _ in range(30):
        server.open("brief", [Pane("brief", ["/bin/sh", "-c", "read line"])], home, os.environ, keep_failed=True)
        tmux.type("brief", "")
        wait_for(lambda: not server.panes("brief"))


def test_checkpoints_are_runs_that_hold_only_what_is_not_applied(cli, repo, home, tmux, say):
    repo.commit({".gitignore": ".env\nnode_modules\n"})
    repo.write(".env", "A=1\n")
    repo.write("b.txt", "uncommitted\n")
    cli.configure(workspace={"include": [".env"], "setup": ["sh -c 'mkdir node_modules; touch node_modules/x'"]})
    cli.gate("test ! -e bad")
    session = cli.json("session", "open")
    workspace = Path(session["directory"])
    assert {".env", "node_modules/x"} <= contents(workspace).keys()
    assert (workspace / "b.txt").read_text() == "uncommitted\n"
    assert cli.error("session", "checkpoint") == f"session {session['id']} has no new edits"

    say(session, "echo one > new; git add new; git commit -qm One; echo loose > loose")
    before = contents(workspace, with_git=True)
    first = cli.json("session", "checkpoint", session["id"][:2], "-m", "Add things")
    assert contents(workspace, with_git=True) == before and not (repo.path / "new").exists()
    assert (first["state"], first["candidates"][0]["verdict"], files_of(first)) == (
        "pending",
        "passed",
        ["loose", "new"],
    )
    assert cli.json("session", "checkpoint")["id"] == first["id"]
    cli("apply", first["id"])
    repo.write("loose", "the user's own\n")

    say(session, "echo two > new")
    second = cli.json("session", "checkpoint", "shell")
    say(session, "echo three > new; touch bad")
    failed = cli.json("session", "checkpoint", code=1)
    say(session, "rm bad")
    last = cli.json("session", "checkpoint")
    assert (files_of(second), files_of(failed), files_of(last)) == (["new"], ["bad", "new"], ["new"])
    states = [run["state"] for run in cli.json("session", "isolated-list")[0]["checkpoints"]]
    assert states == ["pending", "failed", "superseded", "applied"]
    cli("apply", second["winner"])
    cli("apply", last["id"])
    assert (repo.read("new"), repo.read("loose")) == ("three\n", "the user's own\n")
    cli("undo")
    assert repo.read("new") == "two\n"
    assert cli.json("session", "close")["checkpoint"]["id"] == last["id"]
    assert not workspace.exists() and tmux.sessions() == ["other"]


def test_a_session_outlasts_runs_pruning_and_its_tmux(cli, repo, home, tmux, say):
    repo.commit({"b.txt": "later\n"})
    session = cli.json("session", "open")
    say(session, "echo mine > draft")
    tmux.kill()
    cli.configure(workspace={"keep": 0, "stale_seconds": 0.001}, runs={"keep_last": 0})
    assert files_of(cli.run("touch theirs")) == ["theirs"]
    cli("runs", "prune")
    assert cli.json("session", "isolated-list")[0]["state"] == "stopped"

    terminal = tmux.terminal([*SYNCMILL, "session", "attach-isolated", session["id"]], repo.path)
    wait_for(lambda: tmux.watched() == session["name"])
    assert not shutil.which("syncmill") and session["memory"]["add"] in tmux.screen(session["name"])
    say(session, f"{session['memory']['add']} 'Deploys need a ticket'; {session['memory']['search']} ticket > ~/found")
    assert "Deploys need" in (home / "found").read_text()
    assert "Deploys need a ticket" in [note["text"] for note in cli.json("memory", "list")]
    say(session, "git log -p > ~/log; python -m syncmill session checkpoint --json > ~/saved")
    assert "+later" in (home / "log").read_text() and files_of(json.loads((home / "saved").read_text())) == ["draft"]
    say(session, "python -m syncmill session close 2> ~/refused")
    assert "cannot be closed from inside" in (home / "refused").read_text()
    terminal.type("exit 0\n")
    assert terminal.wait() == 0 and f"syncmill session close {session['id']}" in terminal.shown

    shutil.rmtree(cli.state / "workspaces")
    assert cli.json("session", "attach-isolated")["state"] == "detached"
    assert Path(session["directory"], "draft").read_text() == "mine\n"


def test_close_stops_the_agent_first_and_loses_nothing_when_it_is_killed(cli, repo, home, tmux, say):
    repo.commit({".gitignore": "*.log\n", ".worktreeinclude": "*.log\n"})
    repo.sh("echo same > same.log; echo old > edited.log")
    (home / "gate.sh").write_text("test -e work || exit 0; touch ~/gating; test -e ~/go || sleep 300; exit 1")
    cli.gate(f"sh {home}/gate.sh")
    cli.configure(runs={"keep_last": 0})
    session = cli.json("session", "open")
    say(session, "git checkout -qb idea; echo idea > idea; git add .; git commit -qm Idea; git checkout -q -")
    say(session, "echo stashed > aside; git stash -qu; echo notes > my.log; echo new > edited.log; echo work > work")
    say(session, "setsid sh -c 'echo $$ > ~/pid; exec sleep 300' &")
    parting = "trap 'sleep 0.2; echo parting > last; exit' HUP; touch ~/ready; sleep 300 & wait"
    tmux.type(session["name"], f'exec sh -c "{parting}"')
    wait_for((home / "ready").exists)
    closing = cli.background("session", "close")
    wait_for((home / "gating").exists)
    assert not is_running((home / "pid").read_text().strip())
    assert cli.error("session", "checkpoint") == f"session {session['id']} is busy in another process"
    os.kill(closing.pid, signal.SIGKILL)
    wait_for(lambda: cli.json("jobs") == [])
    assert Path(session["directory"], "work").exists()

    (home / "go").touch()
    closed = cli.json("session", "close")
    assert (closed["checkpoint"]["state"], files_of(closed["checkpoint"])) == ("failed", ["last", "work"])
    assert contents(closed["rescued"]).keys() == {"my.log", "edited.log", "stash-0.patch", "branch-idea.patch"}
    cli("runs", "prune")
    assert [run["id"] for run in cli.json("runs", "list")] == [closed["checkpoint"]["id"]]
    cli("apply", closed["checkpoint"]["candidates"][0]["id"])
    repo.git("apply", *map(str, Path(closed["rescued"]).glob("*.patch")))
    assert [repo.read(name) for name in ("work", "aside", "idea")] == ["work\n", "stashed\n", "idea\n"]


def test_close_keeps_what_is_too_large_or_ignored_or_beside_the_workspace(cli, repo, tmux, say):
    repo.commit({".gitignore": "notes/\nnode_modules/\nmade/\n"})
    cli.configure(workspace={"max_changed_bytes": 1000, "setup": ["sh -c 'mkdir -p made; touch made/x'"]})
    session = cli.json("session", "open")
    say(session, "seq 2000 > b.txt; seq 1000 > new; echo small > small; ln -s a.txt link")
    say(session, "mkdir -p notes/a node_modules __pycache__; touch notes/a/plan node_modules/x __pycache__/x")
    say(session, "git init -q notes/clone; touch notes/clone/work ../aside")
    assert [stopped["state"] for stopped in cli.json("session", "stop", session["id"])] == ["stopped"]
    run = cli.json("session", "checkpoint", code=1)
    assert files_of(run) == ["link", "small"] and "lack b.txt, new" in run["candidates"][0]["failure"]["message"]
    closed = cli.json("session", "close")
    assert closed["checkpoint"]["id"] == run["id"]
    kept = {"b.txt", "new", "notes/a/plan", "notes/clone/work", "beside-the-workspace/aside"}
    assert contents(closed["rescued"]).keys() == kept
    assert cli.json("stats") == []


def test_close_keeps_commits_on_no_branch_and_needs_nothing_beside_the_workspace(cli, repo, tmux, say):
    repo.sh("git checkout -qb old; touch old; git add old; git commit -qm Old; git tag -am Old v0; git checkout -q -")
    session = cli.json("session", "open")
    save = "echo {0} > {0}; git add {0}; git commit -qm {0}".format
    say(session, f"git checkout -q --detach; {save('tagged')}; git tag a/b; git checkout -q main")
    say(session, f"git checkout -q --detach; {save('left')}; git checkout -q v0; git checkout -q main")
    say(session, f"git switch -q --orphan pages; {save('page')}; git checkout -q main")
    say(session, "echo work > work; rm -r ../.state")
    closed = cli.json("session", "close")
    assert files_of(closed["checkpoint"]) == ["work"]
    patches = sorted(Path(closed["rescued"]).iterdir())
    assert [re.sub("-[0-9a-f]{8}", "", each.stem) for each in patches] == ["branch-pages", "detached", "tag-a%2Fb"]
    repo.git("apply", *map(str, patches))
    assert [repo.read(name) for name in ("tagged", "left", "page")] == ["tagged\n", "left\n", "page\n"]
