"""A plan, and the rules that it must meet."""

from collections import Counter
from collections.abc import Collection, Iterator
from graphlib import CycleError, TopologicalSorter
from typing import Annotated

from msgspec import Meta, Struct

from syncmill.config.schema import WorkflowSettings
from syncmill.system.problem import nearest
from syncmill.system.text import count, name_some

GOAL_MAX_CHARACTERS = 50_000
_FAULTS_NAMED = 10


class InvalidPlan(Exception):
    """A plan cannot be read or breaks a rule. The text says what is wrong, in words for a person or a planner."""


class Node(Struct, frozen=True, forbid_unknown_fields=True):
    """One step of a plan: a prompt for an agent, and the nodes whose work it starts from."""

    id: Annotated[str, Meta(pattern=r"^[a-z0-9][a-z0-9_-]*\Z", max_length=63)]
    agent: str
    prompt: Annotated[str, Meta(max_length=20_000)]
    needs: Annotated[tuple[str, ...], Meta(max_length=64)] = ()
    timeout_seconds: Annotated[int, Meta(ge=10, le=3600)] | None = None
    max_attempts: Annotated[int, Meta(ge=1, le=3)] = 1

    @property
    def step(self) -> str:
        return f"node/{self.id}"


class WorkflowPlan(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A goal, and the graph of nodes that reaches it. The final node's files are the result."""

    schema_version: Annotated[int, Meta(ge=1, le=1)] = 1
    goal: Annotated[str, Meta(max_length=GOAL_MAX_CHARACTERS)]
    nodes: Annotated[tuple[Node, ...], Meta(min_length=1, max_length=255)]
    final_node: str

    @property
    def agents(self) -> list[str]:
        return list(dict.fromkeys(node.agent for node in self.nodes))

    @property
    def depths(self) -> dict[str, int]:
        """The length of the longest chain that ends in each node. Raises CycleError."""
        needs = {node.id: node.needs for node in self.nodes}
        depths: dict[str, int] = {}
        for name in TopologicalSorter(needs).static_order():
            depths[name] = 1 + max((depths[need] for need in needs[name]), default=0)
        return depths

    @property
    def in_order(self) -> list[Node]:
        """The nodes, each after all that it needs, and otherwise as written."""
        depths = self.depths
        return sorted(self.nodes, key=lambda node: depths[node.id])


def check(plan: WorkflowPlan, agents: Collection[str], limits: WorkflowSettings, planner_calls: int) -> None:
    """Raise InvalidPlan if the plan breaks a rule. It names every fault, since a planner gets only one more try."""
    # The shape can be checked only once every name is right.
    faults = list(_naming_faults(plan)) or list(_shape_faults(plan, limits))
    faults += _node_faults(plan, agents, limits)
    calls = planner_calls + sum(node.max_attempts for node in plan.nodes)
    if calls > limits.max_agent_calls:
        included = ", the planner's included" if planner_calls else ""
        faults.append(
            f"it can take {calls} calls{included}, over `workflow.max_agent_calls` ({limits.max_agent_calls})"
        )
    if not plan.goal.strip():
        faults.append("the goal is empty")
    if len(faults) > _FAULTS_NAMED:
        faults = [*faults[:_FAULTS_NAMED], f"and {len(faults) - _FAULTS_NAMED} more"]
    if faults:
        raise InvalidPlan("; ".join(faults))


def _naming_faults(plan: WorkflowPlan) -> Iterator[str]:
    names = Counter(node.id for node in plan.nodes)
    for name, uses in names.items():
        if uses > 1:
            yield f"{uses} nodes have the id {name}"
    for node in plan.nodes:
        for need in node.needs:
            if need not in names:
                yield f"node {node.id} needs {need[:80]!r}, which is no node"
    if plan.final_node not in names:
        yield f"the final node {plan.final_node[:80]!r} is no node"


def _shape_faults(plan: WorkflowPlan, limits: WorkflowSettings) -> Iterator[str]:
    try:
        depth = max(plan.depths.values())
    except CycleError as error:
        yield f"it has a cycle: {' -> '.join(error.args[1])}"
        return
    if depth > limits.max_depth:
        yield f"its longest chain has {depth} nodes, over `workflow.max_depth` ({limits.max_depth})"
    leads_to_final = {plan.final_node}
    for node in reversed(plan.in_order):
        if node.id in leads_to_final:
            leads_to_final.update(node.needs)
    later = [node.id for node in plan.nodes if plan.final_node in node.needs]
    stray = [node.id for node in plan.nodes if node.id not in leads_to_final]
    if later:
        yield f"the final node {plan.final_node} is needed by {name_some(later)}"
    elif stray:
        yield f"nothing leads from {name_some(stray)} to the final node {plan.final_node}"


def _node_faults(plan: WorkflowPlan, agents: Collection[str], limits: WorkflowSettings) -> Iterator[str]:
    for node in plan.nodes:
        if node.agent not in agents:
            closest = nearest(node.agent[:80].lower(), agents)
            yield f"node {node.id} has the unknown agent {node.agent[:80]!r} (the nearest is {closest})"
        if not node.prompt.strip():
            yield f"node {node.id} has an empty prompt"
        if node.max_attempts > limits.max_attempts_per_node:
            asked = count(node.max_attempts, "attempt")
            yield f"node {node.id} has {asked}, over `workflow.max_attempts_per_node` ({limits.max_attempts_per_node})"
        if len((plan.goal + node.prompt).encode()) > limits.max_prompt_bytes:
            yield f"node {node.id} has a prompt over `workflow.max_prompt_bytes` ({limits.max_prompt_bytes})"
