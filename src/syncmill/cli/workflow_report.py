"""A workflow as a person reads it: the graph, and how far it is."""

from collections.abc import Iterator, Sequence

from msgspec import convert

from syncmill.cli.output import say, table
from syncmill.system.text import count, one_line
from syncmill.views.colors import COLORS
from syncmill.views.figures import cost, tokens
from syncmill.views.runs import Document
from syncmill.views.spending import Spending


def _rails(nodes: Sequence[Document]) -> Iterator[str]:
    """A row for each node. Its rail runs down to the last node that needs it, and joins each such node's row.

    ●      a
    ├─●    b needs a
    ● │    c needs a
    ●─╯    d needs b and c
    """
    last_needed = {need: node["id"] for node in nodes for need in node["needs"]}
    rails: list[str | None] = []
    for node in nodes:
        joining = [column for column, rail in enumerate(rails) if rail in node["needs"]]
        ending = [column for column in joining if last_needed[rails[column]] == node["id"]]
        if not ending and None not in rails:
            rails.append(None)
        own = ending[0] if ending else rails.index(None)
        left, right = min([own, *joining]), max([own, *joining])
        row = ""
        for column, rail in enumerate(rails):
            if column == own:
                row += "●"
            elif column in joining:
                row += ("╰┴╯" if column in ending else "├┼┤")[(column > left) + (column == right)]
            else:
                row += "│" if rail else "─" if left < column < right else " "
            row += "─" if left <= column < right else " "
        rails = [node["id"] if at == own else None if at in ending else rail for at, rail in enumerate(rails)]
        yield row


def _print_headline(workflow: Document) -> None:
    say(f"Workflow {workflow['id']}: {workflow['state']}", fg=COLORS.get(workflow["state"]), bold=True)


def print_plan(workflow: Document, *, prompts: bool) -> None:
    _print_headline(workflow)
    say(f"Goal: {workflow['goal'] if prompts else one_line(workflow['goal'])}\n")
    nodes = workflow["nodes"]
    rows = list(_rails(nodes))
    rail_width, id_width = max(map(len, rows)), max(len(node["id"]) for node in nodes)
    for row, node in zip(rows, nodes, strict=True):
        facts = [
            node["agent"],
            node["needs"] and f"needs {', '.join(node['needs'])}",
            node["timeout_seconds"] and f"{node['timeout_seconds']:g} s at most",
            node["max_attempts"] > 1 and f"{node['max_attempts']} attempts",
            node["id"] == workflow["final_node"] and "final",
        ]
        say(f"{row:{rail_width}} {node['id']:{id_width}}  {'; '.join(filter(None, facts))}")
    for node in nodes if prompts else ():
        say(f"\n{node['id']}:", bold=True)
        say("\n".join(f"  {line}".rstrip() for line in node["prompt"].splitlines()))
    say()
    _print_next_step(workflow)


def print_status(workflow: Document) -> None:
    _print_headline(workflow)
    nodes = workflow["nodes"]
    rows = [
        [node[key] for key in ("id", "agent", "state", "attempts", "calls")]
        + [tokens(convert(node, Spending)), cost(convert(node, Spending)) if node["calls"] else "-"]
        for node in nodes
    ]
    table(("NODE", "AGENT", "STATE", "ATTEMPTS", "CALLS", "TOKENS", "COST"), rows)
    if workflow["calls"]:
        spent = convert(workflow, Spending)
        planner = " with the planner's" if workflow["planning_run"] else ""
        say(f"In all{planner}: {count(workflow['calls'], 'call')}, tokens {tokens(spent)}, cost {cost(spent)}")
    if workflow["reason"]:
        say(workflow["reason"])
    else:
        for node in nodes:
            if node["error"]:
                say(f"Node {node['id']}: {one_line(node['error'], 600)}")
    _print_next_step(workflow)


def _print_next_step(workflow: Document) -> None:
    name, run = workflow["id"], workflow["run"]
    match workflow["state"]:
        case "planned":
            say(f"Nothing has run yet. Next: syncmill workflow run {name}", bold=True)
        case "failed" | "recovery_required":
            say(f"Next: syncmill workflow resume {name}", bold=True)
        case "completed" if workflow["run_state"] == "pending":
            say(f"Next: syncmill diff {run}, then syncmill apply {run}", bold=True)
        case _ if run:
            say(f"Its run, {run}, is {workflow['run_state']}.")
