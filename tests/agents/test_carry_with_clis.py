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


def hooks_in_codex(rig):
    """Ask Codex what it makes of each hook."""
    requests = [
        {"id": 1, "method": "initialize", "params": {"clientInfo": {"name": "test", "version": "1"}}},
        {"method": "initialized"},
        {"id": 2, "method": "hooks/list", "params": {"cwds": [str(rig.repo)]}},
    ]
    # The server ends with its input, so that is held open until the answer has come.
    script = """mkfifo ~/answered; { cat; cat ~/answered; } | codex app-server |
        { grep -m1 '"id":2'; : > ~/answered; cat > /dev/null; }; rm ~/answered"""
    answer = rig.run("sh", "-c", script, stdin="".join(f"{json.dumps(request)}\n" for request in requests))
    return json.loads(answer.stdout)["result"]["data"][0]["hooks"]


def test_only_the_hooks_that_codex_itself_trusts_travel(start_rig, tools):
    rig = start_rig()
    rig.variables["KF_RULE_CACHE_DIR"] = str(tools / "scanner")

    def group(word, **options):
        return {"hooks": [{"type": "command", "command": f"echo {word}", **options}]}

    hooks = {
        "PreToolUse": [{"matcher": "Bash", **group("gärd", timeout=5, statusMessage="Checking", description="Mine")}],
        "SessionStart": [{"matcher": "", **group("start")}],
        "UserPromptSubmit": [{"matcher": "*", **group("prompt")}],
        "Stop": [{"matcher": "", **group("stop")}, group("before")],
    }
    file = rig.home / ".codex/hooks.json"
    file.write_text(json.dumps({"hooks": hooks}))
    with (rig.home / ".codex/config.toml").open("a") as config:
        for hook in hooks_in_codex(rig):
            config.write(f'\n[hooks.state."{hook["key"]}"]\ntrusted_hash = "{hook["currentHash"]}"\n')
    hooks["Stop"][1:] = [group("changed"), group("new")]
    file.write_text(json.dumps({"hooks": hooks}))

    trusted = {hook["command"] for hook in hooks_in_codex(rig) if hook["trustStatus"] == "trusted"}
    carried = rig.json("sync", "carry", "hooks", "--only", "claude")["changes"]
    assert {change["text"].partition(": ")[2] for change in carried} == trusted
    assert trusted == {"echo gärd", "echo start", "echo prompt", "echo stop"}
