"""One score decides among usable changes, and the output says how sure that is."""

import pytest

from calc_rig import (
    COMMENT,
    FIX,
    GREEN,
    MISS,
    ODD,
    PYTEST,
    adds_tests,
    by_agent,
    cases,
    code,
    compete,
    route,
    set_up,
    verdicts,
    winner,
)
from harness import writes

OTHER_FIX = writes({"calc.py": code("n * 0.5")})
TRUNCATES = f"{MISS}\n{adds_tests(sign='calc.half(-3) == -1')}"


@pytest.fixture(autouse=True)
def project(cli, repo):
    set_up(cli, repo, GREEN)


@pytest.mark.parametrize("paths", ["unit/test_a.py api/test_b.py", "unit api"])
def test_a_gate_that_names_paths_still_gives_evidence(cli, repo, paths):
    repo.commit({"unit/test_a.py": cases(**GREEN), "api/test_b.py": cases(**GREEN)})
    cli.gate(f"{PYTEST} {paths}")
    run = compete(cli, miss=MISS, right=f"{FIX}\n{writes({'unit/test_a.py': cases(**GREEN, **ODD)})}")
    assert (winner(run), run["decided_by"]) == ("right", "tests")
    assert "wins on a test of its own" in run["reason"]
    assert f"its new tests on {run['id']}-1" in cli("logs").stdout


def test_three_identical_patches_outweigh_one_vote_for_oneself(cli):
    run = compete(cli, wrong=TRUNCATES, one=FIX, two=FIX, three=f"{FIX}\n{COMMENT}")
    assert (winner(run), run["decided_by"]) == ("one", "tie_break")
    assert "its change agrees most with the others" in run["reason"]
    assert run["evidence"]["disagreement"]["test"] == "test_new.T.test_sign"


def test_tests_outweigh_agreement_once_a_rivals_suite_confirms_them(cli):
    hasty = writes({"calc.py": code("abs(n) / 2")}) + "\n" + adds_tests(**ODD)
    careful = f"{FIX}\n{adds_tests(sign='calc.half(-3) == -1.5')}"
    run = compete(cli, one=hasty, two=hasty, three=hasty, careful=careful)
    assert (winner(run), run["decided_by"], run["evidence"]["disagreement"]) == ("careful", "tests", None)


def test_the_author_of_the_deciding_test_beats_an_equal_with_none(cli):
    assert winner(compete(cli, silent=FIX, author=f"{FIX}\n{adds_tests(**ODD)}", miss=MISS)) == "author"


def test_scratch_files_are_named_and_count_against_a_patch(cli):
    messy = f"{FIX}; echo 'import calc' > reproduce_issue.py; cp calc.py calc.py.bak"
    run = compete(cli, messy=messy, tidy=FIX)
    assert (winner(run), by_agent(run)["messy"]["scratch"]) == ("tidy", ["calc.py.bak", "reproduce_issue.py"])
    assert "leaves scratch files: calc.py.bak, reproduce_issue.py" in cli("runs", "show").stdout
    asked_for = compete(cli, messy=messy, tidy=FIX, task="Fix half, and write reproduce_issue.py")
    assert by_agent(asked_for)["messy"]["scratch"] == ["calc.py.bak"]


@pytest.mark.parametrize(
    "test",
    [cases(impl="calc._impl(3) == 1"), cases("from calc import _impl", impl="_impl(3) == 1")],
    ids=["use", "import"],
)
def test_a_suite_that_rivals_fail_only_for_a_private_name_is_no_vote(cli, test):
    private = writes({"calc.py": code("_impl(n)", "def _impl(n):\n    return n // 2\n"), "test_new.py": test})
    run = compete(cli, right=FIX, private=private)
    assert (winner(run), run["decided_by"]) == ("right", "tie_break")
    assert "no vote: it needs names that only its author has" in cli("compare").stdout


def test_a_name_that_the_task_gives_is_not_private(cli):
    adds = (
        writes({"calc.py": code(more="def third(n):\n    return n / 3\n")}) + "\n" + adds_tests(third="calc.third(3)")
    )
    assert winner(compete(cli, miss=MISS, adds=adds, task="Add third()")) == "adds"


@pytest.mark.parametrize(
    "idle",
    [
        COMMENT,
        "echo 'I could not do this.' > NOTES.md",
        "echo 'import calc' > reproduce_bug.py",
        adds_tests(trivial="calc.half(0) == 0"),
        writes({"calc.py": '"""Sums.\n\nSee below.\n"""\n' + code().replace("n // 2", "n // 2  # rounds down")}),
    ],
    ids=["comment", "note", "script", "test", "docstring"],
)
def test_comments_and_notes_neither_win_nor_end_a_route(cli, idle):
    assert winner(compete(cli, idle=idle, right=FIX)) == "right"
    assert winner(route(cli, idle=idle, right=FIX)) == "right"


def test_prose_that_was_asked_for_ends_a_route(cli):
    run = route(cli, writer="echo Halves. > README.md", second=FIX, task="Write a README")
    assert verdicts(run) == {"writer": "passed"}


def test_the_agents_record_breaks_a_tie_and_priority_breaks_what_is_left(cli):
    run = compete(cli, first=FIX, second=OTHER_FIX)
    assert run["reason"].endswith(
        "first wins only on a tie-break: the scores are equal, and it comes first in priority. "
        "No test that fails on the base tells the usable changes apart."
    )
    assert "wins only on a tie-break" in cli("apply").stderr
    cli("undo")
    cli("apply", "--candidate", "second")
    cli("runs", "prune", "--keep", "0")
    run = compete(cli, first="echo 'a = 1' >> calc.py", second="echo 'b = 2' >> calc.py")
    assert winner(run) == "second" and "its agent has the better record" in run["reason"]


def test_candidates_that_fail_each_others_tests_are_shown_for_the_user_to_choose(cli):
    exact = f"{FIX}\n{adds_tests(sign='calc.half(-3) == -1.5', longer='calc.half(-3) == calc.half(-3.0) == -1.5')}"
    run = compete(cli, exact=exact, truncates=TRUNCATES)
    assert (
        "The task may be ambiguous: passing candidates disagree on test_new.T.test_sign, from k3f9-2.\n"
        "    def test_sign(self):\n"
        "        assert calc.half(-3) == -1\n"
        "  k3f9-2 truncates passes it\n"
        "  k3f9-1 exact fails it: AssertionError\n"
        "If the other reading is the one you meant: syncmill select k3f9-2\n"
    ) in cli("runs", "show").stdout.replace(run["id"], "k3f9")
    assert "Where they disagree" in cli("compare", "--html", "-").stdout
    assert "Passing candidates disagree on test_new.T.test_sign" in cli("apply").stderr


def test_a_compete_asks_each_model_for_a_test_and_a_plain_command_for_nothing(cli):
    cli.fake_claude('cat > ~/told; echo "x = 1" >> calc.py')
    cli.agents(plain=FIX)
    cli("run", "-s", "compete", "-a", "claude", "-a", "plain", "Work")
    assert "add a test that fails before your change" in (cli.home / "told").read_text()
    assert cli.prompts("plain") == ["Work"]
