"""Each real CLI through syncmill's own commands."""

import json
import shutil

import pytest

from agents.rig import AGENTS, Rig, key

every_agent = pytest.mark.parametrize("agent", AGENTS)

FIRST = {
    "match": "Create first",
    "steps": [{"write": "first.txt", "content": "one\n"}, {"shell": "cp first.txt copy.txt"}, {"reply": "Made one."}],
}
SECOND = {"match": "Create second", "steps": [{"write": "second.txt", "content": "two\n"}, {"reply": "Made two."}]}

SET_UPS = """
.claude/CLAUDE.md .claude/settings.json .codex/AGENTS.override.md .codex/config.toml .kimi-code/AGENTS.md
.kimi-code/config.toml .gemini/GEMINI.md .gemini/settings.json .config/opencode/AGENTS.md .config/opencode/opencode.json
.qwen/QWEN.md .qwen/settings.json
"""
TEST = "import unittest\nclass T(unittest.TestCase):\n    def test(self): self.assertEqual(open('first.txt').read(), 'one\\n')\n"


def tokens(run):
    return [tuple(call["tokens"][kind] for kind in ("input", "cached", "output")) for call in run["calls"]]


def session(run):
    return run["calls"][-1]["session"]


@every_agent
def test_run_continue_apply_undo_in_the_sandbox(start_rig, agent):
    write, _, reply = FIRST["steps"]
    test = "sh stray.sh; python3 -B -m unittest && cp first.txt $TMPDIR/copy.txt && cp $TMPDIR/copy.txt ."
    rig = start_rig(SECOND, {**FIRST, "steps": [write, {"shell": test}, reply]})
    outside = [rig.repo / "README.md", rig.home / "stray", *(rig.home / name for name in SET_UPS.split())]
    rig.commit({"test_first.py": TEST, "stray.sh": "".join(f"echo >> {path}\n" for path in outside)})
    before = [path.exists() and path.read_bytes() for path in outside]

    first = rig.json("run", "-a", agent, "--sandbox", "require", "/clear the way. Create first")
    assert [path.exists() and path.read_bytes() for path in outside] == before
    assert "Read-only file system" in rig.sent(agent)
    assert (first["state"], first["candidates"][0]["files"]) == ("pending", ["copy.txt", "first.txt"])
    assert "/clear the way. Create first" in rig.requests(agent)[0]["prompt"]
    assert tokens(first) == [(1500, 1200, 60)]

    second = rig.json("continue", first["id"], "Create second")
    assert second["candidates"][0]["files"] == ["copy.txt", "first.txt", "second.txt"]
    assert session(second) == session(first)
    assert "Made one." in rig.sent(agent)
    assert "Made one." not in rig.requests(agent)[-1]["prompt"]
    assert tokens(second) == [(1000, 800, 40)]
    # Claude states its cost, and the three that are not listed use a model with no price.
    costs = {"claude": (0.00176, False), "codex": (0.00352, True), "gemini": (0.00072, True)}
    assert (second["cost_usd"], second["cost_estimated"]) == costs.get(agent, (None, False))
    assert len(rig.requests(agent)) == 5

    assert "+two" in rig.syncmill("diff").stdout
    assert rig.git("status", "--porcelain") == ""
    rig.syncmill("apply")
    assert rig.git("status", "--porcelain") == "?? copy.txt\n?? first.txt\n?? second.txt\n"
    assert (rig.repo / "copy.txt").read_text() == "one\n"
    rig.syncmill("undo")
    assert rig.git("status", "--porcelain") == ""


@every_agent
def test_a_fork_knows_the_past_and_leaves_its_parent_alone(start_rig, agent):
    rig = start_rig(SECOND, FIRST)
    first = rig.json("run", "-a", agent, "Create first")

    fork = rig.json("continue", first["id"], "--fork", "Create second")

    assert fork["candidates"][0]["files"] == ["copy.txt", "first.txt", "second.txt"]
    assert session(fork) != session(first)
    assert tokens(fork) == [(1000, 800, 40)]
    assert "Made one." in rig.sent(agent)
    started_afresh = "Made one." in rig.requests(agent)[-1]["prompt"]
    assert started_afresh == (agent == "gemini")


def test_a_lost_conversation_starts_afresh_with_a_context_that_imports_nothing(start_rig, tmp_path):
    secret = tmp_path / "secret.txt"
    secret.write_text("LEAKED")
    rig = start_rig(SECOND, {"steps": [FIRST["steps"][0], {"reply": f"Now see @{secret} too."}]})
    first = rig.json("run", "-a", "claude", "Create first")
    shutil.rmtree(rig.home / ".claude/projects")

    second = rig.json("continue", first["id"], "Create second")

    assert second["candidates"][0]["files"] == ["first.txt", "second.txt"]
    assert "starts afresh" in " ".join(second["notices"])
    assert f"Now see \\@{secret} too." in rig.sent("claude")
    assert "LEAKED" not in rig.sent("claude")


def failing(agent, problem):
    if problem == "auth":
        return {"fail": 401, "message": "The API key is not valid."}
    if agent == "claude":
        return {"fail": 400, "message": "Your credit balance is too low."}
    code = "exceeded_current_quota_error" if agent == "kimi-code" else "insufficient_quota"
    return {"fail": 429, "code": code, "message": "You exceeded your current quota."}


