"""What the user chooses in `sync mcp`: whose version wins, which servers go where, and which of their tools are off."""

import json

from test_sync_mcp import CODEX, GEMINI, OPENCODE, load, mcp, push, servers

CLAUDE_SETTINGS = ".claude/settings.json"


def test_a_conflict_is_settled_either_way_and_each_can_be_taken_back(small):
    small.write(
        CODEX, "[mcp_servers.db]\ncommand='mine' # pinned\ncwd = '/x'\n\n[mcp_servers.db.env]\nPASS='dummy-1'\n"
    )
    small.write(GEMINI, '{"mcpServers":{"db":{"url":"https://db.example","timeout":5}}}')
    before = small.files()
    mcp(small, "add", "db", "--", "db-v1")
    assert "`syncmill sync mcp keep db --only codex` keeps yours" in mcp(small, "sync", code=1)
    mcp(small, "keep", "db")
    assert push(small) == [("kept", "codex", "db"), ("kept", "gemini", "db")]
    mcp(small, "keep", "db", "--only", "codex", "--undo")
    assert push(small, code=1) == [("problem", "codex", "db"), ("kept", "gemini", "db")]

    mcp(small, "take", "db")
    assert servers(small, CODEX)["db"] == {"command": "db-v1", "args": []}
    mcp(small, "add", "db", "--", "db-v2")
    small.replace(".claude.json", "db-v1", "my-fork")
    mcp(small, "keep", "db")
    assert push(small) == [("kept", "claude", "db"), ("update", "codex", "db"), ("update", "gemini", "db")]
    mcp(small, "take", "db", "--only", "gemini", "--undo")
    assert small.files()[GEMINI] == before[GEMINI]
    small.replace(".claude.json", "my-fork", "db-v1")
    small.sync("revert")
    assert small.files() == before


def test_import_goes_by_name_and_remembers_who_gets_a_server(small):
    small.write(CODEX, "".join(f"[mcp_servers.{name}]\ncommand = '{name}'\n" for name in ("node_repl", "a", "b")))
    assert small.cli.error("sync", "mcp", "import", "c") == "no tool that is read has a server of yours named 'c'"
    mcp(small, "import", "a", "--for", "gemini")
    assert push(small) == [("add", "gemini", "a")]
    assert "node_repl: not imported: the app set it up for itself" in mcp(small, "import")
    small.replace(GEMINI, '"command": "a"', '"command": "a2"')
    mcp(small, "import", "a", "--only", "gemini")
    mcp(small, "add", "a", "--skip", "codex")
    push(small)
    assert {name: entry["command"] for name, entry in servers(small, ".claude.json").items()} == {"a": "a2", "b": "b"}


def test_a_token_is_rotated_also_where_the_registry_does_not_say_whence_it_came(small):
    entry = {"command": "gh", "env": {"GH": "dummy-0000"}}
    small.write("state/sync/mcp.json", json.dumps({"gh": entry}))
    small.write(".claude.json", json.dumps({"mcpServers": {"gh": entry}}).replace("0000", "1111"))
    mcp(small, "import")
    push(small)
    assert servers(small, GEMINI)["gh"]["env"] == {"GH": "dummy-1111"}


def test_switched_off_tools_stay_off_everywhere(mara):
    mara.append(CODEX, "\n[mcp_servers.git]\ncommand = 'git-mcp'\ndisabled_tools = ['push']\n")
    mara.append(CODEX, "\n[mcp_servers.fs]\ncommand = 'fs-mcp'\nenabled_tools = ['read']\n")
    before = mara.files()
    mcp(mara, "import", "git", "fs")
    steps = push(mara)
    assert ("held", "cursor", "git") in steps and ("held", "claude", "fs") in steps
    off = {GEMINI, ".qwen/settings.json", ".kimi-code/mcp.json", ".kiro/settings/mcp.json", ".config/crush/crush.json"}
    assert mara.holding("git-mcp") == {CODEX, ".claude.json", OPENCODE, *off}
    assert all('"push"' in mara.read(name) for name in off)
    assert "mcp__git__push" in load(mara, CLAUDE_SETTINGS)["permissions"]["deny"]
    assert load(mara, OPENCODE)["permission"]["git_push"] == "deny"
    assert servers(mara, ".copilot/mcp-config.json")["fs"]["tools"] == ["read"]
    assert "git is left out for cursor" in mara.sync("mcp", "snippet", "cursor", code=1).stderr

    mara.replace(GEMINI, '"push"', '"push", "log"')
    mara.replace(CODEX, "['push']", "['reset']")
    mcp(mara, "import", "git")
    push(mara)
    assert servers(mara, GEMINI)["git"]["excludeTools"] == ["reset", "log"]
    assert mara.holding("git__reset") == {CLAUDE_SETTINGS} and not mara.holding("git__push")

    mara.replace(GEMINI, '"reset",', "")
    mara.replace(GEMINI, '"log"', '"reset"')
    mara.replace(CODEX, "['reset']", "['push']")
    mara.sync("revert")
    assert mara.files() == before


def test_permission_settings_are_read_and_never_overruled(small):
    small.write(".claude.json", json.dumps({"mcpServers": {"git": {"command": "git-mcp"}}}))
    small.write(CLAUDE_SETTINGS, json.dumps({"permissions": {"deny": ["mcp__git__push", "Bash(rm:*)"]}}))
    small.write(OPENCODE, json.dumps({"agent": {"build": {"permission": {"*": "allow"}}}}))
    mcp(small, "import")
    assert ("held", "opencode", "git") in push(small)
    assert servers(small, CODEX)["git"]["disabled_tools"] == ["push"]


def test_no_snippet_has_a_placeholder_that_its_tool_would_not_expand(small):
    mcp(small, "add", "gh", "--env", "GH=${TOKEN}", "--", "gh-mcp")
    done = small.sync("mcp", "snippet", "cline", code=1)
    assert "TOKEN" not in done.stdout and "it cannot read a variable" in done.stderr
