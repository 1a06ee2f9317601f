"""Traces as files. tests/integrations gives them to Tracegraph, and sends them."""

import json
import re

import pytest

from records_rig import claude_with_tools, outline, spans

KEY = "sk-" + "a1" * 12


@pytest.fixture(autouse=True)
def tracing(cli):
    cli.configure(integration={"trace": {"enabled": True, "dir": "~/traces"}}, memory={"backend": "none"})


def trace_of(cli, run, name="trace.otlp.json"):
    return cli.home / "traces" / run["id"] / name


def test_fallbacks_repairs_and_tools_have_their_causes_and_no_body(cli):
    calls = [("Edit", True), ("mcp__repo__read_file", False), ("Bash", False), ("cat /BODY", True), (KEY, False)]
    claude_with_tools(cli, "echo BODY; test ! -e tried || echo BODY > BODY.txt; touch tried", *calls)
    cli.agents(broken="echo BODY >&2; exit 1")
    cli.gate("cat BODY.txt")
    cli.configure(claude={"model": str(cli.home / "BODY.gguf")})
    variables = {
        "SYNCMILL_INTEGRATION__TRACE__TOOL_CALLS_ENABLED": "true",
        "SYNCMILL_INTEGRATION__TRACE__TOOL_NAME_MAP": '{"Edit": "repo::edit_file"}',
    }
    run = cli.json("run", "BODY", "-a", "broken", "-a", "claude", env=variables)

    found = spans(trace_of(cli, run))
    tools = ["repo::edit_file!failed", "repo::read_file", "claude::Bash", "claude::unnamed!failed", "claude::unnamed"]
    tools = [f"{tool} in attempt:claude" for tool in tools]
    assert outline(found) == [
        "syncmill.run",
        "attempt:broken!error",
        "attempt:claude after attempt:broken!error",
        *tools,
        "gate::checks!failed in attempt:claude",
        "attempt:claude after gate::checks!failed",
        *tools,
        "gate::checks in attempt:claude",
        "select after gate::checks",
    ]
    assert found[2]["values"] == {
        "openinference.span.kind": "AGENT",
        "agent.name": "claude",
        "llm.token_count.prompt": "500",
        "llm.token_count.prompt_details.cache_read": "400",
        "llm.token_count.completion": "20",
        "llm.token_count.total": "520",
        "llm.cost.total": 0.25,
        "syncmill.run_id": run["id"],
        "syncmill.phase": "route/2",
        "syncmill.status": "completed",
        "syncmill.exit_code": "0",
        "syncmill.candidate": run["winner"],
        "syncmill.winner": True,
    }
    assert not re.search(f"BODY|{KEY}|{cli.home.parent}", trace_of(cli, run).read_text())
    assert not (cli.state / "runs").exists()


def test_a_judge_is_caused_by_the_finalists_and_tools_are_left_out_unless_asked_for(cli):
    claude_with_tools(cli, "echo WINNER: A", ("Bash", True))
    cli.agents(one="echo 1 > b.txt", two="echo 2 > b.txt")
    cli.configure(selection={"mode": "judge", "judge_agent": "claude"})
    assert outline(spans(trace_of(cli, cli.json("run", "Work", "-s", "compete")))) == [
        "syncmill.run",
        "attempt:one",
        "attempt:two",
        "judge:claude after attempt:one after attempt:two",
        "select after attempt:one after attempt:two after judge:claude",
    ]


def test_the_last_gates_span_has_the_exit_code_of_its_first_failure(cli):
    cli.agents(good="touch x", bad="touch y")
    cli.gate("true", "sh -c 'test -e x || exit 7'")
    found = spans(trace_of(cli, cli.json("run", "Work", "-s", "compete")))
    gates = [each["values"] for each in found if each["name"] == "gate::checks"]
    codes = [(each["syncmill.verdict"], each.get("syncmill.exit_code")) for each in gates]
    assert codes == [("passed", "0"), ("failed", None), ("failed", "7")]


def test_subtasks_are_caused_by_their_plan(cli):
    cli.agents(broken="false", solo="""touch made-$$; echo '["one", "two"]'""")
    assert outline(spans(trace_of(cli, cli.json("run", "Work", "-s", "decompose"))))[1:5] == [
        "plan:broken!error",
        "plan:solo after plan:broken!error",
        *["attempt:solo after plan:solo"] * 2,
    ]


def test_each_invocation_of_a_workflow_has_a_trace_of_its_own(cli, home):
    cli.agents(first="touch a", second="test -e ~/mended; touch b")
    nodes = [
        {"id": "a", "agent": "first", "prompt": "A"},
        {"id": "b", "agent": "second", "prompt": "B", "needs": ["a"]},
    ]
    plan = json.dumps({"goal": "Build", "nodes": nodes, "final_node": "b"})
    name = cli.json("workflow", "plan", "--file", "-", stdin=plan)["id"]
    run = cli.json("workflow", "run", name, code=1)
    failed = spans(trace_of(cli, run))
    (home / "mended").touch()
    cli("workflow", "resume", name)

    assert outline(failed) == ["syncmill.run!failed", "attempt:first", "attempt:second!error after attempt:first"]
    assert spans(trace_of(cli, run, "trace-1.otlp.json")) == failed
    resumed = spans(trace_of(cli, run))
    assert outline(resumed) == [
        "syncmill.run",
        "attempt:second after (earlier) after (earlier)",
        "select after attempt:second",
    ]
    assert resumed[1]["links"] == [{key: span[key] for key in ("traceId", "spanId")} for span in failed[1:]]
    assert resumed[0]["traceId"] != failed[0]["traceId"]
