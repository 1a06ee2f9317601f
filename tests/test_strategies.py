"""Pipeline, council and decompose hand real code and replies on."""

import json
import shlex

import pytest

from syncmill.strategies.decompose import read_plan


@pytest.fixture(autouse=True)
def without_memory(cli):
    cli.configure(memory={"backend": "none"})


def winner(run):
    return next(each for each in run["candidates"] if each["id"] == run["winner"])


def within_plan(cli, *arguments, **options):
    """Run, and check that `--dry-run` did not promise fewer calls."""
    most = cli.json("run", "--dry-run", *arguments)["max_calls"]
    run = cli.json("run", *arguments, **options)
    assert len(run["calls"]) <= most
    return run


def test_a_pipeline_hands_on_code_replies_and_roles(cli):
    cli.agents(one="echo first >> x; echo Reply of one.", two="grep -q first x; echo second > y")
    cli.gate("test -e y")
    run = within_plan(cli, "-s", "pipeline", "Build it", "--role", "write x", "--role", "write y", "--role", "review")
    assert [(each["agent"], each["verdict"]) for each in run["candidates"]] == [
        ("one", "unchecked"),
        ("two", "unchecked"),
        ("one", "passed"),
    ]
    assert (winner(run)["files"], winner(run)["added"]) == (["x", "y"], 3)
    assert all(text in cli.prompts("two")[0] for text in ("Build it", "Reply of one.", "+first", "Your role: write y"))
    assert "+second" in cli.prompts("one")[1]


def test_a_broken_stage_stops_the_pipeline_and_is_named(cli):
    cli.agents(one="touch x", two="exit 1", three="touch z")
    run = cli.json("run", "-s", "pipeline", "Build it", code=1)
    assert (run["reason"].startswith("Stage 2 of 3 (two)"), cli.prompts("three")) == (True, [])
    assert cli.json("apply", "--candidate", "one")["files"] == ["x"]


def member(name):
    return f"""echo code-of-{name} > {name}.txt; echo "reply-of-{name}-$(ls ~/prompts/{name} | wc -l | tr -d ' ') $(seq 600 | tr '\\n' ' ') end-of-{name}"
    if grep -q 'Now synthesize' "$PROMPT"; then grep -o 'code-of-[a-z]*' "$PROMPT" | sort -u > merged.txt; fi"""


def test_a_council_reads_each_others_code_and_whole_replies(cli, repo):
    cli.agents(ann=member("ann"), bob=member("bob"), cat=member("cat"), down="exit 1")
    run = within_plan(cli, "-s", "council", "Design it")
    assert (len(run["calls"]), winner(run)["step"]) == (10, "synthesize/1")
    _, critique, synthesis = cli.prompts("ann")
    assert all(text in critique for text in ("+code-of-bob", "+code-of-cat", "reply-of-bob-1", "end-of-cat"))
    assert "reply-of-bob-2" in synthesis and "reply-of-cat-2" in synthesis
    cli("apply")
    assert repo.read("merged.txt") == "code-of-bob\ncode-of-cat\n"


def test_a_council_keeps_a_proposal_that_its_synthesis_breaks(cli):
    cli.agents(solo='touch x; if grep -q "Now synthesize" "$PROMPT"; then touch broken; fi')
    cli.gate("test ! -e broken")
    cli.configure(council={"rounds": 0})
    assert winner(within_plan(cli, "-s", "council", "Design it"))["files"] == ["x"]


def decomposer(plan, integrate="true"):
    """A subtask's text is the command that does it."""
    reply = plan if isinstance(plan, str) else f"Here is the plan:\n```json\n{json.dumps(plan)}\n```"
    return f"""if grep -q 'Plan it' "$PROMPT"; then printf %s {shlex.quote(reply)}
    elif grep -q 'You are integrating' "$PROMPT"; then {integrate}
    elif grep -q 'Do this subtask' "$PROMPT"; then tail -n 1 "$PROMPT" | sh -e
    else touch whole; fi"""


def test_decompose_merges_every_subtasks_code_and_honours_needs(cli, repo):
    plan = [
        "echo 1 > one",
        "sed s/^line.2$/two/ a.txt > t; mv t a.txt",
        {"task": "grep -q 1 one; echo 11 > one; echo end >> a.txt", "needs": [1]},
        {"task": "cat one > copy; grep -q two a.txt", "needs": [2, 3]},
    ]
    cli.agents(ann=decomposer(plan), bob=decomposer(plan))
    run = within_plan(cli, "-s", "decompose", "Build it")
    assert (len(run["calls"]), run["notices"], winner(run)["step"]) == (7, [], "integrate/1")
    cli("apply")
    assert (repo.read("one"), repo.read("copy")) == ("11\n", "11\n")
    assert "two\n" in repo.read("a.txt") and repo.read("a.txt").endswith("end\n")


