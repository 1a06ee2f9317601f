"""The terminal UI's tabs, driven by keys against real state."""

import shutil
from pathlib import Path

import pytest

from board_rig import closes
from calc_rig import FIX, GREEN, MISS, ODD, UNRELATED, adds_tests, compete, route, set_up, winner
from harness import wait_for, writes
from syncmill.tui.app import Dashboard
from tui_rig import in_event_loop, opened, waits_for


@pytest.fixture(autouse=True)
def no_job_outlives_its_test(cli):
    yield
    if (cli.state / "detached").exists():
        for job in cli.json("jobs"):
            cli("stop", "--force", job["id"], code=None)


@in_event_loop
async def test_a_run_from_its_start_to_an_undo(cli, repo, home):
    test = "import calc\nassert calc.half(3) == 1.5\n"
    cli.agents(
        wrong=f"echo reading; {waits_for('go')}\n" + writes({"calc.py": "half = lambda n: n // 2\n"}),
        right=f"echo thinking; {waits_for('go')}\ntest ! -e calc.py || touch more.txt\n"
        + writes({"calc.py": "half = lambda n: n / 2\n", "test_calc.py": test}),
    )
    cli.gate("sh -c 'echo checking; test ! -e test_calc.py || python -B test_calc.py'")
    async with opened(repo.path, "runs") as user:
        await user.sees("No runs yet", "q Quit")
        await user.is_refused("n", "nobody", "Hint: ", Task="--Halve it\nexactly", Agents="nobody")
        await user.press("escape")
        await user.submit("n", Strategy="compete")
        await user.sees("● wrong", "│ reading", "● right", "│ thinking")
    (run,) = cli.json("runs", "list")
    assert (run["state"], run["prompt"]) == ("running", "--Halve it\nexactly")
    name = run["id"]

    async with opened(repo.path, "runs") as user:
        await user.sees("│ thinking")
        await user.press("enter")
        await user.until(lambda: any("reading" in row and "thinking" in row for row in user.screen.splitlines()))
        (home / "go").touch()
        await user.is_told(f"Run {name} is pending.")
        await user.until(lambda: any("n // 2" in row and "n / 2" in row for row in user.screen.splitlines()))
        await user.sees("★ winner", "NEW TESTS OF", "fail", "votes")
        await user.fill("g")
        await user.sees(f"Candidate     {name}-2 right")
        await user.press("escape", "tab", "o")
        await user.sees("checking")
        await user.pilot.click(offset=(60, 15))
        await user.press("question_mark", "escape")
        await user.sees("checking")
        await user.press("left")
        await user.submit("g")
        assert "n // 2" in repo.read("calc.py"), "the candidate under the cursor, which is not the winner"
        await user.sees("★ applied")
        await user.press("d", "d")
        await user.sees("STRATEGY", f"{name}  applied")
        await user.submit("u")
        assert not (repo.path / "calc.py").exists()
        await user.sees(f"{name}  pending")
        await user.submit("c", Prompt="One more file")
        await user.sees(f"follows {name}", "more.txt", f"{name}  superseded")
        await user.sees("pending")
        await user.fill("k")
        await user.press("escape")
        assert cli.json("runs", "show")["state"] == "pending"
        await user.submit("k")
        await user.sees("discarded")
        await user.press("3", "down")
        await user.sees("compete with wrong, right", "Candidates")
        await user.press("f")
        await user.sees("with saved reports", "compete with wrong, right")


