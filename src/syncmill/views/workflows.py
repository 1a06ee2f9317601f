"""Workflows as JSON documents."""

from collections.abc import Sequence

from msgspec import to_builtins

from syncmill.model import Candidate, Run
from syncmill.runs.spending import spending
from syncmill.state.project import Project
from syncmill.system.problem import Problem, nearest
from syncmill.views.logs import log_sections
from syncmill.views.runs import Document, timestamp
from syncmill.workflows.plan import Node
from syncmill.workflows.records import Workflow, Workflows


def workflow_summary(project: Project, workflow: Workflow) -> Document:
    workflows = Workflows(project)
    run = workflows.run(workflow)
    return {
        "id": workflow.id,
        "state": workflows.state(workflow),
        "goal": workflow.plan.goal,
        "team": workflow.team,
        "run": workflow.run,
        "run_state": run and run.state,
        "created": timestamp(workflow.created),
    }


def workflow_document(project: Project, workflow: Workflow) -> Document:
    workflows, summary = Workflows(project), workflow_summary(project, workflow)
    run, calls = workflows.run(workflow), workflows.calls(workflow)
    candidates = project.run_store.candidates(run.id) if run else []
    nodes: dict[str, Document] = {}
    for node in workflow.plan.in_order:
        attempts = [each for each in candidates if each.step == node.step]
        own_calls = [call for call in calls if call.candidate in {each.id for each in attempts}]
        state, error = _node_state(workflow, run, node, attempts, [nodes[need] for need in node.needs])
        nodes[node.id] = to_builtins(node) | {
            "state": state,
            "error": error,
            "attempts": len(attempts),
            "candidates": [each.id for each in attempts],
            "calls": len(own_calls),
            **spending(own_calls),
        }
    return summary | {
        "planning_run": workflow.planning_run,
        "reason": run.reason if run else "",
        "final_node": workflow.plan.final_node,
        "nodes": list(nodes.values()),
        "calls": len(calls),
        **spending(calls),
        "plan": to_builtins(workflow.plan),
    }


def _node_state(
    workflow: Workflow, run: Run | None, node: Node, attempts: Sequence[Candidate], needs: Sequence[Document]
) -> tuple[str, str | None]:
    """Its state, and what went wrong."""
    if refusal := workflow.refusals.get(node.id):
        return "failed", refusal
    if run is None or not attempts:
        # While the run goes on, a failed node may yet be retried.
        stuck = [need["id"] for need in needs if need["state"] in ("failed", "skipped")]
        return ("skipped", f"it needs {stuck[0]}") if stuck and run and run.state != "running" else ("pending", None)
    last = attempts[-1]
    if last.weakening and run.state != "running" and not run.winner:
        return "failed", last.outcome
    if last.eligible and node.id == workflow.plan.final_node and not run.winner:  # its gate has not ended
        return "running" if run.state == "running" else "interrupted", None
    if last.eligible or last.status in ("running", "interrupted"):
        return last.status, None
    return "failed", last.outcome


def find_node(workflow: Workflow, name: str) -> Node:
    nodes = {node.id: node for node in workflow.plan.nodes}
    if name not in nodes:
        raise Problem(f"{workflow.owner} has no node {name!r}", f"Did you mean `{nearest(name, nodes)}`?")
    return nodes[name]


def workflow_logs(project: Project, workflow: Workflow, node: Node | None, *, raw: bool) -> list[Document]:
    """The planner's calls and the nodes', or those of one node."""
    sections = []
    for run in Workflows(project).runs(workflow):
        steps = {each.id: each.step for each in project.run_store.candidates(run.id)}
        for section in log_sections(project, run, None, raw=raw):
            if node is None or steps.get(section["candidate"]) == node.step:
                sections.append(section)
    return sections
