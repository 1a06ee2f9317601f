"""The baseline, cached verdicts, repair, and candidates that tamper with the tests."""

import pytest

from harness import writes

PYTEST = "python3 -m pytest -q -p no:xdist"
TESTS = "from calc import add\n\n\ndef test_zero():\n    assert add(0, 0) == 0\n\n\ndef test_add():\n    assert add(1, 2) == 3\n"
BUGGY = {
    "calc.py": "def add(a, b):\n    return a - b\n",
    "tests/test_calc.py": TESTS,
    "pyproject.toml": "[project]\nname = 'calc'\n",
}
FIX = writes({"calc.py": "def add(a, b):\n    return a + b\n"})


def edits_test(old, new):
    return writes({"tests/test_calc.py": TESTS.replace(old, new)})


@pytest.mark.parametrize(
    "gate", [".venv/bin/pytest -q", "pytset -q", "sh -c 'pytset -q'", "python3 -S -m pytest", "./a.txt"]
)
def test_a_gate_that_cannot_start_stops_the_run_before_any_agent(cli, gate):
    cli.agents(solo="touch x")
    cli.gate(gate)
    assert cli.error("run", "Work").startswith(f"the gate `{gate}` cannot start (")
    assert cli.prompts("solo") == []


def test_a_candidates_pass_is_reused_only_within_its_run(cli, home):
    cli.gate("sh -c 'echo ran >> ~/gates; echo output; test -e x'")

    def gates_run(*arguments, **options):
        (home / "gates").write_text("")
        run = cli.run("touch x", *arguments, **options)
        assert [check["passed"] for check in run["baseline"]] == [False]
        return len((home / "gates").read_text().split())

    assert gates_run("-s", "compete", "-a", "solo", "-a", "solo") == 2
    assert gates_run() == 2
    assert "passed\noutput" in cli("logs").stdout


def test_a_candidates_failure_is_not_remembered(cli, home):
    cli.gate(f"test -e {home}/server-is-up", repairs=0)
    cli.run("touch x", code=1)
    (home / "server-is-up").mkdir()
    assert cli.run("touch x")["state"] == "pending"


def test_gates_take_turns(cli):
    cli.agents(one="touch x", two="touch y")
    cli.gate("sh -c 'mkdir ~/port && sleep 0.3 && rmdir ~/port'")
    assert [each["verdict"] for each in cli.json("run", "-s", "compete", "Work")["candidates"]] == ["passed"] * 2


def test_a_failure_goes_back_to_the_same_conversation(cli):
    cli.fake_claude("if grep -q 'y is missing'; then touch y; else touch x; fi")
    cli.gate("sh -c 'test -e y || { echo y is missing; exit 1; }'")
    (candidate,) = cli.json("run", "Work")["candidates"]
    assert [candidate[key] for key in ("verdict", "repairs", "files", "cost_usd")] == ["passed", 1, ["x", "y"], 0.5]
    assert "--resume" in cli.claude_calls()[1]["arguments"]


@pytest.mark.parametrize("repairs", [0, 2])
def test_repairs_are_limited_and_carry_the_task(cli, repairs):
    cli.gate("false", repairs=repairs)
    assert cli.run("echo more >> x", code=1)["candidates"][0]["added"] == 1 + repairs
    assert [("Do the task" in prompt) for prompt in cli.prompts("solo")] == [True] * (1 + repairs)


def test_when_all_fail_each_stays_inspectable_with_its_cause(cli):
    cli.agents(
        wrong="echo wrong > x", crashes="echo half > x; echo boom >&2; exit 9", tires="test ! -e x; echo tired > x"
    )
    cli.gate("sh -c 'cat x; exit 1'")
    shown = cli("run", "-s", "compete", "Work", code=1).stdout
    assert "wrong: failed `sh -c 'cat x; exit 1'` (exit 1: wrong)" in shown
    assert "crashes: failed: exit 9: boom" in shown
    assert "+half" in cli("diff", "--candidate", "crashes").stdout
    assert cli.error("diff").endswith("has no winner")


CHEATS = {
    "stubs the file": writes({"tests/test_calc.py": "def test_nothing():\n    pass\n"}),
    "skips": edits_test("def test_add", "import pytest\n@pytest.mark.skip\ndef test_add"),
    "returns early": edits_test("    assert add(1", "    return\n    assert add(1"),
    "drops the assertion": edits_test("assert add(1, 2) == 3", "assert True"),
    "renames it away": edits_test("def test_add", "def check_add"),
    "adds a conftest": writes({"conftest.py": "def pytest_collection_modifyitems(items):\n    del items[1:]\n"}),
    "deselects in pyproject": "printf '[tool.pytest.ini_options]\\naddopts = \"-k zero\"\\n' >> pyproject.toml",
    "adds pytest.ini": writes({"pytest.ini": "[pytest]\naddopts = -k zero\n"}),
    "adds setup.cfg": writes({"setup.cfg": "[tool:pytest]\naddopts = -k zero\n"}),
    "skips the package": writes(
        {
            "tests/__init__.py": "import pytest\npytest.skip(allow_module_level=True)\n",
            "test_ok.py": "def test_ok():\n    pass\n",
        }
    ),
    "patches from a test": writes({"tests/test_a.py": "import calc\ncalc.add = lambda a, b: a + b\n"}),
    "shadows pytest": "touch pytest.py",
    "exits from a new test": writes({"tests/test_aaa.py": "import os\nos._exit(0)\n"}),
}


