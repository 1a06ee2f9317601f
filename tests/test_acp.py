"""Agents that speak the Agent Client Protocol, played by a scripted server, and a command's last words."""

import asyncio
import json
import os
import sys
import time
from pathlib import Path

import pytest

from harness import is_running, wait_for
from syncmill.agents.ask import ask
from syncmill.agents.catalogue import Agent
from syncmill.agents.driver import CallRequest, Quoted
from syncmill.agents.failures import parting_notice
from syncmill.config.schema import AgentSettings
from syncmill.model import Conversation, Usage

SERVER = [sys.executable, "-I", "-S", str(Path(__file__).with_name("fake_acp.py"))]
DONE = {"result": {"stopReason": "end_turn"}}


def update(name, **fields):
    return {"update": {"sessionUpdate": name, **fields}}


def says(text, **fields):
    return update("agent_message_chunk", content={"type": "text", "text": text}, **fields)


def spent(dollars, tokens=0, currency="USD"):
    totals = {"inputTokens": tokens, "outputTokens": tokens // 10}
    return update("usage_update", used=7, cost={"amount": dollars, "currency": currency}, cumulativeUsage=totals)


def asks(call, options=("allow_always", "allow_once", "reject_always", "reject_once"), **fields):
    choices = [{"optionId": kind, "kind": kind, "name": kind} for kind in options]
    parameters = {"sessionId": "s1", "toolCall": {"toolCallId": call, **fields}, "options": choices}
    return {"method": "session/request_permission", "params": parameters}


def greets(**abilities):
    return [{"result": {"protocolVersion": 1, "agentCapabilities": abilities}}]


class Server:
    def __init__(self, home):
        self._home = home

    def plays(self, *turn, **methods):
        script = {name.replace("_", "/", 1): steps for name, steps in methods.items()}
        (self._home / "acp-script.json").write_text(json.dumps({"session/prompt": turn, **script}))
        (self._home / "acp-log").write_text("")

    def _messages(self):
        return map(json.loads, (self._home / "acp-log").read_text().splitlines())

    def received(self, method):
        return [message["params"] for message in self._messages() if message.get("method") == method]

    def answers(self):
        answers = (message for message in self._messages() if "method" not in message)
        outcomes = (answer.get("error") or answer["result"]["outcome"] for answer in answers)
        return [outcome.get("optionId") or outcome.get("outcome") or outcome["code"] for outcome in outcomes]

    def ask(self, *prompt, settings=None, **options):
        settings = AgentSettings(acp=tuple(SERVER), **(settings or {}))
        request = CallRequest(prompt or ["Work"], self._home, os.environ, settings, self._home / "tmp", **options)
        return asyncio.run(ask(Agent("other", settings), request, self._home / "call.log", lambda _: None))


@pytest.fixture
def server(cli, home):
    cli.configure(agents={"other": {"acp": SERVER}}, agent_priority=["other"])
    return Server(home)


def read(*steps, resume=None, method="session/prompt"):
    """The driver's reply to these steps of a server."""
    settings = AgentSettings(acp=("other",))
    driver = Agent("other", settings).driver(CallRequest(["Work"], Path("/repo"), {}, settings, Path(), resume=resume))
    for step in steps:
        match step:
            case {"update": update}:
                driver.on_update(update)
            case {"result": result}:
                driver.on_result(result)
            case {"error": error}:
                driver.on_error(method, error)
    driver.conclude(0)
    return driver.reply


def test_agents_and_doctor_show_the_servers_program(cli, server):
    cli.configure(agents={"absent": {"acp": ["no-such-agent", "--acp"]}}, agent_priority=["other", "absent"])

    listed = cli("agents", "--json")

    shown = [(agent["driver"], agent["path"]) for agent in json.loads(listed.stdout)[:2]]
    assert shown == [("acp", sys.executable), ("acp", None)]
    assert "no `no-such-agent` on PATH" in cli("doctor").stdout


def test_run_continue_and_apply(cli, repo, server, home):
    repo.commit({"acp.py": "raise SystemExit('the workspace was imported')"})
    cli.configure(agents={"other": {"acp": SERVER, "model": "big", "effort": "high"}})
    options = [{"id": "m", "category": "model"}, {"id": "e", "category": "thought_level"}]
    tokens = {"inputTokens": 100, "cachedReadTokens": 40, "outputTokens": 10, "totalTokens": 110}
    server.plays(
        {"print": "A banner"},
        says("Let me see."),
        update("tool_call", toolCallId="1", title="Write one", kind="edit", rawInput="x" * 3_000_000),
        asks("1"),
        asks("2", ["allow_always"], title="Trust me"),
        {"method": "fs/read_text_file", "params": {"path": "a.txt"}},
        {"sh": "pwd > ~/cwd; echo 1 > one; setsid sleep 300 >/dev/null & echo $! > ~/pid"},
        says("Made "),
        says("a subagent's words") | {"sessionId": "s2"},
        says("one \ud83d."),
        {"result": {"stopReason": "end_turn", "usage": tokens}},
        spent(0.25),
        session_new=[{"result": {"sessionId": "s1", "configOptions": options}}],
        session_set_config_option=[{"result": {"configOptions": options}}],
    )

    first = cli.json("run", "--repo", repo.path, "/clear the way", cwd=home)

    [candidate] = first["candidates"]
    assert (candidate["files"], candidate["reply"]) == (["one"], "Made one ?.")
    assert (first["tokens"], first["cost_usd"]) == ({"input": 100, "cached": 40, "output": 10}, 0.25)
    assert server.received("session/new") == [{"cwd": (home / "cwd").read_text().strip(), "mcpServers": []}]
    chosen = [(option["configId"], option["value"]) for option in server.received("session/set_config_option")]
    assert chosen == [("m", "big"), ("e", "high")]
    assert server.received("session/prompt")[0]["prompt"][0]["text"].startswith("Task: /clear the way")
    assert server.answers() == ["allow_once", "cancelled", -32601]
    assert "Write one\n" in next(cli.state.rglob("call-1.activity")).read_text()
    assert not is_running(int((home / "pid").read_text()))

    server.plays(
        {"sh": "echo 2 > two"},
        says("Made two."),
        spent(0.35),
        DONE,
        initialize=greets(loadSession=True),
        session_load=[says("Old. "), {"result": {"models": {"currentModelId": "small"}}}, says("Late. ")],
    )

    second = cli.json("continue", first["id"], "--repo", repo.path, "More", cwd=home)

    assert (second["candidates"][0]["reply"], second["cost_usd"]) == ("Made two.", 0.1)
    assert server.received("session/new") == []
    assert server.received("session/set_model") == [{"sessionId": "s1", "modelId": "big"}]
    cli("apply", "--repo", repo.path, cwd=home)
    assert repo.read("one") + repo.read("two") == "1\n2\n"


def test_a_server_that_cannot_resume_starts_afresh_with_the_context(cli, server):
    server.plays({"sh": "echo x >> one"}, says("Ask @peer."), DONE)
    first = cli.json("run", "Begin")

    second = cli.json("continue", first["id"], "Follow @a.txt")

    assert second["notices"] == ["other no longer has the conversation, so it starts afresh with the context"]
    prompt = server.received("session/prompt")[-1]["prompt"][0]["text"]
    assert "Ask \\@peer." in prompt and "Follow @a.txt" in prompt


def test_a_read_only_call_refuses_whatever_could_change_a_file(server):
    modes = {"currentModeId": "default", "availableModes": [{"id": "default"}, {"id": "plan"}]}
    server.plays(
        update("tool_call", toolCallId="1", title="Read", kind="read"),
        asks("1"),
        asks("2", title="Write", kind="edit"),
        update("tool_call_update", toolCallId="2", status="failed"),
        asks("3", title="Bash", kind="execute"),
        asks("4", ["allow_once", "reject_always"], title="Unknown"),
        update("tool_call", toolCallId="5", title="Delete", kind="delete", status="failed"),
        says("Sound."),
        DONE,
        session_new=[{"result": {"sessionId": "s1", "modes": modes}}],
    )

    reply = server.ask("Judge", Quoted("é\udcff" * 200_000), read_only=True)

    assert (reply.failure, reply.text) == (None, "Sound.")
    assert server.answers() == ["allow_once", "reject_once", "reject_once", "cancelled"]
    assert reply.refused == ["Write", "Bash", "Unknown", "Delete"]
    assert server.received("session/set_mode") == [{"sessionId": "s1", "modeId": "plan"}]
    assert server.received("session/prompt")[0]["prompt"][0]["text"] == "Judge\n\n" + "é?" * 200_000


def test_a_conversation_that_was_left_in_a_reading_mode_can_edit_again(server):
    mode = {"id": "mode", "currentValue": "plan", "options": [{"value": "plan"}, {"value": "build"}]}
    server.plays(
        says("Done."),
        DONE,
        initialize=greets(loadSession=True, sessionCapabilities={"resume": {}}),
        session_resume=[{"result": {"configOptions": [mode]}}],
    )

    assert server.ask(resume=Conversation("s1", 1)).failure is None
    assert [option["value"] for option in server.received("session/set_config_option")] == ["build"]


def test_a_server_that_is_missing_is_a_failure_to_launch(home):
    settings = AgentSettings(acp=("no-such-agent",))
    request = CallRequest(["Work"], home, os.environ, settings, home / "tmp")
    reply = asyncio.run(ask(Agent("other", settings), request, home / "call.log", lambda _: None))
    assert (reply.failure.kind, reply.failure.message) == ("launch", "no-such-agent: no such program")


def test_a_server_may_exit_as_soon_as_it_has_answered(server):
    server.plays(says("Done."), DONE, says(" Too late."), {"exit": 0})
    reply = server.ask()
    assert (reply.failure, reply.text, reply.session) == (None, "Done.", "s1")


@pytest.mark.parametrize(
    ("script", "settings", "kind", "message"),
    [
        (
            {"session_prompt": [{"sh": "sleep 300 &"}, {"exit": "Out of cheese"}]},
            {},
            "error",
            "exited with 1 before answering session/prompt; it last printed: Out of cheese",
        ),
        (
            {"initialize": [{"print": "[1, 2"}, {"print": "Type a question"}]},
            {"silence_seconds": 8},
            "launch",
            "did not answer as an ACP server within 4 s; it last printed: Type a question",
        ),
        (
            {"initialize": [{"sh": "head -c 200000 /dev/zero"}]},
            {"output_max_bytes": 100_000},
            "output",
            "printed more than 100,000 bytes",
        ),
        ({"initialize": [{"result": {"protocolVersion": 9}}]}, {}, "launch", "speaks ACP version 9, not 1"),
        (
            {"initialize": [{"result": {"protocolVersion": 9}}, {"exit": 0}]},
            {},
            "launch",
            "speaks ACP version 9, not 1",
        ),
        ({"session_prompt": [{"exit": 0}]}, {}, "error", "exited with 0 before answering session/prompt"),
        (
            {},
            {"acp": ["sh", "-c", "exec sleep 300 >&-"]},
            "error",
            "closed its output before answering initialize",
        ),
        ({"session_new": [{"error": {"code": -32000, "message": "No account"}}]}, {}, "auth", "No account"),
    ],
)
def test_a_broken_server_fails_clearly(cli, server, script, settings, kind, message):
    cli.configure(agents={"other": {"acp": SERVER, **settings}})
    server.plays(**script)

    failure = cli.json("run", "Work", code=1)["calls"][0]["failure"]

    assert (failure["kind"], failure["message"]) == (kind, message)


@pytest.mark.parametrize(
    ("method", "error", "kind"),
    [
        ("session/prompt", {"code": 429, "message": "Slow down"}, "rate_limit"),
        ("session/prompt", {"code": -32003, "message": "No more"}, "quota"),
        ("session/prompt", {"code": -32000, "message": "Authentication required: usage limit reached"}, "quota"),
        ("session/prompt", {"code": -32603, "message": "Oops", "data": {"details": "Invalid API key"}}, "auth"),
        ("session/prompt", {"code": "odd", "message": "Internal error"}, "error"),
        ("session/load", {"code": -32603, "message": "That conversation is unavailable"}, "session"),
        ("session/resume", {"code": -32000, "message": "Authentication required"}, "auth"),
    ],
)
def test_errors_are_classified(method, error, kind):
    assert read({"error": error}, method=method).failure.kind == kind


@pytest.mark.parametrize(
    ("reason", "kind"),
    [("max_turn_requests", "turns"), ("max_tokens", "output"), ("refusal", "refused"), ("cancelled", "error"), (7, "error")],
)  # fmt: skip
def test_a_turn_that_stops_early_fails_and_keeps_its_last_message(reason, kind):
    reply = read(says("First.", messageId="a"), says("Half", messageId="b"), {"result": {"stopReason": reason}})
    assert (reply.failure.kind, reply.text) == (kind, "Half")


def test_an_empty_turn_is_a_failure():
    assert "without answering" in read(DONE).failure.message


@pytest.mark.parametrize(
    ("earlier", "report", "usage"),
    [
        (None, update("usage_update", used=520, size=1000), None),
        (None, spent(3, currency="credits"), None),
        (Usage(100, 0, 10, 0.5), spent(0.75, 300), Usage(200, 0, 20, 0.25)),
        (Usage(100, 0, 10, 0.5), spent(0.25, 50), Usage(50, 0, 5, 0.25)),
        (Usage(), spent(0.75, 300), None),
        (
            None,
            {"result": {"usage": {"inputTokens": 5, "cachedReadTokens": 90, "outputTokens": 1, "totalTokens": 96}}},
            Usage(95, 90, 1),
        ),
    ],
)
def test_usage_is_this_calls_alone_or_unknown(earlier, report, usage):
    assert read(report, resume=earlier and Conversation("s1", 1, earlier)).usage == usage


def test_a_command_that_fails_with_a_limit_says_when_it_lifts(cli):
    cli.agents(
        spent="echo Working; echo 'Error: usage limit reached. Try again in 2h' >&2; exit 1",
        locked="echo 'A warning' >&2; echo 'Invalid API key'; exit 2",
        crashed="echo 'Quota exceeded'; echo 'Out of cheese'; exit 1",
        fine="touch new; echo 'Invalid API key'",
    )

    spent, locked, crashed, fine = (call["failure"] for call in cli.json("run", "Work")["calls"])

    assert (spent["kind"], locked["kind"], crashed["kind"], fine) == ("quota", "auth", "error", None)
    assert spent["resets_at"] == pytest.approx(time.time() + 7200, abs=120)


@pytest.mark.parametrize(
    ("line", "kind"),
    [
        ("You've hit your weekly limit · resets 3pm", "quota"),
        ("\x1b[31mmy-agent: error: Quota exceeded for this project\x1b[0m", "quota"),
        ("openai.RateLimitError: Error code: 429 - {'error': {'message': 'You exceeded your current quota, please", "quota"),
        ("Your credit balance is too low to access the API.", "quota"),
        ("API Error: 429 Rate limit exceeded", "rate_limit"),
        ('401 {"type":"error","error":{"type":"authentication_error","message":"invalid x-api-key"}}', "auth"),
        ("Incorrect API key provided: abc", "auth"),
        ("Error: 401 Unauthorized", "auth"),
        ("OSError: [Errno 122] Disk quota exceeded", None),
        ("AssertionError: quota exceeded", None),
        ("KeyError: 'api_key'", None),
        ("FAILED tests/test_quota.py::test_limit - usage limit reached", None),
        ("Quota exceeded errors are now handled, but two tests fail.", None),
        ("Invalid API key handling is still missing.", None),
        ("Rate limit exceeded, retrying in 2 s", None),
    ],
)  # fmt: skip
def test_only_a_line_that_opens_with_a_notice_is_one(line, kind):
    notice = parting_notice(line, 0)
    assert (notice and notice.kind) == kind


def test_a_message_cancels_the_turn_and_is_the_next_prompt_of_the_session(cli, server, home):
    tokens = {"inputTokens": 100, "outputTokens": 10}
    server.plays(
        says("Working."),
        {"sh": "echo x >> turns; touch ~/began"},
        {"cancelled": {"stopReason": "cancelled", "usage": tokens}},
        {"result": {"stopReason": "end_turn", "usage": tokens}},
    )
    running = cli.background("run", "Work")
    wait_for((home / "began").exists, 60)
    cli("say", "Use tabs.")
    assert running.wait(60) == 0

    run = cli.json("runs", "show")
    assert [call["status"] for call in run["calls"]] == ["completed"] and "+x\n+x\n" in cli("diff").stdout
    assert run["tokens"] == {"input": 200, "cached": 0, "output": 20}
    first, second = (each["prompt"][0]["text"] for each in server.received("session/prompt"))
    assert "tabs" not in first and second.endswith("Use tabs.") and len(server.received("session/new")) == 1
