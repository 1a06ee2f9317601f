"""`session`."""

import sys
from pathlib import Path
from typing import get_args

import click

from syncmill.api.sessions import Checkpoint, CloseSession, OpenSession
from syncmill.cli.launch import asking_as_needed, carry_out, misuse_as_usage_error
from syncmill.cli.options import (
    complete_agent,
    detach_option,
    json_option,
    open_if_in_checkout,
    repo_option,
    with_project,
)
from syncmill.cli.output import color_option, print_json, say, table
from syncmill.sessions import isolated
from syncmill.sessions.both_kinds import every_session, find_session, stop
from syncmill.sessions.launch import is_running, memory_advice
from syncmill.sessions.session import Kind, Session, Sessions
from syncmill.state.project import Project, open_database, open_project
from syncmill.system import tmux
from syncmill.system.problem import Problem
from syncmill.views.sessions import OpenedSession, isolated_sessions, latest_checkpoint, opened_session, session_view

_agent_argument = click.argument("agent", required=False, shell_complete=complete_agent)
_target_argument = click.argument("target", metavar="[SESSION]", required=False)
_no_attach_option = click.option("--no-attach", is_flag=True, help="Leave it running in the background.")
_message_option = click.option("-m", "--message", metavar="TEXT", help="What the work is; it is the run's task.")


@click.group("session")
def session_command() -> None:
    """Work with an agent yourself, in tmux.

    SESSION is an id or an agent's name, and may be left out where there is only one.
    """


def _require_terminal(instead: str) -> None:
    tmux.require_installed()
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise Problem("attaching needs a terminal", f"Type this in one, or add `{instead}`.")


def _enter(session: Session, *, attach: bool = True) -> None:
    """Attach, and afterwards say what can be done next."""
    if attach and session.tmux.attach(session.name):
        return
    if session.kind == "isolated":
        verbs = ", or ".join(f"syncmill session {verb} {session.id}" for verb in ("attach", "checkpoint", "close"))
        say(f"Next: {verbs}", bold=True)
    elif is_running(session):
        say(f"Next: syncmill session attach {session.id}, or syncmill session stop {session.id}", bold=True)


def _introduce(project: Project, opened: OpenedSession, no_attach: bool, as_json: bool) -> None:
    """Say where a session's agent works and how it reaches the memory, and attach unless told not to."""
    if as_json:
        print_json(opened)
        return
    session = Sessions(project.database).get(opened.id)
    assert session
    whose = "a workspace of its own" if session.kind == "isolated" else "your checkout itself"
    say(f"Session {session.id}: {session.agent} works in {whose}, {session.directory}", bold=True)
    if session.candidate:
        say(f"It has the files of {session.candidate}, and what is done there becomes a new candidate of that run.")
    say(memory_advice(project))
    _enter(session, attach=not no_attach)


def _begin(project: Project, action: OpenSession, no_attach: bool, as_json: bool) -> None:
    if not (no_attach or as_json):
        _require_terminal("--no-attach")
    opened = asking_as_needed(lambda progress: action.perform(project, progress))
    _introduce(project, opened, no_attach, as_json)


@session_command.command("start")
@_agent_argument
@_no_attach_option
@json_option
@with_project
def start_session(project: Project, agent: str | None, no_attach: bool, as_json: bool) -> None:
    """Start an agent in your checkout itself, or go back to it."""
    _begin(project, OpenSession(agent, "direct"), no_attach, as_json)


@session_command.command("list")
@json_option
@repo_option
@color_option
def list_sessions(repo: Path | None, as_json: bool) -> None:
    """List this project's sessions; outside a repository, every project's."""
    database = open_database()
    found = [session_view(database, session) for session in every_session(database, open_if_in_checkout(repo)[0])]
    if as_json:
        print_json(found)
    elif found:
        rows = [(view.id, view.agent, view.state, view.kind, view.name, view.directory) for view in found]
        table(("SESSION", "AGENT", "STATE", "KIND", "IN TMUX", "DIRECTORY"), rows)
    else:
        say("No sessions. `syncmill session open` begins one in a workspace, and `session start` in your checkout.")


