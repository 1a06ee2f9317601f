"""The real Claude Code reads a note through `serve`, at the bidding of the scripted model."""

import sys
from pathlib import Path

import pytest

SYNCMILL = Path(sys.executable).with_name("syncmill")
TOOL = "mcp__syncmill-shared__shared_"
RULE = {
    "match": "How do we deploy",
    "steps": [
        {"tool": f"{TOOL}search", "input": {"query": "deploy"}},
        {"tool": f"{TOOL}read", "input": {"chunk_id": "ours"}},
    ],
}
SEED = """
from syncmill.memory.note import Note
from syncmill.memory.notebook import open_notebook
from syncmill.state.project import open_project

project = open_project(None)
with open_notebook(project.settings.memory, project.id) as notebook:
    notebook.backend.put([Note("ours", "Deploy with care. " + "And so on. " * 40 + "End with `make ship`.", project.id)])
"""
OVER_STDIO = 'claude mcp add syncmill-shared -- "$0" serve'
# The rig's network has only loopback, so the wildcard exposes nothing.
OVER_HTTP = """
SYNCMILL_SERVE_TOKEN=made-up "$0" serve --http --host 0.0.0.0 --allow-host 127.0.0.2 > ~/serve.log 2>&1 &
until grep -qs Serving ~/serve.log; do kill -0 $!; sleep 0.1; done
claude mcp add --transport http syncmill-shared http://127.0.0.2:8000/mcp --header "Authorization: Bearer made-up"
"""


@pytest.mark.parametrize("register", [OVER_STDIO, OVER_HTTP], ids=["stdio", "http"])
def test_claude_code_reads_a_note(start_rig, register):
    rig = start_rig(RULE)
    for command in (
        (sys.executable, "-c", SEED),
        ("sh", "-ec", register, SYNCMILL),
        ("claude", "-p", "How do we deploy?", "--allowedTools", "mcp__syncmill-shared"),
    ):
        result = rig.run(*command)
        assert result.exit_code == 0, result
    sent = rig.sent("claude")
    assert "score 1.00 | id ours | project\n> Deploy with care." in sent
    assert "End with `make ship`." in sent
