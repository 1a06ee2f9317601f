"""What the user says to a run while it works reaches each conversation once, with its next call."""

import pytest

from harness import wait_for
from syncmill.state.project import open_project

ADDED = "Since giving the task, the user has added:\n\n"


def held(name):
    """A script that says where it is, and waits there until the test lets it go."""
    return f"touch ~/at-{name}; while test ! -e ~/past-{name}; do sleep 0.05; done"


@pytest.fixture
def send(repo, home):
    """Send messages to the latest run while a script is held, and then let that go on."""

    def send(name, *texts, release=True):
        wait_for((home / f"at-{name}").exists, 60)
        project = open_project(repo.path)
        for text in texts:
            project.run_store.add_message(project.run_store.find(None).id, text)
        if release:
            (home / f"past-{name}").touch()

    return send


def test_a_conversation_hears_each_message_once(cli, send):
    cli.fake_claude(f"echo x >> tries; case $(wc -l < tries) in *1) {held('first')};; *2) {held('second')};; esac")
    cli.gate("sh -c 'test ! -e tries || test $(wc -l < tries) = 4'", repairs=3)
    running = cli.background("run", "Work", "-a", "claude")
    send("first", "Use tabs.", "Keep @this.")
    send("second", "Be brief.")
    assert running.wait(60) == 0
    first, second, third, fourth = (call["prompt"] for call in cli.claude_calls())
    assert ADDED not in first + fourth
    assert second.endswith(f"{ADDED}Use tabs.\n\nKeep @this.")
    assert third.endswith(f"{ADDED}Be brief.") and "Use tabs." not in third


def test_each_new_conversation_hears_it_even_with_the_same_agent(cli, send):
    cli.agents(solo=f"{held('first')}; echo x >> work")
    running = cli.background("run", "Work", "-s", "pipeline", *["-a", "solo"] * 3)
    send("first", "Use tabs.")
    assert running.wait(60) == 0
    assert [prompt.count("Use tabs.") for prompt in cli.prompts("solo")] == [0, 1, 1]


def test_a_judge_that_also_competed_hears_it_once(cli, send):
    script = f'if test -e .finalists; then echo "Winner: A"; else {held("first")}; echo $$ > work; fi'
    cli.agents(one=script, two=script)
    running = cli.background("run", "Work", "-s", "compete", "--selection", "judge")
    send("first", "Use tabs.")
    assert running.wait(60) == 0
    [judged] = [prompt for name in ("one", "two") for prompt in cli.prompts(name) if "You are the judge" in prompt]
    assert judged.count("Use tabs.") == 1 and judged.rstrip().endswith(f"{ADDED}Use tabs.")


def test_a_resume_passes_on_only_what_is_new(cli, home, send):
    (home / "gate").write_text(f"if test -e work; then {held('gate')}; test -e mended; else {held('base')}; fi")
    cli.gate(f"sh {home}/gate")
    cli.agents(solo='touch work; if grep -q "Fix the cause" "$PROMPT"; then touch mended; fi')
    running = cli.background("run", "Work")
    send("base", "Use tabs.")
    send("gate", "Be brief.", release=False)
    running.terminate()
    running.wait()
    (home / "past-gate").touch()

    assert cli.json("runs", "resume")["state"] == "pending"
    first, repair = cli.prompts("solo")
    history, request = repair.split("The new request:")
    assert "Use tabs." in first and history.count("Use tabs.") == 1
    assert request.rstrip().endswith(f"{ADDED}Be brief.") and "Use tabs." not in request


def test_a_conversation_that_a_round_resumes_does_not_hear_it_again(cli, home, send):
    (home / "gate").write_text(held("base"))
    cli.gate(f"sh {home}/gate")
    cli.fake_claude(f"touch work; {held('call')}")
    room = cli.json("room", "create", "Work", "-a", "claude")["id"]
    running = cli.background("room", "round", room)
    send("base", "Use tabs.")
    send("call", "Be brief.", release=False)
    running.terminate()
    running.wait()
    (home / "past-call").touch()

    cli("room", "round", room)
    first, resumed = cli.claude_calls()
    assert any(argument.startswith("--resume") for argument in resumed["arguments"])
    assert first["prompt"].endswith(f"{ADDED}Use tabs.")
    assert resumed["prompt"].endswith(f"{ADDED}Be brief.") and "Use tabs." not in resumed["prompt"]
