"""What the user says to a run while it works reaches each conversation once, and is never dropped."""

import signal

import pytest

from harness import wait_for

ADDED = "Since giving the task, the user has added:\n\n"


def held(name):
    """A script that says where it is, and waits there until the test lets it go."""
    return f"touch ~/at-{name}; while test ! -e ~/past-{name}; do sleep 0.05; done"


@pytest.fixture
def send(cli, home):
    """Say something while a script is held, and then let that go on."""

    def send(name, *arguments, release=True):
        wait_for((home / f"at-{name}").exists, 60)
        sent = cli.json("say", *arguments)
        if release:
            (home / f"past-{name}").touch()
        return sent

    return send


def deliveries(run):
    return [[(each["agent"], each["how"]) for each in message["deliveries"]] for message in run["messages"]]


def test_a_command_is_interrupted_with_its_edits_kept_and_only_the_named_agent_is(cli, home, repo, send):
    repo.commit({".gitignore": ".env\n"})
    repo.write(".env", "API_TOKEN=dummy-secret-value-1234\n")
    cli.configure(workspace={"include": [".env"]})
    cli.agents(
        one=f'if grep -q tabs "$PROMPT"; then cp early late; else echo x > early; {held("never")}; fi',
        two=f"{held('two')}; exit 1",
    )
    running = cli.background("run", "Work", "-s", "compete", "--max-calls", "2")
    wait_for((home / "at-two").exists, 60)
    assert "Its agents are one, two" in cli("say", "-a", "three", "Hello", code=1).stderr
    assert "the message is empty" in cli("say", " ", code=1).stderr
    sent = send("never", "-a", "one", "Use tabs, and dummy-secret-value-1234.", release=False)
    assert "has no candidate" in cli("say", f"{sent['run']}-9", "Hello", code=1).stderr
    assert "Give the message" in cli("say", sent["run"], code=2).stderr
    wait_for(lambda: len(cli.prompts("one")) == 2)
    (home / "past-two").touch()
    assert running.wait(60) == 0

    run = cli.json("runs", "show")
    assert run["candidates"][0]["files"] == ["early", "late"]
    assert sorted((call["agent"], call["status"]) for call in run["calls"]) == [("one", "completed"), ("two", "failed")]
    assert deliveries(run) == [[("one", "interrupted")]]
    again = cli.prompts("one")[1]
    assert "Work" in again and again.count("Use tabs, and dummy-secret-value-1234.") == 1
    [other] = cli.prompts("two")
    assert "tabs" not in other
    logs = cli("logs").stdout
    assert "was interrupted to hear you" in logs and "heard by one in call" in logs
    assert "dummy-secret" not in logs + str(run) + str(sent)
    assert f"syncmill continue {run['id']}" in cli("say", "Late", code=1).stderr


def test_a_message_during_the_gate_is_heard_once_in_a_conversation(cli, home, send):
    (home / "gate").write_text(f"if test -e work; then {held('gate')}; fi")
    cli.gate(f"sh {home}/gate")
    cli.fake_claude("touch work; if grep -q tabs; then touch tabs; fi")
    running = cli.background("run", "Work", "-a", "claude", "--max-calls", "2")
    send("gate", "Use tabs.")
    assert running.wait(60) == 0
    run = cli.json("runs", "show")
    [candidate] = run["candidates"]
    assert (candidate["files"], candidate["verdict"]) == (["tabs", "work"], "passed")
    assert deliveries(run) == [[("claude", "next_turn")]]

    cli("continue", "Go further")
    cli.configure(conversations={"enabled": False})
    cli("continue", "And further")
    _, told, resumed, afresh = cli.claude_calls()
    assert "--resume" in told["arguments"] and told["prompt"].endswith(f"{ADDED}Use tabs.")
    assert "tabs" not in resumed["prompt"]
    assert afresh["prompt"].count("Use tabs.") == 1


