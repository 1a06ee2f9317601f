"""`review`, with scripted reviewers whose tests are really run."""

import json
import shlex
import sys

import pytest

import syncmill
from harness import contents, wait_for, writes

PYTEST = f"{sys.executable} -m pytest -q -p no:cacheprovider"
CALC = "def half(n):\n    return n / 2\n\n\ndef inverse(n):\n    return 1 / n\n"
CHANGED = CALC.replace("n / 2", "n // 2")
USERS_TESTS = "from calc import half\n\n\ndef test_even():\n    assert half(4) == 2\n"
BROKEN_FIXTURE = "import pytest\n\n@pytest.fixture\ndef data():\n    open('/no/data')\n\ndef test_it(data):\n    pass\n"


def checks(expression, name="test_it", imports="import calc"):
    return f"{imports}\n\n\ndef {name}():\n    assert {expression}\n"


def claim(summary, test=None, line=2, file="calc.py"):
    return {"file": file, "line": line, "summary": summary} | ({"test": test} if test else {})


def says(reply):
    return f"printf '%s\\n' {shlex.quote(reply if isinstance(reply, str) else json.dumps(reply))}"


def reviewer(files, *claims):
    return f"{writes(files)}\n{says(claims)}"


def by_summary(review):
    return {finding["summary"]: finding for finding in review["findings"]}


ODD = checks("calc.half(3) == 1.5", "test_odd")
FINDS_IT = reviewer({"test_odd.py": ODD}, claim("Odd numbers are rounded down", "test_odd.py"))


@pytest.fixture
def changed(cli, repo):
    """A project whose uncommitted change rounds down."""
    repo.commit({"calc.py": CALC, "test_calc.py": USERS_TESTS})
    repo.write("calc.py", CHANGED)
    cli.gate(PYTEST)
    return repo


def test_findings_are_proved_merged_and_shown_and_their_tests_can_be_applied(cli, changed):
    changed.write("text.py", "def first(text):\n    return text[0]\n")
    two = checks("calc.inverse(0) is None", "test_zero") + "\n\ndef test_negative():\n    assert calc.half(-4) == -2\n"
    first = reviewer(
        {"test_bug.py": ODD, "test_two.py": two},
        claim("Rename n \x1b[2J"),
        claim("Negative numbers lose their sign", "test_two.py"),
        claim("The inverse of zero crashes", "test_two.py", line=6),
        claim("Odd numbers are rounded down", "./test_bug.py"),
    )
    found = [
        claim("An empty text crashes", "test_bug.py", file="text.py"),
        claim("Floor division drops the half", "test_floor.py::test_floor", line="1-2", file="b/calc.py"),
    ]
    second = writes(
        {
            "test_bug.py": checks("first(EMPTY) == ''", imports="from samples import EMPTY\nfrom text import first"),
            "samples.py": "EMPTY = ''\n",
            "notes.txt": "scratch",
            "test_floor.py": checks("calc.half(3) > 1", "test_floor"),
        }
    )
    reply = f"I ran [1, 2].\n```json\n{json.dumps(found)}\n```\nShall I fix them?"
    cli.agents(one=first, two=f"git diff > $PROMPT.diff; mv $PROMPT.diff {cli.home}/prompts\n{second}\n{says(reply)}")
    before = contents(changed.path, with_git=True)

    review = cli.json("review", "--focus", "Mind the edges", code=1)

    assert contents(changed.path, with_git=True) == before
    assert [(f["summary"][:11], f["standing"], f["origin"], f["agent"], f["test"]) for f in review["findings"]] == [
        ("Odd numbers", "confirmed", "regression", "one", "test_bug.py"),
        ("An empty te", "confirmed", "new_code", "two", "test_bug_2.py"),
        ("The inverse", "confirmed", "old_fault", "one", "test_two.py"),
        ("Rename n \\x", "opinion", "unknown", "one", None),
        ("Negative nu", "refuted", "unknown", "one", "test_two.py"),
    ]
    prompt = cli.prompts("one")[0]
    assert "Mind the edges" in prompt and "+    return n // 2" in prompt and "+def first(text):" in prompt
    assert "+    return n // 2" in next(cli.home.glob("prompts/*.diff")).read_text()
    shown = cli("review", review["id"][:3], code=1).stdout
    assert (
        "1. confirmed  calc.py:2  (one, two)\n   Odd numbers are rounded down\n   Also: Floor division drops the half\n"
        "   A regression: its test passes on the base.\n   test_bug.py:\n     import calc\n\n\n     def test_odd():\n"
        "         assert calc.half(3) == 1.5\n\n     And in test_floor.py:\n"
    ) in shown
    assert "   It fails with:\n     test_bug.py::test_odd: assert 1 == 1.5\n" in shown
    assert "3 confirmed, 1 opinion, 1 refuted." in shown and "\x1b" not in shown and len(cli.prompts("one")) == 1
    assert cli.error("continue", review["id"], "More") == f"run {review['id']} is a review"

    cli("apply", review["review"]["tests_candidate"])
    added = contents(changed.path).keys() - before.keys()
    assert added == {"test_bug.py", "test_bug_2.py", "samples.py", "test_two.py", "test_floor.py"}


