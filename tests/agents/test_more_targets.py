"""Text, a skill and a server reach the real Copilot, Pi, Cline, Vibe, Kilo and Droid."""

import json
import sys
from pathlib import Path

import pytest

COMMANDS = {
    "copilot": "copilot --allow-all-tools -p",
    "pi": "pi -p",
    "cline": "cline --json",
    "vibe": "vibe --auto-approve --trust -p",
    "kilo": "kilo run --pure --auto",
    "droid": "droid exec -m custom:stub-0 --auto low",
}
SERVER = f'printf "%s\\n" "$*" "$KEY" "$MY_TOKEN" > "$HOME/started"; exec "{Path(sys.executable).with_name("syncmill")}" serve\n'
# Some start their servers in the background, and would end before one is up.
WAIT = {"shell": "for i in $(seq 200); do test -s ~/started && break; sleep 0.1; done"}
# Cline goes on until the model calls this.
SUBMIT = {"tool": "submit_and_exit", "input": {"summary": "Said hello to the user.", "verified": True}}


@pytest.mark.parametrize("agent", COMMANDS)
def test_text_a_skill_and_a_server_reach_it(start_rig, agent):
    rules = [
        {"match": "Hello", "key": "stub-cline", "steps": [SUBMIT]},
        {"match": "Hello", "key": "stub-pi", "steps": [WAIT]},
    ]
    rig = start_rig(*rules, more=True)
    files = {
        ".claude/CLAUDE.md": "- Name every branch after a river.\n",
        ".codex/AGENTS.md": "- Keep each commit under a page.\n",
        ".claude/skills/tide-table/SKILL.md": "---\nname: tide-table\ndescription: Predicts the tide.\n---\nLook it up.\n",
        "my bin/server": f"#!/bin/sh\n{SERVER}",
    }
    for name, text in files.items():
        (rig.home / name).parent.mkdir(parents=True, exist_ok=True)
        (rig.home / name).write_text(text)
    (rig.home / "my bin/server").chmod(0o755)
    token = "literal" if agent == "vibe" else "${MY_TOKEN}"  # Vibe hands on no variable
    variables = ("--env", "KEY=YWJj==", "--env", f"MY_TOKEN={token}")
    rig.syncmill(
        "sync", "mcp", "add", "notes", "--only", agent, *variables, "--", rig.home / "my bin/server", "-e", "a b"
    )
    rig.syncmill("sync", "mcp", "sync")
    rig.syncmill("sync", "--synthesizer", "deterministic")
    rig.syncmill("sync", "skills", "sync")

    result = rig.run("env", "MY_TOKEN=made-up", *COMMANDS[agent].split(), "Hello there")
    assert result.exit_code == 0, result
    # The turn itself, and not a side request for a title.
    sent = max((json.dumps(request["body"]) for request in rig.requests(agent)), key=len)
    assert (sent.count("after a river"), sent.count("under a page")) == (1, 1)
    # Cline lists a skill by its name alone.
    assert sent.count("tide-table" if agent == "cline" else "Predicts the tide") == 1
    assert (rig.home / "started").read_text() == f"-e a b\nYWJj==\n{'literal' if agent == 'vibe' else 'made-up'}\n"

    # The CLI may have saved its settings again meanwhile.
    rig.syncmill("sync", "mcp", "remove", "notes")
    assert [step["action"] for step in rig.json("sync", "mcp", "sync")["steps"]] == ["remove"]
