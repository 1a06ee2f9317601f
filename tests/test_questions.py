"""`ask`, and agents that ask the user something."""

import json

import pytest

from harness import contents
from syncmill.engine.questions import question_in, wants_an_answer

ASKS = 'if grep -q Raise. "$PROMPT"; then echo raise > choice; echo Done.; else echo "Should I warn or raise?"; fi'


@pytest.mark.parametrize(
    ("task", "reply", "is_a_question"),
    [
        ("Check the input", "I read the code. Should it warn or raise?", True),
        ("Check the input", "**Which do you prefer?**\n\n1. Warn, as `load` does.\n2. Raise.\n\nLet me know.", True),
        ("Check the input", "This drops the table. Do you want me to proceed?\nLesson: it is old.", True),
        ("Check the input", "There are two ways. Please tell me which you want.", True),
        ("Check the input", "警告と例外のどちらにしますか\uff1f", True),
        ("Check the input", "هل أحذّر أم أرفع استثناء\u061f", True),
        ("Check the input", "Faut-il avertir ou lever une erreur ?", True),
        ("Check the input", "Θέλετε προειδοποίηση;", True),
        ("Check the input", "It is checked already, in `load`. Is there anything else I can do?", False),
        ("Check the input", "It is checked already, in `load`. Would you like me to explain it?", False),
        ("Check the input", "It is done by `a?.b ?? c`, see https://docs.invalid/a?b=1\n```\nok?\n```", False),
        ("Check the input", 'It already asks "Are you sure?" and then tests $?', False),
        ("Where is X built?", "Where is X built? In `make_x`, in src/x.py.", False),
        ("Where is X built?", "X is built in src/x.py. Want me to explain it or change it?", False),
        ("Gdzie powstaje X?", "X powstaje w pliku src/x.py. Czy mogę jeszcze pomóc?", False),
        ("Where is X built?", "Two classes have that name. Which one do you mean?", True),
        ("Where is X built?", "What is X?", True),
    ],
)
def test_a_question_is_told_from_an_answer(task, reply, is_a_question):
    assert bool(question_in(reply, is_answer_wanted=wants_an_answer(task))) == is_a_question


def test_a_task_that_asks_to_be_told_is_known_from_one_that_asks_for_work():
    told = ["Where is X built? Do not change anything", "Explain the cache", "Find the leak, but don't edit any files."]
    work = [
        "Can you fix add?",
        "Why does it fail? Fix it.",
        "Fix add. Do not change anything else",
        "Explain and fix it",
    ]
    assert [task for task in told + work if wants_an_answer(task)] == told


def test_ask_only_answers_and_leaves_the_pending_run_in_its_place(cli, repo):
    pending = cli.run("touch wanted")
    cli.gate(f"touch {cli.home}/gated")
    cli.agents(one="touch stray; seq 1 40", two="echo In b.txt.")
    before = contents(repo.path)
    said = cli("ask", "Where is b?", "-a", "one", "-a", "two").stdout
    assert ": answered (ask" in said and "\n  40\n" in said and "In b.txt." in said
    asked = cli.json("runs", "show")
    assert (asked["winner"], [answer["files"] for answer in asked["candidates"]]) == (None, [[], []])
    assert cli.error("apply", asked["id"]).startswith(f"run {asked['id']} ")

    further = cli.json("continue", "why")
    assert (further["parent"], [answer["files"] for answer in further["candidates"]]) == (asked["id"], [[], []])
    assert "Where is b?" in cli.prompts("two")[-1] and "In b.txt." in cli.prompts("two")[-1]
    assert contents(repo.path) == before and not (cli.home / "gated").exists()
    assert cli.json("apply")["id"] == pending["id"]

    work = cli.json("continue", f"{asked['id']}-1", "--edit", "Do it")
    assert (work["state"], work["candidates"][0]["files"]) == ("pending", ["stray"])


def test_a_question_stops_a_route_and_its_answer_goes_to_the_same_conversation(cli):
    cli.agents(guesser="touch guess")
    cli.fake_claude('if grep -q Raise; then touch choice; else echo "Should I warn or raise?"; fi')
    said = cli("run", "Check the input", "-a", "claude", "-a", "guesser").stdout
    assert "claude asks:\n  Should I warn or raise?" in said and "passed" not in said
    cli("runs", "prune", "--keep", "0")
    run = cli.json("runs", "show")
    assert (run["state"], run["winner"], run["question"]) == ("needs_input", None, "Should I warn or raise?")

    answered = cli.json("continue", "Raise")
    assert (answered["state"], answered["candidates"][0]["files"]) == ("pending", ["choice"])
    assert any(word.startswith("--resume") for word in cli.claude_calls()[-1]["arguments"])
    assert cli.prompts("guesser") == [] and cli.json("runs", "show", run["id"])["state"] == "superseded"
    cli("discard")
    assert cli.json("runs", "show", run["id"])["state"] == "needs_input"


