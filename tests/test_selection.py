"""Cross-testing, the judge, and the simpler modes."""

import re

import pytest

from harness import writes
from syncmill.engine.judge import label_finalists, read_verdict
from syncmill.model import Candidate


def suite(**cases):
    methods = "".join(f"    def test_{name}(self):\n        assert {claim}\n" for name, claim in cases.items())
    return f"import unittest\nfrom calc import half\nclass T(unittest.TestCase):\n{methods}"


def solution(body, **tests):
    return writes(
        {"calc.py": f"def half(n):\n    return {body}\n"} | ({"test_new.py": suite(**tests)} if tests else {})
    )


ROUNDS_DOWN = solution("n // 2", even="half(4) == 2")
EXACT = solution("n / 2", odd="half(3) == 1.5")


@pytest.fixture(autouse=True)
def project(cli, repo):
    repo.commit({"calc.py": "def half(n):\n    return 0\n", "test_old.py": suite(zero="half(0) == 0")})
    cli.gate("python3 -S -m unittest")


def compete(cli, *arguments, **options):
    run = cli.json("run", "-s", "compete", "Make half() work", *arguments, **options)
    names = {each["id"]: each["agent"] for each in run["candidates"]}
    votes = {names[name]: votes for name, votes in (run["evidence"] or {"votes": {}})["votes"].items()}
    return names.get(run["winner"]), votes, run


def test_a_rivals_test_decides_and_the_matrix_is_shown(cli):
    cli.agents(hasty=ROUNDS_DOWN, careful=EXACT)
    winner, votes, run = compete(cli)
    assert (winner, votes, len(run["calls"])) == ("careful", {"hasty": 1, "careful": 2}, 2)
    assert (
        "NEW TESTS OF          k3f9-1  k3f9-2\n"
        "k3f9-1 (test_new.py)  pass    pass\n"
        "k3f9-2 (test_new.py)  fail    pass\n"
        "votes                 1       2\n\n"
        "k3f9-2 careful wins on evidence: it passes 2 of 2 new test suites, and no rival passes more than 1.\n"
    ) in cli("compare").stdout.replace(run["id"], "k3f9")
    assert compete(cli, "--selection", "verified")[:2] == ("hasty", {})


def test_a_test_that_passes_on_the_base_is_no_vote(cli):
    cli.agents(first=solution("n / 2"), vacuous=solution("n // 2", type="type(half(4)) is int"))
    assert compete(cli)[:2] == ("first", {"first": 0, "vacuous": 0})


def test_only_the_tests_of_a_suite_that_fail_on_the_base_count(cli):
    cli.agents(first=solution("n / 2"), picky=solution("n // 2", even="half(4) == 2", type="type(half(4)) is int"))
    assert compete(cli)[:2] == ("first", {"first": 1, "picky": 1})


def test_an_old_failure_does_not_make_a_new_test_count(cli, repo):
    old = suite(zero="half(0) == 0", even="half(4) == 2")
    repo.commit({"test_old.py": old})
    appended = writes({"test_old.py": old + "    def test_type(self):\n        assert type(half(4)) is int\n"})
    cli.agents(first=solution("n / 2"), second=f"{solution('n // 2')}\n{appended}")
    assert compete(cli)[:2] == ("first", {"first": 0, "second": 0})


def test_a_wrong_test_is_a_vote_and_no_veto(cli):
    other = solution("n * 0.5", five="half(5) == 2.5")
    cli.agents(wrong=solution("n // 2", odd="half(3) == 1"), exact=EXACT, other=other)
    assert compete(cli)[:2] == ("exact", {"wrong": 1, "exact": 2, "other": 2})


def test_duplicates_vote_once_and_count_toward_agreement(cli):
    wrong = solution("n // 2", odd="half(3) == 1")
    cli.agents(exact=EXACT, wrong=wrong, copy=wrong)
    winner, votes, run = compete(cli)
    assert (winner, votes) == ("wrong", {"exact": 1, "wrong": 1})
    assert run["candidates"][2]["duplicate_of"] == run["candidates"][1]["id"]


def test_new_tests_may_need_the_old_test_files(cli):
    cli.agents(hasty=solution("n // 2"), careful=f"{EXACT}; echo 'import test_old' >> test_new.py")
    assert compete(cli)[:2] == ("careful", {"hasty": 0, "careful": 1})


