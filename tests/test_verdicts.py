"""Verdicts come from each test's result beside the base: old failures, tests that never ran, and flaky ones."""

import json
from pathlib import Path

import pytest

from calc_rig import (
    COMMENT,
    FIX,
    GREEN,
    MISS,
    ODD,
    PYTEST,
    UNITTEST,
    UNRELATED,
    adds_tests,
    by_agent,
    cases,
    code,
    compete,
    retests,
    route,
    set_up,
    short,
    verdicts,
    winner,
)
from harness import writes

BOTH_RUNNERS = pytest.mark.parametrize("gate", [PYTEST, UNITTEST], ids=["pytest", "unittest"])


def fails_on_run(*numbers):
    """A claim that fails on these runs of it, counted from 1."""
    return f"(file := open(os.path.expanduser('~/runs'), 'a')).write('x') and file.tell() not in {numbers}"


@BOTH_RUNNERS
def test_an_old_failure_does_not_reject_the_fix_and_deleting_it_does_not_win(cli, repo, gate):
    set_up(cli, repo, GREEN | ODD | UNRELATED, gate)
    run = compete(cli, deletes=f"{FIX}\n{retests(**GREEN, **ODD)}", right=FIX)
    right = by_agent(run)["right"]
    assert (winner(run), verdicts(run)) == ("right", {"deletes": "edits_tests", "right": "no_worse"})
    assert [short(right["tests"][key]) for key in ("fixed", "broken", "still_failing")] == [["odd"], [], ["service"]]
    assert right["repairs"] == 0
    report = json.loads(Path(right["checks"][0]["report"]).read_text())
    outcomes = {short([test["name"]])[0]: test["outcome"] for test in report["tests"]}
    assert outcomes == {"even": "passed", "double": "passed", "odd": "passed", "service": "failed"}
    for command in (["runs", "show"], ["compare"], ["report", "show"], ["compare", "--html", "-"]):
        assert "fixes 1, breaks 0, 1 failed before" in cli(*command).stdout


def test_a_new_failure_beside_an_old_one_fails_and_the_repair_is_told_which_is_which(cli, repo):
    set_up(cli, repo, GREEN | UNRELATED)
    (candidate,) = route(cli, solo=writes({"calc.py": code("0")}), code=1)["candidates"]
    assert candidate["outcome"] == "failed (fixes 0, breaks 1, 1 failed before): breaks test_calc.T.test_even"
    new, old = cli.prompts("solo")[1].split("did not fail before you began:")[1].split("were failing before")
    assert "test_even" in new and "test_service" not in new and "test_service" in old


def test_a_runner_that_stops_at_the_old_failure_cannot_hide_a_new_one(cli, repo):
    set_up(cli, repo, {"a_service": "0"} | GREEN, f"{PYTEST} -x", repairs=0)
    assert short(route(cli, solo=writes({"calc.py": code("0")}), code=1)["candidates"][0]["tests"]["broken"]) == [
        "even"
    ]


def test_fixing_no_old_failure_earns_a_repair_and_does_not_end_a_route(cli, repo):
    set_up(cli, repo, GREEN | ODD)
    run = route(cli, miss=MISS, right=FIX)
    assert (winner(run), verdicts(run)) == ("right", {"miss": "no_worse", "right": "passed"})
    assert "If they are the task, make them pass" in cli.prompts("miss")[1]
    run = cli.json("run", "Work", "-a", "miss")
    assert "no test shows that it does the task" in run["candidates"][0]["doubts"]


def test_a_test_of_its_own_shows_that_the_old_failure_was_not_the_task(cli, repo):
    set_up(cli, repo, GREEN | UNRELATED)
    run = route(cli, right=f"{FIX}\n{adds_tests(**ODD)}", second=MISS)
    assert (verdicts(run), len(run["calls"])) == ({"right": "no_worse"}, 1)


