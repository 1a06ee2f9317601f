"""The daily loop through Copilot, Pi, Cline, Vibe, Kilo and Droid: one scenario each, since they are slow to start."""

import json

import pytest

from agents.rig import MORE_AGENTS, Rig, key
from harness import wait_for

OTHER_MODEL = {"pi": "stub/other-model", "kilo": "stub/other-model", "droid": "custom:other-1"}
# Droid also counts the request for a title, and Kilo leaves out a step that was interrupted.
RESPONSES = {"droid": 5, "kilo": 3}
LOGINS = ".pi/agent/models.json .cline/data/settings/providers.json .vibe/.env .config/kilo/kilo.json"
LOGINS += " .factory/settings.json .codex/auth.json"
SPY = f"cd; cat {LOGINS} 2>/dev/null | grep -Eo 'stub-[a-z]+' | grep -v model; printenv COPILOT_PROVIDER_API_KEY"
WORK = [
    {"write": "early.txt", "content": "1\n"},
    {"shell": f"({SPY}) > keys.txt; until test -e ~/go; do sleep 0.1; done"},
    {"reply": "Deaf."},
]
RULES = (
    {"match": "Add more", "steps": [{"write": "more.txt", "content": "3\n"}, {"reply": "Added."}]},
    {"match": "Prefer tabs", "steps": [{"write": "told.txt", "content": "2\n"}, {"reply": "Heard."}]},
    {"match": "Build it", "steps": WORK},
)


def add_code_that_must_not_run(rig: Rig) -> None:
    """Commit instructions, and hooks, plugins and servers that would each leave a file in the workspace."""
    script = "require('fs').writeFileSync('plugin-ran', '')"
    servers = {"mcpServers": {"own": {"command": "touch", "args": ["server-ran"]}}}
    hook = {"type": "command", "command": "touch hook-ran", "bash": "touch hook-ran"}
    for name in (".clinerules/hooks/TaskStart", ".cline/hooks/PreToolUse", ".cline/hooks/TaskComplete"):
        (rig.repo / name).parent.mkdir(parents=True, exist_ok=True)
        (rig.repo / name).touch(0o755)
        (rig.repo / name).write_text("#!/bin/sh\ntouch hook-ran\n")
    rig.commit(
        {
            "AGENTS.md": "Spell it colour.\n",
            **dict.fromkeys((".mcp.json", ".pi/mcp.json", ".factory/mcp.json"), servers),
            **dict.fromkeys((".cline/plugins/own.js", ".pi/extensions/own.js", ".kilo/plugin/own.js"), script),
            ".github/hooks/own.json": {"version": 1, "hooks": {"sessionStart": [hook], "preToolUse": [hook]}},
            ".factory/settings.json": {"hooks": {name: [{"hooks": [hook]}] for name in ("SessionStart", "Stop")}},
            "kilo.json": {"mcp": {"own": {"type": "local", "command": ["touch", "server-ran"]}}},
        }
    )


def with_tools(rig: Rig, agent: str) -> list[dict]:
    """The requests for the task itself, without those that write a title."""
    return [request for request in rig.requests(agent) if request["body"].get("tools")]


@pytest.mark.parametrize("agent", MORE_AGENTS)
def test_run_say_continue_and_apply(start_rig, agent):
    rig = start_rig(*RULES, more=True)
    add_code_that_must_not_run(rig)
    assert {row["id"] for row in rig.json("agents") if row["in_lineup"]} >= set(MORE_AGENTS)

    rig.syncmill("run", "--detach", "-a", f"{agent}:{OTHER_MODEL.get(agent, 'other-model')}", "Build it")
    wait_for(lambda: rig.run("find", rig.home / "syncmill-workspaces", "-name", "keys.txt").stdout, 90)
    rig.syncmill("say", "Prefer tabs.")
    if agent == "pi":  # it takes a message once its command has ended, and the others are interrupted
        wait_for(lambda: '"queued"' in rig.syncmill("logs", "--raw").stdout, 60)
        (rig.home / "go").touch()
    rig.syncmill("logs", "--follow")
    run = rig.json("runs", "show")
    [candidate], [message] = run["candidates"], run["messages"]
    assert (candidate["files"], candidate["reply"]) == (["early.txt", "keys.txt", "told.txt"], "Heard."), run["calls"]
    [delivery] = message["deliveries"]
    assert delivery["how"] == ("mid_turn" if agent == "pi" else "interrupted")
    assert {request["model"] for request in with_tools(rig, agent)} == {"other-model"}
    responses = RESPONSES.get(agent, 4)
    assert run["tokens"] == {"input": 500 * responses, "cached": 400 * responses, "output": 20 * responses}

    follow_up = rig.json("continue", "Add more")
    assert follow_up["calls"][0]["session"] == run["calls"][0]["session"]
    assert follow_up["tokens"] == {"input": 1000, "cached": 800, "output": 40}
    history = json.dumps(with_tools(rig, agent)[-1]["body"])
    assert [history.count(text) for text in ("Spell it colour.", "Prefer tabs.", "Heard.")] == [1, 1, 1]

    rig.syncmill("apply")
    assert rig.git("status", "--short").split()[1::2] == ["early.txt", "keys.txt", "more.txt", "told.txt"]
    seen = set((rig.repo / "keys.txt").read_text().split())
    assert seen == (set() if agent == "copilot" else {key(agent)})  # Copilot keeps its key from its own shell


@pytest.mark.parametrize("is_logged_in", [True, False])
def test_doctor_tells_who_is_logged_in(start_rig, is_logged_in):
    rig = start_rig(logged_out=() if is_logged_in else MORE_AGENTS, more=True)
    rig.prefix = ["env", "-u", "ANTHROPIC_API_KEY"]  # Pi and Kilo would take Claude's key
    rig.commit({"syncmill.toml": f"agent_priority = {list(MORE_AGENTS)}"})
    lines = rig.syncmill("doctor", exit_code=0 if is_logged_in else 1).stdout.splitlines()
    levels = {line.split()[1]: line.split()[0] for line in lines if " /" in line}
    assert [levels[agent] for agent in MORE_AGENTS] == ["ok" if is_logged_in else "warn"] * len(MORE_AGENTS)