def test_only_a_new_test_that_fails_twice_on_the_untouched_change_confirms(cli, changed):
    marker = cli.home / "prompts" / "failed-once"
    once = f"import os\n\n\ndef test_it():\n    assert os.path.exists('{marker}') or not open('{marker}', 'w')\n"
    attempts = {
        "test_edit.py": (checks("calc.inverse(2) == 0.5"), "its test passes"),
        "test_syntax.py": ("def test_it(:\n", "its test cannot be loaded"),
        "test_skip.py": (checks("pytest.skip()", imports="import pytest"), "its test is skipped"),
        "test_once.py": (once, "does not fail every time"),
        "test_invented.py": (checks("calc.made_up() == 1"), "for want of something"),
        "test_fixture.py": ("def test_it(broken):\n    assert broken\n", "for want of something"),
        "test_setup.py": (BROKEN_FIXTURE, "its set-up fails"),
        "test_calc.py": (USERS_TESTS.replace("== 2", "== 3") + "\n\ndef test_new():\n    half(2)\n", "test passes"),
        "conftest.py": ("import pytest\n\n@pytest.fixture\ndef broken():\n    return 0\n", "decides how tests"),
        "calc.py": ("def inverse(n):\n    return 0\n\ndef made_up():\n    return 0\n", "the project's own code"),
        "calc/__init__.py": ("def inverse(n):\n    return 0\n", "the gate runs no new test"),
    }
    claims = [claim(path, path) for path in (*attempts, "../outside.py")]
    cli.agents(solo=reviewer({path: text for path, (text, _) in attempts.items()}, *claims))

    findings = by_summary(cli.json("review"))

    assert findings.pop("../outside.py")["why_not"] == "the reviewer left no such test file"
    for path, (_, why) in attempts.items():
        assert not findings[path]["confirmed"] and why in findings[path]["why_not"], findings[path]
    assert "SyntaxError" in findings["test_syntax.py"]["output"]


def test_tests_that_two_reviewers_add_to_the_users_file_are_kept_together_and_weaken_none(cli, changed):
    weakened = USERS_TESTS.replace("assert half(4) == 2", "pass")
    odd = "\n\ndef test_odd():\n    assert half(3) == 1.5\n"
    small = "\n\ndef test_small():\n    assert half(0.5) == 0.25\n"
    cli.agents(
        one=reviewer({"test_calc.py": weakened + odd}, claim("Odd numbers are rounded", "test_calc.py")),
        two=reviewer({"test_calc.py": USERS_TESTS + small}, claim("Fractions vanish", "test_calc.py")),
    )
    review = cli.json("review", code=1)
    assert [finding["source"] for finding in review["findings"]] == [odd.strip(), small.strip()]
    cli("apply", review["review"]["tests_candidate"])
    assert changed.read("test_calc.py") == USERS_TESTS + odd + small


def test_a_merged_finding_is_fixed_only_by_passing_each_of_its_tests(cli, changed):
    cases = 'import pytest\nimport calc\n\n\n@pytest.mark.parametrize("n", [2])\ndef test_back(n):\n'
    cases += "    assert calc.half(n) * 2 == n\n"
    changed.commit({"calc.py": CALC, "test_calc.py": cases})
    changed.write("calc.py", CHANGED)
    copy = {"test_copy.py": ODD.replace("test_odd", "test_same"), "test_minus.py": checks("calc.half(-4) == -2")}
    cli.agents(
        one=FINDS_IT,
        two=reviewer(
            {"test_calc.py": cases.replace("[2]", "[2, 5]")},
            claim("Floor division means that an odd number comes back rounded, so 5 gives 2", "test_calc.py"),
        ),
        three=reviewer(
            copy, claim("A half is lost", "test_copy.py"), claim("Negative numbers are rounded down", "test_minus.py")
        ),
        narrow=writes({"calc.py": CHANGED.replace("n // 2", "1.5 if n == 3 else n // 2")}),
    )
    review = cli.json("review", "-a", "one", "-a", "two", "-a", "three", code=1)
    fault, refuted = review["findings"]
    assert (fault["also_by"], fault["also_tests"]) == (["two", "three"], ["test_calc.py"])
    assert "[2, 5]" in fault["source"] and "assert calc.half(n) * 2 == n" in fault["source"]
    assert refuted["summary"] == "Negative numbers are rounded down"

    fix = cli.json("review", "--fix", "--fixer", "narrow", code=1)
    assert "fixes no confirmed finding" in fix["reason"] and "test_copy.py" not in fix["candidates"][0]["files"]


