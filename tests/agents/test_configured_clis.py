"""Sync reads and writes where the real CLIs do, once their settings have moved things."""

import json

from agents.rig import Json, Rig
from agents.test_sync_with_clis import memory, start, write


def configure(rig: Rig, name: str, **settings: Json | list[str] | str) -> None:
    path = rig.home / name
    write(rig.home, {name: json.dumps((json.loads(path.read_text()) if path.exists() else {}) | settings)})


def counts(rig: Rig, agent: str, markers: list[str]) -> dict[str, int]:
    """Count each marker in the fullest request of a new session."""
    request = max(start(rig, agent, "Say hello"), key=len)
    return {marker: request.count(marker) for marker in markers}


def test_each_cli_gets_every_moved_rule_once(start_rig):
    rig = start_rig()
    moved = {"CLAUDE_CONFIG_DIR": str(rig.home / "claude")}
    settings = json.loads((rig.home / ".claude/settings.json").read_text())
    configure(rig, ".claude/settings.json", env=settings.get("env", {}) | moved)
    configure(rig, "claude/settings.json", **settings, claudeMdExcludes=["**/CLAUDE.md"])
    configure(rig, ".gemini/settings.json", context={"fileName": "CONTEXT.md"})
    configure(rig, ".qwen/settings.json", context={"fileName": "MINE.md"})
    write(rig.home, {".gemini/trustedFolders.json": json.dumps({str(rig.repo): "TRUST_FOLDER"})})
    configure(rig, ".config/opencode/opencode.json", instructions=["~/rules/*.md"])
    config = rig.home / ".codex/config.toml"
    config.write_text('model_instructions_file = "base.md"\ndeveloper_instructions = "RULE-0"\n' + config.read_text())
    loaded = ["claude/rules/a.md", ".gemini/CONTEXT.md", ".gemini/GEMINI.md", ".qwen/MINE.md", "rules/a.md"]
    loaded += [".codex/base.md", ".agents/agents.md"]
    write(rig.home, {name: f"RULE-{number}\n" for number, name in enumerate(loaded, 1)})
    write(rig.home, dict.fromkeys(("claude/CLAUDE.md", ".qwen/QWEN.md"), "UNREAD\n"))
    rig.syncmill("sync", "--synthesizer", "deterministic")

    expected = {f"RULE-{number}": 1 for number in range(len(loaded) + 1)} | {"UNREAD": 0}
    for agent in ("claude", "codex", "gemini", "qwen", "kimi-code", "opencode"):
        assert counts(rig, agent, list(expected)) == expected, agent


def test_claude_gets_a_projects_facts_only_in_a_folder_of_its_own(start_rig):
    rig = start_rig()
    rig.syncmill("memory", "add", "PROJECT-NOTE applies here.")
    write(rig.home, {"all/MEMORY.md": "ANY-PROJECT\n", "all/me.md": memory("user", "ABOUT-ME")})
    configure(rig, ".claude/settings.json", autoMemoryDirectory="~/all")
    rig.syncmill("sync", "--synthesizer", "deterministic")
    assert counts(rig, "claude", ["ANY-PROJECT", "PROJECT-NOTE"]) == {"ANY-PROJECT": 1, "PROJECT-NOTE": 0}
    assert counts(rig, "codex", ["ANY-PROJECT", "ABOUT-ME"]) == {"ANY-PROJECT": 0, "ABOUT-ME": 1}

    write(rig.repo, {".claude/settings.local.json": '{"autoMemoryDirectory": "~/own"}'})
    rig.syncmill("sync", "--synthesizer", "deterministic")
    assert counts(rig, "claude", ["ANY-PROJECT", "PROJECT-NOTE"]) == {"ANY-PROJECT": 0, "PROJECT-NOTE": 1}
