"""After `sync link` the real CLIs get AGENTS.md, and the hooks of `sync hooks` fire in them."""

import json
import sys
from pathlib import Path

import pytest

from agents.rig import AGENTS

COMMANDS = {
    "claude": "claude -p",
    "codex": "codex exec --dangerously-bypass-hook-trust",  # stands for a person's yes in /hooks
    "kimi-code": "kimi -p",
    "gemini": "gemini --skip-trust -p",
    "opencode": "opencode run",
    "qwen": "qwen -p",
}
RULE, LESSON = "Round half to even.", "Lesson: the cache starts cold."


@pytest.fixture
def rig(start_rig):
    return start_rig({"match": "Greet", "steps": [{"reply": f"Hello.\n{LESSON}"}]})


@pytest.fixture
def sh(rig, tools):
    def run(script):
        done = rig.run("env", f"KF_RULE_CACHE_DIR={tools / 'scanner'}", "sh", "-ec", script)
        assert done.exit_code == 0, done.stderr

    return run


@pytest.mark.parametrize(
    ("agent", "files"),
    [
        ("claude", {}),
        ("claude", {"CLAUDE.md": "@AGENTS.md\n"}),
        ("claude", {"CLAUDE.md": "Be brief.\n"}),
        ("gemini", {}),
        ("gemini", {"GEMINI.md": "Be brief.\n"}),
    ],
)
def test_agents_md_reaches_the_model_from_a_subdirectory(rig, sh, agent, files):
    rig.commit({"AGENTS.md": RULE, "src/a.txt": "a\n", **files})
    rig.syncmill("sync", "link")
    sh(f"cd src; {COMMANDS[agent]} Greet")
    assert rig.sent(agent).count(RULE) == 1


def test_claudes_global_file_calls_for_no_bridge(rig, sh):
    sh(f"echo Be brief. > ~/.claude/CLAUDE.md; git init -q ~/app; mkdir ~/app/src; echo {RULE} > ~/app/AGENTS.md")
    assert rig.json("sync", "link", rig.home / "app", "--only", "claude")["files"] == []
    sh("cd ~/app/src; claude -p Greet")
    assert rig.sent("claude").count(RULE) == 1


@pytest.mark.parametrize("agent", AGENTS)
def test_the_hook_syncs_and_keeps_the_lesson(rig, sh, agent):
    # With any plugin, OpenCode waits for npm unless its own package looks installed.
    (rig.home / ".config/opencode/node_modules").mkdir()
    lock = {"packages": {"": {"dependencies": {"@opencode-ai/plugin": "*"}}}}
    (rig.home / ".config/opencode/package-lock.json").write_text(json.dumps(lock))
    [printed] = rig.json("sync", "hooks", agent, "--lessons")["snippets"]
    path = Path(printed["path"])
    if path.suffix == ".json" and path.exists():
        path.write_text(json.dumps(json.loads(path.read_text()) | json.loads(printed["text"])))
    else:
        path.parent.mkdir(exist_ok=True)
        with path.open("a") as file:
            file.write(printed["text"])
    # As on a machine that got the hook from its dotfiles: it has synced, and has never installed a hook.
    rig.syncmill("sync", "--synthesizer", "deterministic")
    (rig.home / ".claude/CLAUDE.md").write_text(RULE)
    assert str(rig.home) not in printed["text"] and sys.prefix not in printed["text"]
    without_syncmill = [
        folder
        for folder in rig.run("printenv", "PATH").stdout.strip().split(":")
        if not Path(folder, "syncmill").exists()
    ]

    sh(f"PATH={':'.join(without_syncmill)}; {COMMANDS[agent]} Greet")
    assert rig.json("sync", "hooks", agent, "--install", "--lessons")["files"] == []
    assert RULE in (rig.home / ".codex/AGENTS.md").read_text()
    assert [(note["text"], note["agent"]) for note in rig.json("memory", "list")] == [(LESSON, agent)]
