"""Fixing what a review confirms, and reviewing a run's winner before it ends."""

import json

from calc_rig import GREEN, cases, code, set_up, winner
from harness import wait_for, writes
from tui_rig import in_event_loop, opened

BROKEN = code("abs(n) // 2", "\n\ndef triple(n):\n    return n + n\n")
HALF_FIXED = BROKEN.replace("abs(n)", "n")
FIXED = HALF_FIXED.replace("n + n", "3 * n")
CLAIMS = {"minus": "calc.half(-4) == -2", "triple": "calc.triple(2) == 6", "zero": "calc.half(0) == 0"}


def finds(*names):
    """A reviewer that makes these claims, each with its test."""
    tests = {f"test_{name}.py": cases(**{name: CLAIMS[name]}) for name in names}
    reply = [{"file": "calc.py", "line": 2, "summary": f"<b>[{name}]", "test": f"test_{name}.py"} for name in names]
    return f"{writes(tests)}\necho '{json.dumps(reply)}'"


def first_then(first, later):
    return f'case "$PROMPT" in */0-*)\n{first}\n;; *)\n{later}\n;; esac'


def marks(run):
    return {finding["test"]: finding["mark"] for finding in run["findings"]}


def events(cli, home):
    """Have the id of each announced run written down, and return what reads them."""
    log = home / "events"
    cli.configure(notify={"command": ["sh", "-c", f"cat >> {log}"]})
    return lambda: [json.loads(line)["id"] for line in log.read_text().splitlines()]


def test_each_round_fixes_what_the_last_review_confirmed(cli, repo, home):
    set_up(cli, repo, GREEN)
    repo.write("calc.py", BROKEN)
    cli.agents(
        coder=first_then(writes({"calc.py": HALF_FIXED}), writes({"calc.py": FIXED})),
        critic=first_then(finds("minus", "zero"), finds("triple")),
    )
    announced = events(cli, home)
    assert cli("review", "--rounds", "3", code=2)
    assert "nobody" in cli.error("review", "--fix", "--fixer", "nobody")

    begun = cli.json("review", "--fix", "-a", "critic", "--detach")
    run = cli.json("wait", begun["id"])
    assert (run["strategy"], run["state"], winner(run)) == ("fix", "pending", "coder")
    assert marks(run) == {"test_minus.py": "fixed", "test_triple.py": "fixed"}
    assert (len(cli.prompts("critic")), len(cli.prompts("coder"))) == (2, 2)
    assert "[minus]" in cli.prompts("coder")[0] and "[zero]" not in cli.prompts("coder")[0]
    assert cli.json("runs", "show", run["parent"])["state"] == "superseded"
    assert announced() == [run["id"]]

    assert repo.read("calc.py") == BROKEN
    cli("apply")
    assert repo.read("calc.py") == FIXED
    assert repo.git("ls-files", "--others").split() == ["test_minus.py", "test_triple.py"]
    cli("undo")
    assert repo.read("calc.py") == BROKEN and not repo.git("ls-files", "--others")


def test_a_fix_must_pass_the_tests_as_written_and_within_the_limits(cli, repo):
    set_up(cli, repo, GREEN, repairs=0, may_change_tests=True)
    repo.write("calc.py", BROKEN)
    bends = writes({"calc.py": HALF_FIXED, "test_triple.py": cases(triple="calc.triple(2) == 4")})
    cli.agents(
        half=writes({"calc.py": HALF_FIXED}), cheat=bends, idle="echo >> calc.py", critic=finds("minus", "triple")
    )
    review = cli.json("review", "--fix", "-a", "critic", "--max-calls", "1", code=1)
    assert review["strategy"] == "review" and "the limit of 1 call is reached" in review["notices"][-1]

    cheated = cli.json("review", "--fix", "--fixer", "cheat", code=1)
    assert cheated["state"] == "failed" and "changes the confirmed tests in test_triple.py" in cheated["reason"]
    idle = cli.json("review", review["id"], "--fix", "--fixer", "idle", code=1)
    assert idle["state"] == "failed"

    repo.write("notes.txt", "written since the review\n")
    partly = cli.json("review", review["id"], "--fix", "--fixer", "half", "--rounds", "3", code=1)
    assert partly["state"] == "pending" and "round 2" in partly["notices"][-1]
    assert marks(partly) == {"test_triple.py": "confirmed", "test_minus.py": "fixed"}
    assert cli.json("runs", "show")["id"] == partly["id"]
    assert (len(cli.prompts("critic")), len(cli.prompts("half"))) == (1, 2)


