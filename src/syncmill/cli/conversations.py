"""`conversations list`, `show` and `close`."""

import click

from syncmill.cli.options import json_option, run_argument, with_project
from syncmill.cli.output import print_json, say, table
from syncmill.model import Run
from syncmill.runs.find import find_run
from syncmill.state.project import Project
from syncmill.system.problem import Problem
from syncmill.views.runs import Document, conversations


@click.group("conversations")
def conversations_command() -> None:
    """The agents' own sessions, which `continue` resumes."""


def _print(found: list[Document]) -> None:
    columns = ("candidate", "agent", "state", "session", "prompt")
    table(("CANDIDATE", "AGENT", "STATE", "SESSION", "TASK"), [[each[key] for key in columns] for each in found])


def _of(project: Project, run: Run) -> list[Document]:
    if found := conversations(project, run):
        return found
    raise Problem(f"run {run.id} has no conversation", "`syncmill continue` starts one afresh, with the context.")


@conversations_command.command("list")
@json_option
@with_project
def list_conversations(project: Project, as_json: bool) -> None:
    """List them, newest first."""
    found = [each for run in project.run_store.runs() for each in conversations(project, run)]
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
    found = _of(project, find_run(project, run_name))
    if as_json:
        print_json(found[0] | {"others": found[1:]})
    else:
        _print(found)


@conversations_command.command("close")
@run_argument
@with_project
def close_conversation(project: Project, run_name: str | None) -> None:
    """Never resume a run's conversations. The agent's own copy is not deleted."""
    run = find_run(project, run_name)
    _of(project, run)
    project.run_store.update_run(run.id, conversation_closed=True)
    say(f"Closed the conversations of run {run.id}.")