@in_event_loop
async def test_an_apply_that_takes_time_or_leaves_conflicts(cli, repo, home):
    name = cli.run("echo theirs > b.txt; for n in $(seq 30); do touch a$n; done")["id"]
    cli.gate(f"sh -c '{waits_for('go')}; exit 1'")
    async with opened(repo.path, "runs") as user:
        await user.sees("31 files")
        await user.submit("g", Verify=True)
        await user.sees("Its job is at work")
    async with opened(repo.path, "runs") as user:
        await user.sees("Its job is at work")
        (home / "go").touch()
        await user.is_told("Error: the merged result fails")
    repo.write("b.txt", "mine\n")
    async with opened(repo.path, "runs") as user:
        await user.sees("Its last job failed. Error: the merged result fails")
        await user.is_refused("g", "your edits conflict")
        await user.submit(Markers=True)
        await user.sees(f"Applied {name}-1")
        await user.press("end")
        await user.sees("Conflicts to resolve: b.txt")
        await user.press("escape")
        await user.sees(f"{name}  applied")
        assert "failed" not in user.screen and not user.told


@in_event_loop
async def test_an_old_failure_is_shown_and_an_apply_can_accept_it(cli, repo):
    set_up(cli, repo, GREEN | ODD | UNRELATED)
    name = route(cli, solo=FIX)["id"]
    async with opened(repo.path, "runs") as user:
        await user.sees("no_worse", f"{name}-1 fixes 1, breaks 0, 1 failed before")
        await user.is_refused("g", "Accept: 'failed' is not one of no_worse, edits_tests", Accept="failed")
        await user.submit(Verify=True, Accept="")
        await user.is_told("--accept no_worse")
        assert "n // 2" in repo.read("calc.py")
        await user.submit("g", Verify=True, Accept="no_worse")
        await user.is_told(f"Run {name} is applied.")
    assert "n / 2" in repo.read("calc.py")


@in_event_loop
async def test_a_disagreement_is_shown_and_the_other_reading_can_be_selected(cli, repo):
    set_up(cli, repo, GREEN)
    exact = f"{FIX}\n{adds_tests(sign='calc.half(-3) == -1.5', longer='calc.half(-3) == calc.half(-3.0) == -1.5')}"
    run = compete(cli, exact=exact, truncates=f"{MISS}\n{adds_tests(sign='calc.half(-3) == -1')}")
    assert winner(run) == "exact"
    other = f"{run['id']}-2"
    async with opened(repo.path, "runs") as user:
        await user.sees("NEW TESTS OF")
        await user.press("tab", "pagedown")
        await user.sees("passing candidates disagree", "        assert calc.half(-3) == -1")
        await user.sees(f"{other} truncates passes it", f"syncmill select {other}")
        await user.press("d")
        await user.sees("exact  ★ winner", "* Select")
        await user.press("right")
        await user.fill("asterisk")
        await user.sees(f"Select {other}?")
        await user.submit()
        await user.is_told(f"Selected {other} truncates.")
        await user.sees("truncates  ★ winner")
    assert winner(cli.json("runs", "show")) == "truncates"
    assert repo.git("status", "--short") == ""


@in_event_loop
async def test_an_invalid_field_is_refused_before_any_job_starts(cli, repo):
    cli.agents(solo="touch made.txt")
    cli("board", "add", "Make it")
    async with opened(repo.path, "board") as user:
        await user.sees("task: Make it")
        for amount in ("cheap", "nan", "0"):
            await user.is_refused("n", "Cost limit: it must be a number of dollars", Task="Go", Cost_limit=amount)
            await user.press("escape")
        await user.is_refused("n", "only plans", Task="millflow: Go", Strategy="compete")
        await user.press("escape")
        await user.is_refused("X", "At once: it must be a whole number from 1 to 64", At_once="65")
        await user.press("escape")
        await user.is_refused("e", "Say what to change")
    assert cli.json("runs", "list") == []


@in_event_loop
async def test_work_goes_on_if_the_user_quits_before_it_has_begun(cli, repo):
    cli.agents(solo="touch made.txt")
    async with opened(repo.path, "runs") as user:
        await user.fill("n", Task="Make it")
        await user.press("ctrl+s")
    wait_for(lambda: [run["state"] for run in cli.json("runs", "list")] == ["pending"])


