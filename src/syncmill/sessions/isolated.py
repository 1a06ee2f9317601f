"""Isolated sessions: a workspace of the pool, which a person drives until they close it."""

import os
from pathlib import Path

from syncmill.engine.progress import Progress
from syncmill.jobs import Job, Jobs
from syncmill.model import Run
from syncmill.runs.start import require_whole_checkout
from syncmill.runs.start_point import from_checkout
from syncmill.sessions import from_candidate
from syncmill.sessions.checkpoint import release_checkpoints, save
from syncmill.sessions.launch import interactive_agent, is_running, session_in, start_agent
from syncmill.sessions.session import Closed, Session, Sessions, find_isolated, holding
from syncmill.snapshots.store import Store
from syncmill.state.project import Project, session_pointer
from syncmill.system import files, tmux
from syncmill.system.guard import end_marked
from syncmill.system.locks import Lock
from syncmill.system.problem import Problem
from syncmill.system.tasks import run_interruptibly
from syncmill.trust.approval import keys_but_agents, require_approval
from syncmill.workspaces.capture.capture import Captured, capture
from syncmill.workspaces.capture.leftovers import rescue_leftovers
from syncmill.workspaces.dependencies.dependencies import Dependencies
from syncmill.workspaces.location import remove_workspace
from syncmill.workspaces.provider import WorkspaceProvider
from syncmill.workspaces.surroundings import Surroundings
from syncmill.workspaces.workspace import Workspace


def open_isolated(project: Project, agent_name: str | None, progress: Progress) -> Session:
    """Prepare a workspace from the checkout's files, and start an agent in it under tmux."""
    tmux.require_installed()
    agent = interactive_agent(project, agent_name, progress)
    project.checkout.require_no_operation()
    store = Store(project)
    store.tell = progress.say
    session_id = Sessions(project.database).unused_id()
    with store.in_use(), holding(project, session_id) as job:
        with Jobs(project.database).claim(str(project.checkout.root), wait=True):
            require_whole_checkout(project)
            start = from_checkout(store)
        workspaces = _workspaces(project, store, session_id, start.head, job)
        with workspaces.lease() as workspace:
            _prepare(workspaces, workspace, start.base, agent.name, progress)
            store.retain(_ref(session_id), "base", start.base)
            session = session_in(project, session_id, agent, workspace, start.base, start.head)
            return start_agent(project, session, agent, workspaces.dependencies.environment(workspace, {}), workspace)


def revive(project: Project, target: str | None, progress: Progress) -> Session:
    """Start the agent again where it was, if it has ended: after a reboot, for one."""
    tmux.require_installed()
    session = find_isolated(project, target)
    if is_running(session):
        return session
    if session.candidate:
        return from_candidate.start_again(project, session, progress)
    agent = interactive_agent(project, session.agent, progress)
    store = Store(project)
    with holding(project, session.id) as job:
        # Another process may have started it meanwhile.
        session = find_isolated(project, session.id)
        if is_running(session):
            return session
        workspace = _locked_workspace(project, store, session)
        with workspace.lock:
            if not workspace.directory.exists():
                saved = Sessions(project.database).checkpoints(session)
                source = saved[0].id if saved else "its start"
                progress.say(f"The workspace is gone, so it is made again from {source}.")
                commit = project.run_store.candidates(saved[0].id)[0].commit if saved else session.base
                workspaces = _workspaces(project, store, session.id, session.head, job)
                _prepare(workspaces, workspace, commit, agent.name, progress)
            environment = Dependencies(project, project.settings.gate.commands).environment(workspace, {})
        progress.say(f"{agent.name} had ended, so it starts again in the same workspace.")
        return start_agent(project, session, agent, environment, workspace)


def checkpoint(project: Project, target: str | None, message: str | None, progress: Progress) -> Run:
    """Save a session's edits as a run. The agent goes on working, and its files are only read."""
    session_id = find_isolated(project, target).id
    require_approval(project, keys_but_agents(project))
    store = Store(project)
    with holding(project, session_id):
        session = find_isolated(project, session_id)
        if session.candidate:
            return from_candidate.checkpoint(project, session, progress)
        workspace = _locked_workspace(project, store, session)
        with workspace.lock:
            captured = _capture(store, session, workspace)
        if captured is None:
            raise Problem(
                f"the workspace of session {session.id} is gone",
                f"`syncmill session attach-isolated {session.id}` makes it again from its last checkpoint.",
            )
        if run := save(project, session, captured, message, progress):
            return run
    raise Problem(f"session {session.id} has no new edits", f"Its files are in {session.directory}")


def close(project: Project, target: str | None, message: str | None, progress: Progress) -> Closed:
    """End a session's agent, save its edits and leftovers, and remove its workspace.

    The record goes last, so a session whose closing is cut short is still open, with all its files.
    """
    session = find_isolated(project, target)
    store = Store(project)
    if session.mark in os.environ or session.tmux.surrounds_us(session.name):
        raise Problem(f"session {session.id} cannot be closed from inside", "Detach, and close it from there.")
    require_approval(project, keys_but_agents(project))
    with holding(project, session.id):
        session = find_isolated(project, session.id)
        session.tmux.close(session.name)
        end_marked(session.mark)
        if session.candidate:
            return from_candidate.close(project, session)
        workspace = _locked_workspace(project, store, session)
        with workspace.lock:
            captured = _capture(store, session, workspace)
            run = save(project, session, captured, message, progress, closing=True) if captured else None
            if run and run.state == "interrupted":
                return Closed(session, run, None)
            rescued = rescue_leftovers(store, _ref(session.id), workspace, captured)
            session_pointer(workspace.place).unlink(missing_ok=True)
            Sessions(project.database).delete(session)
            remove_workspace(workspace.home)
        store.release(_ref(session.id))
        files.remove(project.logs(_ref(session.id)))
        release_checkpoints(project)
    return Closed(session, run, rescued)


def _ref(session_id: str) -> str:
    """Give the name under which a session's commits and logs are kept, among those of runs."""
    return f"session-{session_id}"


def _workspaces(project: Project, store: Store, session_id: str, head: str | None, job: Job) -> WorkspaceProvider:
    return WorkspaceProvider(project, store, _ref(session_id), head, project.settings.gate.commands, job)


def _prepare(workspaces: WorkspaceProvider, workspace: Workspace, commit: str, agent: str, progress: Progress) -> None:
    progress.show(agent, "preparing its workspace")
    run_interruptibly(workspaces.prepare(workspace, commit, committed=commit))
    progress.finish(agent, "")


def _locked_workspace(project: Project, store: Store, session: Session) -> Workspace:
    """Lock a session's workspace, and return it. It is found by its path, since `workspace.root` may have changed."""
    assert session.workspace
    directory = Path(session.directory)
    lock = Lock.wait(files.private_directory(session.workspace_home.parent) / f"{session.workspace}.lock")
    return Workspace(store, session.workspace_home, directory, lock, Surroundings(project.checkout.root))


def _capture(store: Store, session: Session, workspace: Workspace) -> Captured | None:
    """Commit the workspace's files, or return None if it is gone."""
    if not workspace.directory.exists():
        return None
    if not workspace.index.exists():  # a person's shell can reach it
        files.private_directory(workspace.state)
        workspace.git(workspace.index)("read-tree", session.base)
    return capture(store, workspace)
