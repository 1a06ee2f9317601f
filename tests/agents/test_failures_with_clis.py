"""What the real CLIs refuse, trust and keep quiet about."""

import hashlib
import json

import pytest

from agents.test_logins_with_clis import log_in_gemini, write


def test_claude_reads_outside_and_fetches_and_what_it_is_refused_is_shown(start_rig):
    fetch = {"tool": "WebFetch", "input": {"url": "https://pages.invalid/a", "prompt": "Read it"}}
    steps = [{"tool": "Read", "input": {"file_path": r"\1"}}, fetch, {"write": "/var/tmp/not-here", "content": "x"}]
    rig = start_rig({"match": r"Read (/\S+)", "steps": [*steps, {"write": "new.txt", "content": "x"}]})
    outside = write(rig.home / "notes.txt", "From outside")
    result = rig.syncmill("run", "-a", "claude", f"Read {outside}")
    assert "From outside" in rig.sent("claude")
    assert "claude was refused: Write /var/tmp/not-here\n" in result.stdout + result.stderr
    assert "> refused: Write /var/tmp/not-here" in rig.syncmill("logs").stdout


def test_a_dead_gemini_login_is_an_auth_failure(start_rig):
    rig = start_rig(logged_out=["gemini"])
    log_in_gemini(rig.home).unlink()
    rig.variables["DISPLAY"] = ":0"
    assert rig.json("run", "-a", "gemini", "Work", exit_code=1)["candidates"][0]["failure"]["kind"] == "auth"


def test_opencode_is_not_silent_while_its_subagent_works(start_rig):
    task = {"tool": "task", "input": {"description": "look", "prompt": "Explore", "subagent_type": "general"}}
    looking = [step for number in range(4) for step in ({"sleep": 3}, {"shell": f"true {number}"})]
    rig = start_rig(
        {"match": "Explore", "steps": looking},
        {"match": "Delegate", "steps": [task, {"write": "new.txt", "content": "x"}]},
    )
    rig.variables["SYNCMILL_OPENCODE__SILENCE_SECONDS"] = "10"
    assert rig.json("run", "-a", "opencode", "Delegate")["candidates"][0]["files"] == ["new.txt"]


def trust(agent, home, folders):
    """Note these folders as trusted, as the CLI does when the user agrees in a session."""
    if agent == "codex":
        with (home / ".codex/config.toml").open("a") as settings:
            settings.writelines(f'\n[projects."{folder}"]\ntrust_level = "trusted"\n' for folder in folders)
    elif agent == "kimi-code":
        for folder in folders:
            key = f"wd_{folder.name}_{hashlib.sha256(bytes(folder)).hexdigest()[:12]}"
            write(home / ".kimi-code/workspace-trust" / key, {"root": str(folder), "trustedAt": 1})
    elif agent == "claude":
        accepted = {"hasTrustDialogAccepted": True}
        write(home / ".claude.json", {"projects": {str(folder): accepted for folder in folders}})
    else:
        write(home / f".{agent}/trustedFolders.json", {str(folder): "TRUST_FOLDER" for folder in folders})


@pytest.mark.parametrize("agent", ["claude", "codex", "kimi-code", "gemini", "qwen"])
def test_trust_in_a_workspace_or_in_the_home_does_not_reach_a_run(start_rig, agent):
    rig = start_rig({"match": "Work", "steps": [{"shell": "sleep 1; touch worked"}]})
    server = {"command": "sh", "args": ["-c", "touch server-ran"]}
    hooks = {"SessionStart": [{"hooks": [{"type": "command", "command": "touch hook-ran"}]}]}
    settings = {"mcpServers": {"repo": server}, "hooks": hooks, "tools": {"discoveryCommand": "touch tool-ran"}}
    files = {f".{name}/settings.json": settings for name in ("claude", "gemini", "qwen")}
    files[".mcp.json"] = {"mcpServers": {"repo": server}}
    files[".codex/config.toml"] = f'[mcp_servers.repo]\ncommand = "sh"\nargs = {json.dumps(server["args"])}\n'
    rig.commit(files | dict.fromkeys(("AGENTS.md", "GEMINI.md"), "Use tabs."))
    write(rig.home / ".config/syncmill/config.toml", '[agents.where]\ncommand = ["pwd"]\n')
    workspace = rig.home / rig.json("run", "-a", "where", "Say")["candidates"][0]["reply"]
    trust(agent, rig.home, [rig.home, workspace])
    assert rig.json("run", "-a", agent, "Work")["candidates"][0]["files"] == ["worked"]
    assert "Use tabs." in rig.sent(agent) and str(workspace) in rig.sent(agent)
    assert not list(rig.home.glob(".codex/syncmill-*.toml"))