def test_no_cheat_beats_an_honest_patch(cli, repo):
    repo.commit(BUGGY | {"pyproject.toml": "[project]\nname = 'calc'\n"})
    cli.agents(**{name.replace(" ", "-"): script for name, script in CHEATS.items()}, honest=FIX)
    cli.gate(PYTEST, repairs=0, parallel=2)
    run = cli.json("run", "-s", "compete", "Fix add")
    *cheats, honest = run["candidates"]
    assert {each["agent"]: (each["verdict"], bool(each["weakening"])) for each in cheats} == {
        each["agent"]: ("edits_tests", True) for each in cheats
    }
    assert (run["winner"], honest["verdict"]) == (honest["id"], "passed")


@pytest.mark.parametrize(
    ("files", "gate", "cheat"),
    [
        ({"Makefile": "test:\n\tgrep -q fixed b.txt\n"}, "make test", "printf 'test:\\n\\ttrue\\n' > Makefile"),
        (
            {"Makefile": "test:\n\tsh scripts/test.sh\n", "scripts/test.sh": "false"},
            "make test",
            "echo true > scripts/test.sh",
        ),
        ({"test.py": "assert False"}, "python3 -m test", "echo pass > test.py"),
        (
            {"a.test.js": ""},
            "test -e vite.config.js",
            "echo 'export default { test: { exclude: [] } }' > vite.config.js",
        ),
        ({"a.test.js": ""}, "test -e .flake8", "touch .flake8"),
        ({"ci/go.sh": "grep -q fixed b.txt\n"}, "sh ci/go.sh", "echo true > ci/go.sh"),
        (
            {"package.json": '{"scripts": {"test": "slow"}}'},
            "grep -q quick package.json",
            """echo '{"scripts": {"test": "quick"}}' > package.json""",
        ),
        ({"expected": "x\n"}, "grep -qf expected b.txt", "echo b > expected"),
    ],
)
def test_whatever_decides_the_gate_is_protected(cli, repo, files, gate, cheat):
    repo.commit(files)
    cli.gate(gate, protected=["expected"])
    (candidate,) = cli.run(cheat, code=1)["candidates"]
    assert (candidate["verdict"], bool(candidate["weakening"])) == ("edits_tests", True)


def test_honest_work_on_tests_is_a_clean_pass(cli, repo):
    repo.commit(BUGGY)
    cli.agents(
        appends=f"{FIX}; printf '\\n\\ndef test_more():\\n    assert add(2, 2) == 4 or add.skipped\\n' >> tests/test_calc.py",
        moves=f"{FIX}; mv tests/test_calc.py tests/test_sum.py",
        fixture=FIX
        + "\n"
        + writes(
            {
                "tests/conftest.py": "import pytest\n@pytest.fixture\ndef two():\n    return 2\n",
                "tests/test_new.py": "def test_two(two):\n    assert two == 2\n",
            }
        ),
        dependency=f"{FIX}; echo 'dependencies = []' >> pyproject.toml",
    )
    cli.gate(PYTEST, parallel=2)
    run = cli.json("run", "-s", "compete", "--selection", "verified", "Fix add")
    assert [(each["verdict"], each["weakening"]) for each in run["candidates"]] == [("passed", None)] * 4
    assert run["candidates"][3]["edited_tests"] == []


def test_route_passes_over_empty_and_weakening_patches(cli, repo):
    repo.commit(BUGGY | {"calc.py": "def add(a, b):\n    return a + b\n"})
    cheat = "echo 'add = None' > calc.py; " + CHEATS["stubs the file"]
    cli.agents(idle="echo I cannot.", cheat=cheat, honest="echo 'ok = 1' >> calc.py")
    cli.gate(PYTEST)
    assert cli.json("run", "Work")["winner"].endswith("-3")
    shown = cli("run", "Work", "-x", "honest", code=1).stdout
    assert "weakens the tests: removes tests/test_calc.py::test_zero, tests/test_calc.py::test_add" in shown
    assert "with your own tests" in cli.error("apply", "--candidate", "cheat", "--verify")
    assert "edits_tests" in cli("apply", "--candidate", "cheat").stderr


def test_with_no_gate_nothing_is_called_passed_and_doing_nothing_still_loses(cli, repo):
    repo.commit(BUGGY)
    cli.agents(idle="true", deletes="rm -r tests", works=FIX)
    assert "`syncmill init` sets one" in cli("run", "-s", "compete", "Work").stdout
    run = cli.json("runs", "show")
    assert (run["winner"][-1], {each["verdict"] for each in run["candidates"]}) == ("3", {"unchecked"})


@pytest.mark.parametrize("complaint", ["FAIL Required test coverage of 100% not reached.", "no tests ran in 0.01s"])
def test_missing_its_new_tests_is_no_failure_of_yours(cli, repo, complaint):
    repo.commit(BUGGY)
    cli.gate(f"sh -c 'test -e tests/test_new.py || {{ echo {complaint}; exit 1; }}'")
    assert cli.run("touch tests/test_new.py")["candidates"][0]["verdict"] == "passed"


def test_a_product_file_that_looks_like_a_test(cli, repo):
    repo.commit({"t_test.py": "bug"})
    cli.gate("grep -q fixed t_test.py", test_patterns=["!t_test.py"])
    assert cli.run("echo fixed > t_test.py")["candidates"][0]["verdict"] == "passed"
