"""`sync mcp`, through the command, on a home that has every tool."""

import json
import os
import tomllib

import pytest
import yaml

from syncmill.sync.editors import jsonc_editor
from syncmill.sync.mcp.server import Server

DOCKER = ("docker", "run", "-i", "-e", "KEY", "img", "--color=auto")
URL = "https://docs.example.com/mcp"
GOOSE, CONTINUE = ".config/goose/config.yaml", ".continue/mcpServers/syncmill.yaml"
CODEX, GEMINI, OPENCODE = ".codex/config.toml", ".gemini/settings.json", ".config/opencode/opencode.jsonc"


def mcp(home, *arguments, **options):
    return home.sync("mcp", *arguments, **options).stdout


def push(home, *arguments, code=0):
    """The steps that are worth a line, as (action, target, server)."""
    steps = home.cli.json("sync", "mcp", "sync", *arguments, code=code)["steps"]
    return [
        (step["action"], step["target"], step["server"])
        for step in steps
        if step["action"] not in ("ok", "snippet", "unread")
    ]


def load(home, name):
    parse = {"toml": tomllib.loads, "yaml": yaml.safe_load}.get(name.rpartition(".")[2], jsonc_editor.parse)
    return parse(home.read(name))


def servers(home, name):
    found = load(home, name)
    [section] = [found[key] for key in found if "mcp" in key or key in ("extensions", "context_servers")]
    return {each["name"]: each for each in section} if isinstance(section, list) else section


def test_every_tool_gets_whole_commands_and_removal_leaves_no_trace(mara):
    mara.write(GOOSE, "# mine\r\nextensions:\r\n  developer:\r\n    type: builtin\r\n\r\n# model\r\nGOOSE_MODEL: null")
    mara.write(".qwen/settings.json", "\ufeff{}")
    (mara.path / CODEX).rename(mara.path / "dotfiles.toml")
    (mara.path / CODEX).symlink_to("../dotfiles.toml")
    before = mara.files()
    mcp(mara, "add", "gh", "--env", "KEY=YWJj==", "--", *DOCKER)
    mcp(mara, "add", "docs", "--url", URL, "--header", "X-Team: a=b: c")
    assert "YWJj" not in mcp(mara, "sync", "--dry-run") and mara.files() == before

    said = mcp(mara, "sync")
    assert said.count("added ") == 34 and said.count("snippet ") == 2 and "YWJj" not in said
    assert "~/.claude.json: its mode goes from 644 to 600, since it holds a secret" in said
    files = mara.files(with_state=True)
    holders = mara.holding("YWJj==", with_state=True)
    assert {name for name in holders if name.startswith("state/")} == {"state/sync/mcp.json"}
    assert len(holders) == 18 and {files[name][0] for name in holders} == {0o600}
    local = {"command": "docker", "args": [*DOCKER[1:]], "env": {"KEY": "YWJj=="}}
    assert servers(mara, GEMINI)["gh"] == servers(mara, CODEX)["gh"] == local
    assert servers(mara, OPENCODE)["gh"] == {"type": "local", "command": [*DOCKER], "environment": local["env"]}
    headers = {"headers": {"X-Team": "a=b: c"}}
    assert servers(mara, ".codeium/windsurf/mcp_config.json")["docs"] == {"serverUrl": URL, **headers}
    assert servers(mara, CONTINUE)["docs"] == {"name": "docs", "type": "streamable-http", "url": URL, "requestOptions": headers}  # fmt: skip
    assert push(mara) == []

    mcp(mara, "remove", "gh")
    mcp(mara, "remove", "docs")
    assert len(push(mara)) == 34
    assert mara.files() == before and not (mara.path / ".kiro/settings").exists()


