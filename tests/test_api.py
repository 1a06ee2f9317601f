"""The Python API, from threads and event loops, and the examples of its page."""

import asyncio
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import syncmill
from harness import wait_for

WAITS = "echo partial > x; touch ~/began; while test ! -e ~/go; do sleep 0.05; done"


def test_the_examples_of_the_manual_run(cli, repo):
    cli.agents(one="echo $$ >> x", two="echo $$ >> y")
    page = (Path(__file__).parents[1] / "docs/python.md").read_text()
    printed = [
        subprocess.run([sys.executable, "-c", code], cwd=repo.path, check=True, capture_output=True, text=True).stdout
        for code in re.findall(r"(?ms)^```python\n(.*?)^```", page)
    ]
    assert printed[0].startswith("pending ") and "+++ b/x" in printed[0]
    assert "run.pending" in printed[1] and printed[2].count(" pending\n") == 2
    assert repo.git("status", "--short") == ""


def test_a_run_goes_from_start_to_undo_in_a_thread(cli, repo):
    cli.agents(one="echo 1 >> x", two="echo 2 >> x")
    cli.gate("test -e x")

    def work():
        run = syncmill.start("Write x", repo=repo.path, strategy="compete", agents=["one", "two"]).wait()
        run = run.select("two").follow_up("Again").wait()
        return run, run.apply(verify=True), repo.read("x"), run.undo()

    with ThreadPoolExecutor() as threads:
        run, applied, text, undone = threads.submit(work).result()
    assert (run.candidates[0].agent, run.candidates[0].files, text) == ("two", ("x",), "2\n2\n")
    assert (applied.state, applied.files, applied.tested, undone.state) == ("applied", ("x",), True, "pending")
    assert [summary.state for summary in syncmill.list_runs(repo=repo.path)] == ["pending", "superseded"]
    assert run.diff() == cli("diff").stdout


def test_a_run_starts_stops_and_resumes_inside_an_event_loop(cli, repo, home):
    cli.agents(solo=WAITS)

    async def work():
        run = syncmill.start("Work", repo=repo.path)
        with pytest.raises(TimeoutError):
            await run.wait_async(timeout=0.1)
        wait_for((home / "began").exists)
        stopped = run.stop()
        (home / "go").touch()
        return stopped, await stopped.resume().wait_async()

    stopped, finished = asyncio.run(work())
    assert (stopped.state, stopped.candidates[0].files, finished.state) == ("interrupted", ("x",), "pending")


def test_events_are_read_from_a_position_and_a_message_reaches_the_next_call(cli, repo, home):
    cli.agents(solo=f'{WAITS}; if grep -q "Use tabs" "$PROMPT"; then touch y; fi')
    cli.gate("test -e y")
    run = syncmill.start("Work", repo=repo.path)
    wait_for((home / "began").exists)
    run.send("Use tabs")
    earlier = list(run.events())
    (home / "go").touch()
    later = list(run.events(earlier[-1].position, follow=True))
    assert earlier[0].kind == "run.running" and later[-1].kind == "run.pending"
    assert [*earlier, *later] == list(run.events())
    with pytest.raises(syncmill.Problem, match="has ended"):
        run.send("Too late")


def test_a_question_becomes_work_that_is_edited_by_hand_and_handed_over(cli, repo):
    cli.agents(one="echo It is in a.txt.; touch one", two="cp mine two")
    asked = syncmill.ask("Where is it?", repo=repo.path).wait()
    assert (asked.state, asked.candidates[0].reply.strip(), asked.candidates[0].files) == (
        "no_changes",
        "It is in a.txt.",
        (),
    )
    run = syncmill.start("Work", repo=repo.path).wait()
    directory = Path(run.open().path)
    (directory / "mine").write_text("mine")
    [released] = run.release()
    assert not directory.exists()
    last = run.follow_up(candidate=released.edits, agent="two").wait()
    assert (last.result.agent, last.result.files) == ("two", ("mine", "one", "two"))

    last.apply(paths=["two"])
    assert last.refresh().left == ("mine", "one")
    assert "partly applied" in cli("runs", "list").stdout and "takes the rest" in cli("runs", "show").stdout
    last.apply()
    assert "partly" not in cli("runs", "list").stdout


def test_mistakes_raise_a_problem_with_a_hint(cli, repo, tmp_path):
    cli.agents(solo="exit 1")
    for options, cause in [
        ({"strategy": "compeet"}, "unknown strategy"),
        ({"agents": "solo"}, "an option is invalid"),
        ({"max_calls": 0}, "an option is invalid"),
        ({"repo": tmp_path}, "git"),
    ]:
        with pytest.raises(syncmill.Problem, match=cause) as raised:
            syncmill.start("Work", **{"repo": repo.path} | options)
        assert raised.value.hint
    with pytest.raises(TypeError, match="stratgy"):
        syncmill.start("Work", repo=repo.path, stratgy="route")
    run = syncmill.start("Work", repo=repo.path).wait()
    assert run.state == "failed"
    with pytest.raises(syncmill.Problem, match="is failed"):
        run.apply()


def test_importing_the_package_imports_nothing_else():
    code = "import sys; before = set(sys.modules); import syncmill; print(*sorted(set(sys.modules) - before))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == ["syncmill"]


@pytest.mark.parametrize("kind", ["room", "workflow", "board"])
def test_every_kind_of_run_takes_the_limits_of_run(cli, kind):
    cli.agents(solo="sleep 30")
    plan = '{"goal": "Work", "final_node": "a", "nodes": [{"id": "a", "agent": "solo", "prompt": "Work"}]}'
    if kind == "room":
        command = ["room", "round", cli.json("room", "create", "Work")["id"]]
    elif kind == "workflow":
        command = ["workflow", "run", cli.json("workflow", "plan", "--file", "-", stdin=plan)["id"]]
    else:
        cli("board", "add", "Work")
        command = ["board", "run", "--loop", "--parallel", "2"]
    cli(*command, "--timeout", "0.3", "--max-calls", "1", "--gate", "true", code=1)
    run = cli.json("runs", "show", cli.json("runs", "list")[0]["id"])
    assert ([call["status"] for call in run["calls"]], run["gate"]) == (["timeout"], ["true"])
