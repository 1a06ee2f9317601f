"""After `sync project`, each real CLI has a project's instructions, rules, server, skill, command and subagent."""

import hashlib
import json
import sys
from pathlib import Path

import pytest

from agents.rig import MORE_AGENTS

ASK = {
    "claude": "claude -p /greet\\ Dana",
    "codex": "codex exec -c mcp_servers.notes.required=true '$greet Dana'",
    "kimi-code": "kimi -p Hello",
    "gemini": "GEMINI_CLI_TRUST_WORKSPACE=true gemini --yolo -p /greet\\ Dana",
    "opencode": "opencode run --command greet Dana",
    "qwen": "qwen mcp approve notes; qwen -p /greet\\ Dana",
    "copilot": "COPILOT_ALLOW_ALL=true GITHUB_COPILOT_PROMPT_MODE_WORKSPACE_MCP=true copilot -p Hello",
    "pi": "pi --approve -p Hello",
    "droid": "droid exec -m custom:stub-0 --auto low Hello",
    "vibe": "vibe -p Hello --auto-approve --trust",
}
SYNCMILL = Path(sys.executable).with_name("syncmill")
SERVER = ["-c", f"printenv MY_TOKEN MOOD > ../started; exec '{SYNCMILL}' serve"]
SKILL = "---\nname: tidy\ndescription: Tidies a heron's nest.\n---\n\nSweep.\n"
FROM_CLAUDE = {
    "CLAUDE.md": "Round half to even.\n",
    ".claude/rules/tone.md": "Speak like an owl.\n",
    ".mcp.json": {"mcpServers": {"notes": {"command": "sh", "args": SERVER, "env": {"MY_TOKEN": "${MY_TOKEN}"}}}},
    ".claude/skills/tidy/SKILL.md": SKILL,
    ".claude/commands/greet.md": "---\ndescription: Greets\n---\n\nWave at $ARGUMENTS twice.\n",
    ".claude/agents/critic.md": "---\nname: critic\ndescription: Finds a badger's faults.\n---\n\nBe frank about each fault.\n",
}
FROM_OTHERS = {
    "GEMINI.md": "Round half to even.\n",
    ".cursor/rules/tone.mdc": "---\nalwaysApply: true\n---\nSpeak like an owl.\n",
    ".codex/config.toml": f'[mcp_servers.notes]\ncommand = "sh"\nargs = {json.dumps(SERVER)}\nenv_vars = ["MY_TOKEN"]\n',
    ".agents/skills/tidy/SKILL.md": SKILL,
    ".gemini/commands/greet.toml": 'description = "Greets"\nprompt = "Wave at {{args}} twice."\n',
    ".opencode/agents/critic.md": "---\ndescription: Finds a badger's faults.\nmode: subagent\n---\n\nBe frank about each fault.\n",
}


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a") as file:
        file.write(text)


def say_yes(rig):
    """Record what a person agrees to on first opening the project in each tool."""
    root = str(rig.repo)
    write(rig.home / ".codex/config.toml", f'\n[projects."{root}"]\ntrust_level = "trusted"\n')
    subagent = hashlib.sha256((rig.repo / ".gemini/agents/critic.md").read_bytes()).hexdigest()
    write(rig.home / ".gemini/acknowledgments/agents.json", json.dumps({root: {"critic": subagent}}))
    name = f"wd_repo_{hashlib.sha256(root.encode()).hexdigest()[:12]}"
    write(rig.home / ".kimi-code/workspace-trust" / name, json.dumps({"root": root, "trustedAt": 1}))


@pytest.mark.parametrize("agent", ASK)
def test_the_set_up_reaches_the_model(start_rig, tools, agent):
    rig = start_rig(more=agent in MORE_AGENTS)
    rig.commit(FROM_OTHERS if agent == "claude" else FROM_CLAUDE)
    if agent == "vibe":  # it can hand no variable to a server, so it would get no copy of that one
        server = {"command": "sh", "args": SERVER, "env": {"MOOD": "made-up"}}
        rig.commit({".mcp.json": {"mcpServers": {"notes": server}}})
    rig.variables["KF_RULE_CACHE_DIR"] = str(tools / "scanner")
    rig.syncmill("sync", "project", "--also", agent)
    assert not (rig.repo.parent / "started").exists()
    say_yes(rig)

    done = rig.run("env", "MY_TOKEN=made-up", "sh", "-ec", ASK[agent])
    assert done.exit_code == 0, done
    assert (rig.repo.parent / "started").read_text() == "made-up\n"
    # The turn itself, and not a side request for a title or for memories.
    sent = max((json.dumps(request["body"]) for request in rig.requests(agent)), key=len)
    skill = "/tidy/SKILL.md" if agent == "codex" else "a heron"
    counts = {sign: sent.count(sign) for sign in ("half to even", "like an owl", skill)}
    # These two read CLAUDE.md as well as AGENTS.md, and Copilot reads Claude's rules too.
    expected = {"copilot": [2, 2, 1], "droid": [2, 1, 1]}
    assert list(counts.values()) == expected.get(agent, [1, 1, 1]), counts
    assert ("a badger" in sent) == (agent not in ("pi", "vibe"))
    assert ("Wave at" in sent) == ("greet" in ASK[agent])