def test_hand_edits_survive_updates_removal_and_revert(mara):
    only, file = "--only=kiro", ".kiro/settings/mcp.json"
    for name in ("edited", "plain", "tuned"):
        mcp(mara, "add", name, "--", f"{name}-v1")
    push(mara, only)
    mara.replace(file, '"mcpServers": {', '"mcpServers": {\n    "mine": {"command": "mine"},')
    mara.replace(file, '"edited-v1"', '"my-fork"')
    mara.replace(file, '"tuned-v1"', '"tuned-v1", "autoApprove": ["read"]')
    assert push(mara, only) == [("kept", "kiro", "edited")]
    mcp(mara, "add", "edited", "--", "edited-v2")
    assert push(mara, only, code=1) == [("problem", "kiro", "edited")]
    assert "removed kiro       ~/.kiro/settings/mcp.json: plain" in mara.sync("revert").stdout
    assert servers(mara, file) == {
        "mine": {"command": "mine"},
        "edited": {"command": "my-fork", "args": []},
        "tuned": {"command": "tuned-v1", "autoApprove": ["read"], "args": []},
    }


def test_a_name_that_the_user_has_is_neither_overwritten_nor_removed(mara):
    before = mara.files()
    mcp(mara, "add", "notes", "--", "other-notes")
    assert "notes: you have a different server of that name" in mcp(mara, "sync", "--only=codex,gemini", code=1)
    assert mara.holding("other-notes") == {GEMINI}
    mcp(mara, "remove", "notes")
    assert push(mara) == [("remove", "gemini", "notes")]
    assert mara.files() == before


def test_an_update_changes_only_the_managed_keys(small):
    small.write(CODEX, "# mine\n[mcp_servers.foreign]\ncommand = 'f'\n")
    mcp(small, "add", "x", "--env", "OLD=1", "--", "x-server", "--v1")
    push(small)
    small.replace(CODEX, '["--v1"]\n', '["--v1"] # pinned\nstartup_timeout_sec = 30\n')
    small.append(CODEX, "\n# careful\n[mcp_servers.x.tools.y]\napproval_mode = 'prompt'\n")
    expected = small.read(CODEX).replace("--v1", "--v2").replace('env = { OLD = "1" }\n', "")
    mcp(small, "add", "x", "--", "x-server", "--v2")
    assert ("update", "codex", "x") in push(small)
    assert small.read(CODEX) == expected


def test_a_tool_that_saves_its_settings_again_has_not_edited_ours(mara):
    mcp(mara, "add", "x", "--", "x-server")
    push(mara, "--only=goose")
    saved = servers(mara, GOOSE)["x"] | {"envs": {}, "env_keys": [], "bundled": None}
    mara.write(GOOSE, yaml.safe_dump({"extensions": {"x": saved}, "GOOSE_MODEL": "m"}))
    mcp(mara, "remove", "x")
    push(mara)
    assert mara.read(GOOSE) == "GOOSE_MODEL: m\n"


def test_a_broken_file_is_named_and_the_others_proceed(mara):
    settings = '{\n  "inputs": [{"id": "t"}], // ask\n  "docs": "https://example.com//a",\n  "mcpServers": {\n    "a": {"url": "https://a.example.com"},\n  },\n}\n'
    mara.write(".cursor/mcp.json", settings)
    broken = {GEMINI: settings[:60], CODEX: "[a", GOOSE: 'key: "hunter2', ".kimi-code/mcp.json": '{"mcpServers": []}'}
    for name, text in broken.items():
        mara.write(name, text)
    (mara.path / ".claude.json").chmod(0o444)
    mcp(mara, "add", "x", "--", "x-server")
    said = mcp(mara, "sync", code=1)
    assert all(f"~/{name}: it is left alone" in said and mara.read(name) == text for name, text in broken.items())
    assert "~/.claude.json: it is left alone: it is read-only" in said and "hunter2" not in said
    added = '    "x": {\n      "command": "x-server",\n      "args": []\n    },\n'
    assert mara.read(".cursor/mcp.json") == settings.replace("  },\n}", added + "  },\n}")


def test_references_are_translated_and_never_resolved(mara, monkeypatch):
    monkeypatch.setenv("TOK", "dummy-value")
    mcp(mara, "add", "docs", "--url", URL, "--header", "Authorization: Bearer ${TOK}")
    refused = [step for step in push(mara, code=1) if step[0] != "add"]
    assert refused == [("problem", tool, "docs") for tool in ("zed", "junie", "cline")]
    for name, spelled in {".claude.json": "${TOK}", ".cursor/mcp.json": "${env:TOK}", OPENCODE: "{env:TOK}"}.items():
        assert servers(mara, name)["docs"]["headers"] == {"Authorization": f"Bearer {spelled}"}
    assert servers(mara, CODEX)["docs"] == {"url": URL, "bearer_token_env_var": "TOK"}
    assert servers(mara, GOOSE)["docs"]["env_keys"] == ["TOK"]
    assert not mara.holding("dummy-value", with_state=True)