def test_patterns_are_configurable(cli):
    cli.gate("sh -c 'for f in *.chk; do test ! -e $f || sh $f || exit 1; done'", test_patterns=["*.chk"])
    cli.agents(one="echo 1 > x", two="echo 2 > x; echo 'grep -q 2 x' > two.chk")
    assert compete(cli)[:2] == ("two", {"one": 0, "two": 1})


def test_priority_stands_or_falls_with_the_first(cli):
    cli.agents(broken="echo 'half = None' > calc.py", exact=EXACT)
    assert compete(cli, "--selection", "priority", code=1)[0] is None
    assert compete(cli, "--selection", "verified")[0] == "exact"


JUDGE = """for patch in .finalists/*.patch; do
    git apply $patch
    if python3 -B -c 'from calc import half; exit(half(3) != 1)'; then label=$(basename $patch .patch); fi
    git apply -R $patch
done
touch scribble; echo "I ran both. {\\"winner\\": \\"$label\\", \\"reasons\\": \\"It gives whole numbers.\\"}"
"""


def test_the_judge_is_blind_can_run_the_finalists_and_its_reasons_are_kept(cli):
    cli.agents(careful=EXACT, hasty=ROUNDS_DOWN, arbiter=JUDGE)
    cli.configure(selection={"mode": "judge", "judge_agent": "arbiter"}, agent_priority=["careful", "hasty"])
    winner, _, run = compete(cli)
    assert (winner, run["judgement"]["reasons"]) == ("hasty", "It gives whole numbers.")
    assert [each["files"] for each in run["candidates"]] == [["calc.py", "test_new.py"]] * 2
    (prompt,) = cli.prompts("arbiter")
    assert "Make half() work" in prompt and "+    return n // 2" in prompt and "are passed by A, B" in prompt
    assert not re.search(f"careful|hasty|{run['id']}", prompt)
    assert "It gives whole numbers." in cli("runs", "show").stdout


def test_a_finalists_label_says_nothing_of_its_rank_and_survives_a_resume():
    labels_of_the_best = set()
    for run_id in map(str, range(40)):
        ranked = [Candidate(run_id, number, "compete", "solo", "", 0, 0) for number in (1, 2, 3)]
        finalists = label_finalists(ranked)
        assert finalists == label_finalists(ranked)
        assert sorted(candidate.number for candidate in finalists.values()) == [1, 2, 3]
        labels_of_the_best |= {label for label, candidate in finalists.items() if candidate is ranked[0]}
    assert labels_of_the_best == {"A", "B", "C"}


@pytest.mark.parametrize("answer", ["echo 'WINNER: Z'", "echo 'Both are nice.'", "exit 1"])
def test_an_unusable_judge_falls_back_to_evidence(cli, answer):
    cli.agents(hasty=ROUNDS_DOWN, careful=EXACT, arbiter=answer)
    cli.configure(selection={"judge_agent": "arbiter"}, agent_priority=["hasty", "careful"])
    winner, _, run = compete(cli, "--selection", "judge")
    assert (winner, run["notices"]) == (
        "careful",
        ["the judge, arbiter, gave no usable answer, so the evidence decides"],
    )


@pytest.mark.parametrize(
    ("reply", "label"),
    [
        ("On balance the winner is B.", "B"),
        ("**WINNER: Candidate A**", "A"),
        ('```json\n{"winner": "b", "reasons": ["x"]}\n```', "B"),
        ('{"winner": "A"} No, wait: {"winner": "B"}', "B"),
        ("The winner is a matter of taste.", None),
        ('{"winner": ["A", "B"]}', None),
    ],
)
def test_reading_a_verdict(reply, label):
    assert read_verdict(reply, ["A", "B"])[0] == label


def test_a_stronger_version_of_a_failing_test_counts(cli, repo):
    repo.commit({"test_old.py": suite(even="half(4) == 2")})
    stronger = writes({"test_old.py": suite(even="half(4) == 2 and half(3) == 1.5")})
    cli.agents(hasty=solution("n // 2"), careful=f"{solution('n / 2')}\n{stronger}")
    assert compete(cli)[:2] == ("careful", {"hasty": 0, "careful": 1})


def test_a_candidate_is_cross_tested_with_the_dependency_that_it_added(cli, repo):
    repo.sh("mkdir node_modules; touch node_modules/old.py")
    installs = "echo 'TWO = 2' > node_modules/two.py; echo two > requirements.txt"
    cli.agents(
        hasty=ROUNDS_DOWN,
        careful=installs + "\n" + solution("n / __import__('node_modules.two').two.TWO", odd="half(3) == 1.5"),
    )
    assert compete(cli)[:2] == ("careful", {"hasty": 1, "careful": 2})
