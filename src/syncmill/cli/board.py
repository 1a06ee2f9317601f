"""`board`, and its commands that run no agent."""

import sys
from typing import Any, get_args

import click

from syncmill.api.board import (
    IMPORTED_GOAL,
    AddItem,
    Decide,
    ImportIssues,
    ImportReviewCandidates,
    RemoveItem,
    UpdateItem,
)
from syncmill.board import decisions, edits
from syncmill.board.claims import reclaim_abandoned
from syncmill.board.item import ItemState, checked_goal
from syncmill.cli.board_run import run_board
from syncmill.cli.launch import misuse_as_usage_error, result_of
from syncmill.cli.messages import print_result
from syncmill.cli.options import json_option, with_project
from syncmill.cli.output import note, print_json, say, table
from syncmill.state.project import Project
from syncmill.system.text import count, one_line
from syncmill.views import board as views
from syncmill.views import messages

_item_argument = click.argument("name", metavar="ID")
_needs_option = click.option(
    "--depends-on", "needs", multiple=True, metavar="ID", help="An item that comes first. Repeatable."
)


@click.group("board", commands=[run_board])
def board_command() -> None:
    """Queue this project's work, and have agents drain it."""


@board_command.command("add")
@click.argument("task")
@click.option("--goal", help="Groups items, and picks their team and decisions.")
@_needs_option
@click.option("--human-required", is_flag=True, help="No agent takes it.")
@json_option
@with_project
def add_item(
    project: Project, task: str, goal: str | None, needs: tuple[str, ...], human_required: bool, as_json: bool
) -> None:
    """Add an item. A TASK of - is read from stdin."""
    if task == "-":
        from syncmill.cli.request import read_prompt

        task = read_prompt(task, None)
    item = result_of(project, AddItem(task, goal, needs, human_required))
    print_result(item, messages.item_saved(item), as_json)


@board_command.command("list")
@click.option("--state", type=click.Choice(get_args(ItemState)), help="Only items in this state.")
@click.option("--goal", help="Only items with this goal.")
@click.option("-n", "--limit", type=click.IntRange(1, 10**9), default=50, show_default=True)
@click.option("--offset", type=click.IntRange(0, 10**9), default=0, help="Skip this many.")
@click.option("--all", "unlimited", is_flag=True, help="Have no limit.")
@json_option
@with_project
def list_items(
    project: Project, state: ItemState | None, goal: str | None, limit: int, offset: int, unlimited: bool, as_json: bool
) -> None:
    """List items, newest first, and whether their code is applied."""
    reclaim_abandoned(project)
    if unlimited:
        limit = 10**9
    items, has_more = views.item_page(project, state, goal, limit, offset)
    if as_json:
        print_json(items)
    elif items:
        table(views.ROW_HEADER, [views.item_row(item) for item in items])
    elif state or goal or offset:
        say("No item matches.")
    else:
        say('No items yet. `syncmill board add "a task"` adds one.')
    if has_more:
        note(f"There are more: add `--offset {offset + limit}` or `--all`.")


@board_command.command("show")
@_item_argument
@json_option
@with_project
def show_item(project: Project, name: str, as_json: bool) -> None:
    """Show an item and its history."""
    reclaim_abandoned(project)
    item = views.named_item(project, name)
    if as_json:
        print_json(item)
    else:
        say("\n".join(views.item_lines(item)))


@board_command.command("update")
@_item_argument
@click.option("--task", metavar="TEXT", help="Its new text.")
@click.option(
    "--state", type=click.Choice([state for state in get_args(ItemState) if state != "running"]), help="Its new state."
)
@click.option("--evidence", multiple=True, metavar="REF", help="What shows that it is done. Repeatable.")
@click.option("--sign-off", is_flag=True, help="Vouch for it yourself.")
@click.option("--note", metavar="TEXT", help="Kept in its history, and given to its next run.")
@click.option("--human-required/--clear-human-required", default=None, help="Keep agents off it, or let them on.")
@_needs_option
@json_option
@with_project
def update_item(project: Project, name: str, as_json: bool, **changes: Any) -> None:
    """Change an item. Done needs a clean pass, evidence or a sign-off."""
    with misuse_as_usage_error():
        action = UpdateItem(name, edits.Edit(**changes))
    item = result_of(project, action)
    print_result(item, messages.item_saved(item), as_json)


