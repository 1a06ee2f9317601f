"""A workflow as a person reads it: the graph, and how far it is."""

from collections.abc import Iterator, Sequence

from msgspec import UNSET

from syncmill.cli.output import say, table
from syncmill.system.text import count, one_line
from syncmill.views.colors import COLORS
from syncmill.views.figures import cost, tokens
from syncmill.views.workflows import NodeView, WorkflowView


def _rails(nodes: Sequence[NodeView]) -> Iterator[str]:
    """Draw a row for each node. Its rail runs down to the last node that needs it, and joins each such node's row.

    ●      a
    ├─●    b needs a
    ● │    c needs a
    ●─╯    d needs b and c
    """
    last_needed_by: dict[str | None, str] = {}
    for node in nodes:
        for need in node.needs:
            last_needed_by[need] = node.id

    rails: list[str | None] = []  # for each column, the node whose rail runs there
    for node in nodes:
        joining = [column for column, rail in enumerate(rails) if rail in node.needs]
        ending = [column for column in joining if last_needed_by[rails[column]] == node.id]
        if not ending and None not in rails:
            rails.append(None)
        own = ending[0] if ending else rails.index(None)
        yield _rail_row(rails, own, joining, ending)
        for column in ending:
            rails[column] = None
        rails[own] = node.id


def _rail_row(rails: Sequence[str | None], own: int, joining: Sequence[int], ending: Sequence[int]) -> str:
    """Draw one node in the column `own`, with a line across to the rails that join it."""
    left = min([own, *joining])
    right = max([own, *joining])
    row = ""
    for column, rail in enumerate(rails):
        if column == own:
            row += "●"
        elif column in joining:
            at_left, between, at_right = ("╰", "┴", "╯") if column in ending else ("├", "┼", "┤")
            row += {left: at_left, right: at_right}.get(column, between)
        elif rail:
            row += "│"
        else:
            row += "─" if left < column < right else " "
        row += "─" if left <= column < right else " "
    return row


def _print_headline(workflow: WorkflowView) -> None:
    say(f"Workflow {workflow.id}: {workflow.state}", fg=COLORS.get(workflow.state), bold=True)


def _node_facts(node: NodeView, *, is_final: bool) -> str:
    facts = [node.agent]
    if node.needs:
        facts.append(f"needs {', '.join(node.needs)}")
    if node.timeout_seconds:
        facts.append(f"{node.timeout_seconds:g} s at most")
    if node.max_attempts > 1:
        facts.append(f"{node.max_attempts} attempts")
    if is_final:
        facts.append("final")
    return "; ".join(facts)


def print_plan(workflow: WorkflowView, *, prompts: bool) -> None:
    """Print a workflow's graph, and with `prompts` its whole goal and each node's prompt."""
    _print_headline(workflow)
    say(f"Goal: {workflow.goal if prompts else one_line(workflow.goal)}\n")
    rows = list(_rails(workflow.nodes))
    rail_width = max(len(row) for row in rows)
    id_width = max(len(node.id) for node in workflow.nodes)
    for row, node in zip(rows, workflow.nodes, strict=True):
        facts = _node_facts(node, is_final=node.id == workflow.final_node)
        say(f"{row:{rail_width}} {node.id:{id_width}}  {facts}")
    for node in workflow.nodes:
        if prompts and node.prompt is not UNSET:
            say(f"\n{node.id}:", bold=True)
            say("\n".join(f"  {line}".rstrip() for line in node.prompt.splitlines()))
    say()
    _print_next_step(workflow)


def print_status(workflow: WorkflowView) -> None:
    """Print each node's state and cost, and what went wrong."""
    _print_headline(workflow)
    rows = []
    for node in workflow.nodes:
        price = cost(node) if node.calls else "-"
        rows.append((node.id, node.agent, node.state, node.attempts, node.calls, tokens(node), price))
    table(("NODE", "AGENT", "STATE", "ATTEMPTS", "CALLS", "TOKENS", "COST"), rows)
    if workflow.calls:
        planner = " with the planner's" if workflow.planning_run else ""
        say(f"In all{planner}: {count(workflow.calls, 'call')}, tokens {tokens(workflow)}, cost {cost(workflow)}")
    if workflow.reason:
        say(workflow.reason)
    else:
        for node in workflow.nodes:
            if node.error:
                say(f"Node {node.id}: {one_line(node.error, 600)}")
    _print_next_step(workflow)


def _print_next_step(workflow: WorkflowView) -> None:
    match workflow.state:
        case "planned":
            say(f"Nothing has run yet. Next: syncmill workflow run {workflow.id}", bold=True)
        case "needs_input":
            say(f"An agent asks: {workflow.question}")
            say(f'Next: syncmill continue {workflow.run} "your answer"', bold=True)
        case "failed" | "recovery_required":
            say(f"Next: syncmill workflow resume {workflow.id}", bold=True)
        case "completed" if workflow.run_state == "pending":
            say(f"Next: syncmill diff {workflow.run}, then syncmill apply {workflow.run}", bold=True)
        case _ if workflow.run:
            say(f"Its run, {workflow.run}, is {workflow.run_state}.")
