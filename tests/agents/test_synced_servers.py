"""Each real CLI starts a server that `sync mcp` wrote into its settings, and offers its tools to the scripted model."""

import sys
from pathlib import Path

import pytest

COMMANDS = {
    "claude": "claude -p Wait --allowedTools Bash mcp__notes",
    "codex": "codex exec -c mcp_servers.notes.required=true Hello",  # or it would not wait for the server
    "kimi-code": "kimi -p Hello",
    "gemini": "gemini --yolo -p Hello",  # or it would hide the tools that need approval
    "opencode": "opencode run Hello",
    "qwen": "qwen -p Hello",
}
SYNCMILL = Path(sys.executable).with_name("syncmill")
# The server notes its arguments and environment, and then the tools that it lists.
SERVER = f'printf "%s\\n" "$*" "$KEY" "$MY_TOKEN" > "$0.started"; "{SYNCMILL}" serve | tee "$0.said"\n'
# Claude Code asks its model while the servers are still starting.
WAIT = {"match": "Wait", "steps": [{"shell": "until grep -qs shared_search ~/server.sh.said; do sleep 0.1; done"}]}


@pytest.mark.parametrize("agent", COMMANDS)
def test_it_starts_a_synced_server(start_rig, agent):
    rig = start_rig(WAIT)
    script = rig.home / "server.sh"
    script.write_text(SERVER)
    variables = ("--env", "KEY=YWJj==", "--env", "MY_TOKEN=${MY_TOKEN}")
    rig.syncmill("sync", "mcp", "add", "notes", *variables, "--", "sh", script, "-e", "KEY", "--timeout", "5")
    rig.syncmill("sync", "mcp", "add", "notes", "--disable-tool", "board_list")
    rig.syncmill("sync", "mcp", "sync", "--only", agent)

    result = rig.run("env", "MY_TOKEN=made-up", "GEMINI_CLI_TRUST_WORKSPACE=true", *COMMANDS[agent].split())
    assert result.exit_code == 0, result
    assert Path(f"{script}.started").read_text() == "-e KEY --timeout 5\nYWJj==\nmade-up\n"
    # Codex names the server, and defers its tools.
    assert ("mcp__notes" if agent == "codex" else "shared_search") in rig.sent(agent)
    if agent == "codex":
        assert "disabled_tools: board_list" in rig.run("codex", "mcp", "get", "notes").stdout
    else:
        assert "_board_get" in rig.sent(agent) and "_board_list" not in rig.sent(agent)

    # The CLI may have saved its settings again meanwhile.
    rig.syncmill("sync", "mcp", "remove", "notes")
    assert {step["action"] for step in rig.json("sync", "mcp", "sync")["steps"]} == {"remove"}


@pytest.mark.parametrize("agent", ["gemini", "opencode", "qwen"])
def test_it_starts_a_server_from_an_untracked_file(start_rig, agent):
    rig = start_rig()
    script = rig.home / "server.sh"
    script.write_text(SERVER)
    folder = rig.home / (".config/opencode" if agent == "opencode" else f".{agent}")
    assert rig.run("sh", "-c", f"cd {folder} && git init -q && git add --all").exit_code == 0
    before = rig.git("-C", str(folder), "status", "--porcelain")
    variables = ("--env", "KEY=YWJj==", "--env", "MY_TOKEN=${MY_TOKEN}")
    rig.syncmill("sync", "mcp", "add", "notes", *variables, "--disable-tool", "board_list", "--", "sh", script)
    rig.syncmill("sync", "mcp", "sync", "--only", agent)
    assert rig.git("-C", str(folder), "status", "--porcelain") == before

    result = rig.run("env", "MY_TOKEN=made-up", "GEMINI_CLI_TRUST_WORKSPACE=true", *COMMANDS[agent].split())
    assert result.exit_code == 0, result
    assert Path(f"{script}.started").read_text() == "\nYWJj==\nmade-up\n"
    assert "_board_get" in rig.sent(agent) and "_board_list" not in rig.sent(agent)
    rig.syncmill("sync", "revert")
    assert not [*folder.glob("config.json"), *folder.glob("extensions/syncmill-servers")]
