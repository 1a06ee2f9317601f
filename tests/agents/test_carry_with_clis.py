"""The real CLIs obey the deny rules and run the hooks that `sync carry` gives them."""

import json

import pytest

COMMANDS = {
    "claude": "claude --allowedTools=Bash -p",
    "codex": "codex exec --dangerously-bypass-hook-trust -s danger-full-access",  # stands for a yes in /hooks
    "gemini": "gemini --skip-trust --yolo -p",
    "qwen": "qwen --yolo -p",
    "opencode": "opencode run",
}
GUARD = """grep -q '"command": *"mkdir guarded' && { echo 'Not that one.' >&2; exit 2; }\nexit 0\n"""
TRIES = [
    "touch denied",
    "true && touch chained",
    "mkdir -p a-b.globbed",
    "mkdir guarded",
    "mkdir allowed",
]


@pytest.mark.parametrize("agent", COMMANDS)
def test_a_carried_rule_blocks_and_a_carried_hook_fires(start_rig, tools, agent):
    rig = start_rig({"match": "Try", "steps": [{"shell": command} for command in TRIES]})
    rig.variables["KF_RULE_CACHE_DIR"] = str(tools / "scanner")
    (rig.home / "guard.sh").write_text(GUARD)
    hooks = {
        "PreToolUse": [{"matcher": "Bash", "hooks": [{"type": "command", "command": "sh ~/guard.sh"}]}],
        "Stop": [{"hooks": [{"type": "command", "command": "echo >> ~/stopped"}]}],
    }
    source = rig.home / (".qwen" if agent == "claude" else ".claude") / "settings.json"
    source.write_text(json.dumps({"permissions": {"deny": ["Bash(touch:*)", "Bash(mkdir *.globbed)"]}, "hooks": hooks}))
    rig.syncmill("sync", "carry", "deny")
    rig.syncmill("sync", "carry", "hooks")
    source.unlink()

    done = rig.run(*COMMANDS[agent].split(), "Try")
    made = {path.name for path in rig.repo.iterdir()} - {".git", "README.md"}
    # Codex's rules have no wildcards, and OpenCode has no hooks.
    not_stopped = {"codex": {"a-b.globbed"}, "opencode": {"guarded"}}.get(agent, set())
    assert made == {"allowed", *not_stopped}, done.stderr
    assert (rig.home / "stopped").exists() == (agent != "opencode")
