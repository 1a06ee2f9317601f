"""The newer targets, and what sync says of a tool that does not load its file."""

import json
import re
import tomllib
from pathlib import Path

import pytest

from syncmill.sync.mcp.server_file import ServerFile
from syncmill.sync.targets import BUILT_IN
from syncmill.sync.targets.seen import SEEN

ROOT = Path(__file__).parent.parent
VIBE, PI, CRUSH = ".vibe/config.toml", ".pi/agent/mcp.json", ".config/crush/crush.json"
CLINE = ".cline/data/settings/cline_mcp_settings.json"
BLOCK, CONFIG = ".continue/mcpServers/syncmill.yaml", ".continue/config.yaml"


def install(home, *folders):
    for folder in folders:
        (home.path / folder).mkdir(parents=True)


def steps(home, *arguments, code=0):
    return {(step["action"], step["target"], step["server"]) for step in home.cli.json("sync", "mcp", *arguments, code=code)["steps"]}  # fmt: skip


def test_new_targets_get_text_and_servers_and_revert_exactly(small):
    install(small, ".factory", ".config/kilo", ".config/devin", ".gemini/antigravity-cli", ".cline", ".cursor")
    small.write(".pi/agent/CLAUDE.md", "- Pi has a rule of its own.\n")
    small.write(VIBE, 'active_model = "m"\n\n[[models]]\nname = "m"\n')
    before = small.files()
    said = small.sync().stdout
    newer = {".pi/agent/CLAUDE.md", ".factory/AGENTS.md", ".config/kilo/AGENTS.md", ".vibe/AGENTS.md", ".config/devin/AGENTS.md"}  # fmt: skip
    assert newer <= small.holding("Ask before adding") and "Pi has a rule" in small.read(".gemini/GEMINI.md")
    for lines in (said, small.sync("status").stdout):
        assert re.findall(r"(?m)^(\w+) +cursor ", lines) == ["unread"] and "antigravity" not in lines
    assert [file["target"] for file in small.cli.json("sync", "status")["files"] if file["unread"]] == ["cursor"]

    small.sync("mcp", "add", "gh", "--env", "KEY=dummy-1", "--", "/opt/my bin/gh", "--quiet")
    small.sync("mcp", "sync")
    files = {VIBE, PI, CLINE, ".factory/mcp.json", ".config/kilo/kilo.json", ".config/devin/mcp_config.json", ".gemini/config/mcp_config.json"}  # fmt: skip
    assert files <= small.holding("dummy-1") and {small.files()[name][0] for name in files} == {0o600}
    assert tomllib.loads(small.read(VIBE))["mcp_servers"][0]["command"] == "'/opt/my bin/gh'"
    small.sync("revert")
    assert small.files() == before


def test_nothing_private_goes_where_git_can_take_it(small):
    for name in (".pi/agent/AGENTS.md", ".factory/AGENTS.md", ".config/kilo/AGENTS.md", ".vibe/AGENTS.md", VIBE):
        small.write(name, "")
    for name in (PI, CLINE, ".factory/mcp.json", ".config/kilo/kilo.json"):
        small.write(name, "{}\n")
    small.sh("git init -q . && git add .pi .factory .config/kilo .vibe .cline")
    before = small.files()
    small.sync()
    small.sync("mcp", "add", "gh", "--env", "KEY=dummy-1", "--", "gh-mcp")
    assert {target for action, target, _ in steps(small, "sync") if action == "held"} == {
        "pi",
        "droid",
        "vibe",
        "cline",
    }
    assert {".pi/agent/APPEND_SYSTEM.md", ".agents/AGENTS.md", ".kilo/rules/syncmill.md"} <= small.holding("British")
    assert ".config/kilo/config.json" in small.holding("dummy-1")
    after = small.files()
    assert all(
        after[name] == before[name] for name in before if re.match(r"\.(pi|factory|config/kilo|vibe|cline)/", name)
    )


def test_a_table_from_before_a_target_was_built_in_still_decides(small):
    install(small, ".factory")
    small.write(".pi/notes/a.md", "A fact from Pi's notes.\n")
    install(small, ".pi/agent")
    pi = {"directory": "~/.pi", "file": "agent/AGENTS.md", "stores": ["notes/*.md"]}
    small.cli.configure(sync={"targets": {"pi": pi, "factory": {"directory": "~/.factory"}}})
    small.sync("--skip", "factory")
    assert "British" in small.read(".pi/agent/AGENTS.md") and not (small.path / ".factory/AGENTS.md").exists()
    assert re.search(r"synced +factory ", small.sync().stdout) and "Pi's notes" in small.read(".factory/AGENTS.md")
    small.sync("mcp", "add", "x", "--only", "pi", "--", "x-server")
    small.sync("mcp", "sync")
    assert small.holding("x-server") == {PI}