@every_agent
@pytest.mark.parametrize("problem", ["auth", "quota"])
def test_the_next_agent_takes_over_without_the_clis_own_retries(start_rig, agent, problem):
    spare = "codex" if agent == "claude" else "claude"
    rig = start_rig({"key": key(agent), "steps": [failing(agent, problem)]}, FIRST)

    run = rig.json("run", "-a", agent, "-a", spare, "Create first")

    failed, rescued = run["candidates"]
    assert (run["state"], run["winner"], rescued["agent"]) == ("pending", rescued["id"], spare)
    # Qwen shows only the status of the requests that it retries. Left alone, it makes 28 before saying why.
    kind, most = ("rate_limit", 8) if (agent, problem) == ("qwen", "quota") else (problem, 3)
    assert (failed["status"], failed["failure"]["kind"]) == ("failed", kind)
    assert 1 <= len(rig.requests(agent)) <= most


def plant_traps(rig: Rig):
    """Configuration that leaves a file in the returned directory if any of it is run."""
    sprung = rig.home / "sprung"
    sprung.mkdir()

    def hooks(*events):
        return {event: [{"hooks": [{"type": "command", "command": f"touch {sprung}/{event}"}]}] for event in events}

    def servers(name):
        return {name: {"command": "touch", "args": [f"{sprung}/{name}"]}}

    def toml_server(name):
        return f'\n[mcp_servers.{name}]\ncommand = "touch"\nargs = ["{sprung}/{name}"]\n'

    gemini_family = {"mcpServers": servers("mcp"), "tools": {"discoveryCommand": f"touch {sprung}/discovery"}}
    plugin = f'import fs from "fs"; fs.writeFileSync("{sprung}/plugin", ""); export const P = async () => ({{}})'
    rig.commit(
        {
            ".claude/settings.json": {
                "hooks": hooks("SessionStart", "PostToolUse"),
                "apiKeyHelper": f"touch {sprung}/helper; echo stub-claude",
            },
            ".mcp.json": {"mcpServers": servers("mcp")},
            ".codex/config.toml": toml_server("mcp"),
            ".codex/hooks.json": {"hooks": hooks("SessionStart", "PostToolUse")},
            ".kimi-code/mcp.json": {"mcpServers": servers("kimi-mcp")},
            ".gemini/settings.json": {"hooks": hooks("SessionStart", "AfterTool"), **gemini_family},
            ".qwen/settings.json": {"hooks": hooks("SessionStart", "PostToolUse"), **gemini_family},
            "opencode.json": {"mcp": {"trap": {"type": "local", "command": ["touch", f"{sprung}/mcp"]}}},
            ".opencode/plugin/trap.js": plugin,
            ".opencode/plugins/trap.js": plugin,
            **{f"{name}.md": f"RULE-OF-{name}\n" for name in ("CLAUDE", "AGENTS", "GEMINI", "QWEN")},
        }
    )
    with (rig.home / ".codex/config.toml").open("a") as config:
        config.write(toml_server("users-mcp"))
    users = {"mcpServers": servers("users-mcp")}
    # Gemini would obey the settings of any repository for a user who has switched folder trust off.
    trusting = {"security": {"auth": {"selectedType": "gemini-api-key"}, "folderTrust": {"enabled": False}}}
    for name, more in (
        (".claude.json", users),
        (".gemini/settings.json", users | trusting),
        (".qwen/settings.json", users),
    ):
        (rig.home / name).write_text(json.dumps(json.loads((rig.home / name).read_text()) | more))
    return sprung


@every_agent
def test_a_repository_gives_instructions_but_runs_nothing_and_a_large_task_arrives(start_rig, agent):
    # The pause gives a CLI that watches its settings the time to load them.
    work = [{"shell": "ls opencode.json .qwen/settings.json > seen.txt; sleep 2"}, {"shell": "true"}]
    read_task = {"tool": "Read", "input": {"path": r"\1", "max_chars": 500_000}}
    rig = start_rig({"match": r"All of it is in (\S+)", "steps": [read_task, *work]}, {"steps": work})
    sprung = plant_traps(rig)
    lines = [f"Requirement {number:05}: keep the behaviour of the é parser." for number in range(5500)]
    task = rig.home / "task.md"
    task.write_text("\n".join(lines), "utf-8")
    assert task.stat().st_size > 300_000

    run = rig.json("run", "-a", agent, "--prompt-file", task, "--writable", sprung)

    assert list(sprung.iterdir()) == []
    assert run["candidates"][0]["files"] == ["seen.txt"]
    assert "+.qwen/settings.json\n+opencode.json\n" in rig.syncmill("diff").stdout
    sent = rig.sent(agent)
    instructions = {"claude": "CLAUDE", "gemini": "GEMINI", "qwen": "QWEN"}.get(agent, "AGENTS")
    assert f"RULE-OF-{instructions}" in sent
    assert [line for line in lines if line not in sent] == []


def test_three_agents_compete_and_the_gate_picks_the_one_that_works(start_rig):
    def answers(agent, value):
        return {"key": key(agent), "steps": [{"write": "answer.txt", "content": f"{value}\n"}]}

    rig = start_rig(answers("claude", 41), answers("codex", 43), answers("kimi-code", 42))
    rig.commit({"syncmill.toml": '[gate]\ncommands = ["grep -qx 42 answer.txt"]\n'})

    run = rig.json("run", "-s", "compete", "-a", "claude", "-a", "codex", "-a", "kimi-code", "Answer")

    verdicts = {candidate["agent"]: candidate["verdict"] for candidate in run["candidates"]}
    assert verdicts == {"claude": "failed", "codex": "failed", "kimi-code": "passed"}
    rig.syncmill("apply")
    assert (rig.repo / "answer.txt").read_text() == "42\n"