@session_command.command("attach")
@_target_argument
@json_option
@repo_option
@color_option
def attach_session(target: str | None, repo: Path | None, as_json: bool) -> None:
    """Go back to a session. If the agent of an isolated one has ended, it starts again there."""
    tmux.require_installed()
    database = open_database()
    project, _ = open_if_in_checkout(repo)
    session = find_session(database, project, target)
    if not as_json:
        _require_terminal("--json")
    if session.kind == "isolated" and not is_running(session):
        session = _revived(project, session)
    if as_json:
        print_json(session_view(database, session))
    else:
        _enter(session)


def _revived(here: Project | None, session: Session) -> Session:
    """Start the agent of an isolated session again. Its workspace leads to its project, if that is not the one here."""
    project = here if here and here.id == session.project else open_project(Path(session.directory))
    return asking_as_needed(lambda progress: isolated.revive(project, session.id, progress))


@session_command.command("stop")
@_target_argument
@click.option("--all", "every", is_flag=True, help="All that `session list` shows here.")
@json_option
@repo_option
@color_option
def stop_session(target: str | None, every: bool, repo: Path | None, as_json: bool) -> None:
    """End a session's agent. Its edits stay where they are: in your checkout, or in its workspace."""
    if every and target:
        raise click.UsageError("Name a session, or give --all.")
    tmux.require_installed()
    database = open_database()
    project, _ = open_if_in_checkout(repo)
    chosen = every_session(database, project) if every else [find_session(database, project, target)]
    # Ending the session that this command runs in ends the command.
    for session in sorted(chosen, key=lambda session: session.tmux.surrounds_us(session.name)):
        stop(database, session)
    if as_json:
        print_json([session_view(database, session) for session in chosen])
        return
    if not chosen:
        say("No sessions.")
    for session in chosen:
        say(f"Stopped {session.agent} in {session.directory}")
        _enter(session, attach=False)


@session_command.command("open")
@_agent_argument
@click.option("--workspace", "kind", type=click.Choice(get_args(Kind)), default="isolated", help="direct is `start`.")
@click.option("--from", "candidate", metavar="CANDIDATE", help="Reopen its conversation, on its files.")
@click.option("--allow-risky", is_flag=True, help="With --from: even if it has files that run by themselves.")
@_no_attach_option
@json_option
@with_project
def open_session(
    project: Project,
    agent: str | None,
    kind: Kind,
    candidate: str | None,
    allow_risky: bool,
    no_attach: bool,
    as_json: bool,
) -> None:
    """Start an agent in a workspace of its own. Your files stay as they are until you apply a checkpoint."""
    with misuse_as_usage_error():
        action = OpenSession(agent, kind, candidate, allow_risky)
    _begin(project, action, no_attach, as_json)


@session_command.command("isolated-list")
@json_option
@with_project
def list_isolated(project: Project, as_json: bool) -> None:
    """List this project's isolated sessions."""
    found = isolated_sessions(project)
    if as_json:
        print_json(found)
    elif found:
        rows = [(view.id, view.agent, view.state, latest_checkpoint(view), view.directory) for view in found]
        table(("SESSION", "AGENT", "STATE", "CHECKPOINT", "DIRECTORY"), rows)
    else:
        say("No isolated sessions. `syncmill session open` begins one.")


@session_command.command("attach-isolated")
@_target_argument
@_no_attach_option
@json_option
@with_project
def attach_isolated(project: Project, target: str | None, no_attach: bool, as_json: bool) -> None:
    """Go back to an isolated session. If its agent has ended, it starts again there."""
    if not (no_attach or as_json):
        _require_terminal("--no-attach")
    session = asking_as_needed(lambda progress: isolated.revive(project, target, progress))
    _introduce(project, opened_session(project, session), no_attach, as_json)


@session_command.command("checkpoint")
@_target_argument
@_message_option
@json_option
@detach_option
@with_project
def checkpoint_session(
    project: Project, target: str | None, message: str | None, as_json: bool, detached: bool
) -> None:
    """Make an isolated session's edits a run, to diff and apply. The session goes on."""
    carry_out(project, Checkpoint(target, message), as_json, detached=detached)


@session_command.command("close")
@_target_argument
@_message_option
@json_option
@detach_option
@with_project
def close_session(project: Project, target: str | None, message: str | None, as_json: bool, detached: bool) -> None:
    """End an isolated session's agent, checkpoint its unsaved edits, and remove its workspace."""
    carry_out(project, CloseSession(target, message), as_json, detached=detached)