def test_conflicts_go_to_the_integrators_and_markers_cannot_win(cli, repo):
    plan = ["echo left > b.txt", "echo right > b.txt"]
    resolve = "grep -q '>>>>>>> subtask 2' b.txt; echo both > b.txt"
    cli.agents(lazy=decomposer(plan), keen=decomposer(plan, resolve))
    run = within_plan(cli, "-s", "decompose", "Build it")
    assert "markers remain in b.txt" in run["candidates"][2]["outcome"]
    cli("apply")
    assert repo.read("b.txt") == "both\n"


def test_failed_skipped_and_surplus_subtasks_are_named(cli):
    plan = ["touch one", "false", {"task": "touch three", "needs": [2]}, "touch four"]
    cli.agents(down="exit 1", solo=decomposer(plan))
    cli.configure(decompose={"max_subtasks": 3})
    run = within_plan(cli, "-s", "decompose", "Build it")
    assert run["notices"] == [
        "down could not plan (exit 1), so it is left out",
        "subtask 2 (false) failed: exit 1",
        "subtask 3 (touch three) was skipped: it needs subtask 2",
        "subtask 4 (touch four) was not run: the plan is over `max_subtasks`",
    ]
    assert winner(run)["files"] == ["one"] and "subtask 3 (touch three)" in cli.prompts("solo")[-1]


def test_the_merge_stands_if_no_integration_does(cli):
    cli.agents(solo=decomposer(["touch one", "touch two"], "exit 1"))
    cli.gate("test -e one -a -e two")
    chosen = winner(within_plan(cli, "-s", "decompose", "Build it"))
    assert (chosen["step"], chosen["verdict"]) == ("merge", "passed")
    assert cli.json("continue", "More please")["candidates"][0]["files"] == ["one", "two", "whole"]


def test_a_garbled_plan_runs_the_task_as_one_subtask(cli):
    cli.agents(solo=decomposer('["one", "tw'))
    run = within_plan(cli, "-s", "decompose", "Build it")
    assert run["notices"] == [
        "the plan is unusable (it has no JSON array of subtasks), so the task runs as one subtask"
    ]
    assert winner(run)["files"] == ["whole"]


@pytest.mark.parametrize(
    ("reply", "order"),
    [
        ('["a", {"task": "b", "needs": [0]}]', [("a", ()), ("b", (1,))]),
        ('[{"task": "b", "needs": ["x"]}, {"id": "x", "task": "a"}]', [("a", ()), ("b", (2,))]),
        ('See ["x"]. {"subtasks": ["a", {"task": "b", "needs": "a"}]}', [("a", ()), ("b", (1,))]),
    ],
)
def test_plans_as_models_write_them(reply, order):
    assert [(subtask.task, subtask.needs) for subtask in read_plan(reply)] == order


@pytest.mark.parametrize(
    "reply", ["[]", '["a", 3]', '[{"task": "a", "needs": [1]}]', '[{"task": "a", "needs": [7]}]', '["' * 5000]
)
def test_plans_that_cannot_be_used(reply):
    with pytest.raises(ValueError, match=r"subtask"):
        read_plan(reply)


def test_steps_are_remembered_under_their_tags(cli):
    cli.configure(memory={"backend": "builtin"})
    cli.agents(solo=decomposer(["touch one", "touch two"]))
    for strategy in ("decompose", "council", "pipeline"):
        cli("run", "-s", strategy, "Build it", "--max-calls", "4")
    tags = {tag for note in cli.json("memory", "list") for tag in note["tags"]}
    assert tags == {
        "decompose-plan",
        "decompose-subtask",
        "council-proposal",
        "council-critique",
        "pipeline-stage",
        "task-result",
    }


def test_a_conflict_that_a_subtask_resolves_is_over(cli):
    cli.agents(
        solo=decomposer(["echo left > b.txt", "echo right > b.txt", {"task": "echo both > b.txt", "needs": [1, 2]}])
    )
    assert winner(cli.json("run", "-s", "decompose", "Build it", "--max-calls", "4"))["step"] == "merge"
