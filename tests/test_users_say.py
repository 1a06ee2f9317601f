"""The user's say in a verdict: `--gate`, `gate`, `select`, and what `apply` accepts and repeats."""

from calc_rig import (
    FIX,
    GREEN,
    MISS,
    ODD,
    PINS_THE_BUG,
    UNITTEST,
    UNRELATED,
    code,
    compete,
    retests,
    route,
    set_up,
    verdicts,
    winner,
)
from harness import writes

NEEDS_A_SERVICE = {"service": "calc.half(3) == 1 or os.path.exists(os.path.expanduser('~/up'))"}


def test_a_gate_for_one_task_holds_for_its_follow_ups_and_its_apply(cli):
    cli.gate("false")
    run = route(cli, "--gate", "test -e x", "--gate", "true", solo="echo more >> x")
    assert (run["gate"], verdicts(run)) == (["test -e x", "true"], {"solo": "passed"})
    assert cli.json("continue", "Do more")["gate"] == ["test -e x", "true"]
    assert cli.json("gate")["gate"] == ["test -e x", "true"]
    assert cli.json("apply", "--verify")["tested"]
    assert cli.json("run", "Work", "--dry-run")["gate"] == ["false"]
    assert cli.error("run", "Work", "--gate", "a && b") == "cannot run `a && b`: '&&' needs a shell"


def test_running_the_gate_again_gives_a_run_its_winner_and_takes_it_away(cli, repo, home):
    set_up(cli, repo, GREEN | NEEDS_A_SERVICE, repairs=0)
    route(cli, solo=FIX, code=1)
    assert verdicts(cli.json("gate", code=1)) == {"solo": "failed"}
    (home / "up").touch()
    run = cli.json("gate", "solo")
    assert (run["state"], winner(run), len(run["calls"])) == ("pending", "solo", 1)
    assert cli.json("stats")[0]["pass_rate"] == 1
    (home / "up").unlink()
    run = cli.json("gate", f"{run['id'][:3]}-1", code=1)
    assert (run["state"], run["winner"]) == ("failed", None)


def test_a_run_with_no_gate_can_be_given_one(cli, repo):
    set_up(cli, repo, GREEN | ODD)
    cli.gate()
    route(cli, solo=FIX)
    assert cli.error("gate") == "there is no gate to run"
    assert "fixes 1, breaks 0, 0 failed before" in cli("gate", "--gate", UNITTEST).stdout


def test_select_overrules_the_winner_for_every_later_command(cli, repo):
    set_up(cli, repo, GREEN)
    first = compete(cli, miss=MISS, right=FIX, idle="true")
    route(cli, other="touch x")
    run = cli.json("select", f"{first['id']}-2")
    assert (winner(run), run["decided_by"]) == ("right", "user")
    assert "+    return n / 2" in cli("diff").stdout
    assert cli.error("select", "idle").endswith("changed nothing")
    assert cli.error("select", first["id"]).endswith("names a run, not a candidate")
    assert cli("apply").stderr == ""
    assert repo.read("calc.py") == code("n / 2")
    assert cli.error("select", "miss").endswith("is already applied")


def test_a_weakening_result_that_the_user_selects_can_be_continued(cli, repo):
    set_up(cli, repo, GREEN)
    route(cli, solo=f"{FIX}\n{retests(even=GREEN['even'])}", code=1)
    assert "weakens the tests" in cli("select", "1").stderr
    assert cli.json("continue", "Go on")["state"] == "pending"
    cli.agents(solo=retests(zero="calc.double(0) == 0"))
    assert cli.json("continue", "Go further", code=1)["winner"] is None


def test_another_gate_judges_every_rival_anew(cli, repo):
    set_up(cli, repo, GREEN | ODD, "true")
    assert winner(compete(cli, miss=MISS, right=FIX)) == "miss"
    run = cli.json("gate", "--gate", UNITTEST)
    assert (winner(run), verdicts(run)) == ("right", {"miss": "no_worse", "right": "passed"})


def test_verify_takes_old_failures_and_changed_tests_only_when_they_are_accepted(cli, repo):
    set_up(cli, repo, GREEN | PINS_THE_BUG | UNRELATED)
    route(cli, solo=f"{FIX}\n{retests(**GREEN, **ODD, **UNRELATED)}")
    assert "add `--accept edits_tests --accept no_worse`" in cli("apply", "--verify", code=1).stderr
    refusal = cli.error("apply", "--verify", "--accept", "edits_tests")
    assert refusal == "the merged result fails test_calc.T.test_service, as your files do now"
    assert repo.git("status", "--short") == ""
    assert cli.json("apply", "--accept", "edits_tests", "--accept", "no_worse")["tested"]


def test_a_plain_apply_says_when_the_merged_files_were_never_tested(cli, repo):
    set_up(cli, repo, GREEN)
    route(cli, solo=writes({"square.py": "from calc import double\n"}))
    assert cli("apply").stderr == ""
    cli("undo")
    repo.replace("calc.py", "double", "twice")
    assert "The merged files were never tested" in cli("apply").stderr


def test_a_room_shows_the_new_verdicts_and_select_works_there(cli, repo):
    set_up(cli, repo, GREEN | ODD | UNRELATED)
    cli.agents(miss=MISS, right=FIX)
    room = cli.json("room", "create", "Fix half")["id"]
    cli("room", "round", room)
    assert "fixes 1, breaks 0, 1 failed before" in cli("room", "candidates", room).stdout
    cli("select", "right")
    assert cli.json("room", "show", room)["selection"]["candidate"].endswith("-2")
    assert "--accept no_worse" in cli("room", "apply", room, "--verify", code=1).stderr
    cli("room", "apply", room, "--accept", "no_worse")


def test_the_board_takes_no_worse_for_a_pass_only_if_it_proves_something(cli, repo):
    set_up(cli, repo, GREEN | ODD | UNRELATED, repairs=0)
    done = """echo '{"state": "done"}'"""
    cli.agents(solo=f"if mkdir ~/first; then {FIX}; else {MISS}; fi; {done}")
    for task in ("Get it right", "Get it wrong"):
        cli("board", "add", task)
        cli("board", "run")
    items = {item["task"]: item for item in cli.json("board", "list")}
    assert [items[task]["verdict"] for task in items] == ["no_worse", "no_worse"]
    assert "no test shows that it does the task" in items["Get it wrong"]["reason"]
    assert items["Get it right"]["reason"] in ("", None)
    assert "no_worse (fixes 1, breaks 0, 1 failed before)" in cli("board", "show", items["Get it right"]["id"]).stdout
