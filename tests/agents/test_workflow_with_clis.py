"""A planned workflow through the real CLIs, which must work with only the allowed variables; and its trace."""

import re
import sys
from pathlib import Path

from agents.rig import AGENTS
from records_rig import spans

ABSENT = {"read": "absent.txt"}


def test_a_planned_workflow_through_all_six(start_rig):
    *makers, finisher = AGENTS
    nodes = [{"id": agent, "agent": agent, "prompt": f"make-{agent}"} for agent in makers]
    final = {"id": "last", "agent": finisher, "prompt": "gather-all", "needs": makers}
    plan = {"nodes": [*nodes, final], "final_node": "last"}
    rig = start_rig(
        {"match": "nothing leads from", "steps": [{"reply": plan}]},
        {
            "match": "Plan it",
            "steps": [
                {"write": "sneaked", "content": "x\n"},
                {"reply": plan | {"nodes": [*nodes, final | {"needs": []}]}},
            ],
        },
        {"match": "gather-all", "steps": [ABSENT, {"shell": "cat *.part > all"}]},
        *(
            {
                "match": f"make-{agent}",
                "steps": [
                    ABSENT,
                    {"shell": f"printenv HOME UNLISTED | wc -l > {agent}.part"},
                    {"reply": f"reply-of-{agent}"},
                ],
            }
            for agent in makers
        ),
    )
    rig.commit({"syncmill.toml": '[gate]\ncommands = ["ls all"]\n[workflow]\nmax_parallel = 1\n'})
    traces = f'{{"enabled": true, "tool_calls_enabled": true, "dir": "{rig.home}/traces"}}'
    workflow = rig.json("workflow", "plan", "Build it")
    assert workflow["calls"] == 2 and not rig.requests("codex")
    variables = ("UNLISTED=secret", f"SYNCMILL_INTEGRATION__TRACE={traces}")
    started = rig.run("env", *variables, Path(sys.executable).with_name("syncmill"), "workflow", "run")
    assert started.exit_code == 0, started.stderr
    assert all(f"reply-of-{agent}" in rig.sent(finisher) for agent in makers)
    rig.syncmill("apply")
    assert (rig.repo / "all").read_text().split() == ["1"] * len(makers) and not (rig.repo / "sneaked").exists()

    (trace,) = rig.home.glob("traces/*/trace.otlp.json")
    tools = [span for span in spans(trace) if "tool.name" in span["values"]]
    for agent in AGENTS:
        outcomes = [span["values"]["syncmill.status"] for span in tools if span["name"].startswith(f"{agent}::")]
        assert outcomes == (["unknown"] * 2 if agent == "kimi-code" else ["failed", "completed"]), agent
    assert not re.search(f"absent|printenv|make-|reply-of|unnamed|{rig.home}", trace.read_text())