def test_a_garbled_reply_is_asked_for_once_more_and_is_never_no_findings(cli, changed):
    cli.gate()
    cli.agents(
        prose=says("It returns [] for no input, which looks fine."),
        cut=says('[{"file": "calc.py", "summary": "Rounds"}, {"file": "ca\n[]'),
        echo='cat "$PROMPT"',
        crash="exit 3",
        mends=f"if grep -q 'could not be read' $PROMPT; then\n{FINDS_IT}\nelse echo Hmm; fi",
        clean=says("Nothing to report.\n```json\n[]\n```"),
    )
    review = cli.json("review", code=1)
    problems = {each["agent"]: each["problem"] for each in review["review"]["reviewers"]}
    assert [name for name, problem in problems.items() if "garbled" in problem] == ["prose", "cut", "echo"]
    assert problems["crash"].startswith("failed") and problems["mends"] == problems["clean"] == ""
    assert [len(cli.prompts(name)) for name in problems] == [2, 2, 2, 1, 2, 1]
    assert [finding["why_not"] for finding in review["findings"]] == ["there is no gate to run a test with"]

    alone = cli("review", "-a", "prose", code=1).stdout
    assert "prose gave no review: its reply is garbled" in alone and "No findings" not in alone
    assert "ended without a result" in cli.error("review", alone.split()[1], "--fix")
    assert "No findings." in cli("review", "-a", "clean").stdout


def test_a_candidate_is_reviewed_by_others_and_a_branch_from_where_it_parted(cli, repo):
    repo.commit({"calc.py": CALC, "test_calc.py": USERS_TESTS, "local.cfg": "shared\n"})
    repo.git("update-index", "--skip-worktree", "local.cfg")
    repo.write("local.cfg", "private\n")
    author = f"if grep -q '^Review' $PROMPT; then echo '[]'; else {writes({'calc.py': CHANGED})}; fi"
    cli.agents(author=author, other=FINDS_IT)
    assert cli.error("review") == "there is nothing to review in the uncommitted changes"
    run = cli.json("run", "Make half quicker", "--gate", PYTEST)

    review = syncmill.review(run["id"], repo=repo.path).wait()
    assert review.agents == ("other",) and review.review.candidate == run["winner"]
    assert [(finding.confirmed, finding.origin) for finding in review.findings] == [(True, "regression")]
    assert "Make half quicker" in cli.prompts("other")[0]
    assert cli.json("wait", code=1)["findings"][0]["summary"] == "Odd numbers are rounded down"

    assert cli.json("apply")["id"] == run["id"]
    assert cli.json("review")["agents"] == ["other"]
    cli.configure(agent_priority=["author"])
    assert "author wrote this change, and reviews it in a fresh conversation" in cli("review").stdout

    repo.git("branch", "trunk")
    repo.git("commit", "-qam", "Use floor division")
    repo.sh("git checkout -q trunk; echo 1 > later.py; git add later.py; git commit -qm Later; git checkout -q -")
    cli("review", "--base", "trunk")
    prompt = cli.prompts("author")[-1]
    assert "Use floor division" in prompt and "n // 2" in prompt
    assert "later.py" not in prompt and "private" not in prompt
    assert "Did you mean `trunk`?" in cli("review", "--base", "trunc", code=1).stderr
    cli("review", run["id"], "--base", "trunk", code=2)


def test_with_only_exit_codes_a_failure_must_be_shown_to_be_no_load_error(cli, changed):
    changed.write("check.sh", f'for file in test_*.py; do {sys.executable} -B "$file" || exit 1; done\n')
    changed.git("add", "check.sh")
    changed.git("commit", "-qm", "Check")
    files = {
        "test_odd.py": "import calc\nraise SystemExit(calc.half(3) != 1.5)\n",
        "test_old.py": "import calc\nassert calc.inverse(1) == 2\n",
        "test_broken.py": "def (\n",
        "test_fine.py": "import calc\n",
    }
    cli.agents(solo=reviewer(files, *(claim(path, path) for path in files)))
    review = cli.json("review", "--gate", "sh check.sh", code=1)
    confirmed = {finding["test"]: finding["origin"] for finding in review["findings"] if finding["confirmed"]}
    assert confirmed == {"test_odd.py": "regression", "test_old.py": "old_fault"}
    assert "judged by its exit code" in review["notices"][-1]


def test_a_message_reaches_a_detached_reviewer_before_its_tests_are_run(cli, changed):
    go = cli.home / "prompts" / "go"
    waits = f"until [ -e {go} ]; do sleep 0.02; done; echo '[]'"
    cli.agents(solo=f"if grep -q 'Try odd' $PROMPT; then\n{FINDS_IT}\nelse {waits}; fi")
    name = cli.json("review", "--detach")["id"]
    wait_for(lambda: cli.prompts("solo"))
    cli("say", name, "Try odd numbers")
    go.touch()
    assert "1 confirmed, 0 opinions, 0 refuted." in cli("wait", code=1).stdout
    assert len(cli.prompts("solo")) == 2
