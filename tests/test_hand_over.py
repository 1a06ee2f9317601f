"""Work that a limit cuts short goes to the next agent, or waits for one."""

import json
import os
import pty
import subprocess
from contextlib import suppress

from harness import SYNCMILL, wait_for

LIMIT = 'echo "Error: usage limit reached. Try again in 2h" >&2; exit 1'
HALF = f"echo begun > half.txt; echo Wrote the parser.; {LIMIT}"
REST = "test -e half.txt; touch rest.txt"


def test_the_next_agent_goes_on_from_the_files_even_after_a_resume(cli):
    cli.gate("true")
    cli.agents(first=HALF, second="touch ~/started; sleep 300")
    process = cli.background("run", "Build it")
    wait_for((cli.home / "started").exists)
    assert "syncmill say" in cli("continue", "faster", code=1).stderr
    cli("stop")
    process.communicate()

    cli.agents(first=HALF, second=REST)
    run = cli.json("runs", "resume")
    cut_off, _, last = run["candidates"]
    assert (run["winner"], last["files"]) == (last["id"], ["half.txt", "rest.txt"])
    assert (cut_off["cut_off"], last["taken_over_from"], len(cli.prompts("first"))) == (True, cut_off["id"], 1)
    assert all(said in cli.prompts("second")[-1] for said in ("Build it", "Wrote the parser.", "+begun"))
    records = {record["agent"]: record for record in cli.json("stats")}
    assert (records["first"]["gated"], records["first"]["win_rate"], records["second"]["passed"]) == (0, None, 1)


def test_one_agent_on_two_models_is_two_agents(cli):
    def by_model(big, small):
        cli.agents(solo=f'case "$SYNCMILL_MODEL" in big) {big};; small) {small};; esac')

    cli.gate("true")
    by_model(HALF, "touch ~/started; sleep 300")
    process = cli.background("run", "Build it", "-s", "pipeline", "-a", "solo:big", "-a", "solo:small")
    wait_for((cli.home / "started").exists)
    cli("stop")
    process.communicate()
    by_model(HALF, REST)
    run = cli.json("runs", "resume")
    assert [call["requested_model"] for call in run["calls"]] == ["big", "small", "small", "small"]

    cli("agents", "--reset")
    by_model("touch big.txt", f"touch begun.txt; {LIMIT}")
    cut_off, last = cli.json("continue", "More")["candidates"]
    assert (cut_off["requested_model"], last["requested_model"]) == ("small", "big")
    assert {"begun.txt", "big.txt"} <= set(last["files"])


def test_a_plain_failure_starts_afresh_unless_the_user_hands_it_over(cli):
    cli.agents(first="touch half.txt; exit 1", second="touch rest.txt")
    assert cli.json("run", "Build it")["candidates"][1]["files"] == ["rest.txt"]
    taken = cli.json("continue", "--candidate", "first", "-a", "second")["candidates"][0]
    assert (taken["agent"], taken["files"]) == ("second", ["half.txt", "rest.txt"])
    assert "Build it" in cli.prompts("second")[-1]


def test_a_follow_up_a_repair_and_a_stage_are_handed_over_too(cli):
    cli.agents(first="touch one", second=REST)
    cli("run", "Build it")
    cli.agents(first=HALF, second=REST)
    assert cli.json("continue", "Add more")["candidates"][1]["files"] == ["half.txt", "one", "rest.txt"]
    assert all(said in cli.prompts("second")[-1] for said in ("Build it", "Add more"))

    cli("agents", "--reset")
    run = cli.json("run", "Build it", "-s", "pipeline")
    assert (run["state"], [made["agent"] for made in run["candidates"]]) == ("pending", ["first", "second", "second"])

    cli("agents", "--reset")
    cli.agents(first=f"test ! -e half.txt || {{ {LIMIT}; }}; touch half.txt", second=REST)
    run = cli.json("run", "Build it", "--gate", "sh -c 'test ! -e half.txt || test -e rest.txt'")
    assert run["winner"] == run["candidates"][1]["id"] and "fails the project's checks" in cli.prompts("second")[-1]


def test_a_board_item_is_picked_up_where_the_limit_left_it(cli):
    cli.agents(solo=HALF)
    item = cli.json("board", "add", "Build it")["id"]
    assert "solo rests until" in cli("board", "run", code=1).stderr
    cli.agents(solo=REST)
    cli("agents", "--reset")
    cli("board", "run")
    (run,) = cli.json("runs", "list")
    assert (run["state"], cli.json("board", "show", item)["state"]) == ("pending", "review")


def test_a_council_that_was_cut_off_keeps_its_files(cli):
    cli.agents(solo=HALF)
    cli("run", "Build it", "-s", "council", code=1)
    cli.agents(solo=REST)
    assert cli.json("runs", "resume")["candidates"][-1]["files"] == ["half.txt", "rest.txt"]


def test_a_terminal_is_asked_whether_to_wait(cli):
    cli.agents(solo=f"test -e half.txt || {{ {HALF}; }}")
    ours, theirs = pty.openpty()
    os.write(ours, b"y\n")
    command = [*SYNCMILL, "run", "Build it", "--json"]
    process = subprocess.Popen(command, cwd=cli.directory, stdin=theirs, stderr=theirs, stdout=subprocess.PIPE)
    os.close(theirs)
    shown = b""
    with suppress(OSError):  # Linux ends a closed terminal with an error
        while more := os.read(ours, 4096):
            shown += more
            if b"Waiting, since" in more:
                cli("agents", "--reset")
    os.close(ours)
    assert b"Wait, and go on then?" in shown
    assert json.loads(process.communicate()[0])["state"] == "pending"


def test_when_every_agent_rests_the_run_says_until_when_and_can_wait(cli):
    cli.agents(solo=HALF)
    said = cli("run", "Build it", code=1).stdout
    assert "No agent can work now: solo rests until" in said and "--wait" in said
    cut_short = cli.json("runs", "show")["id"]
    assert "--wait" in cli("run", "Another task", code=1).stderr

    def waiting(*arguments):
        process = cli.background(*arguments, "--wait", "--json")
        while "Waiting, since solo rests until" not in (line := process.stderr.readline()):
            assert line
        return process

    process = waiting("run", "Another task")
    cli("stop")
    assert json.loads(process.communicate()[0])["state"] == "interrupted"

    cli.agents(solo=REST)
    process = waiting("continue", cut_short)
    cli("agents", "--reset")
    run = json.loads(process.communicate()[0])
    assert (run["id"], run["candidates"][-1]["files"]) == (cut_short, ["half.txt", "rest.txt"])
