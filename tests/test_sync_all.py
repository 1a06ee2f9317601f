"""`sync --all`: text, skills and servers in one command."""

import json
import os

from test_sync_hooks import CRONTAB, fire, handler, stand_in
from test_sync_mcp import CODEX, GEMINI, servers

SKILL = "---\nname: tidy\ndescription: Tidies up.\n---\n\nRemove dead code.\n"


def register(home, *names):
    home.write(".claude.json", json.dumps({"mcpServers": {name: {"command": name} for name in names}}))


def test_one_command_does_every_part_and_no_stamp_hides_a_change(small):
    small.write(".claude/skills/tidy/SKILL.md", SKILL)
    register(small, "db")
    before = small.files()
    planned = small.cli.json("sync", "--all", "--dry-run")
    assert small.files() == before
    done = small.cli.json("sync", "--all")
    for part in ("skills", "servers"):
        assert planned[part]["changes"] == done[part]["changes"] != []
    assert done["ok"] and "British" in small.read(".codex/AGENTS.md") and "db" in servers(small, CODEX)
    assert "No file needed a change." in small.sync("--all").stdout
    small.sync("status")

    register(small, "db", "docs")
    small.sync()
    assert "docs: to import" in small.sync("status", code=1).stdout
    small.sync("--all")
    assert list(servers(small, GEMINI)) == ["db", "docs"]
    register(small, "db")
    small.sync("revert")
    assert small.files() == before


def test_a_server_that_was_removed_or_deleted_does_not_come_back(small):
    register(small, "db", "docs")
    small.sync("mcp", "import")
    small.sync("mcp", "remove", "docs")
    register(small, "docs")
    assert "db: you deleted it here, so it stays out" in small.sync("--all").stdout
    small.sync("--all")
    assert list(servers(small, ".claude.json")) == ["docs"]
    assert list(servers(small, CODEX)) == ["db"]


def test_a_part_that_fails_stops_no_other(small):
    register(small, "db")
    small.write(".claude/skills/tidy/SKILL.md", SKILL)
    report = json.loads(small.sync("--all", "--json", "--synthesizer", "claude", code=1).stdout)
    assert [report[part]["ok"] for part in ("text", "skills", "servers")] == [False, True, True]
    small.write("state/sync/mcp.json", "{")
    assert "problem servers:" in small.sync("--all", code=1).stdout
    assert "British" in small.read(".codex/AGENTS.md")


def test_hooks_and_timers_can_run_it_and_what_they_said_is_kept(small):
    register(small, "db")
    stand_in(small, "crontab", CRONTAB)
    small.sync("hooks", "cron", "--install", "--all")
    assert "; syncmill sync --all #" in small.read("table")
    small.sync("hooks", "claude", "--install", "--all")
    small.sync("share", str(small.path / "shared"))
    fire(handler(small, "claude", "--all")["command"], PATH=os.environ["PATH"])
    assert "db" in servers(small, CODEX)
    said = small.sync("status").stdout
    assert "from an earlier hook or timer: imported the server db" in said and "db: it stays on this machine" in said
    # Nobody saw it come, so it goes where git can take it only on request.
    small.sync("--all")
    assert not (small.path / "shared/servers/db.toml").exists()
    small.sync("mcp", "add", "db", "--shared")
    assert 'command = "db"' in small.read("shared/servers/db.toml")


def test_what_a_tool_has_switched_off_outside_its_entry_does_not_start_in_the_others(small):
    def entries(*names):
        return {"mcpServers": {name: {"command": name} for name in names}}

    register(small, "db", "by-name", "by-command")
    denied = [{"serverName": "by-name"}, {"serverCommand": ["by-command"]}]
    small.write(".claude/settings.json", json.dumps({"deniedMcpServers": denied}))
    small.write(
        GEMINI, json.dumps(entries("excluded", "Disabled", "jira", "barred") | {"mcp": {"excluded": ["excluded"]}})
    )
    small.write(".gemini/mcp-server-enablement.json", '{"disabled": {"enabled": false}}')
    rules = ("mcpName = 'jira'\ntoolName = 'close'", "toolName = ['mcp_jira_drop']", "mcpName = 'barred'")
    small.write(".gemini/policies/mine.toml", "".join(f"[[rule]]\n{rule}\ndecision = 'deny'\n" for rule in rules))
    small.write(".qwen/settings.json", json.dumps(entries("docs", "unlisted") | {"mcp": {"allowed": ["d*"]}}))
    small.write(".copilot/mcp-config.json", json.dumps(entries("paused")))
    small.write(".copilot/settings.json", '{"disabledMcpServers": ["paused"]}')
    small.sync("--all")
    assert sorted(servers(small, CODEX)) == ["db", "docs", "jira"]
    assert servers(small, CODEX)["jira"]["disabled_tools"] == ["close", "drop"]

    small.replace(".claude/settings.json", '"by-name"}', '"by-name"}, {"serverName": "db"}')
    assert "switched off; the other tools still have it as it was" in small.sync("--all").stdout