def test_what_one_review_of_a_result_has_proved_outlasts_the_next(cli, repo):
    set_up(cli, repo, GREEN)
    same_name = finds("triple").replace("test_triple.py", "test_minus.py")
    author = first_then(writes({"calc.py": BROKEN}), writes({"calc.py": FIXED}))
    cli.agents(author=author, one=finds("minus"), two=same_name, lax="echo []")
    run = cli.json("run", "Add triple", "--reviewer", "one")
    for name, exit_code in (("two", 1), ("one", 1), ("lax", 0)):
        cli("review", run["id"], "-a", name, code=exit_code)
    shown = cli.json("runs", "show", run["id"])["findings"]
    assert [finding["test"] for finding in shown] == ["test_minus.py", "test_minus_2.py"]

    fix = cli.json("review", run["id"], "--fix", "--rounds", "1")
    assert marks(fix) == {"test_minus.py": "fixed", "test_minus_2.py": "fixed"}
    assert "fixes 2 of 2" in fix["reason"] and "test_minus_2.py" in fix["candidates"][0]["files"]


def test_confirmed_tests_vote_before_anyone_hears_of_the_run(cli, repo, home):
    set_up(cli, repo, GREEN)
    waits_once = first_then(f"touch {home}/reviewing; sleep 60", finds("minus", "zero"))
    cli.agents(hasty=writes({"calc.py": BROKEN}), careful=writes({"calc.py": FIXED}), critic=waits_once)
    announced = events(cli, home)
    compete = ("run", "Add triple", "-s", "compete", "-a", "hasty", "-a", "careful", "--selection", "verified")
    assert "nobody" in cli.error(*compete, "--reviewer", "nobody")

    name = cli.json(*compete, "--reviewer", "critic", "--detach")["id"]
    wait_for((home / "reviewing").exists)
    assert cli.error("apply") == f"run {name} is still running"
    assert [work["id"] for work in cli.json("status")["running"]] == [name]
    cli("stop")
    run = cli.json("runs", "resume")
    assert (run["id"], winner(run), run["decided_by"]) == (name, "careful", "tests")
    assert len(cli.prompts("hasty")) == 1 and announced() == [name, name]
    assert [(review["candidate"], review["confirmed"]) for review in run["reviews"]] == [
        (f"{name}-1", 1),
        (f"{name}-2", 0),
    ]
    vote = run["findings"][0]
    assert (vote["mark"], vote["passed_by"], list(vote["failures"])) == ("avoided", [f"{name}-2"], [f"{name}-1"])

    cli("compare", "--html", home / "page.html")
    page = (home / "page.html").read_text()
    assert "&lt;b&gt;[minus]" in page and "<b>[" not in page and "calc.half(-4) == -2" in page
    assert ">avoided<" in page and ">refuted<" in page and "it fails 1 confirmed test" in page

    short = cli(*compete, "--reviewer", "critic", "--max-calls", "2")
    assert "is not reviewed: the limit of 2 calls is reached" in short.stdout and "pending" in short.stdout


@in_event_loop
async def test_the_ui_reviews_a_result_and_has_it_fixed(cli, repo):
    set_up(cli, repo, GREEN)
    author = first_then(writes({"calc.py": BROKEN}), writes({"calc.py": FIXED}))
    cli.agents(author=author, critic=finds("minus", "zero"))
    run = cli.json("run", "Add triple")
    async with opened(repo.path, size=(100, 50)) as user:
        await user.sees("to review")
        await user.press("M")
        await user.is_told("nothing to fix")
        await user.submit("V")
        await user.sees("reviewed", "confirmed  calc.py:2", "<b>[minus]", "calc.half(-4) == -2", "refuted  calc.py:2")
        await user.press("home", "d")
        await user.sees(f"{run['id']}-1", "✗ calc.py:2: <b>[minus]")
        await user.submit("M", Rounds="1")
        await user.sees("fixes 1 of 1 confirmed finding", "fixed  calc.py:2")
    assert len(cli.prompts("critic")) == 1
    cli("apply")
    assert repo.read("calc.py") == FIXED
