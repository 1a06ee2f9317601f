"""`run --monitor` on a terminal, in a real tmux."""

import json
import os
import shlex
import shutil
import signal
import subprocess

import pytest

from harness import SYNCMILL, wait_for

WAITS = r"""printf 'thinking #(touch ~/ran) \033]2;taken\007\n'; echo $$ > edit
while test ! -e ~/go; do sleep 0.05; done; echo finished"""


@pytest.fixture(autouse=True)
def agents(cli, home):
    cli.agents(slow=WAITS, quick="echo all-done")
    yield
    (home / "go").touch()


def watching(tmux):
    """The viewer that is on screen, once the slow agent's pane shows what it does."""
    name = wait_for(lambda: "-run-" in (name := tmux.watched()) and name)
    wait_for(lambda: "thinking" in tmux.screen(f"{name}:.1"))
    return name


def test_each_agent_gets_a_pane_and_the_result_comes_afterwards(cli, repo, home, tmux):
    assert not shutil.which("syncmill")
    (home / ".tmux.conf").write_text("set -g remain-on-exit on\nset -g destroy-unattached on\n")
    tmux.kill()
    lineup = ["-s", "compete", "-a", "slow", "-a", "quick", "-a", "slow"]
    command = [*SYNCMILL, "run", "--monitor", *lineup, "--prompt-file", "-", "--emit-patch", "../out.patch", "--json"]
    terminal = tmux.terminal(command, repo.path / "src", stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    with terminal.process.stdin as prompt:
        prompt.write(b"Do #(touch ~/ran)")
    name = watching(tmux)
    wait_for(lambda: "quick: changed nothing" in tmux.screen(f"{name}:.2") and "thinking" in tmux.screen(f"{name}:.3"))
    assert "all-done" in tmux.screen(f"{name}:.2") and "Task: Do #(touch ~/ran)" in tmux.screen(f"{name}:.0")
    assert [tmux.screen(f"{name}:.{n}").count(r"> thinking #(touch ~/ran) \x1b]2;taken") for n in (1, 3)] == [1, 1]
    assert tmux("list-panes", "-t", name, "-F", "#{pane_title}").splitlines()[1:] == ["1: slow", "2: quick", "3: slow"]
    assert tmux.screen(f"{name}:.2").count("all-done") == 1
    (home / "go").touch()
    with terminal.process.stdout as result:
        run = json.load(result)
    assert (terminal.wait(), run["state"], name) == (0, "pending", f"syncmill-run-{run['id']}")
    assert "+++ b/edit" in repo.read("out.patch") and not (home / "ran").exists()
    assert tmux.sessions() == []


def test_leaving_stops_nothing_and_a_second_ctrl_c_does(cli, repo, tmux):
    cli.configure(monitor={"enabled": True, "session_prefix": "mine"})
    terminal = tmux.terminal([*SYNCMILL, "run", "Work"], repo.path)
    name = watching(tmux)
    run_id = name.removeprefix("mine-run-")
    terminal.type("\x02d")
    assert terminal.wait() == 0 and f"syncmill monitor {run_id}" in terminal.shown
    tmux.kill()

    terminal = tmux.terminal([*SYNCMILL, "monitor"], repo.path)
    watching(tmux)
    tmux("select-pane", "-t", f"{name}:.1")
    terminal.type("\x03")
    wait_for(lambda: "Ctrl-C again" in tmux.screen(f"{name}:.1"))
    assert tmux.watched() == name
    terminal.type("\x03")
    assert terminal.wait() == 130 and f"Run {run_id}: interrupted" in terminal.shown
    assert cli.json("monitor", run_id, code=130)["candidates"][0]["files"] == ["edit"]
    assert tmux.sessions() == []


@pytest.mark.parametrize("killed", [False, True])
def test_inside_tmux_it_switches_there_and_back(cli, repo, home, tmux, killed):
    cli.gate("test ! -e edit", repairs=0)
    tmux.terminal(["tmux", "attach", "-t", "other"], repo.path)
    wait_for(tmux.watched)
    command = shlex.join([*SYNCMILL, "run", "--monitor", "-a", "slow", "--repo", str(repo.path), "Work"])
    tmux.type("other", f"SYNCMILL_HOME={cli.state} {command}; echo code=$?")
    watching(tmux)
    if killed:
        os.kill(cli.json("jobs")[0]["pid"], signal.SIGKILL)
    else:
        (home / "go").touch()
    wait_for(lambda: f"code={130 if killed else 1}\n" in tmux.screen("other"))
    assert f": {'interrupted' if killed else 'failed'} (route" in tmux.screen("other")
    assert (tmux.watched(), tmux.sessions()) == ("other", ["other"])


def test_without_a_terminal_or_a_working_tmux_it_says_so_and_runs(cli, repo, home, tmux, tools, monkeypatch):
    done = cli("run", "--monitor", "-a", "quick", "Work", "--json")
    assert "No monitor, since this is no terminal" in done.stderr and json.loads(done.stdout)["state"] == "no_changes"

    def on_terminal(*arguments):
        terminal = tmux.terminal([*SYNCMILL, "run", "--monitor", "Work", *arguments], repo.path)
        return terminal.wait(), terminal.shown

    code, shown = on_terminal("-a", "quik")
    assert code == 1 and "Did you mean `quick`?" in shown
    with monkeypatch.context() as changed:
        changed.setenv("SYNCMILL_GATE__COMMANDS", '["no-such-gate"]')
        code, shown = on_terminal("--json")
    assert '"state": "failed"' in shown
    assert code == 1 and "Error: the gate `no-such-gate` cannot start" in shown and tmux.sessions() == ["other"]
    for name in ("git", "sh", "ls", "wc", "tr", "cat"):
        (home / "bin" / name).symlink_to(tools / name)
    with monkeypatch.context() as changed:
        changed.setenv("PATH", str(home / "bin"))
        code, shown = on_terminal("-a", "quick")
        assert code == 0 and "since tmux is not installed" in shown and "all-done" in shown
        (home / "bin/tmux").write_text("#!/bin/sh\necho protocol version mismatch >&2; exit 1")
        (home / "bin/tmux").chmod(0o755)
        code, shown = on_terminal("-a", "quick")
        assert code == 0 and "protocol version mismatch" in shown and ": no_changes" in shown