@board_command.command("edit")
@_item_argument
@click.argument("task", required=False)
@json_option
@with_project
def edit_item(project: Project, name: str, task: str | None, as_json: bool) -> None:
    """Change an item's text. With no TASK your editor opens, and - is read from stdin."""
    if task == "-":
        from syncmill.cli.request import read_prompt

        task = read_prompt(task, None)
    elif task is None:
        if not sys.stdin.isatty():
            raise click.UsageError("Give the new text, or - to read it from stdin.")
        from syncmill.cli.draft import edited

        task = edited(project, views.named_item(project, name).task)
    item = result_of(project, UpdateItem(name, edits.Edit(task=task)))
    print_result(item, messages.item_saved(item), as_json)


@board_command.command("remove")
@_item_argument
@click.option("--force", is_flag=True, help="Even if unfinished items need it. They go on without it.")
@json_option
@with_project
def remove_item(project: Project, name: str, force: bool, as_json: bool) -> None:
    """Take an item off the board. Its runs and their results stay."""
    removed = result_of(project, RemoveItem(name, force))
    if as_json:
        print_json(removed)
        return
    say(f"Removed item {removed.id}: {one_line(removed.task, 100)}")
    if removed.dependants:
        say(f"No longer needed by: {', '.join(removed.dependants)}")
    if removed.runs:
        say(f"Its runs stay, to apply or discard: {', '.join(removed.runs)}")


@board_command.command("stats")
@json_option
@with_project
def show_stats(project: Project, as_json: bool) -> None:
    """Count items, repeated work, stalls and unproven results."""
    reclaim_abandoned(project)
    stats = views.board_stats(project)
    if as_json:
        print_json(stats)
    else:
        say("\n".join(views.stats_lines(stats)))


@board_command.command("decide")
@click.argument("text")
@click.option("--scope", metavar="GOAL", help=f"Only for this goal's items; `{decisions.EVERY_GOAL}` is for all.")
@click.option("--supersedes", metavar="ID", help="The decision that it replaces.")
@json_option
@with_project
def decide(project: Project, text: str, scope: str | None, supersedes: str | None, as_json: bool) -> None:
    """Record a rule that every matching run is given."""
    decision = result_of(project, Decide(text, scope, supersedes))
    if as_json:
        print_json(decision)
    else:
        bound = f"the goal {decision.goal}" if decision.goal else "every item"
        say(f"Decision {decision.id} stands for {bound}.")


@board_command.command("decisions")
@click.option("--goal", help="Only those that this goal's runs are given.")
@json_option
@with_project
def list_decisions(project: Project, goal: str | None, as_json: bool) -> None:
    """List the standing decisions."""
    found = decisions.binding(project, checked_goal(goal)) if goal else decisions.standing(project)
    if as_json:
        print_json([views.decision_view(decision) for decision in found])
    else:
        lines = [f"{decision.id} [{decision.goal or decisions.EVERY_GOAL}] {decision.text}" for decision in found]
        say("\n".join(lines) or "No decision stands.")


@board_command.command("import")
@click.option("--label", required=True, metavar="NAME", help="The label that the issues have.")
@click.option("--goal", help="The goal of the new items.")
@json_option
@with_project
def import_issues(project: Project, label: str, goal: str | None, as_json: bool) -> None:
    """Add the forge's open issues that have a label, each only once."""
    items = result_of(project, ImportIssues(label, goal))
    print_result(items, messages.issues_imported(items), as_json)


@board_command.command("import-review-candidates")
@click.argument("file", type=click.Path(exists=True, dir_okay=False, allow_dash=True))
@click.option("--goal", default=IMPORTED_GOAL, show_default=True, help="The goal of the new items.")
@json_option
@with_project
def import_review_candidates(project: Project, file: str, goal: str, as_json: bool) -> None:
    """Add Tracegraph's findings as items for a person, each only once."""
    items = result_of(project, ImportReviewCandidates(file, goal))
    print_result(items, messages.items_imported(items), as_json)


@board_command.command("compact")
@click.option("--older-than", type=click.IntRange(0, 10**10), default=2592000, show_default=True, metavar="SECONDS")
@json_option
@with_project
def compact(project: Project, older_than: int, as_json: bool) -> None:
    """Trim old history, and let the runs of old, done items be pruned. Items and totals stay."""
    trimmed, released = edits.compact(project, older_than)
    if as_json:
        print_json(views.Compaction(trimmed=trimmed, released_runs=released))
    else:
        say(f"Trimmed {count(trimmed, 'line')} of history; {count(released, 'run')} can now be pruned.")
