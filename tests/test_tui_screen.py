"""What the terminal UI shows of hostile, huge and changing data, and how it treats a real terminal."""

import shlex
import time

import pytest
from msgspec.structs import replace

from harness import SYNCMILL, wait_for
from syncmill.state.project import open_project
from tui_rig import in_event_loop, opened

MARKUP = "[b]x[/][/] [@click=app.quit]y"
HOSTILE = f"{MARKUP} \x1b]0;t\x07\x1b[2J\x9b\u202e\r\nnext"


@in_event_loop
async def test_hostile_text_stays_text(cli, repo, home):
    (home / "hostile").write_text(HOSTILE)
    cli.agents(solo='cat ~/hostile; cp ~/hostile "$(tr / : < ~/hostile)"')
    cli.configure(teams={HOSTILE: {"agents": ["solo"], "goals": [HOSTILE]}})
    cli("board", "add", HOSTILE, "--goal", HOSTILE)
    cli("room", "create", HOSTILE)
    cli("run", HOSTILE, "--detach")
    cli("logs", "--follow")

    async def check(*keys, shows=MARKUP):
        await user.press(*keys)
        await user.sees(shows)
        assert not set(user.screen) & set("\x1b\x07\x9b\u202e\r"), user.screen

    async with opened(repo.path, "runs", size=(160, 48), notifications=True) as user:
        await check(shows=f"{MARKUP} \\x1b]0;t\\x07\\x1b[2J\\x9b\\u202e")
        await check("d", shows=f"+{MARKUP}")
        await check("o", shows="completed")
        await check("escape", "v", shows=f"  {MARKUP}")
        await check("escape", "g", shows="to your files")
        await check("ctrl+s", shows="file changed")
        assert "[b]x[:][:]" in user.told
        await check("1", shows=f"goal: {MARKUP}")
        await check("7", shows="draft")
        await check("4", "e", shows=f"Edit the team {MARKUP}")
        await check("escape", "n", "tab", "tab", "tab", "enter", shows=f"  {MARKUP}")
        await user.press("escape")
        await user.is_refused(None, "'[b]x[/][/]'", Task="x", Agents=MARKUP)


@in_event_loop
async def test_huge_and_changing_data(cli, repo):
    files = "seq 200000 > a.py; head -c 3000000 /dev/zero | tr '\\0' x > b.txt; echo last > z.txt; mv a.txt zz.txt"
    first = cli.run(f"seq 100000; {files}")
    run_store = open_project(repo.path).run_store
    model = run_store.find(first["id"])

    def add(number):
        run_store.add_run(replace(model, id=f"r{number:03}", prompt=f"Task {number}", state="failed", winner=None))

    async with opened(repo.path, "runs") as user:
        await user.sees("5 files")
        await user.press("tab", "end")
        await user.sees("[98,000 more lines; see `syncmill logs")
        await user.press("pageup")
        await user.no_longer_sees("more lines")
        position = user.screen.splitlines()[-6]
        run_store.update_run(first["id"], prompt="Changed")
        await user.until(lambda: "Changed" in map(str, user.app.view.pager.lines))
        assert user.screen.splitlines()[-6] == position

        await user.press("d")
        await user.sees("a.py")
        await user.press("end")
        await user.sees("+last", "more characters]", "zz.txt (renamed from a.txt)")
        assert any("199,501 more lines" in str(line) for line in user.app.focused.lines)
        await user.press("o")
        await user.sees("route/1: completed")
        await user.press("end")
        await user.sees("[98,000 more lines; see `syncmill logs")
        await user.press("escape", "home")

        for number in range(1, 121):
            add(number)
        await user.sees("Run r")
        for _ in range(3):
            rows = len(user.app.view.listing.rows)
            await user.press("end")
            await user.until(lambda rows=rows: len(user.app.view.listing.rows) > min(rows, 120))
        await user.press("up")
        await user.sees("Run r001")
        listed = user.screen.splitlines()[2:7]
        await user.fill("c", Prompt="Half typed")
        add(121)
        await user.until(lambda: len(user.app.view.listing.rows) == 122)
        await user.sees("Half typed")
        await user.press("escape")
        assert user.screen.splitlines()[2:7] == listed
        await user.submit("k")
    assert [run.id for run in run_store.runs("discarded")] == ["r001"]


def test_in_a_real_terminal_it_hands_over_to_tmux_and_comes_back(cli, repo, tmux):
    assert cli.error("tui") == "this needs a terminal"
    cli("dashboard", "--refresh", "nan", code=2)
    cli.configure(agents={"shell": {"command": ["sh"]}}, agent_priority=["shell"])
    room = cli.json("room", "create", "echo from the room")["id"]
    cli("room", "round", room, code=None)
    # With TMUX unset, the pane stands for a plain terminal.
    command = shlex.join(["env", "-u", "TMUX", f"SYNCMILL_HOME={cli.state}", *SYNCMILL, "tui", "--tab", "sessions"])
    tmux("new-session", "-d", "-s", "ui", "-x", "80", "-y", "24", "-c", str(repo.path), f"{command}; echo exit $?; cat")

    def screen():
        return tmux("capture-pane", "-p", "-t", "ui:")

    def press(keys, shows):
        tmux("send-keys", "-t", "ui:", *keys.split())
        try:
            wait_for(lambda: time.sleep(0.03) or shows in screen())
        except AssertionError:
            pytest.fail(screen())

    press("", "No sessions")
    press("a", "The default")
    press("C-s", "shares this project's memory")
    press("t", "[syncmill-")
    tmux.type("ui:", "touch typed.txt; echo $((6 * 7))z")
    press("", "42z")
    tmux("detach-client")
    press("", "Workspace:")
    press("P", "Checkpoint session")
    press("Enter", "typed.txt")
    press("!", "Try run")
    tmux.type("ui:", "echo mine > own.txt; echo $((6 * 7))y >&2; sleep 60")
    press("", "42y")
    press("C-c", "Press Enter to go back")
    press("Enter", "+mine")
    press("6", "Checkpoints")
    press("C", "Close session")
    press("Enter", "No sessions")
    press("7", "awaiting_decision")
    press("t", "[syncmill-")
    tmux("detach-client")
    press("", "7 Rooms")
    press("q", "exit 0")
    assert cli.json("runs", "show")["candidates"][-1]["files"] == ["own.txt", "typed.txt"]
