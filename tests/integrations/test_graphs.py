"""The real Toolgraph and Tracegraph, which `make test-integrations` installs."""

import json
import subprocess
import sys
from hashlib import sha256
from pathlib import Path

import pytest

from records_rig import claude_with_tools, envelope

PROGRAMS = Path(__file__).parents[2] / ".venv/integrations/bin"
TOOLS = ["repo::read_file", "repo::edit_file"]
GOVERNANCE = {
    "agents": ["claude"],
    "policies": [{"id": "no-push", "effect": "DENY", "scope": "remote", "description": "Agents never push."}],
    "grants": [{"agent": "claude", "tool": tool} for tool in (*TOOLS, "repo::push_branch")],
    "data_access": [
        {"tool": "repo::read_file", "resource": "repo://worktree", "mode": "READS"},
        {"tool": "repo::edit_file", "resource": "repo://worktree", "mode": "WRITES"},
        {"tool": "repo::push_branch", "resource": "repo://remote", "mode": "WRITES"},
    ],
    "governed_by": {"repo://remote": [{"policy": "no-push"}]},
}


def call(directory, program, *arguments):
    environment = {"HOME": str(directory), "PATH": str(PROGRAMS), "LANG": "C.UTF-8"}
    done = subprocess.run(
        [PROGRAMS / program, *arguments], cwd=directory, env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def policy(tmp_path_factory):
    directory = tmp_path_factory.mktemp("policy")
    server = {
        "name": "repo",
        "transport": "stdio",
        "command": sys.executable,
        "args": [str(Path(__file__).with_name("tools_server.py"))],
    }
    (directory / "servers.yaml").write_text(json.dumps({"servers": [server]}))
    (directory / "governance.yaml").write_text(json.dumps(GOVERNANCE))
    call(directory, "toolgraph", "init")
    call(directory, "toolgraph", "crawl", "--servers", "servers.yaml")
    call(directory, "toolgraph", "ingest-manifest", "--governance", "governance.yaml")
    return directory


@pytest.fixture(autouse=True)
def strict(cli, policy):
    (cli.home / "bin/toolgraph").symlink_to(PROGRAMS / "toolgraph")
    toolgraph = {
        "enabled": True,
        "mode": "strict",
        "candidate_tools": TOOLS,
        "config": str(policy / ".toolgraph/config.json"),
    }
    trace = {"enabled": True, "tool_calls_enabled": True, "tool_name_map": {"Edit": "repo::edit_file"}}
    cli.configure(integration={"report": {"enabled": True}, "trace": trace, "toolgraph": toolgraph})


def test_a_failed_tool_call_becomes_a_board_item(cli, policy):
    claude_with_tools(cli, "test ! -e tried || touch mended; touch tried", ("Edit", True), ("Bash", False))
    cli.gate("test -e mended")
    run = cli.json("run", "Work")
    folder = cli.state / "runs" / run["id"]
    assert (run["preflight"], run["candidates"][0]["repairs"]) == ("allowed", 1)

    call(folder, "tracegraph", "ingest-otlp", "-f", "trace.otlp.json", "-o", "artifact.json", "--redact-errors")
    assert sha256((folder / "preflight-1-1.json").read_bytes()).hexdigest() in (folder / "artifact.json").read_text()
    assert "gate::checks" in call(folder, "tracegraph", "query", "gate-failure-after-success", "artifact.json")
    call(folder, "tracegraph", "export-review-candidates", "tool-failure", "artifact.json", "-o", "review.json")
    cli("board", "import-review-candidates", folder / "review.json")

    items = cli.json("board", "list")
    assert sorted(item["task"].partition("\n")[0] for item in items) == [
        f"Review tool-failure v1 of {tool} in {run['id']}" for tool in ("gate::checks", "repo::edit_file")
    ]
    listed = call(policy, "toolgraph", "review-candidates", "list", folder / "review.json")
    assert all(item["id"] in listed for item in items)


def test_a_denied_tool_and_an_unknown_agent_stop_a_run_though_toolgraph_exits_0(cli):
    cli.fake_claude("true")
    cli.agents(stranger="true")
    variables = {"SYNCMILL_INTEGRATION__TOOLGRAPH__CANDIDATE_TOOLS": '["repo::read_file", "repo::push_branch"]'}
    assert cli.error("run", "Work", "-a", "claude", "-a", "stranger", env=variables).endswith(
        "no agent was called: claude with repo::push_branch (DENY_VIOLATION), stranger (AGENT_NOT_FOUND)"
    )


def test_a_workflows_plan_is_accepted_and_its_resumed_trace_too(cli, home):
    cli.agents(solo="test ! -e b || test -e ~/mended; touch $(tail -n 1 $PROMPT)")
    changes = {"enabled": False, "control_plan_enabled": True, "agent_map": {"solo": "claude"}}
    cli.configure(integration={"toolgraph": cli.settings["integration"]["toolgraph"] | changes})
    needs = {"a": [], "b": ["a"], "token-patch": ["a"], "last": ["b", "token-patch"]}
    nodes = [{"id": name, "agent": "solo", "prompt": name, "needs": earlier} for name, earlier in needs.items()]
    plan = json.dumps({"goal": "Build", "nodes": nodes, "final_node": "last"})
    name = cli.json("workflow", "plan", "--file", "-", stdin=plan)["id"]
    cli("workflow", "run", name, code=1)
    (home / "mended").touch()
    run = cli.json("workflow", "resume", name)

    for invocation in envelope(cli, run["id"])["invocations"]:
        (ruling,) = invocation["preflight"]["rulings"]
        assert (ruling["decision"], ruling["objections"]) == ("advisory_warn", []) and ruling["exposures"]
    call(cli.state / "runs" / run["id"], "tracegraph", "ingest-otlp", "-f", "trace.otlp.json", "-o", "artifact.json")