@in_event_loop
async def test_jobs_are_followed_stopped_and_killed(cli, repo):
    cli.agents(solo=f"touch half-done; seq 500; {waits_for('more')}; seq 901 999; {waits_for('never')}")
    first, second = (cli.json("run", f"Task {number}", "--detach")["id"] for number in (1, 2))
    third = cli.background("run", "In a terminal")
    async with opened(repo.path, "runs") as user:
        await user.sees("● 3", "In a terminal")
        await user.press("home")
        await user.sees("│ 500")
        await user.press("d")
        await user.sees("> 500")
        await user.press("pageup")
        await user.no_longer_sees("> 500")
        read_back = user.screen
        (cli.home / "more").touch()
        await user.until(lambda: "999" in cli("logs").stdout)
        await user.app.view.reload()
        assert user.screen == read_back
        await user.press("end")
        await user.sees("> 999")
        await user.press("escape")
        await user.submit("s")
        assert third.wait(30) == 130
        await user.press("v")
        await user.sees("PROCESS", f"Run {first}: route")
        await user.submit("s")
        await user.sees(f"{first}  run   interrupted")
        assert '"state"' not in user.screen
        await user.press("home")
        await user.submit("K")
        await user.sees(f"{second}  run   interrupted")
        await user.press("F")
        await user.is_told("The log stands still.")
        await user.press("R")
        await user.is_told("Nothing to recover.")
        await user.press("v")
        await user.sees("STRATEGY", "1 file")


@in_event_loop
async def test_the_board(cli, repo):
    cli.agents(solo='! grep -q Fail "$PROMPT" || exit 1; touch made.txt')
    shutil.copy(Path(__file__).with_name("review-candidates.json"), "-report.json")
    repo.write("syncmill.toml", '[sandbox]\nmode = "off"')  # so that each command prints a notice
    async with opened(repo.path, "board") as user:
        await user.sees("The board is empty")
        await user.submit("X")
        await user.is_told("No item is ready.")
        await user.is_refused("a", "Task: it is empty")
        await user.submit(Task="Fail", Goal="--docs", Human=True)
        await user.sees("human required: yes", "goal: --docs")
        await user.press("h")
        await user.no_longer_sees("human required")
        await user.submit("x")
        await user.sees("state: blocked")
        await user.press("b")
        await user.sees("state: planned")
        await user.is_refused("e", "no clean pass", State="done", Note="-n kept")
        await user.submit(Sign_off=True)
        await user.sees("state: done", "note: -n kept")

        await user.press("D")
        await user.submit("a", Rule="-Use tabs")
        await user.sees("DECISION", "-Use tabs")
        await user.press("escape")
        user.types_ahead("a", *"Make it", "tab", *"hush", "ctrl+s")
        await user.sees("task: Make it", "goal: hush")
        await user.submit("X")
        await user.sees("task: Make it", "state: review")
        assert "-Use tabs" in cli.prompts("solo")[-1]
        await user.press("enter")
        await user.sees("made.txt")
        await user.press("escape")
        await user.submit("i", File="-report.json")
        await user.is_told("Imported 2 items")
        await user.submit("f", State="done")
        await user.no_longer_sees("Make it")
        await user.sees("task: Fail", "only done")
        await user.press("S")
        await user.sees("unverified done   1")
        await user.press("escape")
        await user.submit("f", State="")
        await user.submit("a", Task="A tpyo\nin two lines")
        await user.sees("task: A tpyo")
        await user.fill("e")
        await user.sees("in two lines")
        await user.submit(Task="No typo")
        await user.sees("task: No typo")
        await user.submit("k")
        await user.no_longer_sees("No typo")

    async with opened(repo.path, "runs") as user:
        await user.press("v")
        await user.until(lambda: user.screen.count("board  ended") == 2)
        await user.sees(": Make it")

    async with opened(repo.path, app=Dashboard) as user:
        await user.sees("AGE", "Make it")
        assert "2 Runs" not in user.screen
        await user.press("p")
        await user.sees("RESULT BY")
        await user.press("escape", "T")
        await user.sees("No teams yet")


