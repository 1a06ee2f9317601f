import shutil

import pytest

from harness import wait_for

BY_PROMPT = 'name=$(grep -o "Write file[0-9]" | tail -n 1 | cut -c7-); ls > "$name"; echo "Wrote $name."'


@pytest.fixture
def first(cli):
    cli.fake_claude(BY_PROMPT)
    return cli.json("run", "Write file1")


def resumed(call):
    return any(argument.startswith("--resume") for argument in call["arguments"])


def test_continue_resumes_in_place_and_is_cumulative(cli, repo, first):
    repo.write("mine", "")
    second = cli.json("continue", first["id"], "Write file2")
    assert (second["parent"], second["candidates"][0]["files"]) == (first["id"], ["file1", "file2"])
    assert (second["cost_usd"], second["notices"]) == (0.25, [])
    before, after = cli.claude_calls()
    assert resumed(after) and after["cwd"] == before["cwd"] and "has changed: mine" in after["prompt"]
    assert [run["state"] for run in cli.json("runs", "list")] == ["pending", "superseded"]
    assert cli.error("apply", first["id"]) == f"run {first['id']} is superseded"
    cli("apply")
    assert repo.read("file2").split() == ["a.txt", "b.txt", "file1", "file2", "mine", "src"]


def test_after_an_apply_only_the_new_work_is_in_the_result(cli, repo, first):
    cli("apply")
    repo.write("file1", "reworked by hand\n")
    assert cli.json("continue", "Write file2")["candidates"][0]["files"] == ["file2"]
    assert cli.json("runs", "show", first["id"])["state"] == "applied"


def test_the_agent_merges_the_users_conflicting_edits(cli, repo, first):
    repo.write("file1", "mine\n")
    cli.fake_claude("touch other")
    for _ in range(2):  # the markers still count in a follow-up to the one that left them
        unmerged = cli.json("continue", "Merge", code=1)
        assert "markers remain in file1" in unmerged["candidates"][0]["outcome"]
    cli.fake_claude('grep -q "^<<<<<<< the user\'s edits" file1; grep -x -e mine -e a.txt file1 > both; mv both file1')
    cli("continue", "Merge")
    assert "Resolve the conflict markers" in cli.claude_calls()[-1]["prompt"]
    assert [run["state"] for run in cli.json("runs", "list")] == ["pending", "failed", "failed", "superseded"]
    cli("apply")
    assert repo.read("file1") == "mine\na.txt\n"


def test_a_fork_leaves_its_parent_as_it_was(cli, first):
    fork = cli.json("continue", first["id"], "Write file2", "--fork")
    assert cli.json("runs", "show", first["id"])["state"] == "pending"
    third = cli.json("continue", first["id"], "Write file3")
    assert (third["candidates"][0]["files"], third["cost_usd"], fork["cost_usd"]) == (["file1", "file3"], 0.25, 0.25)
    sessions = [each["session"] for each in cli.json("conversations", "list")]
    assert sessions[0] == sessions[2] != sessions[1]


def test_the_same_path_comes_back_after_cleanup(cli, first):
    cli("runs", "prune", env={"SYNCMILL_WORKSPACE__KEEP": "0"})
    assert cli.workspaces() == []
    assert cli.json("continue", "Write file2")["notices"] == []
    assert resumed(cli.claude_calls()[-1])


def occupy_workspace(cli, run):
    cli.agents(sleeper="touch ~/started; sleep 300")
    cli.background("run", "Wait")
    wait_for((cli.home / "started").exists)


@pytest.mark.parametrize(
    ("obstruct", "notice"),
    [
        (occupy_workspace, "the workspace where the conversation began is in use"),
        (lambda cli, run: shutil.rmtree(cli.home / "sessions"), "claude no longer has the conversation"),
        (lambda cli, run: cli("conversations", "close", run["id"]), "the conversation is closed"),
        (lambda cli, run: cli("continue", "Write file9"), "the conversation has since moved on"),
    ],
)
def test_where_it_cannot_resume_it_starts_afresh_with_the_context(cli, first, obstruct, notice):
    obstruct(cli, first)
    second = cli.json("continue", first["id"], "Write file2")
    assert second["notices"][0].startswith(notice) and "starts afresh with the context" in second["notices"][0]
    assert second["candidates"][0]["files"] == ["file1", "file2"]
    call = cli.claude_calls()[-1]
    assert len(second["calls"]) == 1
    assert not resumed(call) and "Write file1" in call["prompt"] and "Wrote file1." in call["prompt"]


def test_any_command_can_be_continued_even_after_a_timeout(cli):
    cli.run("touch half; sleep 300", "-t", "1", code=1)
    cli.agents(solo="touch whole")
    assert cli.json("continue", "Finish it")["candidates"][0]["files"] == ["half", "whole"]
    assert "Do the task" in cli.prompts("solo")[-1]


def test_a_failed_follow_up_leaves_its_parent_pending(cli, first):
    cli.fake_claude("exit 1")
    cli("continue", "Write file2", code=1)
    assert cli.json("runs", "show", first["id"])["state"] == "pending"


def test_an_id_alone_is_not_taken_for_a_prompt(cli, first):
    cli("continue", first["id"], code=2)
    assert len(cli.claude_calls()) == 1


def test_a_follow_up_can_take_back_what_its_applied_parent_did(cli, repo):
    parent = cli.run("touch old; echo bug > b.txt")
    cli.agents(solo="rm old; echo b > b.txt; touch new")
    child = cli.json("continue", "Do it another way", "--fork")
    cli("apply", parent["id"])
    assert cli.json("apply", child["id"])["files"] == ["b.txt", "new", "old"]
    assert (repo.read("b.txt"), (repo.path / "old").exists()) == ("b\n", False)


def test_discarding_a_follow_up_brings_its_parent_back(cli, first):
    cli("continue", "Write file2")
    cli("runs", "prune", "--keep", "0")
    cli("discard")
    assert cli.json("runs", "show", first["id"])["state"] == "pending"
