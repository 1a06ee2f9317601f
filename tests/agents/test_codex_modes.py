"""Codex through its app server, through `exec`, and in one conversation that passes between them."""

import base64
import json
import time

import pytest

from agents.test_session_with_clis import Screen
from harness import wait_for
from syncmill.config.schema import AgentSettings
from syncmill.model import Conversation, ModelRequest, Usage

ONLY_EXEC = "--skip-git-repo-check"
PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAIAAACQd1PeAAAADElEQVR4nGP4z8AAAAMBAQDJ/pLvAAAAAElFTkSuQmCC"
# gpt-5.5 charges $5 for a million tokens of input, $0.50 if cached, and $30 for output.
REQUEST = ModelRequest("gpt-5.5", input=500, cached=400, output=20)
REQUEST_COST = 0.0013

both_modes = pytest.mark.parametrize("arguments", [(), (ONLY_EXEC,)], ids=["server", "exec"])


def configure(rig, **settings):
    path = rig.home / ".config/syncmill/config.toml"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"codex.{name} = {json.dumps(value)}\n" for name, value in settings.items()))


def used_server(rig, run):
    (log,) = rig.home.glob(f"**/{run['id']}/call-1.stdout")
    return '"turn/started"' in log.read_text()


def test_a_message_joins_the_turn_and_a_question_ends_it(start_rig):
    waiting = {"id": "db", "header": "Store", "question": "Which store?"}
    waiting["options"] = [{"label": "sqlite", "description": "Small"}, {"label": "pg", "description": "Large"}]
    going_on = {"title": "Which port?", "options": ["80", "8080"]}
    # Codex may hand the model a message while a command goes on in the background.
    until_done = {"shell": "until test -e slow.txt; do sleep 0.1; done"}
    rig = start_rig(
        {"match": "Use tabs", "steps": [until_done, {"tool": "request_user_input", "input": {"questions": [waiting]}}]},
        {"match": "sqlite", "steps": [{"tool": "request_user_input_async", "input": {"questions": [going_on]}}, {"hang": True}]},
        {"match": "8080", "steps": [{"write": "port.txt", "content": "8080\n"}]},
        {"match": "Begin", "steps": [{"shell": "sleep 3; touch slow.txt"}, {"hang": True}]},
    )  # fmt: skip
    settings = (rig.home / ".codex/config.toml").read_text()
    configure(rig, args=["-c", "hide_agent_reasoning=true"])
    rig.syncmill("run", "-a", "codex", "--sandbox", "off", "--detach", "Begin")
    wait_for(lambda: rig.requests("codex"))
    rig.syncmill("say", "Use tabs")
    wait_for(lambda: rig.json("runs", "show")["state"] != "running")

    run = rig.json("runs", "show")
    assert (run["state"], run["question"]) == ("needs_input", "Which store?\n- sqlite: Small\n- pg: Large")
    assert run["candidates"][0]["files"] == ["slow.txt"]  # the command was not interrupted
    assert (run["calls"][0]["model"], run["cost_usd"], run["cost_estimated"]) == ("gpt-6.3-astra", 0.00528, True)
    assert (rig.home / ".codex/config.toml").read_text() == settings  # it noted no trust, with no sandbox to stop it

    assert rig.json("continue", "sqlite")["question"] == "Which port?\n- 80\n- 8080"
    assert rig.json("continue", "8080")["candidates"][0]["files"] == ["port.txt", "slow.txt"]
    assert "Which store?" in rig.sent("codex")


