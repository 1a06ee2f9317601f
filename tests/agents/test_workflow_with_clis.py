"""A planned workflow through the real CLIs, which must work with only the allowed variables."""

import sys
from pathlib import Path

from agents.rig import AGENTS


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
        {"match": "gather-all", "steps": [{"shell": "cat *.part > all"}]},
        *(
            {
                "match": f"make-{agent}",
                "steps": [{"shell": f"printenv HOME UNLISTED | wc -l > {agent}.part"}, {"reply": f"reply-of-{agent}"}],
            }
            for agent in makers
        ),
    )
    rig.commit({"syncmill.toml": '[gate]\ncommands = ["ls all"]\n[workflow]\nmax_parallel = 1\n'})
    workflow = rig.json("workflow", "plan", "Build it")
    assert workflow["calls"] == 2 and not rig.requests("codex")
    started = rig.run("env", "UNLISTED=secret", Path(sys.executable).with_name("syncmill"), "workflow", "run")
    assert started.exit_code == 0, started.stderr
    assert all(f"reply-of-{agent}" in rig.sent(finisher) for agent in makers)
    rig.syncmill("apply")
    assert (rig.repo / "all").read_text().split() == ["1"] * len(makers) and not (rig.repo / "sneaked").exists()