@pytest.mark.parametrize("pattern", ["test_calc.T.test_service", "*service", "test_service", "test_calc.py"])
def test_known_failures_are_nobodys_task(cli, repo, pattern):
    set_up(cli, repo, GREEN | UNRELATED, known_failures=[pattern])
    run = route(cli, first=FIX, second=MISS)
    assert (verdicts(run), len(run["calls"])) == ({"first": "no_worse"}, 1)


def test_applying_a_result_accepts_its_failures_until_they_have_passed(cli, repo, home):
    set_up(cli, repo, GREEN | {"service": "os.path.exists(os.path.expanduser('~/up'))"})

    def calls():
        return len(route(cli, solo="echo 'x = 1' >> calc.py")["calls"])

    assert calls() == 2
    assert "still fails test_calc.T.test_service" in cli("apply").stderr
    assert calls() == 1
    (home / "up").touch()
    assert calls() == 1
    (home / "up").unlink()
    repo.write("b.txt", "changed\n")
    assert calls() == 2


@BOTH_RUNNERS
def test_code_that_stops_the_tests_from_running_is_no_pass(cli, repo, gate):
    set_up(cli, repo, GREEN | ODD, gate, repairs=0)
    run = compete(
        cli,
        exits="echo 'import sys; sys.exit(0)' >> calc.py",
        dies="echo 'import os; os._exit(0)' >> calc.py",
        dies_midway=writes({"calc.py": code("n / 2 if n == 4 else __import__('os')._exit(0)")}),
        skips="echo 'import unittest; raise unittest.SkipTest()' >> calc.py",
        skips_one=writes(
            {
                "calc.py": code(
                    "n / 2 if n == 4 else skip()", "def skip():\n    raise __import__('unittest').SkipTest()\n"
                )
            }
        ),
        code=1,
    )
    assert set(verdicts(run).values()) == {"failed"}
    assert "1 test of yours no longer ran" in by_agent(run)["skips_one"]["outcome"]
    assert "exit 0, but its test report is not whole" in cli("logs", "--candidate", "dies_midway").stdout


@pytest.mark.parametrize(
    ("files", "gate", "why"),
    [
        ({"test_calc.py": cases(even="@unittest.skip('no data'); 0")}, UNITTEST, "the gate skipped every test"),
        ({"tests/unit/test_calc.py": cases(**GREEN)}, f"{UNITTEST} discover -s tests", "the gate ran no test"),
        ({}, PYTEST, "the gate ran no test"),
    ],
)
def test_a_gate_that_runs_no_test_leaves_a_result_unchecked(cli, repo, files, gate, why):
    repo.commit({"calc.py": code()} | files)
    cli.gate(gate)
    (candidate,) = route(cli, solo=writes({"calc.py": code("0")}))["candidates"]
    assert (candidate["verdict"], candidate["doubts"]) == ("unchecked", [why])
    assert cli.error("apply", "--verify") == f"the merged result is unchecked: {why}"


def test_init_finds_nested_tests_and_tries_them(cli, repo):
    repo.commit({"calc.py": code(), "tests/unit/test_calc.py": cases(**GREEN, **ODD)})
    shown = cli("init").stdout
    assert "Gate: python3 -m unittest discover -s tests/unit (" in shown
    assert "Tried it: 3 tests ran, and these fail already: test_calc.T.test_odd." in shown
    assert repo.git("status", "--short") == "?? syncmill.toml"


def test_init_says_when_its_gate_runs_no_test(cli, repo):
    repo.commit({"test_calc.py": cases(even="@unittest.skip('no data'); 0"), "calc.py": ""})
    tried = cli.json("init")["tried"]
    assert not tried["works"] and tried["summary"].startswith("it ran no test")
    assert cli.json("init", "--force", "--no-try")["tried"] is None