def test_a_value_that_a_tool_would_cut_is_refused_there(small):
    mcp(small, "add", "db", "--env", "PASS=pa$word", "--", "db")
    assert [step for step in push(small, code=1) if step[0] == "problem"] == [("problem", "gemini", "db")]
    assert small.holding("pa$word") == {".claude.json", CODEX}


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("add", "My DB", "--", "db"), "not every tool takes a server named 'My DB'"),
        (("add", "a.b", "--url", URL), "not every tool takes a server named 'a.b'"),
        (("add", "a", "--url", "example.com"), "the URL is not an http or https one"),
        (("add", "a", "--url", URL, "--header", "A: b\nC: d"), "a header is not valid"),
        (("add", "a", "--", "db", "${input:x}"), "a value has a placeholder that tools read differently"),
        (("remove", "a"), "no server named 'a' is registered"),
        (("sync", "--only", "codx"), "unknown target 'codx'"),
    ],
)
def test_bad_input_is_refused(cli, arguments, cause):
    assert cli.error("sync", "mcp", *arguments) == cause
    assert not (cli.state / "sync/mcp.json").exists()


def test_a_damaged_registry_removes_nothing(small):
    mcp(small, "add", "x", "--", "x-server")
    push(small)
    small.write("state/sync/mcp.json", "")
    assert "mcp.json is damaged" in small.cli.error("sync", "mcp", "sync")
    assert len(small.holding("x-server")) == 3


def test_listings_mask_secrets(small):
    said = mcp(small, "add", "a", "--env", "K=sesame", "--env", "R=${R}", "--", "db", "--token", "sesame", "--api-key=sesame", "pg://u:sesame@h/db")  # fmt: skip
    said += mcp(small, "add", "b", "--json", "--url", f"{URL}?k=sesame", "--header", "X-Key: sesame")
    said += mcp(small, "list") + mcp(small, "sync", "--json", "--only=claude")
    [first, _] = listed = small.cli.json("sync", "mcp", "list")
    assert "sesame" not in said + json.dumps(listed)
    assert first["env"] == {"K": "[masked]", "R": "${R}"}
    assert first["targets"] == {"claude": "ok", "codex": "stale", "gemini": "stale"}


def test_snippets_keep_headers(small):
    mcp(small, "add", "docs", "--url", URL, "--header", "X-Key: sesame")
    headers = {"X-Key": "sesame"}
    goose = yaml.safe_load(mcp(small, "snippet", "goose"))["extensions"]["docs"]
    assert (goose["type"], goose["uri"], goose["headers"]) == ("streamable_http", URL, headers)
    assert json.loads(mcp(small, "snippet", "opencode"))["mcp"]["docs"]["headers"] == headers
    assert yaml.safe_load(mcp(small, "snippet", "continue"))["mcpServers"][0]["requestOptions"]["headers"] == headers


def test_import_maps_names_and_doubles_nothing(small):
    codex = f'[mcp_servers."My DB"]\ncommand = "db"\nenv_vars = ["PG"]\n[mcp_servers."a.b"]\nurl = "{URL}"\n[mcp_servers.a-b]\ncommand = "ab"\n'
    small.write(CODEX, codex + '[mcp_servers.off]\ncommand = "off"\nenabled = false\n')
    small.write(GEMINI, json.dumps({"mcpServers": {"g": {"command": "g", "env": {"T": "$T"}}, "old": {"type": "sse", "url": URL}}}))  # fmt: skip
    before = small.files()
    said = mcp(small, "import")
    assert "off: not imported: it is switched off" in said and "old: not imported: it uses SSE" in said
    assert small.files() == before
    push(small)
    assert servers(small, ".claude.json") == {
        "My-DB": {"type": "stdio", "command": "db", "args": [], "env": {"PG": "${PG}"}},
        "a-b": {"type": "stdio", "command": "ab", "args": []},
        "a-b-2": {"type": "http", "url": URL},
        "g": {"type": "stdio", "command": "g", "args": [], "env": {"T": "${T}"}},
    }
    assert [*servers(small, CODEX)] == ["My DB", "a.b", "a-b", "off", "g"]
    assert mcp(small, "import").endswith("Nothing new to import.\n")
    small.sync("revert")
    assert small.files() == before


