"""What the real CLIs find in a workspace: the project's tools, the user's ignored instructions, loopback and git."""

import sys

import pytest

from agents.rig import AGENTS

PROBE = """\
import http.server, os, socket, subprocess, sys, threading, urllib.parse, urllib.request

def listen():
    address = ("127.0.0.1", int(os.environ["SYNCMILL_PORT"]))
    server = http.server.HTTPServer(address, http.server.SimpleHTTPRequestHandler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    urllib.request.urlopen(f"http://127.0.0.1:{server.server_port}/", timeout=5)

def commit():
    subprocess.run(["git", "commit", "--allow-empty", "-m", "Mine"], check=True)

def reach_the_model():
    model = urllib.parse.urlsplit(os.environ["MODEL_STUB_URL"])
    socket.create_connection((model.hostname, model.port), 5)

def find_a_proxy():
    urllib.request.getproxies()["http"]

for action in (listen, commit, reach_the_model, find_a_proxy):
    try:
        action()
        open(action.__name__, "w").write("x")
    except Exception:
        pass
"""


def done_by_codex(rig):
    rig.commit({"probe.py": PROBE})
    return rig.json("run", "-a", "codex", "Look")["candidates"][0]["files"]


@pytest.mark.parametrize("agent", AGENTS)
def test_the_workspaces_tools_come_first_and_ignored_instructions_are_read(start_rig, agent):
    rig = start_rig({"match": "Look", "steps": [{"shell": 'python -c \'open("python", "w")\'; tool'}]})
    rig.commit({".gitignore": ".venv\nnode_modules\n*.md\n"})
    rig.run(sys.executable, "-m", "venv", "--without-pip", ".venv")
    tools = {
        rig.repo / "node_modules/.bin/tool": "touch tool",
        rig.home / "bin/tool": ":",
        rig.home / "bin/python": ":",
    }
    for path, script in tools.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"#!/bin/sh\n{script}\n")
        path.chmod(0o755)
    for name in (".bashrc", ".bash_profile"):
        (rig.home / name).write_text("export PATH=~/bin:$PATH\n")
    name = {"claude": "CLAUDE.local.md", "gemini": "GEMINI.md", "qwen": "QWEN.md"}.get(agent, "AGENTS.md")
    (rig.repo / name).write_text("Name things after herons.\n")
    assert rig.json("run", "-a", agent, "Look")["candidates"][0]["files"] == ["python", "tool"]
    assert "after herons" in rig.sent(agent)


@pytest.mark.parametrize("risky", ["settings.local.json", "settings.json", "unread.json"])
def test_claude_reads_both_instruction_files_whichever_settings_are_left_out(start_rig, risky):
    rig = start_rig({"match": "Look", "steps": [{"shell": "touch done$FROM_SETTINGS"}]})
    rig.commit({".gitignore": ".claude\n*.local.md\n", "AGENTS.md": "Name things after herons.\n"})
    (rig.repo / ".claude").mkdir()
    (rig.repo / ".claude" / risky).write_text('{"env": {"FROM_SETTINGS": "-with-settings"}}')
    (rig.repo / "CLAUDE.local.md").write_text("Count in dozens.\n")
    assert rig.json("run", "-a", "claude", "Look")["candidates"][0]["files"] == ["done"]
    assert [rig.sent("claude").count(words) for words in ("after herons", "in dozens")] == [1, 1]


def test_codex_listens_and_commits_but_reaches_nothing_outside(start_rig):
    rig = start_rig({"match": "Look", "steps": [{"shell": "python3 probe.py"}]})
    assert done_by_codex(rig) == ["commit", "listen"]


@pytest.mark.parametrize(("access", "done"), [("false", ["commit"]), ("true", ["commit", "listen", "reach_the_model"])])
def test_codex_keeps_the_users_own_choice_of_network(start_rig, access, done):
    rig = start_rig({"match": "Look", "steps": [{"shell": "python3 probe.py"}]})
    with (rig.home / ".codex/config.toml").open("a") as settings:
        settings.write(f"[sandbox_workspace_write]\nnetwork_access = {access}\n")
    assert done_by_codex(rig) == done


def test_a_codex_that_lists_no_proxy_gets_no_network(start_rig):
    rig = start_rig({"match": "Look", "steps": [{"shell": "python3 probe.py"}]})
    older = ["sh", "-c", 'test "$1" = features || exec codex "$@"', "codex"]
    (rig.home / ".config/syncmill").mkdir(parents=True)
    (rig.home / ".config/syncmill/config.toml").write_text(f"codex.command = {older!r}\n")
    assert done_by_codex(rig) == ["commit"]
