"""The real Claude Code and Codex install the one plugin, and each starts a run through it for the scripted model."""

import json
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
SYNCMILL = Path(sys.executable).with_name("syncmill")
INSTALL = {
    "claude": f"""
        claude plugin validate --strict {ROOT}
        claude plugin validate --strict {ROOT}/plugin
        claude plugin marketplace add {ROOT}
        claude plugin install syncmill@syncmill""",
    "codex": f"""
        sed -i 's/plugins = false/plugins = true/' ~/.codex/config.toml
        codex plugin marketplace add {ROOT}
        codex plugin add syncmill@syncmill""",
}
# Nobody is there to approve a tool.
COMPETE = {
    "claude": "claude -p '/syncmill:compete Delegate a greeting' --allowedTools Bash mcp__plugin_syncmill_syncmill",
    "codex": "codex exec -c plugins.syncmill@syncmill.mcp_servers.syncmill.default_tools_approval_mode=approve"
    " 'Delegate a greeting' < /dev/null",
}
TOOLS = {"claude": "mcp__plugin_syncmill_syncmill__", "codex": "mcp__syncmill."}
# Both ask their model while the servers are still starting.
AWAIT_THE_SERVER = {"shell": "until grep -qs run_start ~/said; do sleep 0.1; done"}


@pytest.mark.parametrize(("client", "worker"), [("claude", "codex"), ("codex", "claude")])
def test_it_installs_the_plugin_and_has_the_other_do_a_task(start_rig, client, worker):
    start = {"tool": f"{TOOLS[client]}run_start", "input": {"prompt": "Write the greeting", "agents": [worker]}}
    wait = {"tool": f"{TOOLS[client]}run_wait", "input": {"seconds": 50}}
    rig = start_rig(
        {"match": "Delegate a greeting", "steps": [AWAIT_THE_SERVER, start, wait, wait]},
        {"match": "Write the greeting", "steps": [{"write": "hello.txt", "content": "hi\n"}]},
    )
    program = rig.home / "bin/syncmill"
    program.parent.mkdir()
    program.write_text(f'#!/bin/sh\n{SYNCMILL} "$@" | tee -a ~/said\n')
    program.chmod(0o755)
    # Codex gives a server only those of the user's variables that the plugin names.
    rig.variables["SYNCMILL_HOME"] = str(rig.home / "elsewhere")
    script = f"export PATH=~/bin:$PATH SYNCMILL_HOME=~/elsewhere\n{INSTALL[client]}\n{COMPETE[client]}"
    result = rig.run("sh", "-ec", script)
    assert result.exit_code == 0, result

    sent = rig.sent(client)
    assert '"state": "pending"' in sent.replace('":"', '": "'), result.stderr + sent[-3000:]
    run = rig.json("runs", "show")
    assert [(made["agent"], made["files"]) for made in run["candidates"]] == [(worker, ["hello.txt"])]
    assert run["winner"] in sent and not (rig.repo / "hello.txt").exists()
    first = json.dumps(rig.requests(client)[0]["body"])
    assert "syncmill:coordinate-agents" in first
    if client == "claude":
        assert "Call `run_start`" in sent and "syncmill:review" in first
    else:  # it makes a skill of each command, unless that has a placeholder
        assert "syncmill:source-command-compete" in first and "syncmill:source-command-review" in first