def test_edits_from_before_a_question_are_kept_and_the_earlier_result_is_replaced(cli):
    cli.gate("sh -c 'test ! -e begun || test -e choice'")
    cli.run("touch first")
    cli.agents(solo=f"test -e begun || {{ touch begun; exit; }}; {ASKS}")
    assert cli.json("continue", "Check the input")["state"] == "needs_input"  # it asks when it is to repair
    assert cli.json("continue", "Raise.")["candidates"][0]["files"] == ["begun", "choice", "first"]
    assert [run["state"] for run in cli.json("runs", "list")] == ["pending", "superseded", "superseded"]


def test_no_guess_and_no_patch_wins_a_compete_over_a_question_or_an_answer(cli):
    cli.agents(guesser="touch guess; echo I guessed.", asker=ASKS)
    said = cli("run", "Check the input", "-s", "compete").stdout
    assert "needs your answer" in said and "I guessed." in said and "*" not in said
    assert "Should I warn or raise?" in cli("compare", "--html", "-").stdout
    assert cli.error("apply").endswith("waits for your answer")
    assert cli.json("select", "guesser")["state"] == "pending"

    cli.gate("false")
    cli.agents(guesser="touch notes.py", teller="echo It is in b.txt.")
    run = cli.json("run", "Where is b built? Do not change anything", "-s", "compete")
    assert (run["state"], run["winner"]) == ("no_changes", f"{run['id']}-2")


@pytest.mark.parametrize("strategy", ["pipeline", "council"])
def test_a_strategy_with_steps_goes_on_with_the_answer(cli, strategy):
    cli.agents(asker=ASKS, other='if grep -q Raise. "$PROMPT"; then touch informed; fi; touch other')
    run = cli.json("run", "Check the input", "-s", strategy)
    assert run["state"] == "needs_input" and len(cli.prompts("asker")) == 1
    done = cli.json("continue", "Raise.")
    assert (done["id"], done["state"]) == (run["id"], "pending")
    assert "Should I warn or raise?" in cli.prompts("other")[-1] and "Raise." in cli.prompts("other")[-1]
    assert any("choice" in made["files"] for made in done["candidates"])


def test_a_subtask_asks_and_the_rest_of_the_plan_follows_its_answer(cli):
    plan = json.dumps(["Decide", {"task": "Finish", "needs": [1]}])
    plans = f"""if grep -q 'Plan it' "$PROMPT"; then echo '{plan}'; exit; fi"""
    cli.agents(asker=f"{plans}; {ASKS}", other="touch other")
    assert cli.json("run", "Check the input", "-s", "decompose")["state"] == "needs_input"
    assert cli.prompts("other") == []
    done = cli.json("continue", "Raise.")
    assert (done["state"], done["candidates"][-1]["files"]) == ("pending", ["choice", "other"])
    assert [call["step"] for call in done["calls"]].count("plan") == 1


def test_a_board_item_shows_its_question_and_stays_proven_after_an_idle_follow_up(cli):
    cli.gate("true")
    cli.agents(asker=ASKS)
    item = cli.json("board", "add", "Check the input")["id"]
    cli("board", "run", code=None)
    shown = cli("board", "show", item).stdout
    assert "Should I warn or raise?" in shown and "syncmill continue" in shown
    run = cli.json("runs", "list")[0]["id"]
    assert cli.json("continue", run, "Raise.")["state"] == "pending"
    cli.agents(asker="echo It is all there.")
    cli("continue", run, "Look again")
    shown = cli.json("board", "show", item)
    assert (shown["state"], shown["clean_pass"]) == ("review", True)

    cli.agents(asker=ASKS, other="touch other")
    item = cli.json("board", "add", "Check the output")["id"]
    cli("board", "run", code=None)
    cli("continue", cli.json("runs", "list")[0]["id"], "-a", "other", "Warn.")
    assert cli.json("board", "show", item)["state"] == "review"


def test_a_workflow_and_a_room_are_answered_with_continue(cli, tmp_path):
    cli.agents(asker=ASKS, other="touch other")
    nodes = [
        {"id": "decide", "agent": "asker", "prompt": "Decide"},
        {"id": "finish", "agent": "other", "prompt": "Finish", "needs": ["decide"]},
    ]
    (tmp_path / "plan.json").write_text(json.dumps({"goal": "Check", "nodes": nodes, "final_node": "finish"}))
    cli("workflow", "plan", "--file", tmp_path / "plan.json")
    assert "Should I warn or raise?" in cli("workflow", "run").stdout
    assert "Should I warn or raise?" in cli("workflow", "status").stdout
    assert cli.json("continue", "Raise.")["candidates"][-1]["files"] == ["choice", "other"]
    assert cli.json("workflow", "status")["state"] == "completed"

    room = cli.json("room", "create", "Check the input")["id"]
    assert "Should I warn or raise?" in cli("room", "round", room).stdout
    second = cli.json("continue", "Raise.")
    assert (second["owner"], second["candidates"][0]["files"]) == (f"room {room}", ["choice"])
    assert cli.json("runs", "list")[1]["state"] == "superseded"
