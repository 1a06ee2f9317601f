"""The tool calls that each driver finds in what its real CLI printed."""

from pathlib import Path

import pytest

from syncmill.agents.catalogue import Agent
from syncmill.agents.driver import CallRequest
from syncmill.config.schema import AgentSettings

RECORDINGS = Path(__file__).with_name("recordings")


@pytest.fixture
def start(tmp_path):
    def start(agent, settings):
        return Agent(agent, settings).driver(
            CallRequest(["Work"], Path("/repo"), {"HOME": str(tmp_path)}, settings, tmp_path)
        )

    return start


def uses(driver):
    assert all(use.ended >= use.started for use in driver.reply.tools.values())
    return [(use.name, use.failed) for use in driver.reply.tools.values()]


@pytest.mark.parametrize(
    ("agent", "names", "failed", "denied"),
    [
        ("claude", ["Write", "Bash"], False, "Write"),
        ("codex", ["apply_patch", "shell"], False, "shell"),
        ("kimi-code", ["Write", "Bash"], None, "Write"),
        ("gemini", ["write_file", "run_shell_command"], False, "write_file"),
        ("opencode", ["write", "bash"], False, "write"),
        ("qwen", ["write_file", "run_shell_command"], False, "write_file"),
    ],
)
def test_each_tool_call_is_named_with_how_it_ended(start, agent, names, failed, denied):
    def replay(case):
        driver = start(agent, AgentSettings())
        for line in (RECORDINGS / agent.removesuffix("-code") / f"{case}.stdout").read_bytes().splitlines():
            driver.on_stdout(line)
        return uses(driver)

    assert replay("success-edit") == [(tool, failed) for tool in names]
    assert replay("permission-denied")[0] == (denied, True)


def test_codex_names_an_mcp_tool_with_its_server(start):
    driver = start("codex", AgentSettings())
    item = {"id": "1", "type": "mcp_tool_call", "server": "repo", "tool": "push", "status": "failed"}
    driver.on_event({"type": "item.completed", "item": item})
    assert uses(driver) == [("mcp__repo__push", True)]


def test_an_acp_call_is_named_by_its_kind_and_never_by_its_title(start):
    driver = start("other", AgentSettings(acp=("server",)))
    for update in (
        {"sessionUpdate": "tool_call", "toolCallId": "1", "title": "rm secret.txt", "kind": "execute"},
        {"sessionUpdate": "tool_call_update", "toolCallId": "1", "status": "failed"},
    ):
        driver.on_update(update)
    assert uses(driver) == [("execute", True)]