@in_event_loop
async def test_the_boards_filter_agrees_with_the_command_after_a_discard(cli, repo):
    cli.agents(solo=f"touch made.txt; {closes(state='done')}")
    cli.gate("true")
    item = cli.json("board", "add", "Make it")["id"]
    cli("board", "run")
    cli("discard", cli.json("runs", "list")[0]["id"])
    assert [found["id"] for found in cli.json("board", "list", "--state", "review")] == [item]
    async with opened(repo.path, "board") as user:
        await user.submit("f", State="done")
        await user.sees("No item matches")
        await user.submit("f", State="review")
        await user.sees("only review", "task: Make it")


@in_event_loop
async def test_teams_and_status(cli, repo, small):
    cli.agents(one="true", two="true")
    cli("memory", "add", "Deploys need the --canary flag", cwd=repo.path)
    async with opened(repo.path, "teams") as user:
        await user.is_refused("a", "no closing quotation", Name="-pair", Agents="two one", Goals="'two words")
        await user.submit(Goals="'two words' a,b", Capabilities="one=fast,cheap")
        await user.sees("fast, cheap")
        await user.submit("e", Strategy="compete")
        await user.press("asterisk")
        await user.sees("*  -pair")
        (team,) = cli.json("team", "list", cwd=repo.path)
        assert (team["agents"], team["goals"], team["strategy"]) == (["two", "one"], ["two words", "a,b"], "compete")
        await user.press("5")
        await user.sees("two    ready", "Not installed: claude", "notes: 1 project", "stale  codex")
        cli("sync")
        await user.press("r")
        await user.sees("Nothing to do.")
        await user.submit("slash", Words="--canary")
        await user.sees("Deploys need")

        repo.write("syncmill.toml", "[broken")
        await user.sees("syncmill.toml")
        await user.press("escape", "question_mark")
        await user.sees("Probe the memory and sync again")
        await user.press("ctrl+p", *"to teams")
        await user.no_longer_sees("Go to Board")
        await user.sees("Go to Teams")
        await user.press("enter")
        await user.sees("*  -pair")
        repo.write("syncmill.toml", 'default_team = "gone"')
        await user.sees("No teams yet")
        await user.press("n")
        await user.is_told("Hint: ")


@in_event_loop
async def test_a_room(cli, repo):
    cli.agents(bad="echo bad > b.txt", good="echo good > b.txt; echo Wrote it well")
    cli.gate("grep -qv bad b.txt", repairs=0)
    async with opened(repo.path, "rooms") as user:
        await user.submit("a", Task="Improve b")
        await user.sees("draft", "No candidates yet")
        await user.submit("x")
        await user.sees("awaiting_decision", "✗", "✓", "candidate.passed")
        await user.press("tab", "home")
        await user.is_refused("asterisk", "cannot be selected")
        await user.press("escape", "m")
        await user.sees("no: it fails the gate")
        for key, shown in (("right", "✓"), ("z", "+good"), ("o", "Wrote it well"), ("d", "+bad")):
            await user.press("escape", key)
            await user.sees(shown)
        await user.press("escape")

        await user.fill("asterisk", Rationale="-It passes")
        (room,) = cli.json("room", "list")
        cli("room", "select", room["id"], "good")
        await user.is_refused(None, "revision")
        await user.press("escape")
        await user.sees("selected")
        await user.submit("asterisk", Rationale="-It passes")
        await user.sees("-It passes", "★")
        await user.submit("g", Verify=True)
        await user.is_told("is applied.")
        assert repo.read("b.txt") == "good\n"
        await user.sees("applied")
        await user.press("R")
        await user.is_told(f"Room {room['id']} is applied.")
        await user.submit("a", Task="Another")
        await user.sees("No candidates yet")
        await user.submit("C")
    assert [found["state"] for found in cli.json("room", "list")] == ["closed", "applied"]
