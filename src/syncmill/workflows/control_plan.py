"""A plan as Toolgraph takes it: the graph, its agents and its bounds, with no goal or prompt."""

import json
import math
from typing import Any

from syncmill import __version__
from syncmill.config.schema import AgentSettings, Settings
from syncmill.workflows.plan import Node, WorkflowPlan


def control_plan(name: str, plan: WorkflowPlan, settings: Settings) -> str:
    """Write a workflow's plan as Toolgraph's JSON document."""
    toolgraph = settings.integration.toolgraph
    tools = list(dict.fromkeys(toolgraph.candidate_tools))
    calls = [_agent_node(node, node.id == plan.final_node, settings) for node in plan.in_order]
    edges = [("start", node.step, "always") for node in plan.in_order if not node.needs]
    for node in plan.in_order:
        edges += [(f"node/{need}", node.step, "success") for need in dict.fromkeys(node.needs)]
    edges.append((f"node/{plan.final_node}", "gate", "success"))
    edges.append(("gate", "end", "always"))
    document = {
        "schema_version": 1,
        "kind": "toolgraph.control-plan",
        "run_id": name,
        "producer": {"name": "syncmill", "version": __version__},
        "principals": [
            {"id": principal, "candidate_tools": tools}
            for principal in dict.fromkeys(map(toolgraph.principal, plan.agents))
        ],
        "nodes": [
            _plain_node("start", "start"),
            *calls,
            _plain_node("gate", "validator") | {"validator_scope": "workspace_result"},
            _plain_node("end", "end"),
        ],
        "edges": [{"from": source, "to": target, "kind": kind, "decided_by": "code"} for source, target, kind in edges],
        "limits": {
            "maximum_agent_calls": sum(call["max_invocations"] for call in calls),
            "maximum_parallelism": settings.workflow.max_parallel,
            "maximum_cycles": 0,
        },
    }
    return json.dumps(document, separators=(",", ":")) + "\n"


def say_the_same(one: str, other: str) -> bool:
    """True if two control plans are equal, whichever versions of syncmill wrote them."""
    no_producer = {"producer": None}
    return bool((json.loads(one) | no_producer) == (json.loads(other) | no_producer))


def _plain_node(name: str, kind: str) -> dict[str, Any]:
    return {"id": name, "kind": kind, "principals": [], "agent_call": False}


def _agent_node(node: Node, is_final: bool, settings: Settings) -> dict[str, Any]:
    agent = settings.agent_tables().get(node.agent, AgentSettings())
    repairs = settings.gate.repairs if is_final else 0
    return {
        "id": node.step,
        "kind": "agent",
        "principals": [settings.integration.toolgraph.principal(node.agent)],
        "agent_call": True,
        "max_invocations": node.max_attempts * (1 + repairs),
        "max_parallelism": 1,
        "timeout_seconds": math.ceil(node.timeout_seconds or agent.timeout_seconds),
    }