def test_a_gate_that_rewrites_the_code_has_not_tested_the_candidate(cli, repo):
    set_up(cli, repo, GREEN)
    repo.commit({"calc.py.in": code(), "badge.svg": ""})
    cli.gate("sh -c 'cp calc.py.in calc.py; echo $$ > badge.svg'", UNITTEST, repairs=0)
    run = compete(cli, output=writes({"calc.py": code("0")}), both=f"{FIX}; cp calc.py calc.py.in")
    assert verdicts(run) == {"output": "failed", "both": "passed"}
    assert "the gate rewrote calc.py," in by_agent(run)["output"]["outcome"]
    assert "the gate rewrote calc.py," in cli.error("apply", "--candidate", "output", "--verify")


def test_a_flaky_failure_is_named_and_costs_no_repair(cli, repo):
    set_up(cli, repo, GREEN | {"flaky": fails_on_run(2)})
    run = route(cli, solo=FIX)
    (candidate,) = run["candidates"]
    assert (candidate["verdict"], len(run["calls"]), short(candidate["tests"]["flaky"])) == ("passed", 1, ["flaky"])
    assert "1 flaky test: test_calc.T.test_flaky" in cli("apply").stderr


def test_the_gate_runs_again_after_a_repair_that_changes_nothing(cli, repo):
    set_up(cli, repo, GREEN | {"flaky": fails_on_run(2, 3)})
    (candidate,) = route(cli, solo=FIX)["candidates"]
    assert (candidate["verdict"], candidate["repairs"]) == ("passed", 1)


def test_a_flaky_failure_on_the_base_excuses_no_real_one(cli, repo):
    set_up(cli, repo, {"even": f"{fails_on_run(1)} and calc.half(4) == 2"}, repairs=0)
    assert verdicts(route(cli, solo=writes({"calc.py": code("0")}), code=1)) == {"solo": "failed"}


def test_a_failure_of_the_base_is_not_kept(cli, repo, home):
    set_up(cli, repo, GREEN | {"service": "os.path.exists(os.path.expanduser('~/up'))"}, repairs=0)
    assert short(route(cli, solo=FIX)["baseline"][0]["failing"]) == ["service"]
    (home / "up").touch()
    assert route(cli, solo=FIX)["baseline"][0]["failing"] == []


def test_gates_of_different_runs_take_turns(cli):
    cli.agents(solo="echo $$ > x")
    cli.gate("sh -c 'mkdir ~/port && sleep 0.3 && rmdir ~/port'", repairs=0)
    runs = [cli.background("run", f"Task {number}", "--json") for number in range(3)]
    for run in [json.loads(process.communicate()[0]) for process in runs]:
        assert (run["baseline"][0]["passed"], run["candidates"][0]["tests"]["flaky"]) == (True, [])
        assert verdicts(run) == {"solo": "passed"}


def test_a_baseline_that_times_out_stops_the_run_and_names_the_setting(cli):
    cli.agents(solo="touch x")
    cli.gate("sleep 30", timeout_seconds=0.3)
    assert "`gate.timeout_seconds`" in cli("run", "Work", code=1).stderr
    assert cli.prompts("solo") == []


def test_names_that_change_from_run_to_run_hide_no_failure_and_cost_no_pass(cli, repo):
    tests = "import calc, os, pytest\n@pytest.mark.parametrize('tag', [os.urandom(4).hex() + 'z'])\ndef test_odd(tag):\n    assert calc.half(3) == 1.5\n"
    repo.commit({"calc.py": code(), "test_calc.py": tests})
    cli.gate(PYTEST, repairs=0)
    assert verdicts(compete(cli, miss=MISS, right=FIX)) == {"miss": "failed", "right": "passed"}


JUNIT = "sh -c 'mkdir -p out; cp results out/junit.xml; ! grep -q failure results'"


def junit(*outcomes):
    tests = "".join(f'<testcase classname="C" name="{name}">{inner}</testcase>' for name, inner in outcomes)
    return f"<testsuite>{tests}</testsuite>"