def test_a_conversation_passes_between_the_modes_and_reopens_on_codexs_own_screen(start_rig):
    rig = start_rig({"match": "(First|Second|Third|Fourth)", "steps": [{"shell": "true"}, {"reply": "All noted."}]})
    conversation = None
    sessions = []
    for prompt, arguments, fork in (
        ("First", (ONLY_EXEC,), False),
        ("Second", (), True),
        ("Third", (ONLY_EXEC,), True),
        ("Fourth", (), False),
        ("Fourth again", (ONLY_EXEC,), False),
    ):
        settings = AgentSettings(model="gpt-5.5", args=arguments)
        reply = rig.ask("codex", prompt, settings=settings, resume=conversation, fork=fork)
        assert (reply.failure, reply.text, reply.model) == (None, "All noted.", "gpt-5.5")
        assert (reply.usage, reply.requests) == (Usage(1000, 800, 40), [REQUEST, REQUEST])
        assert "First" in rig.sent("codex")
        conversation = Conversation(reply.session, 1, reply.totals)
        sessions.append(reply.session)
    assert [sessions.index(session) for session in sessions] == [0, 1, 2, 2, 2]

    begun_by_server = rig.ask("codex", "First").session
    screen = Screen(rig)
    screen.run("tmux", "new-session", "-d", "codex", "resume", "--no-daemon", begun_by_server)
    screen.see("Trust and continue")
    screen.see("All noted.", pressing="Enter")


@both_modes
def test_an_image_arrives_and_a_call_that_is_cut_short_has_a_price(start_rig, arguments):
    rig = start_rig(
        {"match": "Stall", "steps": [{"shell": "true"}, {"shell": "true 2"}, {"hang": True}]},
        {"match": "Look", "steps": [{"write": "seen.txt", "content": "x\n"}]},
    )
    configure(rig, model="gpt-5.5", effort="high", args=arguments)
    image = rig.home / "shot,1.png"
    image.write_bytes(base64.b64decode(PIXEL))
    first = rig.json("run", "-a", "codex", "--attach", image, "Look")
    assert used_server(rig, first) == (not arguments)
    assert rig.sent("codex").count("data:image/png;base64,") == 1

    rig.syncmill("continue", "--attach", image, "--detach", "Stall")
    wait_for(lambda: len(rig.requests("codex")) == 5)
    assert rig.sent("codex").count("data:image/png;base64,") == 2
    assert rig.requests("codex")[-1]["body"]["reasoning"]["effort"] == "high"
    rig.syncmill("stop")
    (call,) = rig.json("runs", "show")["calls"]
    assert (call["status"], call["cost_usd"], call["cost_estimated"]) == ("interrupted", 2 * REQUEST_COST, True)


def test_what_only_exec_obeys_is_still_obeyed(start_rig):
    rig = start_rig({"steps": [{"write": "new.txt", "content": "x\n"}]})
    wrapper = ("sh", "-c", 'exec codex --model gpt-5.5 "$@"', "codex")
    assert rig.ask("codex", "Work", settings=AgentSettings(driver="codex", command=wrapper)).model == "gpt-5.5"

    rig.variables["CODEX_API_KEY"] = "stub-other"
    assert not used_server(rig, rig.json("run", "-a", "codex", "Work"))
    assert rig.requests("other")


@both_modes
def test_a_refused_edit_and_a_limit_with_its_end_are_reported(start_rig, arguments):
    lifts = int(time.time()) + 7200
    rig = start_rig(
        {"match": "Edit", "steps": [{"write": "new.txt", "content": "x\n"}]},
        {"match": "Spend", "steps": [{"fail": 429, "code": "usage_limit_reached", "fields": {"resets_at": lifts}}]},
    )
    settings = AgentSettings(args=arguments)
    assert rig.ask("codex", "Edit", read_only=True, settings=settings).refused == ["apply_patch"]
    failure = rig.ask("codex", "Spend", settings=settings).failure
    assert (failure.kind, failure.resets_at) == ("quota", pytest.approx(lifts, abs=60))


def test_a_sub_agents_requests_count_but_its_reply_and_its_end_are_not_the_calls(start_rig):
    task = {"task_name": "look", "message": "Explore", "model": "gpt-5.5", "fork_turns": "none"}
    spawn = {"tool": "collaboration.spawn_agent", "input": task}
    rig = start_rig(
        {"model": "gpt-5.5", "steps": [{"reply": "From below."}]},
        {"steps": [spawn, {"sleep": 2}, {"reply": "From above."}]},
    )
    reply = rig.ask("codex", "Delegate")
    assert (reply.failure, reply.text) == (None, "From above.")
    models = sorted(request["model"] for request in rig.requests("codex"))
    assert sorted(request.model for request in reply.requests) == models
    assert "gpt-5.5" in models
