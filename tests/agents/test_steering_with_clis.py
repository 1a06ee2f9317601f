"""`say` reaches each real CLI while it works. Claude, Qwen and ACP servers also ask questions and see images."""

import base64
import json
import time

import pytest

from agents.rig import AGENTS, Rig
from agents.test_acp_servers import configure
from harness import wait_for

MID_TURN = ("claude", "codex")
WAITS = "until test -e ~/go; do sleep 0.1; done"
WORK = {"match": "Build it", "steps": [{"write": "early.txt", "content": "1\n"}, {"shell": WAITS}, {"reply": "Deaf."}]}
TOLD = {"match": "Prefer tabs", "steps": [{"write": "told.txt", "content": "2\n"}, {"reply": "Heard."}]}
PIXEL = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8DwHwAFBQIAX8jx0gAAAABJRU5ErkJggg=="
)
CHOICES = [{"label": "SQLite", "description": "One file"}, {"label": "Postgres", "description": "A server"}]
QUESTION = {"questions": [{"question": "Which store?", "header": "Store", "options": CHOICES}]}


def steered(rig: Rig, name: str, cli: str) -> dict:
    """Say something while the agent's second tool call runs, and return the run when it has ended."""
    rig.syncmill("run", "--detach", "-a", name, "--max-calls", "1", "Build it")
    wait_for(lambda: sum("Build it" in each["prompt"] and each["rule"] == 1 for each in rig.requests(cli)) >= 2, 120)
    rig.syncmill("say", "Prefer tabs.")
    if name in MID_TURN:
        time.sleep(1.5)  # the run looks at its inbox five times a second
        (rig.home / "go").touch()
    wait_for(lambda: not rig.json("jobs"), 120)
    return rig.json("runs", "show")


@pytest.mark.parametrize(("name", "cli"), [*zip(AGENTS, AGENTS, strict=True), ("other", "kimi-code")])
def test_a_working_agent_hears_a_message_once_and_keeps_its_edits(start_rig, name, cli):
    rig = start_rig(TOLD, WORK)
    if name == "other":
        configure(rig, cli)
    run = steered(rig, name, cli)

    [candidate], [call], [message] = run["candidates"], run["calls"], run["messages"]
    assert (candidate["files"], candidate["reply"]) == (["early.txt", "told.txt"], "Heard.")
    assert (run["state"], call["status"]) == ("pending", "completed")
    assert [each["how"] for each in message["deliveries"]] == ["mid_turn" if name in MID_TURN else "interrupted"]
    sent = rig.sent(cli)
    assert (sent.count("Build it"), sent.count("Prefer tabs.")) == (1, 1)
    assert "early.txt" in sent, "the conversation was not carried on"
    if name != "other":  # Kimi's server reports no tokens
        requests = 3 if name == "opencode" else 4  # it reports a request only once its tool has ended
        assert run["tokens"] == {"input": 500 * requests, "cached": 400 * requests, "output": 20 * requests}


def test_a_message_that_misses_claudes_last_request_begins_a_turn_and_both_are_counted_once(start_rig):
    rig = start_rig(TOLD, {"match": "Build it", "steps": [{"write": "early.txt", "content": "1"}, {"sleep": 4}]})
    run = steered(rig, "claude", "claude")
    [call] = run["calls"]
    assert (run["candidates"][0]["files"], run["candidates"][0]["reply"]) == (["early.txt", "told.txt"], "Heard.")
    assert run["tokens"] == {"input": 2000, "cached": 1600, "output": 80}
    results = [json.loads(line) for line in rig.syncmill("logs", "--raw").stdout.splitlines() if "total_cost" in line]
    assert len(results) == 2 and call["cost_usd"] == pytest.approx(results[-1]["total_cost_usd"])


@pytest.mark.parametrize(
    ("name", "cli", "tool"),
    [
        ("claude", "claude", "AskUserQuestion"),
        ("qwen", "qwen", "ask_user_question"),
        ("other", "kimi-code", "AskUserQuestion"),
    ],
)
def test_an_image_an_effort_and_a_question_that_a_follow_up_answers(start_rig, name, cli, tool):
    asks = {"match": "Build it", "steps": [{"tool": tool, "input": QUESTION}, {"sleep": 5}, {"reply": "A guess."}]}
    rig = start_rig(TOLD, asks)
    if name == "other":
        configure(rig, cli)
    image = rig.home / "a shot (1).png"
    image.write_bytes(PIXEL)
    effort = () if name == "other" else ("--effort", "low")

    asked = rig.json("run", "-a", name, *effort, "--attach", image, "Build it")
    assert (asked["state"], asked["calls"][0]["status"]) == ("needs_input", "completed")
    assert asked["question"] == "Which store?\n- SQLite: One file\n- Postgres: A server"
    first = next(each for each in rig.requests(cli) if each["rule"] == 1)
    assert asked["calls"][0]["model"] == first["model"]
    if name != "other":
        body = json.dumps(first["body"])
        assert '"type": "image' in body and 'effort": "low"' in body

    answered = rig.json("continue", "Prefer tabs.")
    assert answered["candidates"][-1]["files"] == ["told.txt"]
    assert "Which store?" in rig.sent(cli) and "A guess." not in rig.sent(cli)