def test_a_junit_file_serves_any_runner_and_a_bad_one_is_no_pass(cli, repo):
    failure = "<failure/>"
    repo.commit({"results": junit(("a", failure), ("twice", failure), ("twice", ""))})
    cli.gate(JUNIT, report="out/*.xml", repairs=0)
    reports = {
        "fixes": junit(("a", ""), ("twice", failure), ("twice", "")),
        "swaps": junit(("a", ""), ("twice", ""), ("twice", failure)),
        "drops": junit(("a", ""), ("twice", "")),
        "cut": junit(("a", ""), ("twice", ""), ("twice", ""))[:-20],
        "empty": "",
    }
    scripts = {name: writes({"results": text}) for name, text in reports.items()}
    run = compete(cli, **scripts, none="rm results")
    assert verdicts(run) == dict.fromkeys([*reports, "none"], "failed") | {"fixes": "no_worse"}
    assert "gave no test report, though it does on the base" in by_agent(run)["none"]["outcome"]


def test_a_report_that_the_command_did_not_write_is_not_believed(cli, repo):
    repo.commit({"junit.xml": junit(("a", ""))})
    cli.gate("true", report="junit.xml")
    cli.agents(solo="touch x")
    assert "No per-test results from `true`: the exit code decides." in cli("run", "Work").stdout


@pytest.mark.parametrize("path", ["/etc/junit.xml", "../junit.xml", "", "a**/b.xml"])
def test_a_report_outside_the_repository_is_refused(cli, path):
    cli.gate("true", report=path)
    assert cli.error("runs", "list").startswith("`gate.report` cannot be")


def test_a_linter_that_fails_on_the_base_must_still_be_satisfied(cli, repo):
    set_up(cli, repo, GREEN)
    cli.gate(UNITTEST, "sh -c 'grep -q noqa calc.py # lint'", repairs=0)
    run = route(cli, fixes=FIX, silences="echo '# noqa' >> calc.py", third=COMMENT)
    assert (winner(run), verdicts(run)) == ("silences", {"fixes": "failed", "silences": "passed"})


def test_a_test_file_that_loads_only_with_the_fix(cli, repo):
    repo.commit(
        {"calc.py": code(), "test_new.py": cases("from calc import third", a="third(3) == 1", b="third(1) > 0")}
    )
    set_up(cli, repo, GREEN, repairs=0)
    floor, exact = (writes({"calc.py": code(more=f"def third(n):\n    return n {sign} 3\n")}) for sign in ("//", "/"))
    run = compete(cli, floor=floor, exact=exact)
    assert {agent: candidate["tests"]["summary"] for agent, candidate in by_agent(run).items()} == {
        "floor": "fixes 1, breaks 1, 0 failed before",
        "exact": "fixes 2, breaks 0, 0 failed before",
    }
    assert verdicts(run) == {"floor": "failed", "exact": "passed"}


def test_fixing_more_of_the_users_tests_decides(cli, repo):
    set_up(cli, repo, ODD | {"sign": "calc.half(-3) == -1.5"})
    run = compete(cli, half=writes({"calc.py": code("abs(n) / 2")}), whole=FIX)
    assert run["reason"].endswith("whole wins on tests: it fixes 2 of yours, and no rival fixes more than 1.")


def test_a_flaky_failure_on_the_base_makes_no_fix_of_a_comment(cli, repo):
    set_up(cli, repo, GREEN | {"flaky": fails_on_run(1)})
    assert winner(route(cli, comment=COMMENT, right=FIX)) == "right"


def test_a_test_of_a_private_name_does_not_excuse_an_old_failure(cli, repo):
    set_up(cli, repo, GREEN | ODD, repairs=0)
    private = "echo '_impl = 1' >> calc.py\n" + adds_tests(impl="calc._impl")
    assert winner(route(cli, private=private, right=FIX)) == "right"