@pytest.mark.parametrize("limit", [("--max-calls", "1"), ("--max-cost", "0.2")])
def test_a_limit_holds_against_a_late_message_and_the_follow_up_gets_it(cli, home, send, limit):
    (home / "gate").write_text(f"if test -e work; then {held('gate')}; fi")
    cli.gate(f"sh {home}/gate")
    cli.fake_claude("touch work; if grep -q tabs; then touch tabs; fi")
    running = cli.background("run", "Work", "-a", "claude", *limit)
    send("gate", "Use tabs.")
    assert running.wait(60) == 0
    run = cli.json("runs", "show")
    assert (run["state"], len(run["calls"]), deliveries(run)) == ("pending", 1, [[]])
    assert "a limit on calls or cost kept your message" in run["notices"][-1]
    assert cli.json("continue", "Go on")["candidates"][0]["files"] == ["tabs", "work"]


def test_a_wrapper_that_ignores_the_probe_for_streamed_input_does_its_work_once(cli, home):
    cli.fake_claude("true")
    wrapper = home / "wrapper"
    wrapper.write_text("#!/bin/sh\necho once >> work; exec claude -p\n")
    wrapper.chmod(0o755)
    cli.configure(claude={"command": [str(wrapper)]})
    cli("run", "Work", "-a", "claude")
    assert cli("diff").stdout.count("+once") == 1


def test_the_winner_hears_what_was_said_during_selection(cli, send):
    judge = f'if grep -q tabs "$PROMPT"; then echo "Winner: A"; else {held("never")}; fi'
    work = 'echo $$ > work; if grep -q tabs "$PROMPT"; then touch tabs; fi'
    script = f"if test -e .finalists; then {judge}; else {work}; fi"
    cli.agents(one=script, two=script)
    running = cli.background("run", "Work", "-s", "compete", "--selection", "judge")
    send("never", "Use tabs.", release=False)
    assert running.wait(60) == 0
    run = cli.json("runs", "show")
    assert [each["id"] for each in run["candidates"] if "tabs" in each["files"]] == [run["winner"]]
    assert [how for _, how in deliveries(run)[0]] == ["interrupted", "next_turn"]


def test_a_message_outlives_a_kill_and_each_new_conversation_hears_it(cli, home, send):
    (home / "gate").write_text(held("base"))
    cli.gate(f"sh {home}/gate")
    cli.agents(solo="echo x >> work")
    running = cli.background("run", "Work", "-s", "pipeline", "-a", "solo", "-a", "solo")
    send("base", "Use tabs.", release=False)
    running.send_signal(signal.SIGKILL)
    running.wait()
    wait_for(lambda: cli.json("runs", "show")["state"] == "interrupted")
    assert "runs resume" in cli("say", "More", code=1).stderr
    (home / "past-base").touch()

    assert cli.json("runs", "resume")["state"] == "pending"
    assert [prompt.count("Use tabs.") for prompt in cli.prompts("solo")] == [1, 1]


def test_a_room_is_steered_by_its_name_and_a_resumed_round_does_not_hear_it_again(cli, home, send):
    (home / "gate").write_text(held("base"))
    cli.gate(f"sh {home}/gate")
    cli.fake_claude(f"touch work; {held('call')}")
    room = cli.json("room", "create", "Work", "-a", "claude")["id"]
    running = cli.background("room", "round", room)
    send("base", room, "Use tabs.")
    wait_for((home / "at-call").exists, 60)
    running.terminate()
    running.wait()
    (home / "past-call").touch()

    cli("room", "round", room)
    first, resumed = cli.claude_calls()
    assert any(argument.startswith("--resume") for argument in resumed["arguments"])
    assert first["prompt"].endswith(f"{ADDED}Use tabs.") and "Use tabs." not in resumed["prompt"]
    assert f"room round {room}" in cli("say", room, "Late", code=1).stderr


def test_a_board_item_is_steered_by_a_prefix_of_its_id(cli, send):
    cli.agents(solo=f'if grep -q tabs "$PROMPT"; then touch tabs; else {held("never")}; fi')
    item = cli.json("board", "add", "Work")["id"]
    running = cli.background("board", "run")
    sent = send("never", item[:3], "Use tabs.", release=False)
    assert running.wait(60) == 0
    assert cli.json("runs", "show", sent["run"])["candidates"][0]["files"] == ["tabs"]
