"""`conversations list`, `show` and `close`."""

import click
from msgspec.structs import asdict

from syncmill.cli.options import json_option, run_argument, with_project
from syncmill.cli.output import print_json, say, table
from syncmill.model import Run
from syncmill.runs.find import find_run
from syncmill.state.project import Project
from syncmill.system.problem import Problem
from syncmill.views.conversations import ConversationView, RunConversations, conversations


@click.group("conversations")
def conversations_command() -> None:
    """The agents' own sessions, which `continue` resumes."""


def _print(found: list[ConversationView]) -> None:
    rows = [
        (view.candidate, view.agent, view.model or "-", view.effort or "-", view.state, view.session, view.prompt)
        for view in found
    ]
    table(("CANDIDATE", "AGENT", "MODEL", "EFFORT", "STATE", "SESSION", "TASK"), rows)


def _require_conversations(project: Project, run: Run) -> list[ConversationView]:
    found = conversations(project, run)
    if not found:
        raise Problem(f"run {run.id} has no conversation", "`syncmill continue` starts one afresh, with the context.")
    return found


@conversations_command.command("list")
@json_option
@with_project
def list_conversations(project: Project, as_json: bool) -> None:
    """List them, newest first."""
    found = []
    for run in project.run_store.runs():
        found += conversations(project, run)
    if as_json:
        print_json(found)
    elif found:
        _print(found)
    else:
        say("No conversations yet.")


@conversations_command.command("show")
@run_argument
@json_option
@with_project
def show_conversation(project: Project, run_name: str | None, as_json: bool) -> None:
    """Show a run's conversations, the winner's first."""
    found = _require_conversations(project, find_run(project, run_name))
    if as_json:
        print_json(RunConversations(**asdict(found[0]), others=tuple(found[1:])))
        return
    _print(found)
    for view in found:
        say(f"{view.candidate} was held in {view.directory or 'the workspace of a worker'}")
    if found[0].directory and found[0].state == "open":
        say(f"Next: syncmill session open --from {found[0].candidate}", bold=True)


@conversations_command.command("close")
@run_argument
@with_project
def close_conversation(project: Project, run_name: str | None) -> None:
    """Never resume a run's conversations. The agent's own copy is not deleted."""
    run = find_run(project, run_name)
    _require_conversations(project, run)
    project.run_store.update_run(run.id, conversation_closed=True)
    say(f"Closed the conversations of run {run.id}.")