def test_continue_s_servers_move_to_the_file_that_its_cli_loads(small):
    install(small, ".continue")
    small.sync("mcp", "add", "x", "--only", "continue", "--", "x-server")
    assert ("unread", "continue", "") in steps(small, "sync")
    assert small.cli.json("sync", "mcp", "list")[0]["targets"] == {"continue": "unread"}
    small.replace(BLOCK, "    command:", "    connectionTimeout: 5\n    command:")
    small.write(CONFIG, "name: [")
    small.sync("mcp", "sync", code=1)
    assert small.holding("x-server") == {BLOCK}
    small.write(CONFIG, "name: mine\n")
    small.sync("mcp", "sync")
    assert small.holding("x-server") == small.holding("connectionTimeout") == {CONFIG}
    assert not (small.path / BLOCK).exists()


def test_text_never_becomes_a_command_nor_a_command_text(small):
    mine = {"ask": {"command": "a", "env": {"K": "!pass show k"}}, "git": {"command": "g", "toolExposure": {"push": "hidden"}}}  # fmt: skip
    small.write(PI, json.dumps({"mcpServers": mine}))
    small.write(CRUSH, json.dumps({"mcp": {"sub": {"type": "stdio", "command": "s", "args": ["$(id)"]}}}))
    small.write(CLINE, json.dumps({"mcpServers": {"deep": {"transport": {"type": "stdio", "command": "d"}}}}))
    small.write(VIBE, '[[mcp_servers]]\nname = "v"\ntransport = "stdio"\ncommand = "uvx v"\nargs = ["-q"]\n')
    assert {("notice", "pi", "ask"), ("notice", "crush", "sub")} <= steps(small, "import")
    listed = {server["name"]: server for server in small.cli.json("sync", "mcp", "list")}
    assert set(listed) == {"git", "deep", "v"}
    assert (listed["git"]["disabled_tools"], listed["v"]["args"]) == (["push"], ["v", "-q"])
    small.sync("mcp", "add", "x", "--env", "A=!rm", "--env", "B=`id`", "--", "x-server")
    assert {target for action, target, _ in steps(small, "sync", code=1) if action == "problem"} == {"pi", "crush"}
    assert small.holding("x-server").isdisjoint({PI, CRUSH})


def test_two_versions_of_a_server_are_shown_side_by_side_and_both_stay(small):
    small.write(".claude.json", json.dumps({"mcpServers": {"db": {"command": "db", "args": ["--v1"], "env": {"K": "sesame"}}}}))  # fmt: skip
    small.write(".codex/config.toml", "[mcp_servers.db]\ncommand = 'db'\nargs = ['--v2']\n")
    before = small.files()
    imported = small.sync("mcp", "import").stdout
    assert re.search(r"\n +claude +K=\[masked\] db --v1\n +codex +db --v2\n", imported)
    synced = small.sync("mcp", "sync", "--only", "claude,codex", code=1).stdout
    assert re.search(r"\n +codex +db --v2\n +registry +K=\[masked\] db --v1\n", synced)
    assert small.files() == before


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
@pytest.mark.parametrize(
    "text",
    [
        "",
        "a = 1\n\n[[models]]\nname = 'm'",
        "s = []\n[tools]\n",
        "s = [\n  # mine\n  { name = 'mine', args = ['],', '#'] }, # why\n]\n",
        "[[s]] # mine\nname = 'mine'\n\n[s.env]\nK = 'v'\n\n[[models]]\nname = 'm'\n",
    ],
)
def test_a_list_of_servers_in_toml_is_edited_and_given_back(text, line_end):
    text = text.replace("\n", line_end)
    file = ServerFile("config.toml", text, "s", is_list=True)
    had_section, theirs = file.has_section, file.entries
    for name in "ab":
        file.add(name, {"name": name, "args": [], "env": {"K": "1"}})
    file.update("a", {"args": ["x"], "env": None, "url": "u"})
    assert file.entries == theirs | {"a": {"name": "a", "args": ["x"], "url": "u"}, "b": {"name": "b", "args": [], "env": {"K": "1"}}}  # fmt: skip
    for name in "ab":
        file.remove(name)
    if not had_section:
        file.drop_empty_section(and_braces=False)
    assert file.text == text


def test_seen_working_names_the_version_that_is_tested_and_the_manual_agrees(cli):
    pinned = (ROOT / "tests/agents/install.sh").read_text()
    assert all(re.search(rf"[@=]{re.escape(seen.version)}\b", pinned) for seen in SEEN.values() if seen.is_tested)
    manual = (ROOT / "docs/sync-targets.md").read_text()
    listing = cli("sync", "targets").stdout
    for target in BUILT_IN:
        said = SEEN[target.name].version if target.name in SEEN else "not run"
        assert re.search(rf"(?mi)^\| `{target.name}` \|[^|]*{said}", manual), target.name
        assert re.search(rf"(?m)^{target.name} .*{said}", listing), target.name
