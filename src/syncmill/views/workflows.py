"""Workflows, and how far each of their nodes is."""

from collections.abc import Sequence
from typing import Literal

from msgspec import UNSET, Struct, UnsetType
from msgspec.structs import asdict, replace

from syncmill.model import Candidate, Run, RunState, Status
from syncmill.state.project import Project
from syncmill.system.problem import Problem, nearest
from syncmill.views.logs import LogSection, log_sections
from syncmill.views.spending import Tokens, spending_fields
from syncmill.views.timestamps import timestamp
from syncmill.workflows.plan import Node, WorkflowPlan
from syncmill.workflows.records import Workflow, Workflows, WorkflowState

NodeState = Literal["pending", "skipped", "needs_input", Status]


class NodeView(Struct, frozen=True):
    """One call in a workflow's graph."""

    id: str
    """The node's id."""
    agent: str
    """The agent that does it."""
    prompt: str | UnsetType
    """What that agent is asked. `--no-prompts` leaves it out."""
    needs: tuple[str, ...]
    """The nodes that come first."""
    timeout_seconds: int | None
    """Its own time limit."""
    max_attempts: int
    """How many attempts it may take."""
    state: NodeState
    """Where it stands."""
    error: str | None
    """Why it failed or was skipped."""
    attempts: int
    """How many attempts it has taken."""
    candidates: tuple[str, ...]
    """The ids of those attempts."""
    calls: int
    """How many calls they made."""
    tokens: Tokens | None
    """The tokens used, if any agent reported them."""
    cache_hit_rate: float | None
    """The share of input tokens that were cached, from 0 to 1."""
    cost_usd: float | None
    """The cost in dollars. Null if the cost of any call is unknown."""
    known_cost_usd: float | None
    """The cost of those calls whose cost is known."""
    cost_estimated: bool
    """True if any of the cost is an estimate, from tokens and a table of prices."""


class WorkflowSummary(Struct, frozen=True):
    """A workflow, as a list shows it."""

    id: str
    """The workflow's id."""
    state: WorkflowState
    """Where it stands."""
    goal: str
    """What it is to achieve."""
    team: str | None
    """The team that it was planned or run with."""
    run: str | None
    """The run that carries it out."""
    run_state: RunState | None
    """The state of that run."""
    created: str
    """When it was planned, in ISO 8601."""


class WorkflowView(WorkflowSummary, frozen=True):
    """A workflow, with its nodes."""

    planning_run: str | None
    """The run in which an agent wrote the plan."""
    question: str | None
    """What an agent asks you, while the state is `needs_input`."""
    reason: str
    """Why its run ended as it did."""
    final_node: str
    """The node whose work is the result."""
    nodes: tuple[NodeView, ...]
    """The nodes, each after all that it needs."""
    calls: int
    """How many calls it has made, the planner's included."""
    tokens: Tokens | None
    """The tokens used, if any agent reported them."""
    cache_hit_rate: float | None
    """The share of input tokens that were cached, from 0 to 1."""
    cost_usd: float | None
    """The cost in dollars. Null if the cost of any call is unknown."""
    known_cost_usd: float | None
    """The cost of those calls whose cost is known."""
    cost_estimated: bool
    """True if any of the cost is an estimate, from tokens and a table of prices."""
    plan: WorkflowPlan | UnsetType
    """The plan, as `workflow plan --file` takes it. `--no-prompts` leaves it out."""


def workflow_summary(project: Project, workflow: Workflow) -> WorkflowSummary:
    workflows = Workflows(project)
    run = workflows.run(workflow)
    return WorkflowSummary(
        id=workflow.id,
        state=workflows.state(workflow),
        goal=workflow.plan.goal,
        team=workflow.team,
        run=workflow.run,
        run_state=run.state if run else None,
        created=timestamp(workflow.created),
    )


def workflow_view(project: Project, workflow: Workflow) -> WorkflowView:
    workflows = Workflows(project)
    summary = workflow_summary(project, workflow)
    run = workflows.run(workflow)
    calls = workflows.calls(workflow)
    candidates = project.run_store.candidates(run.id) if run else []

    nodes: dict[str, NodeView] = {}
    for node in workflow.plan.in_order:
        attempts = [candidate for candidate in candidates if candidate.step == node.step]
        attempt_ids = tuple(attempt.id for attempt in attempts)
        own_calls = [call for call in calls if call.candidate in attempt_ids]
        state, error = _node_state(workflow, run, node, attempts, [nodes[need] for need in node.needs])
        nodes[node.id] = NodeView(
            id=node.id,
            agent=node.agent,
            prompt=node.prompt,
            needs=node.needs,
            timeout_seconds=node.timeout_seconds,
            max_attempts=node.max_attempts,
            state=state,
            error=error,
            attempts=len(attempts),
            candidates=attempt_ids,
            calls=len(own_calls),
            **spending_fields(own_calls),
        )
    return WorkflowView(
        **asdict(summary),
        planning_run=workflow.planning_run,
        question=run.question if run and run.state == "needs_input" else None,
        reason=run.reason if run else "",
        final_node=workflow.plan.final_node,
        nodes=tuple(nodes.values()),
        calls=len(calls),
        **spending_fields(calls),
        plan=workflow.plan,
    )


def without_prompts(workflow: WorkflowView) -> WorkflowView:
    """Leave out the nodes' prompts, and the plan, which has them too."""
    nodes = tuple(replace(node, prompt=UNSET) for node in workflow.nodes)
    return replace(workflow, nodes=nodes, plan=UNSET)


def _node_state(
    workflow: Workflow, run: Run | None, node: Node, attempts: Sequence[Candidate], needs: Sequence[NodeView]
) -> tuple[NodeState, str | None]:
    """Work out a node's state, and what went wrong with it."""
    refusal = workflow.refusals.get(node.id)
    if refusal:
        return "failed", refusal
    if run is None:
        return "pending", None
    has_ended = run.state != "running"
    if not attempts:
        # While the run goes on, a failed node may yet be retried.
        stuck = [need.id for need in needs if need.state in ("failed", "skipped")]
        if stuck and has_ended:
            return "skipped", f"it needs {stuck[0]}"
        return "pending", None

    last = attempts[-1]
    if last.question:
        return "needs_input", None
    if last.weakening and has_ended and not run.winner:
        return "failed", last.outcome
    awaits_its_gate = last.eligible and node.id == workflow.plan.final_node and not run.winner
    if awaits_its_gate:
        return ("interrupted" if has_ended else "running"), None
    if last.eligible or last.status in ("running", "interrupted"):
        return last.status, None
    return "failed", last.outcome


def find_node(workflow: Workflow, name: str) -> Node:
    nodes = {node.id: node for node in workflow.plan.nodes}
    if name not in nodes:
        raise Problem(f"{workflow.owner} has no node {name!r}", f"Did you mean `{nearest(name, nodes)}`?")
    return nodes[name]


def workflow_logs(project: Project, workflow: Workflow, node: Node | None, *, raw: bool) -> list[LogSection]:
    """Read the logs of the planner and of every node, or those of one node."""
    sections = []
    for run in Workflows(project).runs(workflow):
        steps = {candidate.id: candidate.step for candidate in project.run_store.candidates(run.id)}
        for section in log_sections(project, run, None, raw=raw):
            if node is None or steps.get(section.candidate or "") == node.step:
                sections.append(section)
    return sections