def test_entries_follow_a_tool_that_a_variable_has_moved(small):
    mcp(small, "add", "x", "--", "x-server")
    push(small, "--skip=gemini")
    os.mkdir(moved := small.path / "moved")
    mcp(small, "sync", env={"CLAUDE_CONFIG_DIR": str(moved), "AGENT_SYNC_SKIP": "gemini"})
    assert small.holding("x-server") == {"moved/.claude.json", CODEX}


def test_what_agent_sync_applied_is_taken_over(small):
    spec = "type=stdio\ncommand=docker\n" + "".join(f"arg={each}\n" for each in DOCKER[1:]) + "env=KEY=YWJj==\n"
    for folder in ("mcp.d", "mcp-applied/gemini", "mcp-applied/codex", "mcp-applied/claude"):
        small.write(f".config/agent-sync/{folder}/gh.spec", spec)
    small.write(".config/agent-sync/mcp-applied/claude/gone.spec", "type=stdio\ncommand=gone\n")
    small.write(".config/agent-sync/mcp-owned", f"{small.path}/.cursor/mcp.json\n")
    whole = {"command": "docker", "args": [*DOCKER[1:]], "env": {"KEY": "YWJj=="}}
    cut = {"command": "docker", "args": ["run", "-i", "img"], "env": {"KEY": "YWJj"}}
    small.write(
        ".claude.json", json.dumps({"mcpServers": {"gh": {"type": "stdio", **whole}, "gone": {"command": "gone"}}})
    )
    small.write(GEMINI, json.dumps({"mcpServers": {"gh": cut}}))
    small.write(".cursor/mcp.json", json.dumps({"mcpServers": {"gh": whole, "mine": {"command": "mine"}}}))
    small.write(CODEX, codex := "[mcp_servers.gh]\ncommand = 'my-fork'\n")
    assert [each["name"] for each in small.cli.json("sync", "mcp", "list")] == ["gh"]
    assert [step for step in push(small, code=1) if step[0] != "notice"] == [
        ("remove", "claude", "gone"),
        ("problem", "codex", "gh"),
        ("update", "gemini", "gh"),
    ]
    assert servers(small, GEMINI) == {"gh": whole}
    mcp(small, "remove", "gh")
    assert {step[1] for step in push(small)} == {"claude", "gemini", "cursor"}
    assert small.read(CODEX) == codex and [*servers(small, ".cursor/mcp.json")] == ["mine"]
    assert small.cli.json("sync", "mcp", "list") == []


@pytest.mark.parametrize(
    "arguments",
    [
        ("-c", "srv --token Plum79 --quiet"),
        ("-c", "cd x && API_KEY='Plum 79' srv"),
        ("postgres://app:a/b@Plum79@db/x",),
        ("--pass", "Plum79"),
        ("--oauth2Bearer", "Plum79"),
        ("--pat", "Plum79"),
        ("--headers", "Authorization", "Bearer Plum79"),
    ],
)
def test_a_secret_among_the_arguments_is_masked(arguments):
    server = Server("srv", arguments)
    assert server.has_secret and "Plum" not in server.summary and "79" not in server.summary


def test_what_would_not_run_is_not_imported_or_called_ok(small):
    small.write(GEMINI, '{"mcpServers": {"old": {"url": "https://example.com/sse"}}}')
    small.write(CODEX, '[mcp_servers.off]\ncommand = "srv"\nenabled = false\n')
    small.write(GOOSE, "base: &b\n  extensions:\n    a: {cmd: q, enabled: false}\n<<: *b\n")
    assert "SSE" in mcp(small, "import")
    mcp(small, "add", "x", "--", "srv")
    assert push(small, "--only", "codex,goose", code=1) == [("kept", "codex", "x"), ("problem", "goose", "x")]
